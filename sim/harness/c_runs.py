"""The generated C on the bench's steps: natively under sanitizers, and on emulated Cortex-Ms."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meterpress.base import tools
from meterpress.hls.c.sources import c_files
from meterpress.quant.model import Model
from meterpress.sim.harness.bench import Channel, Run, Steps, exact_steps, reading_steps
from meterpress.sim.harness.c_builds import (
    CORTEX_M0,
    CORTEX_M4,
    Emulator,
    Firmware,
    Processor,
    build_natively,
)
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import CALLS, CONTEXT, EXACT, FIT, SKETCH

# c_main.c has a function `run_<name>` for each.
TASKS_IN_C = SKETCH, EXACT, FIT, CONTEXT, CALLS
_MAIN = Path(__file__).with_name("c_main.c")
_API = ("meterpress_start", "meterpress_put")
_ACTIONS_SHIFT = 40

# The instruction limit per reading and byte of flash. A usual reading takes under 1.
_INSTRUCTIONS_PER_BYTE = 16
# Where no bound fits, meterpress_fit climbs its whole ladder in about this many encodings.
_ENCODINGS_PER_FIT = 16


def steps_of(batch: Batch) -> Steps:
    if not len(batch.modes):
        return reading_steps(batch.counts, batch.missing)
    actions = batch.actions << _ACTIONS_SHIFT if len(batch.actions) else 0
    return exact_steps(batch.counts, batch.missing, batch.modes | actions)


@dataclass(frozen=True)
class Cost:
    """Of one run: each function's instructions, the deepest stack, and the events of its frame."""

    instructions: Counter[str]
    ram_bytes: int
    frame: list[int]


def _sources(model: Model, design: Path) -> list[str]:
    """The compiler's arguments for the design and the harness."""
    files = [str(design.resolve() / name) for name in c_files(model)]
    parts = f"-DEXACT={int(bool(model.predictor))}", f"-DSKETCH={int(bool(model.sketch))}"
    return [*parts, f"-I{design.resolve()}", *files, str(_MAIN)]


class Native:
    """With probes."""

    probes = True

    def __init__(self, model: Model, design: Path, folder: Path) -> None:
        self._folder = folder
        probe = "-include", str(_MAIN.with_name("c_probe.h"))
        build_natively(["-O1", *probe, *_sources(model, design)], folder / "native")

    def run(self, task: str, steps: Steps) -> Run:
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            steps.tofile(Path(name) / "steps")
            tools.run(str(self._folder / "native"), task, folder=Path(name))
            return Run.read(np.fromfile(Path(name) / "events", np.int32))


class Emulated:
    probes = False
    processor: Processor

    def __init__(self, model: Model, design: Path, folder: Path) -> None:
        entries = "run_calls", "run_day", *(f"run_{each.name}" for each in TASKS_IN_C)
        self.name, own = self.processor.name, folder / self.processor.cpu
        self._firmware = Firmware(self.processor, _sources(model, design), entries, own)

    def run(self, task: str, steps: Steps) -> Run:
        return self._call(Emulator(self._firmware), task, steps)

    def cost(self, task: str, steps: Steps) -> Cost:
        """The harness's own instructions do not count. Its buffers are on the stack."""
        emulator = Emulator(self._firmware)
        emulator.count_instructions("start_counting")
        frame = self._call(emulator, task, steps).events[Channel.FRAME].tolist()
        instructions = emulator.instructions[-1]
        del instructions[f"run_{task}"]
        return Cost(instructions, emulator.stack_bytes, frame)

    def figures(self, cost: Cost, *calls: str) -> dict[str, int]:
        """Flash is all that a window's collection and those calls need."""
        return {
            "instructions": cost.instructions.total(),
            "flash_bytes": self.flash_bytes(*_API, *calls),
            "ram_bytes": cost.ram_bytes,
        }

    def flash_bytes(self, *functions: str) -> int:
        return self._firmware.flash_bytes(*functions)

    def _call(self, emulator: Emulator, task: str, steps: Steps) -> Run:
        most = _INSTRUCTIONS_PER_BYTE * len(self._firmware.image) * (len(steps) + 1)
        most *= _ENCODINGS_PER_FIT if task in ("fit", "context", "day") else 1
        events = emulator.call(f"run_{task}", steps.astype("<u8").tobytes(), most)
        return Run.read(np.frombuffer(events, "<i4"))


class CortexM4(Emulated):
    processor = CORTEX_M4


class CortexM0(Emulated):
    processor = CORTEX_M0
