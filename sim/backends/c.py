"""The generated C, on both its paths."""

from pathlib import Path

import numpy as np

from meterpress.hls.c.sources import write_sources
from meterpress.quant.model import Model
from meterpress.readings.arrays import Integers, Mask
from meterpress.sim.backends.base import Backend, Figures, NoOptions
from meterpress.sim.bench import exact_steps, reading_steps
from meterpress.sim.c_runs import CortexM4, Native, makes_exact_frames
from meterpress.sim.compare import EXACT_FRAME, Stages
from meterpress.sim.rtl_run import frames_of, stages_of
from meterpress.sim.stimulus import plausible_windows

_EXACT_READINGS = 100_000
_BUILDS: dict[str, type[Native | CortexM4]] = {"native": Native, "cortex-m4": CortexM4}


class C(Backend):
    simulators = tuple(_BUILDS)

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        chosen = self.simulators if simulator is None else [simulator]
        self._builds = {name: _BUILDS[name](folder, scratch) for name in chosen}

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        write_sources(model, folder)

    def runs(self, counts: Integers, missing: Mask, stall_seed: int) -> dict[str, Stages]:
        steps = reading_steps(counts, missing)
        return {
            f" ({name})": stages_of(build.run(steps), self.model, probes=build.probes)
            for name, build in self._builds.items()
        }

    def exact_readings(self) -> int:
        return _EXACT_READINGS * makes_exact_frames(self.folder)

    def exact_runs(self, counts: Integers, missing: Mask, modes: Integers) -> dict[str, Stages]:
        steps = exact_steps(counts, missing, modes)
        return {
            f" ({name})": {EXACT_FRAME: frames_of(build.run(steps, True))}
            for name, build in self._builds.items()
        }

    def figures(self) -> Figures:
        figures: Figures = {"ran_on": list(self._builds)}
        if isinstance(emulated := self._builds.get("cortex-m4"), CortexM4):
            counts = plausible_windows(self.model, 1, np.random.default_rng(0))
            missing = np.zeros(counts.shape, np.bool_)
            figures["cortex_m4"] = emulated.figures(reading_steps(counts, missing))
            if self.exact_readings():
                steps = exact_steps(counts, missing, np.zeros(1, np.int64))
                figures["cortex_m4_exact"] = emulated.figures(steps, True)
        return figures
