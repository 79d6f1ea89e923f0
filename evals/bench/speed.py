"""Host time on the test set and on a million windows, from Python and from the command line."""

import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from meterpress.codec.coding import decode, encode
from meterpress.evals.bench.harness import Workspace, command, print_table
from meterpress.quant.storage import load_meter_model
from meterpress.readings.loading import read_windows

LARGE = 1_000_000


def report(space: Workspace) -> None:
    path = space.default_model
    copies = -(-LARGE // len(read_windows(space.test, load_meter_model(path).grid)))
    test, large = pl.scan_parquet(space.test), space.folder / "large.parquet"
    pl.concat(
        test.with_columns(pl.col("meter") + f"-{copy}") for copy in range(copies)
    ).sink_parquet(large)
    # The first run compiles the kernels, once an installation.
    dict(_seconds(space, space.test))
    print_table("Seconds", (dict(_seconds(space, data)) for data in (space.test, large)))


def _seconds(space: Workspace, data: Path) -> Iterator[tuple[str, object]]:
    path = space.default_model
    model = load_meter_model(path)
    windows = read_windows(data, model.grid)
    yield "Windows", f"{len(windows):,}"
    started = time.perf_counter()
    frames = encode(model, windows.counts, windows.missing, sketch=True)
    yield "`encode()`", f"{time.perf_counter() - started:.2f}"
    started = time.perf_counter()
    decode(model, frames)
    yield "`decode()`", f"{time.perf_counter() - started:.2f}"
    archive, table = space.folder / "archive.parquet", space.folder / "table.parquet"
    yield (
        "`compress`",
        f"{command('compress', data, '--model', path, '--sketch', '-o', archive)[1]:.1f}",
    )
    yield "`decompress`", f"{command('decompress', archive, '-o', table)[1]:.1f}"
    if model.classifier:
        yield "`classify` of the archive", f"{command('classify', archive, '-o', table)[1]:.1f}"
