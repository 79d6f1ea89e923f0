"""A serial divider whose time follows the length of the quotient."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl.exact.passes.records import READING_BITS
from meterpress.rtl.exact.passes.steps import withdraw_when_taken
from meterpress.rtl.streams import Presets, no_reset, register, stream_of

# The divisor climbs past the dividend by this many bits a cycle, and comes back by one.
_CLIMB = 3


class Divider(wiring.Component):
    """Takes 5 cycles for a quotient under 8, and 4 more for each further 3 bits; 2 to divide by 1.

    `divisor` is not 0, and is steady from the cycle before a dividend is taken. A dividend's `tag`
    comes out with its result.
    """

    def __init__(self, divisor_bits: int, tag: Any) -> None:
        results = stream_of(quotient=READING_BITS, remainder=divisor_bits, tag=tag)
        inputs = stream_of(dividend=READING_BITS, tag=tag)
        super().__init__(
            {"divisor": In(divisor_bits), "inputs": In(inputs), "results": Out(results)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset, inputs, results = Presets(m), self.inputs, self.results
        quotient, remainder = (no_reset(name, READING_BITS) for name in ("quotient", "remainder"))
        # The divisor, shifted up by `place` bits.
        shifted = no_reset("shifted", READING_BITS + _CLIMB)
        place = no_reset("place", range(len(shifted)))
        climbing, busy, done = no_reset("climbing"), Signal(), Signal()
        tag = no_reset("tag", inputs.payload.tag.shape())
        result: Any = no_reset("result", results.payload.shape())
        by_one = register(m, self.divisor == 1, "by_one")
        difference = Signal(len(shifted) + 1)
        fits = ~difference[-1]
        m.d.comb += [
            difference.eq(remainder - shifted),
            inputs.ready.eq(~busy & ~(done & results.valid)),
            results.payload.eq(result),
        ]
        withdraw_when_taken(m, results)

        with m.If(done & ~results.valid):
            m.d.sync += [result.quotient.eq(quotient), result.remainder.eq(remainder)]
            m.d.sync += [result.tag.eq(tag), results.valid.eq(1)]
        with m.If(busy):
            climbs = climbing & fits
            m.d.sync += [
                climbing.eq(climbs),
                shifted.eq(Mux(climbs, shifted << _CLIMB, shifted >> 1)),
                place.eq(Mux(climbs, place + _CLIMB, place - 1)),
                quotient.eq(Cat(fits & ~climbing, quotient)),
                busy.eq(place != 0),
                done.eq(place == 0),
            ]
            with m.If(fits & ~climbing):
                m.d.sync += remainder.eq(difference)
        with m.Else():
            m.d.sync += [shifted.eq(self.divisor << _CLIMB), place.eq(_CLIMB), climbing.eq(1)]
        with m.If(inputs.ready):
            m.d.sync += [each.eq(inputs.payload.dividend) for each in (quotient, remainder)]
            m.d.sync += [busy.eq(inputs.valid & ~by_one), done.eq(inputs.valid & by_one)]
            m.d.sync += tag.eq(inputs.payload.tag)
            with m.If(by_one):
                preset(remainder)
            with m.Else():
                preset(quotient)
        preset.apply()
        return m
