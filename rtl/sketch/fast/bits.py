"""Fields of any width, and single bits, to bytes."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl import streams
from meterpress.rtl.sketch.fast.pipeline import Pipeline
from meterpress.rtl.streams import moves

# `value` has no bit set above its `width`, which is from 0 to 8.
FIELDS = streams.stream_of(value=8, width=4, last=1)


class BitWriter(wiring.Component):
    """Writes a field a cycle, highest bit first, and gives each byte three cycles after its end.

    One more cycle and one more byte end each run: the 0 to 7 bits that are left, and zeros.
    """

    def __init__(self) -> None:
        super().__init__({"fields": In(FIELDS), "bytes": Out(streams.BYTES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        field, pipeline = self.fields.payload, Pipeline(m)
        closing, used = Signal(), Signal(3)
        m.d.comb += self.fields.ready.eq(pipeline.advance & ~closing)
        end = (used + field.width)[:4]
        with m.If(moves(self.fields)):
            m.d.sync += [used.eq(end), closing.eq(field.last)]
        with m.Elif(pipeline.advance & closing):
            m.d.sync += [used.eq(0), closing.eq(0)]
        stage = pipeline.start(self.fields.valid | closing, last=closing)
        stage = stage.then(value=Mux(closing, 0, field.value), end=Mux(closing, 8, end))

        # The field where it lies in the byte that is being filled and the one after.
        placed = Cat(Const(0, 16), stage.value) >> stage.end
        stage = stage.then(here=placed[8:16], spilt=placed[:8], fills=stage.end[3])
        partial = Signal(8)
        byte = partial | stage.here
        with m.If(pipeline.advance & stage.valid):
            m.d.sync += partial.eq(Mux(stage.fills, stage.spilt, byte))
        pipeline.give(self.bytes, stage.valid & stage.fills, data=byte, last=stage.last)
        return m


class MaskWriter(wiring.Component):
    """Takes a bit of the mask each cycle, and pads its last byte with zeros."""

    def __init__(self) -> None:
        super().__init__({"mask": In(streams.MASK), "bytes": Out(streams.BYTES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        mask, pipeline = self.mask.payload, Pipeline(m)
        m.d.comb += self.mask.ready.eq(pipeline.advance)
        place, partial = Signal(8, init=1 << 7), Signal(8)
        byte = partial | Mux(mask.missing, place, 0)
        ends = place[0] | mask.last
        with m.If(moves(self.mask)):
            m.d.sync += [place.eq(place >> 1), partial.eq(byte)]
            with m.If(ends):
                m.d.sync += [place.eq(place.init), partial.eq(0)]
        pipeline.give(self.bytes, self.mask.valid & ends, data=byte, last=mask.last)
        return m
