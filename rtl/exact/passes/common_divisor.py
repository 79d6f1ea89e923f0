"""The greatest common divisor of a window's readings, by the binary algorithm."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl.exact.passes.records import READING_BITS
from meterpress.rtl.streams import Presets, no_reset, stream_of


class CommonDivisor(wiring.Component):
    """Gives the `divisor` of the `sizes` up to `last`, or 1 if all are 0.

    A size takes about as many cycles as it has bits more than the divisor so far, plus 3. Once
    that is 1, it takes 2.
    """

    def __init__(self) -> None:
        sizes = stream_of(size=READING_BITS, last=1)
        super().__init__({"sizes": In(sizes), "divisor": Out(stream.Signature(READING_BITS))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset, sizes = Presets(m), self.sizes
        # The divisor is `odd << twos`, once a size that is not 0 has been `found`.
        odd, twos = no_reset("odd", READING_BITS), no_reset("twos", range(READING_BITS))
        found, is_one = no_reset("found"), no_reset("is_one")
        rest, last = no_reset("rest", READING_BITS), no_reset("last")
        # The zeros at the low end of this size, which are counted until its first 1.
        zeros, counting = no_reset("zeros", twos.shape()), no_reset("counting")
        difference = Signal(READING_BITS + 1)
        m.d.comb += [difference.eq(rest - odd), self.divisor.payload.eq(odd)]
        m.d.sync += is_one.eq(found & (odd == 1) & (twos == 0))

        with m.FSM():
            with m.State("CLEAR"):
                m.d.sync += [found.eq(0), is_one.eq(0), twos.eq(-1)]
                m.next = "TAKE"
            with m.State("TAKE"):
                m.d.comb += sizes.ready.eq(1)
                m.d.sync += [rest.eq(sizes.payload.size), last.eq(sizes.payload.last)]
                m.d.sync += [zeros.eq(0), counting.eq(1)]
                with m.If(sizes.valid):
                    m.next = "REDUCE"
            with m.State("REDUCE"):
                m.d.sync += [rest.eq(rest >> 1), zeros.eq(zeros + 1)]
                with m.If(rest[0]):
                    m.d.sync += [rest.eq(difference[1:-1]), counting.eq(0), found.eq(1)]
                    with m.If(counting & (zeros < twos)):
                        m.d.sync += twos.eq(zeros)
                    with m.If(~found):
                        preset(rest)
                    with m.If(~found | difference[-1]):
                        m.d.sync += [rest.eq(odd), odd.eq(rest)]
                with m.If(is_one | (rest == 0)):
                    m.next = "TAKE"
                    with m.If(last):
                        m.next = "DOUBLE"
            with m.State("DOUBLE"):
                with m.If(~found):
                    preset(odd, 1)
                    m.next = "OFFER"
                with m.Elif(twos == 0):
                    m.next = "OFFER"
                with m.Else():
                    m.d.sync += [odd.eq(odd << 1), twos.eq(twos - 1)]
            with m.State("OFFER"):
                m.d.comb += self.divisor.valid.eq(1)
                with m.If(self.divisor.ready):
                    m.next = "CLEAR"
        preset.apply()
        return m
