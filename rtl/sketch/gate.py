"""The gate that picks a window's section."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.sketch.gate import roughness_bits
from meterpress.quant.sketch.normaliser import SHAPE
from meterpress.rtl.store import Store

GATE_LATENCY = 5


class Gate(wiring.Component):
    """Sums the squared differences between successive `valid` values of `shape`, until `clear`.

    `section` is how many thresholds the sum reaches, GATE_LATENCY cycles after the last value.
    """

    def __init__(self, length: int, sections: int, store: Store) -> None:
        self._length, self._sections, self._store = length, sections, store
        ports = {"clear": In(1), "valid": In(1), "shape": In(SHAPE.bits)}
        super().__init__({**ports, "section": Out(range(sections))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        previous = Signal.like(self.shape, name="previous", reset_less=True)
        step = Signal.like(self.shape, name="step", reset_less=True)
        square = Signal(2 * SHAPE.bits, reset_less=True)
        total = Signal(roughness_bits(self._length), reset_less=True)
        started = Signal(reset_less=True)
        reached = Signal(self._sections - 1, reset_less=True)
        m.d.sync += [
            step.eq(Mux(self.valid & started, abs(self.shape - previous), 0)),
            square.eq(step * step),
            total.eq(total + square),
        ]
        with m.If(self.valid):
            m.d.sync += [previous.eq(self.shape), started.eq(1)]
        with m.If(self.clear):
            m.d.sync += [total.eq(0), started.eq(0)]
        for number, bit in enumerate(reached):
            m.d.sync += bit.eq(total >= self._store.setting(f"threshold{number}"))
            with m.If(bit):
                m.d.comb += self.section.eq(number + 1)
        return m
