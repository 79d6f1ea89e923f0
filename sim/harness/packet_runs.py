"""The generated C for packets on scripts of calls: natively, and on emulated Cortex-Ms."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meterpress.base import tools
from meterpress.base.arrays import Longs
from meterpress.hls.c.packets import DECODER_FILES, METER_FILES
from meterpress.sim.compare import NOTHING, until_last
from meterpress.sim.harness.c_builds import Emulator, Firmware, Processor, build_natively
from meterpress.sim.packets.calls import Call, Kind, words_of

PACKET_FILES = tuple(dict.fromkeys([*METER_FILES, *DECODER_FILES]))
_MAIN = Path(__file__).with_name("packet_main.c")
# The harness's functions start with this.
_BENCH = "bench_"
# The limit for each call and byte of flash. A reading takes about 1, and a packet may have 256.
_INSTRUCTIONS_PER_BYTE, _FEWEST_CALLS = 64, 100
# Natively, short runs keep their predictions and long ones do not, so that both ways are compared.
_KEPT_PREDICTIONS = "-DMETERPRESS_KEPT_PREDICTIONS=12"
# These checks would double the time to build. The address sanitizer still sees such an access.
QUICK = "-O0", "-fno-sanitize=null,object-size,pointer-overflow", _KEPT_PREDICTIONS


class Sizes(NamedTuple):
    """Of the library's types, in bytes."""

    meter: int
    channel: int
    sent: int
    model: int
    decoded: int


class Cost(NamedTuple):
    """Of some calls: each one's instructions by function, its results, and the deepest stack."""

    instructions: list[Counter[str]]
    results: Longs
    stack_bytes: int


def sources_of(design: Path, options: Sequence[str] = ()) -> list[str]:
    """The compiler's arguments for the design and the harness."""
    files = [str(design.resolve() / name) for name in PACKET_FILES]
    return [*options, f"-I{design.resolve()}", *files, str(_MAIN)]


def rows_of(words: Longs) -> Longs:
    """A row for each call, from the harness's results."""
    present, values = words.astype(np.int64).reshape(-1, 2).T
    return until_last(np.where(present, values, NOTHING), 1 - present).astype(np.int64)


class NativePackets:
    """`options` go to the compiler. The default is the quickest to build."""

    def __init__(self, design: Path, folder: Path, options: Sequence[str] = QUICK) -> None:
        self._program = folder / "native-packets"
        build_natively(sources_of(design, options), self._program)

    def run(self, calls: Sequence[Call]) -> Longs:
        with tempfile.TemporaryDirectory(dir=self._program.parent) as name:
            words_of(calls).tofile(Path(name) / "script")
            tools.run(str(self._program), folder=Path(name))
            return rows_of(np.fromfile(Path(name) / "results", np.uint32))


class EmulatedPackets:
    def __init__(
        self, processor: Processor, design: Path, folder: Path, options: Sequence[str] = ()
    ) -> None:
        own = folder / f"{processor.cpu}-packets"
        self._firmware = Firmware(processor, sources_of(design, options), [f"{_BENCH}run"], own)

    def run(self, calls: Sequence[Call]) -> Longs:
        return self._call(Emulator(self._firmware), calls)

    def cost(self, calls: Sequence[Call], skipped: int = 0) -> Cost:
        """Of all but the first `skipped` calls. Counting is slow. The harness is left out."""
        emulator = Emulator(self._firmware)
        if skipped:
            self._call(emulator, calls[:skipped])
        emulator.count_instructions(f"{_BENCH}next_call")
        results = self._call(emulator, calls[skipped:])
        instructions = [
            Counter({name: n for name, n in each.items() if not name.startswith(_BENCH)})
            for each in emulator.instructions[1:]
        ]
        return Cost(instructions, results, emulator.stack_bytes - emulator.caller_stack_bytes)

    @property
    def sizes(self) -> Sizes:
        return Sizes(*self.run([Call(Kind.SIZES)])[0, :-1].tolist())

    def flash_bytes(self, *calls: str) -> int:
        """Of the built-in blob, and all that these calls need. Their symbols end in capacities."""
        symbols = {name.rstrip("_0123456789"): name for name in self._firmware.functions}
        return self._firmware.flash_bytes(*(symbols[name] for name in calls), "meterpress_blob")

    def _call(self, emulator: Emulator, calls: Sequence[Call]) -> Longs:
        most = _INSTRUCTIONS_PER_BYTE * len(self._firmware.image) * max(len(calls), _FEWEST_CALLS)
        results = emulator.call(f"{_BENCH}run", words_of(calls).astype("<u4").tobytes(), most)
        return rows_of(np.frombuffer(results, "<u4"))
