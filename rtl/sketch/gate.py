"""The gate that picks a window's section."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.sketch.gate import roughness_bits
from meterpress.quant.sketch.normaliser import SHAPE
from meterpress.rtl.store import Store

GATE_LATENCY = 4


class Gate(wiring.Component):
    """Sums the squared differences between successive `valid` values of `shape`, up to the `last`.

    GATE_LATENCY cycles later, `done` is high and `section` is how many thresholds the sum reaches.
    Windows may follow each other without a pause.
    """

    def __init__(self, length: int, store: Store) -> None:
        self._length, self._store = length, store
        inputs = {"valid": In(1), "shape": In(SHAPE.bits), "last": In(1)}
        super().__init__({**inputs, "done": Out(1), "section": Out(range(store.contents.banks))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        previous = Signal.like(self.shape, name="previous", reset_less=True)
        step = Signal.like(self.shape, name="step", reset_less=True)
        square = Signal(2 * SHAPE.bits, reset_less=True)
        total = Signal(roughness_bits(self._length), reset_less=True)
        reached = Signal(self._store.contents.banks - 1, reset_less=True)
        # Bit n of these is n cycles older than bit 0.
        started, ended = Signal(3), Signal(GATE_LATENCY)
        m.d.sync += [
            step.eq(Mux(self.valid & started[0], abs(self.shape - previous), 0)),
            square.eq(step * step),
            total.eq(total + square),
            started[1:].eq(started),
            ended.eq(Cat(self.valid & self.last, ended)),
        ]
        with m.If(self.valid):
            m.d.sync += [previous.eq(self.shape), started[0].eq(~self.last)]
        with m.If(~started[-1]):
            m.d.sync += total.eq(0)
        m.d.comb += self.done.eq(ended[-1])
        for number, bit in enumerate(reached):
            m.d.sync += bit.eq(total >= self._store.setting(f"threshold{number}"))
            with m.If(bit):
                m.d.comb += self.section.eq(number + 1)
        return m
