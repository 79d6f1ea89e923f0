"""The generated C: natively, and on an emulated Cortex-M4 and Cortex-M0+."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from meterpress.hls.c.sources import c_files, write_sources
from meterpress.quant.model import Model
from meterpress.sim.backends.base import Backend, Figures, NoOptions
from meterpress.sim.compare import CLASS, FRAME, NOTHING, PROBABILITIES, Stages, until_last
from meterpress.sim.harness.bench import Channel
from meterpress.sim.harness.c_runs import TASKS_IN_C, CortexM0, CortexM4, Emulated, Native, steps_of
from meterpress.sim.harness.rtl_run import stages_of
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import (
    CALLS,
    CONTEXT,
    CONTEXT_FRAME,
    EXACT,
    EXACT_FRAME,
    EXACT_SIZE,
    FITTED_FRAME,
    KEPT,
    SKETCH,
    Task,
    context_depth,
)

_BUILDS: dict[str, type[Native | Emulated]] = {
    "native": Native,
    "cortex-m4": CortexM4,
    "cortex-m0": CortexM0,
}
# What firmware that keeps a context calls, if it gives a bound.
CONTEXT_CALLS = tuple(f"meterpress_{n}" for n in ("forget", "exact_after", "remember", "skip"))


def context_windows(model: Model) -> int:
    """How many windows fill a context."""
    return -(-context_depth(model) // model.grid.length)


class C(Backend):
    simulators = tuple(_BUILDS)
    exact_readings = 30_000

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self.variants = self.simulators if simulator is None else (simulator,)
        with ThreadPoolExecutor() as pool:
            builds = pool.map(lambda name: _BUILDS[name](model, folder, scratch), self.variants)
            self._builds = dict(zip(self.variants, builds, strict=True))

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        write_sources(model, folder)

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        return {*c_files(model), *(path.name for path in folder.glob("meterpress*.h"))}

    def stages(self, variant: str) -> list[str]:
        stages = [stage for task in TASKS_IN_C for stage in self.model_stages[task]]
        probed = set(self.model_stages[SKETCH]) - {FRAME, CLASS, PROBABILITIES}
        absent = {EXACT_SIZE} if self._builds[variant].probes else {EXACT_SIZE, *probed}
        return [stage for stage in stages if stage not in absent]

    def run(self, task: Task, batch: Batch, variant: str) -> Stages:
        build = self._builds[variant]
        run = build.run(task.name, steps_of(batch))
        if task is SKETCH:
            return stages_of(run, self.model, probes=build.probes)
        values = run.events[Channel.FRAME].astype(np.int64)
        rows = until_last(np.where(values < 0, NOTHING, values), (values < 0).astype(np.int64))
        if task is CALLS:
            return {stage: rows[n : n + 1] for n, stage in enumerate(self.model_stages[CALLS])}
        if task is CONTEXT:
            kept = run.events[Channel.RESULT].reshape(batch.counts.shape)
            return {CONTEXT_FRAME: rows, KEPT: kept}
        return {EXACT_FRAME if task is EXACT else FITTED_FRAME: rows}

    def figures(self) -> Figures:
        return {"ran_on": list(self._builds)}

    def costs(self, batch: Batch) -> Figures:
        """Of the first window that has a whole context before it, or else of the last."""
        week = batch[: context_windows(self.model) + 1]
        figures: Figures = {}
        for variant, build in self._builds.items():
            if isinstance(build, Emulated):
                name = variant.replace("-", "_")
                figures |= {name + kind: each for kind, each in self._costs(build, week).items()}
        return figures

    def _costs(self, build: Emulated, week: Batch) -> Figures:
        figures, day = {}, week[-1:]
        if self.model.sketch:
            cost = build.cost("sketch", steps_of(day))
            figures[""] = build.figures(cost, "meterpress_sketch") | {
                "encoder_instructions": cost.instructions["meterpress_encoder"],
                "encoder_flash_bytes": build.flash_bytes("meterpress_encoder"),
            }
        if predictor := self.model.predictor:
            alone, after = (
                steps_of(replace(each, modes=np.full(len(each), predictor.bound)))
                for each in (day, week)
            )
            figures["_exact"] = build.figures(build.cost("exact", alone), "meterpress_exact")
            figures["_context"] = build.figures(build.cost("day", after), *CONTEXT_CALLS)
        return figures
