"""The first pass: what a window's readings have in common."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.predictor import LARGEST_BOUND
from meterpress.rtl import streams
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.common_divisor import CommonDivisor
from meterpress.rtl.exact.passes.records import BOUND_BITS, READING_BITS
from meterpress.rtl.exact.passes.steps import copied, negated_if, withdraw_when_taken
from meterpress.rtl.streams import Presets, moves, no_reset


class Survey(wiring.Component):
    """Passes each reading on, as it is and as a sign and size. Then it describes the window.

    A reading takes 4 cycles, or as long as `CommonDivisor` needs. A window without a `mode` gets
    the usual `bound`.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "readings": In(streams.READINGS),
                "mode": In(streams.MODE),
                "bound": In(BOUND_BITS),
                "copies": Out(streams.READINGS),
                "sizes": Out(stream.Signature(records.READING)),
                "extremes": Out(stream.Signature(records.extremes(length))),
                "window": Out(stream.Signature(records.SURVEY)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset, readings, mode = Presets(m), self.readings, self.mode
        m.submodules.common = common = CommonDivisor()
        reading: Any = no_reset("reading", readings.payload.shape())
        measured: Any = no_reset("measured", records.READING)
        least, greatest = (no_reset(name, reading.value.shape()) for name in ("least", "greatest"))
        present, slot = no_reset("present", range(self._length + 1)), Signal(range(self._length))
        bound, exact_total, gaps = no_reset("bound", BOUND_BITS), *map(no_reset, ("total", "gaps"))
        lower, higher, first = no_reset("lower"), no_reset("higher"), no_reset("first")
        window = self.window.payload
        m.d.comb += [
            self.copies.payload.eq(reading),
            self.sizes.payload.eq(measured),
            *copied(measured, common.sizes.payload),
            self.extremes.payload.eq(Cat(least, greatest, present)),
            window.bound.eq(bound),
            window.exact_total.eq(exact_total),
            window.gaps.eq(gaps),
            window.divisor.eq(common.divisor.payload),
        ]
        for_reading = self.copies, self.sizes, common.sizes
        for_window = self.extremes, self.window
        withdraw_when_taken(m, *for_reading, *for_window)

        with m.FSM():
            with m.State("CLEAR"):
                preset(least, (1 << READING_BITS - 1) - 1)
                preset(greatest, -1 << READING_BITS - 1)
                preset(present)
                m.d.sync += [bound.eq(self.bound), exact_total.eq(0), gaps.eq(0), first.eq(1)]
                m.next = "TAKE"
            with m.State("TAKE"):
                m.d.comb += [mode.ready.eq(first), readings.ready.eq(~moves(mode))]
                m.d.sync += reading.eq(readings.payload)
                with m.If(moves(mode)):
                    asked = mode.payload.max_error
                    m.d.sync += bound.eq(Mux(asked[BOUND_BITS:].any(), LARGEST_BOUND, asked))
                    m.d.sync += exact_total.eq(mode.payload.exact_total)
                with m.Elif(readings.valid):
                    m.next = "MEASURE"
            with m.State("MEASURE"):
                negative, last = reading.value[-1], slot == self._length - 1
                m.d.sync += [
                    measured.size.eq(Mux(reading.missing, 0, negated_if(reading.value, negative))),
                    measured.negative.eq(negative & ~reading.missing),
                    measured.missing.eq(reading.missing),
                    measured.last.eq(last),
                    slot.eq(Mux(last, 0, slot + 1)),
                    lower.eq(reading.value < least),
                    higher.eq(reading.value > greatest),
                    present.eq(present + ~reading.missing),
                    gaps.eq(gaps | reading.missing),
                    first.eq(0),
                    *(port.valid.eq(1) for port in for_reading),
                ]
                m.next = "SEND"
            with m.State("SEND"):
                for extreme, beyond in ((least, lower), (greatest, higher)):
                    with m.If(beyond & ~reading.missing):
                        m.d.sync += extreme.eq(reading.value)
                with m.If(~Cat(port.valid for port in for_reading).any()):
                    m.next = "TAKE"
                    with m.If(measured.last):
                        m.next = "FINISH"
            with m.State("FINISH"), m.If(common.divisor.valid):
                m.d.sync += [port.valid.eq(1) for port in for_window]
                m.next = "OFFER"
            with m.State("OFFER"), m.If(~Cat(port.valid for port in for_window).any()):
                m.d.comb += common.divisor.ready.eq(1)
                m.next = "CLEAR"
        preset.apply()
        return m
