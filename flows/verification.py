"""The `generate` and `verify` jobs."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from meterpress.flows.coding import read_windows
from meterpress.quant.model import Model
from meterpress.quant.storage import load_model
from meterpress.readings.columns import Source
from meterpress.readings.errors import MeterpressError
from meterpress.readings.output import PathLike, check_output, whole_file, whole_files
from meterpress.readings.windows import Windows
from meterpress.rtl.contents import DEFAULT_LANES, Options
from meterpress.sim.backends import Backend, Brevitas, Counts, Mask, backend_called
from meterpress.sim.compare import Difference, Mismatch, first_difference, reference_stages
from meterpress.sim.stimulus import hard_windows, plausible_windows

_READINGS_A_BATCH = 1 << 16
_PLAUSIBLE_READINGS = 1 << 15
_STALL_SEED = 0x1F2E3D4C


@dataclass(frozen=True)
class _Batch:
    name: str
    counts: Counts
    missing: Mask
    stall_seed: int = 0
    first: int = 0
    source: Windows | None = None

    def describe(self, frame: int) -> str:
        where = ""
        if self.source is not None:
            meter, start = self.source.keys.row(self.first + frame)
            where = f" (meter {meter!r} at {start})"
        return f"frame {self.first + frame} of the {self.name}{where}"


def generate(
    model: Model | PathLike,
    output: PathLike,
    *,
    target: str = "rtl",
    lanes: int = DEFAULT_LANES,
    rom: bool = False,
) -> dict[str, Any]:
    """Write the meter's side of a model into a folder."""
    backend, options, loaded = backend_called(target), Options(lanes, rom), load_model(model)
    if backend is Brevitas:
        raise MeterpressError("Brevitas has no sources of its own; use --target qonnx")
    with whole_files(output) as scratch:
        backend.generate(loaded, options, scratch)
        files = sorted(path.name for path in scratch.iterdir())
    return {"target": target, "folder": str(output), "files": files}


def verify(
    model: Model | PathLike,
    *,
    target: str = "rtl",
    design: PathLike | None = None,
    data: Source | Windows | None = None,
    lanes: int | None = None,
    rom: bool = False,
    simulator: str = "cxxrtl",
    waveform: PathLike | None = None,
    timezone: str | None = None,
    round: bool = False,
) -> dict[str, Any]:
    """Compare a back end with the reference on `data` and on hard cases; raises `Mismatch`.

    With `design`, the sources in that folder are checked as they stand.
    """
    kind, loaded = backend_called(target), load_model(model)
    if design is not None and (lanes is not None or rom or kind is Brevitas):
        raise MeterpressError(
            "--design checks sources as they stand: no --lanes, --rom or Brevitas"
        )
    check_output(waveform, model, data)
    if data is not None and not isinstance(data, Windows):
        data = read_windows(data, loaded, timezone, round)
    batches = _batches(loaded, data)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name if design is None else design)
        if design is None:
            kind.generate(loaded, Options(DEFAULT_LANES if lanes is None else lanes, rom), folder)
        backend = kind(loaded, folder, Path(name), simulator)
        started = time.perf_counter()
        stages = _compare(backend, batches, target, waveform)
        seconds = time.perf_counter() - started
    frames = sum(len(batch.counts) for batch in batches)
    return {
        "target": target,
        "frames": frames,
        "frames_from_data": 0 if data is None else len(data),
        "stages": stages,
        **backend.figures(),
        "frames_a_second": int(frames / seconds),
    }


def _batches(model: Model, data: Windows | None) -> list[_Batch]:
    batches = [_Batch("hard cases", *hard_windows(model), _STALL_SEED)]
    if data is None:
        count = _PLAUSIBLE_READINGS // model.grid.length
        counts = plausible_windows(model, count, np.random.default_rng(1))
        return [_Batch("synthetic windows", counts, np.zeros(counts.shape, np.bool_)), *batches]
    size = _READINGS_A_BATCH // model.grid.length
    real = [
        _Batch("data", data.counts[at : at + size], data.missing[at : at + size], 0, at, data)
        for at in range(0, len(data), size)
    ]
    return real + batches


def _compare(
    backend: Backend, batches: list[_Batch], target: str, waveform: PathLike | None
) -> list[str]:
    """The names of the stages that were compared."""

    def check(batch: _Batch) -> tuple[Difference | None, list[str]]:
        got = backend.stages(batch.counts, batch.missing, batch.stall_seed)
        expected = reference_stages(backend.model, batch.counts, batch.missing)
        return first_difference(expected, got), [stage for stage in expected if stage in got]

    pool = ThreadPoolExecutor(os.cpu_count() if backend.concurrent else 1)
    try:
        results = zip(batches, pool.map(check, batches), strict=True)
        for batch, (difference, stages) in tqdm(
            results, "verifying", len(batches), False, disable=None
        ):
            if difference is not None:
                if waveform is not None:
                    rows = slice(max(difference.frame - 1, 0), difference.frame + 1)
                    with whole_file(waveform) as path:
                        backend.write_waveform(
                            batch.counts[rows], batch.missing[rows], batch.stall_seed, path
                        )
                raise Mismatch(
                    f"{target} differs from the reference at "
                    f"{batch.describe(difference.frame)}: {difference}"
                )
            compared = stages
    finally:
        pool.shutdown(cancel_futures=True)
    return compared
