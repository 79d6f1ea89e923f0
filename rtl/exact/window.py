"""The window buffer of a core without a sketch. With a sketch, the normaliser does this job."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl import streams
from meterpress.rtl.store import Store, ram
from meterpress.rtl.streams import moves, no_reset


class WindowBuffer(wiring.Component):
    """Takes `length` readings, and offers them to the exact encoder at most 35 cycles later.

    A window without a `mode` gets the model's usual bound. One with no readings gives nothing.
    """

    def __init__(self, length: int, store: Store) -> None:
        self._length, self._store = length, store
        inputs = {"readings": In(streams.READINGS), "mode": In(streams.MODE)}
        super().__init__({**inputs, "window": Out(streams.buffered_window(length))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        readings, window, value = self.readings, self.window, self.readings.payload.value
        slot, any_present = Signal(range(self._length)), Signal()
        # The greatest reading. Once the window is full, the range, which is shifted to measure it.
        top = no_reset("top", signed(32))
        buffer = ram(m, "buffer", 33, self._length)
        write, read = buffer.write_port(), buffer.read_port()
        m.d.comb += [write.addr.eq(slot), write.data.eq(readings.payload)]
        m.d.comb += [read.addr.eq(window.slot), window.reading.eq(read.data)]

        with m.FSM():
            with m.State("CLEAR"):
                m.d.comb += window.mode.max_error.eq(self._store.setting("bound"))
                m.d.comb += window.mode_valid.eq(1)
                m.d.sync += [any_present.eq(0), window.gaps.eq(0), window.exponent.eq(0)]
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.comb += [readings.ready.eq(1), write.en.eq(readings.valid)]
                m.d.comb += [self.mode.ready.eq(slot == 0), window.mode.eq(self.mode.payload)]
                m.d.comb += window.mode_valid.eq(moves(self.mode))
                with m.If(readings.valid & readings.payload.missing):
                    m.d.sync += window.gaps.eq(1)
                with m.Elif(readings.valid):
                    m.d.sync += any_present.eq(1)
                    with m.If(~any_present | (value < window.least)):
                        m.d.sync += window.least.eq(value)
                    with m.If(~any_present | (value > top)):
                        m.d.sync += top.eq(value)
                with m.If(readings.valid):
                    m.d.sync += slot.eq(Mux(slot == self._length - 1, 0, slot + 1))
                    with m.If(slot == self._length - 1):
                        m.next = "RANGE"
            with m.State("RANGE"):
                m.d.sync += top.eq(top - window.least)
                m.next = "EXPONENT"
            with m.State("EXPONENT"):
                with m.If(~any_present):
                    m.next = "CLEAR"
                with m.Elif(top == 0):
                    m.next = "OFFER"
                with m.Else():
                    m.d.sync += [top.eq(top[1:]), window.exponent.eq(window.exponent + 1)]
            with m.State("OFFER"):
                m.d.comb += window.valid.eq(1)
                with m.If(window.ready):
                    m.next = "CLEAR"
        return m
