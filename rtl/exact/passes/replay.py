"""A queue of whole windows, whose oldest can be read again and again."""

from typing import Any

from amaranth import Cat, Module, Mux, Shape, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl.store import ram
from meterpress.rtl.streams import moves, no_reset, stream_of


class Replay(wiring.Component):
    """Holds `windows` windows, a power of two from 2 up, of `length` values.

    A request that `reads` gives the oldest window at a value a cycle, 3 cycles later. One that
    `frees` then drops that window.
    """

    def __init__(self, shape: Any, length: int, windows: int = 2) -> None:
        self._shape, self._length, self._windows = shape, length, windows
        super().__init__(
            {
                "inputs": In(stream.Signature(shape)),
                "requests": In(stream_of(reads=1, frees=1)),
                "outputs": Out(stream_of(data=shape, last=1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        inputs, requests, outputs = self.inputs, self.requests, self.outputs
        filled_slot, read_slot = Signal(range(self._length)), Signal(range(self._length))
        # These count windows, with an extra bit that tells a full memory from an empty one.
        filled, freed = Signal(range(2 * self._windows)), Signal(range(2 * self._windows))
        memory = ram(m, "memory", Shape.cast(self._shape).width, self._windows << len(read_slot))
        write, read = memory.write_port(), memory.read_port()
        reading, frees, fetched = Signal(), no_reset("frees"), Signal()
        fetched_last, advancing = no_reset("fetched_last"), outputs.ready | ~outputs.valid
        m.d.comb += [
            write.addr.eq(Cat(filled_slot, filled)),
            write.data.eq(inputs.payload),
            write.en.eq(moves(inputs)),
            read.addr.eq(Cat(read_slot, freed)),
            read.en.eq(advancing),
            requests.ready.eq(~reading & (filled != freed)),
        ]

        fills = write.en & (filled_slot == self._length - 1)
        m.d.sync += inputs.ready.eq(~fills & (filled != freed ^ self._windows))
        with m.If(write.en):
            m.d.sync += filled_slot.eq(Mux(fills, 0, filled_slot + 1))
        with m.If(fills):
            m.d.sync += filled.eq(filled + 1)

        at_last = read_slot == self._length - 1
        with m.If(moves(requests)):
            m.d.sync += [reading.eq(requests.payload.reads), frees.eq(requests.payload.frees)]
            with m.If(requests.payload.frees & ~requests.payload.reads):
                m.d.sync += freed.eq(freed + 1)
        with m.If(advancing & reading):
            m.d.sync += read_slot.eq(Mux(at_last, 0, read_slot + 1))
            with m.If(at_last):
                m.d.sync += [reading.eq(0), freed.eq(freed + frees)]
        given = no_reset("given", len(read.data) + 1)
        m.d.comb += outputs.payload.eq(given)
        with m.If(advancing):
            m.d.sync += [fetched.eq(reading), fetched_last.eq(at_last)]
            m.d.sync += [outputs.valid.eq(fetched), given.eq(Cat(read.data, fetched_last))]
        return m
