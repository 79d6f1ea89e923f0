"""The symbols of the windows that are in the pipeline."""

from typing import Any

from amaranth import Cat, Module, Signal, Value

from meterpress.rtl.exact.folded.slots import ENTRY
from meterpress.rtl.store import ram
from meterpress.rtl.streams import register

READ_CYCLES = 3


class History:
    """Stores `entry` at `place`, which is a slot and its window. Every reader gets a port."""

    def __init__(self, m: Module, place: Any, entry: Any, enable: Value) -> None:
        self._m, self._memory = m, ram(m, "history", ENTRY.size, 1 << place.shape().size)
        write = self._memory.write_port()
        m.d.comb += [write.addr.eq(place), write.data.eq(entry), write.en.eq(enable)]

    def read(self, name: str, place: Any, age: Value) -> tuple[Signal, Signal]:
        """READ_CYCLES later: the symbol `age` slots before `place`, and whether it is known."""
        m, port = self._m, self._memory.read_port()
        earlier = register(m, place.slot - age, f"{name}_slot")
        window = register(m, place.window, f"{name}_window")
        m.d.comb += port.addr.eq(Cat(earlier[: len(place.slot)], window))
        entry, inside = ENTRY(port.data), register(m, earlier >= 0, f"{name}_inside")
        symbol = register(m, entry.symbol, f"{name}_symbol")
        return symbol, register(m, entry.known & inside, f"{name}_known")
