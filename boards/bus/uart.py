"""An 8N1 receiver and transmitter."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import cdc, stream, wiring
from amaranth.lib.wiring import In, Out


class Receiver(wiring.Component):
    """`valid` is high for one cycle in the middle of the stop bit. A bit lasts `divisor` cycles."""

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"line": In(1, init=1), "data": Out(8), "valid": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line = Signal(init=1)
        m.submodules.synchroniser = cdc.FFSynchronizer(self.line, line, init=1)
        timer = Signal(range(self._divisor))
        bit = Signal(range(11))
        m.d.sync += [timer.eq(timer - 1), self.valid.eq(0)]
        with m.If(bit == 0):
            m.d.sync += [timer.eq(self._divisor // 2 - 1), bit.eq(~line)]
        with m.Elif(timer == 0):
            m.d.sync += [timer.eq(self._divisor - 1), bit.eq(bit + 1)]
            with m.If(bit == 10):
                m.d.sync += [bit.eq(0), self.valid.eq(line)]
            with m.Elif((bit == 1) & line):
                m.d.sync += bit.eq(0)
            with m.Else():
                m.d.sync += self.data.eq(Cat(self.data[1:], line))
        return m


class Transmitter(wiring.Component):
    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"byte": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer = Signal(range(self._divisor))
        # The stop bit, and a marker above it that says when the stop bit has lasted long enough.
        bits = Signal(10)
        m.d.comb += self.byte.ready.eq(bits == 0)
        m.d.sync += timer.eq(timer - 1)
        with m.If(self.byte.ready & self.byte.valid):
            m.d.sync += [self.line.eq(0), timer.eq(self._divisor - 1)]
            m.d.sync += bits.eq(Cat(self.byte.payload, Const(0b11, 2)))
        with m.Elif(~self.byte.ready & (timer == 0)):
            m.d.sync += [self.line.eq(bits[0]), bits.eq(bits[1:]), timer.eq(self._divisor - 1)]
        return m
