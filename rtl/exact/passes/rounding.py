"""Rounds divided readings to their points, at one lowering."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl.exact.arithmetic import added
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.records import BOUND_BITS, READING_BITS, STEP_BITS
from meterpress.rtl.exact.passes.steps import copied
from meterpress.rtl.streams import no_reset, stream_of

_FLAGS = {"negative": 1, "missing": 1, "zero": 1, "last": 1}
# `size` is the quotient's, and `error` is how far the multiple's size lies beyond its point's.
ROUNDED = stream_of(size=READING_BITS, error=signed(STEP_BITS), **_FLAGS)


class Rounding(wiring.Component):
    """Takes a reading a cycle, and gives it 2 cycles later.

    A lowering adds less than a step, so it raises a quotient by 1 at most. It does so where the
    remainder reaches `first_point`, which is the step less the lowering.
    """

    def __init__(self) -> None:
        points = {"reach": In(BOUND_BITS), "lowering": In(STEP_BITS), "first_point": In(STEP_BITS)}
        divided = stream_of(data=records.DIVIDED, last=1)
        super().__init__({**points, "divided": In(divided), "rounded": Out(ROUNDED)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        given, rounded = self.divided.payload.data, self.rounded
        unlowered: Any = no_reset("unlowered", rounded.payload.shape())
        lowered: Any = no_reset("lowered", rounded.payload.shape())
        rises, was_zero, has_unlowered = no_reset("rises"), no_reset("was_zero"), Signal()
        m.d.comb += self.divided.ready.eq(rounded.ready | ~rounded.valid)
        m.d.comb += rounded.payload.eq(lowered)
        with m.If(self.divided.ready):
            m.d.sync += [
                has_unlowered.eq(self.divided.valid),
                *copied(given, unlowered),
                unlowered.last.eq(self.divided.payload.last),
                unlowered.error.eq(given.remainder - self.reach),
                rises.eq(~given.zero & (given.remainder >= self.first_point)),
                was_zero.eq(given.size == 0),
            ]
            # The point 0 is not lowered.
            change = Mux(rises, ~self.first_point, Mux(was_zero, 0, self.lowering))
            m.d.sync += [
                rounded.valid.eq(has_unlowered),
                *(lowered[name].eq(unlowered[name]) for name in _FLAGS),
                lowered.size.eq(unlowered.size + rises),
                lowered.error.eq(added(unlowered.error, change, rises)),
            ]
        return m
