"""The loop that compares every stage that a back end declares with the reference."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tqdm import tqdm

from meterpress.base.outputs import PathLike, whole_file
from meterpress.sim.backends.base import Backend, Figures, PacketDecoder
from meterpress.sim.compare import (
    CLASS,
    FRAME,
    NORMALISER,
    PROBABILITIES,
    Difference,
    Mismatch,
    first_difference,
)
from meterpress.sim.packets.decoders import compare_packets
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import CONTEXT, EXACT, EXACT_FRAME, FIT, SKETCH, Task

# The summary lists those of these that the model has and the back end leaves out.
_RESULTS = NORMALISER, FRAME, EXACT_FRAME, CLASS, PROBABILITIES


def compare_stages(
    backend: Backend,
    target: str,
    batches: list[Batch],
    exact_frames: int | None = None,
    waveform: PathLike | None = None,
) -> Figures:
    """Raises `Mismatch` at the first difference, and for a stage that is unknown or left out."""
    if isinstance(backend, PacketDecoder):
        return compare_packets(backend, target, batches, exact_frames)
    model, stages = backend.model, backend.model_stages
    declared = {stage for variant in backend.variants for stage in backend.stages(variant)}
    known = [stage for names in stages.values() for stage in names]
    if unknown := declared.difference(known):
        raise Mismatch(f"{target} declares a stage that the reference lacks: {min(unknown)}")
    if exact_frames is None:
        exact_frames = -(-backend.exact_readings // model.grid.length)
    elif exact_frames == 0:
        declared -= {*stages[EXACT], *stages[FIT], *stages[CONTEXT]}

    compared, frames, seconds = set[str](), dict[Task, int](), dict[Task, float]()
    pool = ThreadPoolExecutor(os.cpu_count() if backend.concurrent else 1)
    try:
        for task in (task for task in stages if declared.intersection(stages[task])):
            cases, started = task.cases(model, batches, exact_frames), time.perf_counter()
            results = zip(cases, pool.map(partial(_check, backend, task), cases), strict=True)
            for batch, (equal, fault) in tqdm(results, task.name, len(cases), False, disable=None):
                if fault:
                    variant, difference = fault
                    if waveform is not None and task is SKETCH:
                        with whole_file(waveform) as path:
                            rows = slice(max(difference.frame - 1, 0), difference.frame + 1)
                            backend.write_waveform(batch[rows], path)
                    who = f"{target} ({variant})" if variant else target
                    where = batch.describe(difference.frame)
                    raise Mismatch(f"{who} differs from the reference at {where}: {difference}")
                compared |= equal
            frames[task], seconds[task] = sum(map(len, cases)), time.perf_counter() - started
    finally:
        pool.shutdown(cancel_futures=True)
    if declared - compared or not compared:
        raise Mismatch(f"{target} was not compared at {min(declared - compared, default='all')}")

    first = next(iter(frames))
    return {
        "frames": frames[first],
        "frames_from_data": sum(len(batch) for batch in batches if batch.source is not None),
        "exact_frames": frames.get(EXACT, 0),
        "stages": [stage for stage in known if stage in compared],
        "not_compared": [n for n in _RESULTS if n in known and n not in compared],
        **backend.figures(),
        **backend.costs(batches[0]),
        "frames_a_second": int(frames[first] / seconds[first]),
    }


def _check(
    backend: Backend, task: Task, batch: Batch
) -> tuple[set[str], tuple[str, Difference] | None]:
    """The stages that are equal, or else the variant that differs, and where."""
    reference, equal = task.reference(backend.model, batch), set[str]()
    for variant in backend.variants:
        declared = backend.stages(variant)
        expected = {stage: rows for stage, rows in reference.items() if stage in declared}
        if difference := first_difference(expected, backend.run(task, batch, variant)):
            return set(), (variant, difference)
        equal.update(expected)
    return equal, None
