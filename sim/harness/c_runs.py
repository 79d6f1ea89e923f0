"""The generated C on the bench's steps: natively under sanitizers, and on emulated Cortex-Ms."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meterpress.base import tools
from meterpress.base.errors import MeterpressError
from meterpress.hls.c.sources import c_files
from meterpress.quant.model import Model
from meterpress.sim.harness.bench import Channel, Run, Steps, exact_steps, reading_steps
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import CALLS, CONTEXT, EXACT, FIT, SKETCH

# c_main.c has a function `run_<name>` for each.
TASKS_IN_C = SKETCH, EXACT, FIT, CONTEXT, CALLS
_MAIN = Path(__file__).with_name("c_main.c")
_C99 = ("-std=c99", "-pedantic-errors")
_FIRMWARE = ("-O2", "-mthumb", "-ffreestanding", "-ffunction-sections", "-fdata-sections")
_API = ("meterpress_start", "meterpress_put")
_ACTIONS_SHIFT = 40

_FLASH, _STACK, _STEPS, _EVENTS, _RETURN, _MEMORY = (n << 26 for n in (0, 1, 2, 3, 4, 5))
_STACK_BYTES = 1 << 17
_PAINT = b"\xa5"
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
    """The portable path, with probes. Undefined behaviour or a stray access is a failure."""

    probes = True

    def __init__(self, model: Model, design: Path, folder: Path) -> None:
        self._folder = folder
        tools.run(
            "cc",
            *(*_C99, "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
            *("-DMETERPRESS_PORTABLE", "-include", str(_MAIN.with_name("c_probe.h"))),
            *(*_sources(model, design), "-o", "native"),
            folder=folder,
        )

    def run(self, task: str, steps: Steps) -> Run:
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            steps.tofile(Path(name) / "steps")
            tools.run(str(self._folder / "native"), task, folder=Path(name))
            return Run.read(np.fromfile(Path(name) / "events", np.int32))


class Emulated:
    """The C as firmware would build it, linked with no library at all."""

    probes = False
    name: str
    cpu: str
    """As GCC names it."""
    emulated_as: str

    def __init__(self, model: Model, design: Path, folder: Path) -> None:
        self._folder = folder / self.cpu
        self._folder.mkdir()
        self._gcc("-c", *(sources := _sources(model, design)))
        self._objects = [f"{Path(each).stem}.o" for each in sources if each.endswith(".c")]
        self._image = self._link("run_calls", "run_day", *(f"run_{n.name}" for n in TASKS_IN_C))
        listing = tools.run("arm-none-eabi-nm", "-S", "run_calls.elf", folder=self._folder)
        self._symbols = [
            (line[3], range(int(line[0], 16), int(line[0], 16) + int(line[1], 16)))
            for line in map(str.split, listing.splitlines())
            if len(line) == 4
        ]
        self._functions = dict(self._symbols)

    def run(self, task: str, steps: Steps) -> Run:
        return self._emulate(steps, f"run_{task}")[0]

    def cost(self, task: str, steps: Steps) -> Cost:
        """The harness's own instructions do not count. Its buffers are on the stack."""
        blocks, entry = Counter[tuple[int, int]](), f"run_{task}"
        marker = self._functions.get("start_counting", range(0))

        def count(_: object, start: int, size: int, __: object) -> None:
            if start in marker:
                blocks.clear()
            else:
                blocks[start, size] += 1

        run, stack = self._emulate(steps, entry, count)
        instructions = Counter[str]()
        for (start, size), times in blocks.items():
            function = next(name for name, places in self._symbols if start in places)
            instructions[function] += times * self._instructions(start, size)
        del instructions[entry]
        return Cost(instructions, len(stack.lstrip(_PAINT)), run.events[Channel.FRAME].tolist())

    def figures(self, cost: Cost, *calls: str) -> dict[str, int]:
        """Flash is all that a window's collection and those calls need."""
        return {
            "instructions": cost.instructions.total(),
            "flash_bytes": self.flash_bytes(*_API, *calls),
            "ram_bytes": cost.ram_bytes,
        }

    def flash_bytes(self, *functions: str) -> int:
        return len(self._link(*functions))

    def _gcc(self, *arguments: str) -> None:
        options = *_C99, f"-mcpu={self.cpu}", *_FIRMWARE
        tools.run("arm-none-eabi-gcc", *options, *arguments, folder=self._folder)

    def _link(self, entry: str, *others: str) -> bytes:
        """The flash image of all that these functions need."""
        kept = [f"-Wl,--undefined={name}" for name in others]
        layout = f"-Wl,--gc-sections,--entry={entry},-Ttext={_FLASH:x}"
        self._gcc("-nostdlib", layout, *kept, *self._objects, "-o", f"{entry}.elf")
        tools.run("arm-none-eabi-objcopy", "-Obinary", f"{entry}.elf", "image", folder=self._folder)
        return (self._folder / "image").read_bytes()

    def _instructions(self, start: int, size: int) -> int:
        """The Thumb instructions in a block. Skipped ones count too, since they take a cycle."""
        at, count = start - _FLASH, 0
        while at < start - _FLASH + size:
            at, count = at + (4 if self._image[at + 1] >= 0xE8 else 2), count + 1
        return count

    def _emulate(self, steps: Steps, entry: str, on_block: Any = None) -> tuple[Run, bytes]:
        import unicorn
        from unicorn import arm_const as arm

        cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        cpu.ctl_set_cpu_model(getattr(arm, self.emulated_as))
        cpu.mem_map(_FLASH, _STACK - _FLASH, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        cpu.mem_map(_STACK, _MEMORY - _STACK)
        cpu.mem_write(_FLASH, self._image)
        cpu.mem_write(_STACK, _PAINT * _STACK_BYTES)
        cpu.mem_write(_STEPS, steps.astype("<u8").tobytes())
        for register, value in (
            (arm.UC_ARM_REG_R0, _STEPS),
            (arm.UC_ARM_REG_R1, _STEPS + steps.nbytes),
            (arm.UC_ARM_REG_R2, _EVENTS),
            (arm.UC_ARM_REG_SP, _STACK + _STACK_BYTES),
            (arm.UC_ARM_REG_LR, _RETURN | 1),
        ):
            cpu.reg_write(register, value)
        if on_block:
            cpu.hook_add(unicorn.UC_HOOK_BLOCK, on_block, begin=_FLASH, end=_STACK)
        # Not Unicorn's timeout, which under load at times fires long before it is due.
        most = _INSTRUCTIONS_PER_BYTE * len(self._image) * (len(steps) + 1)
        most *= _ENCODINGS_PER_FIT if entry in ("run_fit", "run_context", "run_day") else 1
        try:
            cpu.emu_start(self._functions[entry].start | 1, _RETURN, count=most)
        except unicorn.UcError as error:
            raise MeterpressError(f"the C code faulted on the {self.name}: {error}") from None
        if cpu.reg_read(arm.UC_ARM_REG_PC) != _RETURN:
            raise MeterpressError(f"the C code ran past {most:,} instructions on the {self.name}")
        events = cpu.mem_read(_EVENTS, cpu.reg_read(arm.UC_ARM_REG_R0) - _EVENTS)
        return Run.read(np.frombuffer(events, "<i4")), bytes(cpu.mem_read(_STACK, _STACK_BYTES))


class CortexM4(Emulated):
    """The DSP path."""

    name, cpu, emulated_as = "Cortex-M4", "cortex-m4", "UC_CPU_ARM_CORTEX_M4"


class CortexM0(Emulated):
    """The portable path, with no divider and no long multiply. An M0 has the M0+'s instructions."""

    name, cpu, emulated_as = "Cortex-M0+", "cortex-m0plus", "UC_CPU_ARM_CORTEX_M0"
