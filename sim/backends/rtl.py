"""The emitted Verilog under a simulator."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from meterpress.base import tools
from meterpress.quant.model import Model
from meterpress.rtl import design
from meterpress.rtl.contents import Options, part_in_core
from meterpress.rtl.folding import folded
from meterpress.rtl.layout import core_contents
from meterpress.rtl.store import load_image
from meterpress.sim import tasks
from meterpress.sim.backends.base import Backend, Figures
from meterpress.sim.compare import Stages
from meterpress.sim.harness.bench import (
    Channel,
    Run,
    Step,
    exact_steps,
    image_steps,
    reading_steps,
    step,
)
from meterpress.sim.harness.rtl_run import frames_of, run_exact, run_windows, stages_of
from meterpress.sim.harness.simulators import SIMULATORS, Waveform
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import EXACT, PORTS, RELOADED, SKETCH, Task

# For each reading that is timed, this many are compared by default.
_READINGS_PER_TIMED = 10


class Rtl(Backend):
    options = Options
    simulators = tuple(SIMULATORS)

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._options = design.read_settings(folder)[0]
        self._core = (folder / design.core_file(self._options)).read_text(errors="replace")
        # Verilator compiles and runs a streamed core in half of CXXRTL's time.
        usual = "verilator" if self._options.cycles and tools.find("verilator") else "cxxrtl"
        self._simulator = SIMULATORS[simulator or usual](self._core, scratch)
        self.exact_readings = self._simulator.exact_readings
        self._part = part_in_core(model, self._options) if self._options.exact_only else model
        self._made_exact_frames = False
        self._ports_task = replace(PORTS, reference=self._port_results)
        self.model_stages[self._ports_task] = self.model_stages.pop(PORTS)

    @classmethod
    def generate(cls, model: Model, options: Options, folder: Path) -> None:
        design.write_design(model, folded(model, options), folder)

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        return {design.core_file(design.read_settings(folder)[0])}

    def stages(self, variant: str) -> list[str]:
        left_out = {SKETCH: self._options.exact_only, EXACT: self._options.sketch_only}
        able = [*(task for task in left_out if not left_out[task]), self._ports_task]
        stages = [stage for task in able for stage in self.model_stages[task]]
        return [stage for stage in stages if not (stage == RELOADED and self._options.rom)]

    def run(self, task: Task, batch: Batch, variant: str) -> Stages:
        if task is self._ports_task:
            return self._ports(batch)
        windows = batch.counts, batch.missing
        if task is EXACT:
            steps = exact_steps(*windows, batch.modes)
            if self._part.sketch is None and self.model.predictor:
                # Such a core must take the usual bound for a window that has no mode.
                steps = steps[steps != step(Step.MODE, self.model.predictor.bound)]
            run = run_exact(self._simulator, self.model, steps, 1)
            self._made_exact_frames = True
            return {
                tasks.EXACT_FRAME: frames_of(run),
                tasks.EXACT_SIZE: run.events[Channel.SIZE][:, None],
            }
        run = run_windows(self._simulator, self.model, *windows, stall_seed=batch.stall_seed)
        return stages_of(run, self.model)

    def _port_results(self, model: Model, batch: Batch) -> Stages:
        """A core has the id of the whole model, even if it leaves the sketch out."""
        model_id = PORTS.reference(model, batch)[tasks.MODEL_ID]
        return PORTS.reference(self._part, batch) | {tasks.MODEL_ID: model_id}

    def _ports(self, batch: Batch) -> Stages:
        steps, loads = step(Step.IDENTIFY, [0, 1]), RELOADED in self.stages("")
        other = core_contents(tasks.retagged(self.model), self._options)
        if loads:
            steps = np.concatenate([steps, image_steps(load_image(other))])
        windows = batch.counts, batch.missing
        if self._part.sketch:
            run = run_windows(self._simulator, self.model, *windows, before=steps)
        else:
            run = run_exact(self._simulator, self.model, np.append(steps, reading_steps(*windows)))
        ids = run.events[Channel.IDENTITY].astype(np.uint32)[:, None]
        stages = {tasks.MODEL_ID: ids[:1], tasks.BUILD_ID: ids[1:] == other.build_id}
        return stages | {RELOADED: frames_of(run)} if loads else stages

    def costs(self, batch: Batch) -> Figures:
        """The sustained rates on some of its windows. Exact frames are at the usual bound."""
        model, costs = self.model, Figures()
        count = max(self.exact_readings // _READINGS_PER_TIMED // model.grid.length, 1)
        some = batch[:: -(-len(batch) // count)]
        repeated = [(np.tile(some.counts, (n, 1)), np.tile(some.missing, (n, 1))) for n in (1, 2)]
        if self._part.sketch:
            runs = (run_windows(self._simulator, model, *each) for each in repeated)
            costs["cycles_a_frame"] = round(_sustained(*runs) / len(some))
        if self._made_exact_frames and model.predictor:
            modes = np.full(len(some), model.predictor.bound)
            steps = exact_steps(some.counts, some.missing, modes)
            runs = (run_exact(self._simulator, model, np.tile(steps, n)) for n in (1, 2))
            costs["cycles_an_exact_reading"] = round(_sustained(*runs) / some.counts.size)
        return costs

    def write_waveform(self, batch: Batch, path: Path) -> None:
        (folder := self.scratch / "waveform").mkdir()
        slow = Waveform(self._core, folder)
        run_windows(slow, self.model, batch.counts, batch.missing, stall_seed=batch.stall_seed)
        path.write_bytes((folder / "bench.vcd").read_bytes())


def _sustained(once: Run, twice: Run) -> int:
    """The cycles that windows add to a run that has just had them. That omits the latency."""
    return twice.cycles - once.cycles
