"""A second pass over a window: its shape."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.sketch.normaliser import SHAPE, TOP_BITS
from meterpress.rtl import streams
from meterpress.rtl.sketch.arithmetic import amplified
from meterpress.rtl.sketch.fast.pipeline import Pipeline
from meterpress.rtl.sketch.fast.survey import SCALES, SLOTS
from meterpress.rtl.streams import moves

# The shift by the exponent takes two stages, and the second has this many of its bits.
_FINE_BITS = 3


class Scaler(wiring.Component):
    """Gives the `shape` of a slot each cycle, five cycles late, and the `mask` if there are gaps.

    An empty window gives nothing.
    """

    def __init__(self) -> None:
        inputs = {"slots": In(SLOTS), "scale": In(SCALES)}
        super().__init__({**inputs, "shape": Out(streams.vector(SHAPE)), "mask": Out(streams.MASK)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        slot, scale = self.slots.payload, self.scale.payload
        pipeline = Pipeline(m)
        m.d.comb += [
            self.slots.ready.eq(pipeline.advance & self.scale.valid),
            self.scale.ready.eq(moves(self.slots) & slot.last),
        ]
        stage = pipeline.start(
            self.slots.valid & self.scale.valid & ~scale.empty,
            missing=slot.missing,
            last=slot.last,
            exponent=scale.exponent,
            gain=scale.gain,
        )
        pipeline.give(self.mask, stage.valid & scale.gaps, missing=slot.missing, last=slot.last)

        stage = stage.then(above=(slot.value - scale.least)[:32])
        coarse = Cat(Const(0, _FINE_BITS), stage.exponent[_FINE_BITS:])
        nearly = Cat(Const(0, TOP_BITS), stage.above) >> coarse
        stage = stage.then(nearly=nearly[: TOP_BITS + (1 << _FINE_BITS) - 1])
        stage = stage.then(top=(stage.nearly >> stage.exponent[:_FINE_BITS])[:TOP_BITS])
        stage = stage.then(shape=amplified(stage.top, stage.gain))

        previous = Signal(SHAPE.bits)
        shape = Mux(stage.missing, previous, stage.shape)
        with m.If(pipeline.advance & stage.valid):
            m.d.sync += previous.eq(shape)
            with m.If(stage.last):
                m.d.sync += previous.eq(0)
        pipeline.give(self.shape, stage.valid, data=shape, last=stage.last)
        return m
