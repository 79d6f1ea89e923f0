"""Storage between two streams, which keeps their timing apart."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl.store import ram
from meterpress.rtl.streams import moves, no_reset


def _ports(shape: Any) -> dict[str, Any]:
    return {"inputs": In(stream.Signature(shape)), "outputs": Out(stream.Signature(shape))}


class Buffer(wiring.Component):
    """Passes a value each cycle, a cycle late. Every output, `ready` too, comes from a register."""

    def __init__(self, shape: Any) -> None:
        self._shape = shape
        super().__init__(_ports(shape))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        inputs, outputs = self.inputs, self.outputs
        offered = Value.cast(inputs.payload)
        spare, held = no_reset("spare", offered.shape()), no_reset("held", offered.shape())
        has_spare = Signal()
        m.d.comb += [inputs.ready.eq(~has_spare), outputs.payload.eq(held)]
        with m.If(~has_spare):
            m.d.sync += [spare.eq(offered), has_spare.eq(inputs.valid)]
        with m.If(outputs.ready | ~outputs.valid):
            m.d.sync += held.eq(Mux(has_spare, spare, offered))
            m.d.sync += [outputs.valid.eq(has_spare | inputs.valid), has_spare.eq(0)]
        return m


class Queue(wiring.Component):
    """Holds at least `depth` values in a memory. It passes one each cycle, two cycles late.

    `outputs.payload` is the memory's own output, so a block RAM wants a register after it.
    """

    def __init__(self, shape: Any, depth: int) -> None:
        self._bits = max(depth - 1, 2).bit_length()
        super().__init__(_ports(shape))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        inputs, outputs, bits = self.inputs, self.outputs, self._bits
        memory = ram(m, "memory", len(Value.cast(inputs.payload)), 1 << bits)
        write, read = memory.write_port(), memory.read_port()
        # The extra bit tells a full memory from an empty one.
        written, fetched = Signal(bits + 1), Signal(bits + 1)
        advancing = outputs.ready | ~outputs.valid
        m.d.comb += [
            inputs.ready.eq(written != fetched ^ 1 << bits),
            write.addr.eq(written),
            write.data.eq(inputs.payload),
            write.en.eq(moves(inputs)),
            read.addr.eq(fetched),
            read.en.eq(advancing & (written != fetched)),
            outputs.payload.eq(read.data),
        ]
        with m.If(write.en):
            m.d.sync += written.eq(written + 1)
        with m.If(read.en):
            m.d.sync += fetched.eq(fetched + 1)
        with m.If(advancing):
            m.d.sync += outputs.valid.eq(read.en)
        return m
