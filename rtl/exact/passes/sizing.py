"""Chooses the smallest packed form of a window."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.exact.header import ABOVE_BASE, BASE_BITS, SIGNED, UNSIGNED
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.records import READING_BITS, WIDTH
from meterpress.rtl.streams import no_reset

# A packed frame's first two bytes, and what rounds its bits up to whole bytes.
_FIXED_BITS = 2 * 8 + 7


class Sizing(wiring.Component):
    """Takes a cycle for each bit of the two forms' widths, and 7 more."""

    def __init__(self, length: int) -> None:
        self._length = length
        extremes, packing = records.extremes(length), records.packing(length)
        super().__init__(
            {"extremes": In(stream.Signature(extremes)), "packing": Out(stream.Signature(packing))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        given = self.extremes.payload
        least, greatest, present = given.least, given.greatest, given.present
        best: Any = no_reset("best", self.packing.payload.shape())
        # Each bit that is shifted out of the widest value adds one to every present reading.
        widest, width = no_reset("widest", READING_BITS), no_reset("width", WIDTH)
        bits, above_base = no_reset("bits", len(best.size) + 4), no_reset("above_base")
        m.d.comb += [self.packing.payload.eq(best), self.packing.payload.least.eq(least)]

        def start(value: Any, extra_bits: int) -> None:
            fixed = _FIXED_BITS + extra_bits
            m.d.sync += [widest.eq(value), width.eq(0), above_base.eq(extra_bits > 0)]
            m.d.sync += bits.eq(Mux(best.gaps, fixed + self._length, fixed))
            m.next = "MEASURE"

        with m.FSM():
            with m.State("WAIT"):
                m.d.sync += [best.gaps.eq(present != self._length), best.empty.eq(present == 0)]
                m.d.sync += best.form.eq(Mux(least[-1], SIGNED, UNSIGNED))
                with m.If(self.extremes.valid):
                    m.next = "PLAIN"
            with m.State("PLAIN"):
                with_sign = Cat(1, ~least | Mux(greatest[-1], 0, greatest))
                start(Mux(least[-1], with_sign, greatest), 0)
            with m.State("MEASURE"):
                with m.If(widest.any()):
                    m.d.sync += [widest.eq(widest >> 1), width.eq(width + 1)]
                    m.d.sync += bits.eq(bits + present)
                with m.Elif(above_base):
                    m.next = "COMPARE"
                with m.Else():
                    m.next = "ABOVE BASE"
            with m.State("ABOVE BASE"):
                m.d.sync += [best.size.eq(bits >> 3), best.width.eq(width)]
                start(greatest - least, BASE_BITS)
            with m.State("COMPARE"):
                m.d.sync += best.flat.eq(width == 0)
                with m.If(bits[3:] < best.size):
                    m.d.sync += [best.size.eq(bits >> 3), best.width.eq(width)]
                    m.d.sync += best.form.eq(ABOVE_BASE)
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += [self.packing.valid.eq(1), self.extremes.ready.eq(self.packing.ready)]
                with m.If(self.packing.ready):
                    m.next = "WAIT"
        return m
