"""The `generate` and `verify` jobs."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from meterpress.codec.exact.modes import WITH_TOTAL
from meterpress.flows.loading import read_windows
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.arrays import Integers, Mask
from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.files import Source
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output, whole_file, whole_files
from meterpress.readings.windows import Windows
from meterpress.sim.backends import backend_called, choose_options, given
from meterpress.sim.backends.base import Backend
from meterpress.sim.compare import (
    CLASS,
    EXACT_FRAME,
    FRAME,
    NORMALISER,
    PROBABILITIES,
    Mismatch,
    first_difference,
    reference_exact,
    reference_stages,
)
from meterpress.sim.stimulus import exact_cases, hard_windows, plausible_windows

_READINGS_A_BATCH = 1 << 16
_PLAUSIBLE_READINGS = 1 << 15
_STALL_SEED = 0x1F2E3D4C


@dataclass(frozen=True)
class _Batch:
    name: str
    counts: Integers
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
    model: Model | PathLike, output: PathLike, *, target: str = "rtl", **options: Any
) -> dict[str, Any]:
    """Write the meter's side of a model into a folder.

    `options` are the target's own: `lanes` and `rom` for rtl, `reuse` for hls4ml and qkeras, and
    `cycles` for finn.
    """
    backend, loaded = backend_called(target), load_meter_model(model)
    chosen = choose_options(target, options)
    if not backend.has_sources:
        raise MeterpressError(f"{target} has no sources of its own; use --target qonnx")
    with whole_files(output) as scratch:
        backend.generate(loaded, chosen, scratch)
        files, figures = sorted(path.name for path in scratch.iterdir()), backend.estimates(scratch)
    return {"target": target, "folder": str(output), "files": files, **figures}


def verify(
    model: Model | PathLike,
    *,
    target: str = "rtl",
    design: PathLike | None = None,
    data: Source | Windows | None = None,
    simulator: str | None = None,
    waveform: PathLike | None = None,
    exact_frames: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Compare a back end with the reference on `data` and on hard cases; raises `Mismatch`.

    With `design`, the sources in that folder are checked as they stand. Without it they are
    generated with `options`.
    """
    kind, loaded, reading = backend_called(target), load_meter_model(model), Reading.take(options)
    chosen = choose_options(target, options)
    if design is not None and not kind.has_sources:
        raise MeterpressError(f"{target} has no sources, so it takes no --design")
    if design is not None and (named := given(options)):
        raise MeterpressError(f"--design checks sources as they stand; leave --{min(named)} out")
    if simulator not in (None, *kind.simulators):
        known = f"one of {', '.join(kind.simulators)}" if kind.simulators else "left out"
        raise MeterpressError(f"for --target {target}, --simulator must be {known}")
    if waveform is not None and target != "rtl":
        raise MeterpressError("only --target rtl has a waveform")
    check_output(waveform, model, data)
    if data is not None and not isinstance(data, Windows):
        data = read_windows(data, loaded.grid, reading)
    batches = _batches(loaded, data)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "design") if design is None else Path(design)
        if design is None:
            folder.mkdir()
            kind.generate(loaded, chosen, folder)
        backend = kind(loaded, folder, Path(name), simulator)
        started = time.perf_counter()
        compared = _compare(backend, batches, target, waveform)
        seconds, exact = (
            time.perf_counter() - started,
            _compare_exact(backend, batches, target, exact_frames),
        )
        compared, figures = compared + [EXACT_FRAME] * (exact > 0), backend.figures()
    frames = sum(len(batch.counts) for batch in batches)
    ends = [
        NORMALISER,
        FRAME,
        *[EXACT_FRAME] * (loaded.predictor is not None),
        *[CLASS, PROBABILITIES] * (loaded.classifier is not None),
    ]
    return {
        "target": target,
        "frames": frames,
        "frames_from_data": 0 if data is None else len(data),
        "exact_frames": exact,
        "stages": compared,
        "not_compared": [stage for stage in ends if stage not in compared],
        **figures,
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


def _compare_exact(backend: Backend, batches: list[_Batch], target: str, most: int | None) -> int:
    """Up to half are hard cases. Returns how many were compared."""
    model = backend.model
    if model.predictor is None or not backend.exact_readings():
        return 0
    most = -(-backend.exact_readings() // model.grid.length) if most is None else max(most, 0)
    *others, hard = batches
    parts = [replace(hard, counts=hard.counts[: most // 2], missing=hard.missing[: most // 2])]
    for batch in others:
        room = most - sum(len(each.counts) for each in parts)
        parts.append(replace(batch, counts=batch.counts[:room], missing=batch.missing[:room]))

    def check(batch: _Batch) -> int:
        cases = exact_cases(model, (batch.counts, batch.missing), batch.first)
        expected = reference_exact(model, *cases)
        for name, got in backend.exact_runs(*cases).items():
            if difference := first_difference(expected, got):
                bound = cases[2].take(difference.frame, mode="clip") % WITH_TOTAL
                where = f"{batch.describe(difference.frame)}, at a bound of {bound}"
                raise Mismatch(
                    f"{target}{name} differs from the reference at {where}: {difference}"
                )
        return len(batch.counts)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return sum(pool.map(check, (each for each in parts if len(each.counts))))


def _compare(
    backend: Backend, batches: list[_Batch], target: str, waveform: PathLike | None
) -> list[str]:
    """The names of the stages that were compared."""

    def check(batch: _Batch) -> tuple[str | None, int, list[str]]:
        """What differs and in which frame, and the stages that were compared."""
        expected = reference_stages(backend.model, batch.counts, batch.missing)
        runs = backend.runs(batch.counts, batch.missing, batch.stall_seed)
        for name, got in runs.items():
            if difference := first_difference(expected, got):
                where = f"{batch.describe(difference.frame)}: {difference}"
                return f"{target}{name} differs from the reference at {where}", difference.frame, []
        return None, 0, [stage for stage in expected if any(stage in got for got in runs.values())]

    pool = ThreadPoolExecutor(os.cpu_count() if backend.concurrent else 1)
    try:
        results = zip(batches, pool.map(check, batches), strict=True)
        for batch, (fault, frame, stages) in tqdm(
            results, "verifying", len(batches), False, disable=None
        ):
            if fault is not None:
                if waveform is not None:
                    rows = slice(max(frame - 1, 0), frame + 1)
                    with whole_file(waveform) as path:
                        backend.write_waveform(
                            batch.counts[rows], batch.missing[rows], batch.stall_seed, path
                        )
                raise Mismatch(fault)
            compared = stages
    finally:
        pool.shutdown(cancel_futures=True)
    return compared
