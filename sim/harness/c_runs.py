"""The generated C on the bench's steps: natively under sanitizers, and on an emulated Cortex-M4."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from meterpress.base import tools
from meterpress.base.errors import MeterpressError
from meterpress.hls.c.sources import c_files
from meterpress.quant.model import Model
from meterpress.sim.harness.bench import Run, Steps
from meterpress.sim.tasks import CALLS, EXACT, FIT, SKETCH

# c_main.c has a function `run_<name>` for each.
TASKS_IN_C = SKETCH, EXACT, FIT, CALLS
_MAIN = Path(__file__).with_name("c_main.c")
_C99 = ("-std=c99", "-pedantic-errors", "-O2")
CORTEX_M4 = (
    "-mcpu=cortex-m4",
    "-mthumb",
    "-ffreestanding",
    "-ffunction-sections",
    "-fdata-sections",
)
_API = ("meterpress_start", "meterpress_put")

_FLASH, _STACK, _STEPS, _EVENTS, _RETURN, _MEMORY = (n << 26 for n in (0, 1, 2, 3, 4, 5))
_STACK_BYTES = 1 << 17
_PAINT = b"\xa5"
# The instruction limit per reading and byte of flash. A usual reading takes under 1.
_INSTRUCTIONS_PER_BYTE = 16
# meterpress_fit doubles its bound up to 31 times, and then bisects it as often.
_ENCODINGS_PER_FIT = 64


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
            *(*_C99, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
            *("-DMETERPRESS_PORTABLE", "-include", str(_MAIN.with_name("c_probe.h"))),
            *(*_sources(model, design), "-o", "native"),
            folder=folder,
        )

    def run(self, task: str, steps: Steps) -> Run:
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            steps.tofile(Path(name) / "steps")
            tools.run(str(self._folder / "native"), task, folder=Path(name))
            return Run.read(np.fromfile(Path(name) / "events", np.int32))


class CortexM4:
    """The DSP path as firmware would build it, linked with no library at all."""

    probes = False

    def __init__(self, model: Model, design: Path, folder: Path) -> None:
        self._folder = folder
        self._gcc("-c", *(sources := _sources(model, design)))
        self._objects = [f"{Path(each).stem}.o" for each in sources if each.endswith(".c")]
        self._image = self._link("run_calls", *(f"run_{task.name}" for task in TASKS_IN_C))
        listing = tools.run("arm-none-eabi-nm", "-S", "run_calls.elf", folder=folder)
        self._functions = {
            line[3]: range(int(line[0], 16), int(line[0], 16) + int(line[1], 16))
            for line in map(str.split, listing.splitlines())
            if len(line) == 4
        }

    def run(self, task: str, steps: Steps) -> Run:
        return self._emulate(steps, f"run_{task}")[0]

    def figures(self, task: str, window: Steps) -> dict[str, int]:
        """Instructions, flash and RAM for one window. RAM is its buffers and the stack."""
        blocks, entry = Counter[tuple[int, int]](), f"run_{task}"
        _, stack = self._emulate(
            window, entry, lambda _, start, size, __: blocks.update([(start, size)])
        )

        def instructions(counted: Any) -> int:
            return sum(
                times * self._instructions(start, size)
                for (start, size), times in blocks.items()
                if counted(start)
            )

        figures = {
            "instructions": instructions(lambda at: at not in self._functions[entry]),
            "flash_bytes": len(self._link(*_API, f"meterpress_{task}")),
            "ram_bytes": len(stack.lstrip(_PAINT)),
        }
        if task == "sketch":
            encoder = self._functions["meterpress_encoder"]
            figures["encoder_instructions"] = instructions(encoder.__contains__)
            figures["encoder_flash_bytes"] = len(self._link("meterpress_encoder"))
        return figures

    def _gcc(self, *arguments: str) -> None:
        tools.run("arm-none-eabi-gcc", *_C99, *CORTEX_M4, *arguments, folder=self._folder)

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

        cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        cpu.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M4)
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
        most *= _ENCODINGS_PER_FIT if entry == f"run_{FIT.name}" else 1
        try:
            cpu.emu_start(self._functions[entry].start | 1, _RETURN, count=most)
        except unicorn.UcError as error:
            raise MeterpressError(f"the C code faulted on the Cortex-M4: {error}") from None
        if cpu.reg_read(arm.UC_ARM_REG_PC) != _RETURN:
            raise MeterpressError(f"the C code ran past {most:,} instructions on the Cortex-M4")
        events = cpu.mem_read(_EVENTS, cpu.reg_read(arm.UC_ARM_REG_R0) - _EVENTS)
        return Run.read(np.frombuffer(events, "<i4")), bytes(cpu.mem_read(_STACK, _STACK_BYTES))
