"""A first pass over a window: its total, and how to scale it."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.model import MAGNITUDE_BITS
from meterpress.quant.sketch.normaliser import TOP_BITS
from meterpress.rtl import streams
from meterpress.rtl.sketch.arithmetic import pick_gain
from meterpress.rtl.sketch.fast.pipeline import Pipeline
from meterpress.rtl.streams import moves, no_reset, register

SLOTS = streams.stream_of(value=signed(32), missing=1, last=1)
SCALES = streams.stream_of(least=signed(32), exponent=MAGNITUDE_BITS, gain=2, gaps=1, empty=1)
# The most cycles from a window's last reading to its scale.
SURVEY_CYCLES = 15
_STRIDE = 4


class Survey(wiring.Component):
    """Passes a reading a cycle on to `slots`. Each window then gets its `scale` and its `header`.

    A window with no readings has no header. Windows end at least SURVEY_CYCLES apart.
    """

    def __init__(self, length: int, section_bits: int) -> None:
        self._length = length
        super().__init__(
            {
                "readings": In(streams.READINGS),
                "slots": Out(SLOTS),
                "scale": Out(SCALES),
                "header": Out(streams.header(length, section_bits)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        readings, slots, reading = self.readings, self.slots, self.readings.payload
        slot = Signal(range(self._length))
        at_end, busy = Signal(), Signal()
        waits = at_end & busy
        m.d.comb += [
            readings.ready.eq(slots.ready & ~waits),
            slots.valid.eq(readings.valid & ~waits),
            slots.payload.value.eq(reading.value),
            slots.payload.missing.eq(reading.missing),
            slots.payload.last.eq(at_end),
        ]
        any_present, any_missing = Signal(), Signal()
        empty, gaps = no_reset("empty"), no_reset("gaps")
        present_so_far = any_present | ~reading.missing
        missing_so_far = any_missing | reading.missing
        with m.If(moves(readings)):
            m.d.sync += [slot.eq(slot + 1), at_end.eq(slot == self._length - 2)]
            m.d.sync += [any_present.eq(present_so_far), any_missing.eq(missing_so_far)]
            with m.If(at_end):
                m.d.sync += [empty.eq(~present_so_far), gaps.eq(missing_so_far), busy.eq(1)]
                m.d.sync += [slot.eq(0), any_present.eq(0), any_missing.eq(0)]
        ends = register(m, moves(readings) & at_end, "ends", reset=True)
        ended = register(m, ends, "ended", reset=True)
        running = self._running(m, moves(readings) & ~reading.missing, ~any_present)

        # The range moves up until its highest bit is set. That finds the exponent and the top.
        least, extent, total = (no_reset(name, each.shape()) for name, each in running.items())
        exponent, gain = no_reset("exponent", MAGNITUDE_BITS), no_reset("gain", 2)
        pick_gain(m, gain, extent[-TOP_BITS:])
        scales, headers = Pipeline(m, "scales"), Pipeline(m, "headers")
        done = Signal()
        shared = {"exponent": exponent, "gain": gain, "gaps": gaps}
        scales.give(self.scale, done, least=least, empty=empty, **shared)
        headers.hand_over(self.header, done & ~empty, total=total, negative=least[-1], **shared)
        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [least.eq(running["least"]), extent.eq(running["extent"])]
                m.d.sync += [total.eq(running["total"]), exponent.eq(len(extent))]
                with m.If(ended):
                    m.next = "SHIFT"
            with m.State("SHIFT"):
                with m.If(extent[-1] | (exponent == 0)):
                    m.next = "GIVE"
                with m.Elif(extent[-_STRIDE:] == 0):
                    m.d.sync += [extent.eq(extent << _STRIDE), exponent.eq(exponent - _STRIDE)]
                with m.Else():
                    m.d.sync += [extent.eq(extent << 1), exponent.eq(exponent - 1)]
            with m.State("GIVE"):
                m.d.comb += done.eq(~self.header.valid & scales.advance)
                with m.If(done):
                    m.d.sync += busy.eq(0)
                    m.next = "IDLE"
        return m

    def _running(self, m: Module, counts: Any, opens: Any) -> dict[str, Any]:
        """The least, range and total of the readings that count, two cycles after each."""
        value = register(m, self.readings.payload.value, "value")
        counts, opens = register(m, counts, "counts"), register(m, opens, "opens")
        least, largest = no_reset("lowest", signed(32)), no_reset("highest", signed(32))
        total = no_reset("sum", self.header.payload.total.shape())
        with m.If(counts):
            m.d.sync += total.eq(Mux(opens, value, total + value))
            with m.If(opens | (value - least)[-1]):
                m.d.sync += least.eq(value)
            with m.If(opens | (largest - value)[-1]):
                m.d.sync += largest.eq(value)
        return {"least": least, "extent": (largest - least)[:32], "total": total}
