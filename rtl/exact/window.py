"""The memory that holds a window, which the exact encoder borrows while it codes that window.

The planner keeps its variables and constants there too, after the readings. A block RAM has room
for them, and an iCE40 has none to spare.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.sketch.header import widest_total
from meterpress.rtl import streams
from meterpress.rtl.exact.microcode.instructions import MODE, VARIABLES
from meterpress.rtl.exact.microcode.program import plan_for
from meterpress.rtl.store import Store, ram
from meterpress.rtl.streams import moves


def first_variable(length: int) -> int:
    return -(-length // VARIABLES) * VARIABLES


def _word(length: int) -> data.StructLayout:
    return data.StructLayout({"value": signed(widest_total(length)), "missing": 1})


def lent_window(length: int) -> wiring.Signature:
    """From `valid` until `ready`, the borrower reads and writes the memory at `address`.

    `word` follows a cycle later.
    """
    word = _word(length)
    access = {"address": range(first_variable(length) + VARIABLES), "written": word["value"].shape}
    return wiring.Signature(
        {
            "valid": Out(1),
            "ready": In(1),
            **{name: In(shape) for name, shape in access.items()},
            "writing": In(1),
            "word": Out(word),
        }
    )


class WindowMemory(wiring.Component):
    """Stores `reading` at `slot`, or the window's `mode`. `stored` follows `fetched` by a cycle.

    If it is `lendable`, `window` takes over its ports while `lent` is high.
    """

    def __init__(self, length: int, lendable: bool) -> None:
        self._length, self._lendable = length, lendable
        reading, mode = (each.members["payload"].shape for each in (streams.READINGS, streams.MODE))
        super().__init__(
            {
                "slot": In(range(length)),
                "reading": In(reading),
                "store_reading": In(1),
                "mode": In(mode),
                "store_mode": In(1),
                "fetched": In(range(length)),
                "fetch": In(1, init=1),
                "stored": Out(reading),
                "lent": In(1),
                "window": Out(lent_window(length)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        length, window = self._length, self.window
        if self._lendable:
            layout, variables = _word(length), first_variable(length)
            first = [0] * variables + [
                each % (1 << layout.size) for each in plan_for(length).memory
            ]
            memory = ram(m, "buffer", layout.size, variables + VARIABLES, first)
        else:
            layout = self.reading.shape()
            memory = ram(m, "buffer", layout.size, length)
        write, read = memory.write_port(), memory.read_port()
        written, word = data.View(layout, write.data), data.View(layout, read.data)
        m.d.comb += [
            write.addr.eq(self.slot),
            write.en.eq(self.store_reading),
            written.value.eq(self.reading.value),
            written.missing.eq(self.reading.missing),
            read.addr.eq(self.fetched),
            read.en.eq(self.fetch),
            self.stored.eq(Cat(word.value[:32], word.missing)),
        ]
        if self._lendable:
            m.d.comb += [window.valid.eq(self.lent), window.word.eq(word)]
            with m.If(self.store_mode):
                m.d.comb += [write.addr.eq(variables + MODE), write.en.eq(1)]
                m.d.comb += written.value.eq(self.mode.as_value().as_signed())
            with m.If(self.lent):
                m.d.comb += [write.addr.eq(window.address), read.addr.eq(window.address)]
                m.d.comb += [write.en.eq(window.writing), written.value.eq(window.written)]
        return m


class WindowBuffer(wiring.Component):
    """The front of a core without a sketch: takes `length` readings, and lends them a cycle later.

    A window without a `mode` gets the model's usual bound.
    """

    def __init__(self, length: int, store: Store) -> None:
        self._length, self._store = length, store
        inputs = {"readings": In(streams.READINGS), "mode": In(streams.MODE)}
        super().__init__({**inputs, "window": Out(lent_window(length))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        readings, mode, slot = self.readings, self.mode, Signal(range(self._length))
        m.submodules.memory = memory = WindowMemory(self._length, lendable=True)
        wiring.connect(m, memory.window, wiring.flipped(self.window))
        m.d.comb += [
            memory.slot.eq(slot),
            memory.reading.eq(readings.payload),
            memory.store_reading.eq(moves(readings)),
            memory.mode.eq(mode.payload),
            memory.store_mode.eq(moves(mode)),
        ]
        with m.FSM():
            with m.State("CLEAR"):
                m.d.comb += [memory.mode.eq(self._store.setting("bound")), memory.store_mode.eq(1)]
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.comb += [mode.ready.eq(slot == 0), readings.ready.eq(~moves(mode))]
                with m.If(moves(readings)):
                    m.d.sync += slot.eq(Mux(slot == self._length - 1, 0, slot + 1))
                    with m.If(slot == self._length - 1):
                        m.next = "LEND"
            with m.State("LEND"):
                m.d.comb += memory.lent.eq(1)
                with m.If(self.window.ready):
                    m.next = "CLEAR"
        return m
