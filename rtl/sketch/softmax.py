"""Logits to a class and its probabilities."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.sketch.softmax import ENTRY, LOGIT, SUM_DROP
from meterpress.rtl import streams
from meterpress.rtl.sketch.arithmetic import PRODUCT_HALF, distance, probability
from meterpress.rtl.store import Store, ram


class Softmax(wiring.Component):
    """Gives one result per class, each with the winning label, in 17 cycles each."""

    def __init__(self, classes: int, store: Store) -> None:
        self._classes, self._store = classes, store
        super().__init__({"logits": In(streams.vector(LOGIT)), "results": Out(streams.RESULTS)})

    @staticmethod
    def cycles(classes: int) -> int:
        """What a window takes: for each class 1 to load, 3 to sum, and 4 and the multiplier's."""
        return (8 + ENTRY.bits) * classes

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        logit, results = self.logits.payload.data, self.results
        index = Signal(range(self._classes))
        at_end = index == self._classes - 1
        step = index.eq(Mux(at_end, 0, index + 1))
        held = ram(m, "held", logit.shape(), self._classes)
        write = held.write_port()
        read = held.read_port()
        m.d.comb += [write.addr.eq(index), write.data.eq(logit), read.addr.eq(index)]

        largest = Signal.like(logit, reset_less=True)
        label = Signal.like(index, reset_less=True)
        total = Signal(range((self._classes << ENTRY.frac) + 1), reset_less=True)
        summed = Signal()
        address = Signal.like(total[SUM_DROP:], name="address")
        m.d.comb += address.eq(total[SUM_DROP:])
        entry = self._store.read(m, "softmax", address).value

        # A serial multiplier: `low` starts as one factor and ends as the product's low bits.
        high = Signal(ENTRY.bits, reset_less=True)
        low = Signal(ENTRY.bits, reset_less=True)
        steps = Signal(range(ENTRY.bits), reset_less=True)
        product = Cat(low, high)
        m.d.comb += [
            results.payload.label.eq(label),
            results.payload.probability.eq(probability(product)),
            results.payload.last.eq(at_end),
        ]

        with m.FSM():
            with m.State("LOAD"):
                m.d.comb += [self.logits.ready.eq(1), write.en.eq(self.logits.valid)]
                m.d.sync += [total.eq(0), summed.eq(0)]
                with m.If(self.logits.valid):
                    m.d.sync += step
                    with m.If((index == 0) | (logit > largest)):
                        m.d.sync += [largest.eq(logit), label.eq(index)]
                    with m.If(at_end):
                        m.next = "FETCH"
            with m.State("FETCH"):
                m.next = "DISTANCE"
            with m.State("DISTANCE"):
                m.d.comb += address.eq(distance(largest, read.data))
                m.next = "EXP"
            with m.State("EXP"):
                m.d.sync += [low.eq(entry), high.eq(PRODUCT_HALF), steps.eq(0)]
                with m.If(summed):
                    m.next = "MULTIPLY"
                with m.Else():
                    m.d.sync += [total.eq(total + entry), summed.eq(at_end), step]
                    m.next = "FETCH"
            with m.State("MULTIPLY"):
                m.d.sync += product.eq(Cat(low[1:], high + Mux(low[0], entry, 0)))
                m.d.sync += steps.eq(steps + 1)
                with m.If(steps == ENTRY.bits - 1):
                    m.next = "GIVE"
            with m.State("GIVE"):
                m.d.comb += results.valid.eq(1)
                with m.If(results.ready):
                    m.d.sync += step
                    m.next = "FETCH"
                    with m.If(at_end):
                        m.next = "LOAD"
        return m
