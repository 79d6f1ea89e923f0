"""The generated C: its portable code natively, and its DSP code on an emulated Cortex-M4."""

from pathlib import Path

import numpy as np

from meterpress.hls.c.sources import c_files, write_sources
from meterpress.quant.model import Model
from meterpress.sim.backends.base import Backend, Figures, NoOptions
from meterpress.sim.compare import CLASS, FRAME, NOTHING, PROBABILITIES, Stages, until_last
from meterpress.sim.harness.bench import Channel, exact_steps, reading_steps
from meterpress.sim.harness.c_runs import TASKS_IN_C, CortexM4, Native
from meterpress.sim.harness.rtl_run import stages_of
from meterpress.sim.stimulus import Batch, synthetic_windows
from meterpress.sim.tasks import CALLS, EXACT, EXACT_FRAME, EXACT_SIZE, FITTED_FRAME, SKETCH, Task

_BUILDS: dict[str, type[Native | CortexM4]] = {"native": Native, "cortex-m4": CortexM4}


class C(Backend):
    simulators = tuple(_BUILDS)
    exact_readings = 100_000

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self.variants = self.simulators if simulator is None else (simulator,)
        self._builds = {
            variant: _BUILDS[variant](model, folder, scratch) for variant in self.variants
        }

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
        build, windows = self._builds[variant], (batch.counts, batch.missing)
        steps = exact_steps(*windows, batch.modes) if batch.setting else reading_steps(*windows)
        run = build.run(task.name, steps)
        if task is SKETCH:
            return stages_of(run, self.model, probes=build.probes)
        values = run.events[Channel.FRAME].astype(np.int64)
        rows = until_last(np.where(values < 0, NOTHING, values), (values < 0).astype(np.int64))
        if task is CALLS:
            return {stage: rows[n : n + 1] for n, stage in enumerate(self.model_stages[CALLS])}
        return {EXACT_FRAME if task is EXACT else FITTED_FRAME: rows}

    def figures(self) -> Figures:
        figures: Figures = {"ran_on": list(self._builds)}
        if isinstance(emulated := self._builds.get("cortex-m4"), CortexM4):
            counts = synthetic_windows(self.model, 1, np.random.default_rng(0))
            missing = np.zeros(counts.shape, np.bool_)
            if self.model.sketch:
                figures["cortex_m4"] = emulated.figures("sketch", reading_steps(counts, missing))
            if self.model.predictor:
                steps = exact_steps(counts, missing, np.zeros(1, np.int64))
                figures["cortex_m4_exact"] = emulated.figures("exact", steps)
        return figures
