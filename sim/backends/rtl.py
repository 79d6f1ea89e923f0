"""The emitted Verilog under a simulator."""

from pathlib import Path

import numpy as np

from meterpress.quant.model import Model
from meterpress.readings.arrays import Integers, Mask
from meterpress.rtl import design
from meterpress.rtl.contents import Options
from meterpress.sim.backends.base import Backend, Figures
from meterpress.sim.bench import exact_steps
from meterpress.sim.compare import EXACT_FRAME, Stages
from meterpress.sim.rtl_run import frames_of, run_exact, run_windows, stages_of
from meterpress.sim.simulators import SIMULATORS, Waveform


class Rtl(Backend):
    options = Options
    simulators = tuple(SIMULATORS)

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._core = design.design_file(folder, design.CORE_FILE).read_text()
        self._simulator = SIMULATORS[simulator or "cxxrtl"](self._core, scratch)
        self._unstalled: list[tuple[int, int]] = []

    @classmethod
    def generate(cls, model: Model, options: Options, folder: Path) -> None:
        design.write_design(model, options, folder)

    def runs(self, counts: Integers, missing: Mask, stall_seed: int) -> dict[str, Stages]:
        run = run_windows(self._simulator, self.model, counts, missing, stall_seed=stall_seed)
        if not stall_seed:
            self._unstalled.append((run.cycles, len(counts)))
        return {"": stages_of(run, self.model)}

    def exact_readings(self) -> int:
        return self._simulator.exact * self._simulator.exact_readings

    def exact_runs(self, counts: Integers, missing: Mask, modes: Integers) -> dict[str, Stages]:
        run = run_exact(
            self._simulator, self.model, exact_steps(counts, missing, modes), stall_seed=1
        )
        return {"": {EXACT_FRAME: frames_of(run)}}

    def figures(self) -> Figures:
        cycles, frames = np.sum(self._unstalled, axis=0)
        return {"cycles_a_frame": round(cycles / frames)}

    def write_waveform(self, counts: Integers, missing: Mask, stall_seed: int, path: Path) -> None:
        (folder := self.scratch / "waveform").mkdir()
        run_windows(
            Waveform(self._core, folder), self.model, counts, missing, stall_seed=stall_seed
        )
        path.write_bytes((folder / "bench.vcd").read_bytes())
