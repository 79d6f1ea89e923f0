"""The recipe of the built-in predictor.

    python -m meterpress.flows.train.builtin FOLDER OUTPUT

FOLDER holds the sets that docs/benchmarks.md lists. Only those under CC BY 4.0 are used, and of
those only the `train` files. Each is also averaged over longer intervals, scaled and overlaid, so
that the predictor meets other rates, resolutions and loads.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from meterpress.algos.exact.predictor import Symbols
from meterpress.base.grid import Grid
from meterpress.flows.data.loading import read_table
from meterpress.flows.train.exact import draw_examples, fit_to_examples, joined
from meterpress.quant.container import NEWEST_FORMAT, Tensors, seal
from meterpress.quant.exact.presets import PRESETS
from meterpress.readings.gridding import to_float_windows
from meterpress.readings.windows import Windows

_STEPS, _SEED = 16_000, 0
_OTHER_BOUNDS = 0.35
_PRESET = PRESETS["large"]
_DAY, _SECOND = 86_400, 1_000_000


class _Source(NamedTuple):
    """`readings` examples from a file's means over `seconds`, at each of the `resolutions`.

    Each series is the sum of `loads` stretches of the file, as in a busier building.
    """

    file: str
    seconds: int
    resolutions: tuple[float, ...]
    readings: int
    loads: int = 1


_SOURCES = (
    _Source("london/train.parquet", 1800, (0.001,), 2_500_000),
    _Source("london/train.parquet", 1800, (0.0001, 0.0003, 0.004, 0.01, 0.1), 300_000),
    _Source("london/train.parquet", 1800, (0.001, 0.01), 300_000, loads=8),
    _Source("london/train.parquet", 3600, (0.0005, 0.005), 300_000),
    _Source("uci-hourly/readings.parquet", 3600, (1, 10), 400_000),
    _Source("refit/train.parquet", 8, (1, 10), 400_000),
    _Source("refit/train.parquet", 8, (1,), 500_000, loads=2),
    _Source("refit/train.parquet", 8, (1,), 500_000, loads=5),
    _Source("refit/train.parquet", 64, (1,), 150_000),
    _Source("refit/train.parquet", 900, (0.4, 4, 40), 50_000),
    _Source("eco-plugs/readings.parquet", 1, (1,), 200_000),
    _Source("eco-plugs/readings.parquet", 60, (0.1, 1), 150_000),
    _Source("eco-plugs/readings.parquet", 900, (0.04, 0.4, 4), 150_000),
)


def _means(path: Path, seconds: int) -> Windows:
    """ECO marks a missing reading with -1, and no other set has one below 0."""
    rows = pl.read_parquet(path).filter(pl.col("value") >= 0)
    rows = rows.group_by("meter", pl.col("time").dt.truncate(f"{seconds}s")).agg(pl.mean("value"))
    length = _DAY // seconds if seconds >= 900 else 256
    return to_float_windows(read_table(rows), Grid(seconds * _SECOND, length, 1))


def _examples(folder: Path, random: np.random.Generator) -> Iterator[Symbols]:
    for source in _SOURCES:
        means = _means(folder / source.file, source.seconds)
        shifts = [0, *random.integers(len(means), size=source.loads - 1)]
        sums = np.sum([np.roll(means.counts, shift, axis=0) for shift in shifts], axis=0)
        for resolution in source.resolutions:
            windows = replace(means, counts=np.rint(sums / resolution).astype(np.int32))
            yield from draw_examples(windows, _PRESET, 0, _OTHER_BOUNDS, source.readings, random)


def write_builtin(folder: Path, output: Path) -> None:
    examples = joined(_examples(folder, np.random.default_rng(_SEED)))
    predictor = fit_to_examples(examples, _PRESET, 0, _STEPS, "brevitas", _SEED)
    tensors: Tensors = {}
    output.write_bytes(seal(predictor.stored(tensors) | {"format": NEWEST_FORMAT}, tensors))


if __name__ == "__main__":
    write_builtin(*map(Path, sys.argv[1:]))
