"""Builds C into a program: natively under sanitizers, or for an emulated Cortex-M."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from meterpress.base import tools
from meterpress.base.errors import MeterpressError

_C99 = ("-std=c99", "-pedantic-errors")
_FIRMWARE = ("-O2", "-mthumb", "-ffreestanding", "-ffunction-sections", "-fdata-sections")
_FLASH, _STACK, _GIVEN, _RESULTS, _STATE, _RETURN, _END = (n << 26 for n in range(7))
_STACK_BYTES = 1 << 17
_PAINT = b"\xa5"


class Processor(NamedTuple):
    name: str
    cpu: str
    """As GCC names it."""
    emulated_as: str


# The one takes the DSP path. The other takes the portable one, with no divider and no long
# multiply; an M0 has the M0+'s instructions.
CORTEX_M4 = Processor("Cortex-M4", "cortex-m4", "UC_CPU_ARM_CORTEX_M4")
CORTEX_M0 = Processor("Cortex-M0+", "cortex-m0plus", "UC_CPU_ARM_CORTEX_M0")


def build_natively(arguments: Sequence[str], program: Path) -> None:
    """The portable path. Undefined behaviour or a stray access makes the program fail."""
    sanitizers = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    options = *_C99, *sanitizers, "-DMETERPRESS_PORTABLE"
    tools.run("cc", *options, *arguments, "-o", program.name, folder=program.parent)


class Firmware:
    """C as firmware would build it, linked with no library at all, in a new `folder`."""

    def __init__(
        self, processor: Processor, arguments: Sequence[str], entries: Sequence[str], folder: Path
    ) -> None:
        self.processor, self._folder = processor, folder
        folder.mkdir()
        self._gcc("-c", *arguments)
        self._objects = [f"{Path(each).stem}.o" for each in arguments if each.endswith(".c")]
        self.image = self._link(*entries)
        listing = tools.run("arm-none-eabi-nm", "-S", f"{entries[0]}.elf", folder=folder)
        self._symbols = [
            (line[3], range(int(line[0], 16), int(line[0], 16) + int(line[1], 16)))
            for line in map(str.split, listing.splitlines())
            if len(line) == 4
        ]
        self.functions = dict(self._symbols)
        self._blocks: dict[tuple[int, int], tuple[str, int]] = {}

    def flash_bytes(self, *functions: str) -> int:
        """Of all that these need."""
        return len(self._link(*functions))

    def block(self, start: int, size: int) -> tuple[str, int]:
        """Its function, and its instructions. Skipped ones count too, since they take a cycle."""
        if (start, size) not in self._blocks:
            at, count = start - _FLASH, 0
            while at < start - _FLASH + size:
                at, count = at + (4 if self.image[at + 1] >= 0xE8 else 2), count + 1
            function = next(name for name, places in self._symbols if start in places)
            self._blocks[start, size] = function, count
        return self._blocks[start, size]

    def _gcc(self, *arguments: str) -> None:
        options = *_C99, f"-mcpu={self.processor.cpu}", *_FIRMWARE
        tools.run("arm-none-eabi-gcc", *options, *arguments, folder=self._folder)

    def _link(self, entry: str, *others: str) -> bytes:
        kept = [f"-Wl,--undefined={name}" for name in others]
        layout = f"-Wl,--gc-sections,--entry={entry},-Ttext={_FLASH:x}"
        self._gcc("-nostdlib", layout, *kept, *self._objects, "-o", f"{entry}.elf")
        tools.run("arm-none-eabi-objcopy", "-Obinary", f"{entry}.elf", "image", folder=self._folder)
        return (self._folder / "image").read_bytes()


class Emulator:
    """Calls firmware's entries. Each is given the start and the end of its input, a place for its
    results, and memory that starts as zeros and lasts between calls. It returns its results' end.
    """

    def __init__(self, firmware: Firmware) -> None:
        import unicorn
        from unicorn import arm_const as arm

        self._firmware = firmware
        self._cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        cpu.ctl_set_cpu_model(getattr(arm, firmware.processor.emulated_as))
        cpu.mem_map(_FLASH, _STACK - _FLASH, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        cpu.mem_map(_STACK, _END - _STACK)
        cpu.mem_write(_FLASH, firmware.image)
        self._blocks = [Counter[tuple[int, int]]()]
        self.caller_stack_bytes = 0
        """What was in use at the latest marker."""

    def count_instructions(self, marker: str) -> None:
        """From now on. Each call of the function `marker` starts a new count."""
        import unicorn
        from unicorn.arm_const import UC_ARM_REG_SP

        places = self._firmware.functions.get(marker, range(0))

        def count(_: object, start: int, size: int, __: object) -> None:
            if start in places:
                self._blocks.append(Counter())
                self.caller_stack_bytes = _STACK + _STACK_BYTES - self._cpu.reg_read(UC_ARM_REG_SP)
            else:
                self._blocks[-1][start, size] += 1

        self._cpu.hook_add(unicorn.UC_HOOK_BLOCK, count, begin=_FLASH, end=_STACK)
        self._cpu.ctl_flush_tb()  # type: ignore[attr-defined]

    @property
    def instructions(self) -> list[Counter[str]]:
        """Each count, by function. The first is from before any marker."""
        counts = [Counter[str]() for _ in self._blocks]
        for own, blocks in zip(counts, self._blocks, strict=True):
            for block, times in blocks.items():
                function, instructions = self._firmware.block(*block)
                own[function] += times * instructions
        return counts

    @property
    def stack_bytes(self) -> int:
        """The most that the latest call used."""
        return len(self._cpu.mem_read(_STACK, _STACK_BYTES).lstrip(_PAINT))

    def call(self, entry: str, given: bytes, most_instructions: int) -> bytes:
        import unicorn
        from unicorn import arm_const as arm

        cpu, name = self._cpu, self._firmware.processor.name
        cpu.mem_write(_STACK, _PAINT * _STACK_BYTES)
        cpu.mem_write(_GIVEN, given)
        for register, value in (
            (arm.UC_ARM_REG_R0, _GIVEN),
            (arm.UC_ARM_REG_R1, _GIVEN + len(given)),
            (arm.UC_ARM_REG_R2, _RESULTS),
            (arm.UC_ARM_REG_R3, _STATE),
            (arm.UC_ARM_REG_SP, _STACK + _STACK_BYTES),
            (arm.UC_ARM_REG_LR, _RETURN | 1),
        ):
            cpu.reg_write(register, value)
        try:
            # Not Unicorn's timeout, which under load at times fires long before it is due.
            start = self._firmware.functions[entry].start
            cpu.emu_start(start | 1, _RETURN, count=most_instructions)
        except unicorn.UcError as error:
            raise MeterpressError(f"the C code faulted on the {name}: {error}") from None
        if cpu.reg_read(arm.UC_ARM_REG_PC) != _RETURN:
            raise MeterpressError(
                f"the C code ran past {most_instructions:,} instructions on the {name}"
            )
        return bytes(cpu.mem_read(_RESULTS, cpu.reg_read(arm.UC_ARM_REG_R0) - _RESULTS))
