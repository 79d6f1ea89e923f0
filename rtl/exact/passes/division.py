"""The second pass: the divisor and the reach, and each reading as a number of steps."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.codec.exact.energy import TOLERANCE_BITS
from meterpress.codec.sketch.header import widest_total
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.divider import Divider
from meterpress.rtl.exact.passes.records import READING_BITS, STEP_BITS
from meterpress.rtl.exact.passes.steps import copied, negated_if, signed_sum
from meterpress.rtl.queues import Queue
from meterpress.rtl.streams import Presets, moves, no_reset, register

_TAG = data.StructLayout({"negative": 1, "missing": 1, "last": 1, "zero": 1})


class Division(wiring.Component):
    """Divides each reading by the divisor, and then by the step, so that no later pass has to.

    The two `Divider`s work on different readings, and the slower sets the rate.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "sizes": In(stream.Signature(records.READING)),
                "survey": In(stream.Signature(records.SURVEY)),
                "divided": Out(stream.Signature(records.DIVIDED)),
                "window": Out(stream.Signature(records.lattice(length))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset, divided = Presets(m), self.divided
        m.submodules.queue = queue = Queue(records.READING, 2 * self._length)
        m.submodules.by_divisor = by_divisor = Divider(READING_BITS, _TAG)
        m.submodules.by_step = by_step = Divider(STEP_BITS, _TAG)
        window: Any = no_reset("window", self.window.payload.shape())
        total = no_reset("total", widest_total(self._length))
        # The first divider's operand: the bound, and then each reading.
        operand: Any = no_reset("operand", records.READING)
        multiples, multiple = by_divisor.results, by_divisor.results.payload
        steps = by_step.results.payload
        connect(m, flipped(self.sizes), queue.inputs)
        m.d.comb += [
            by_divisor.divisor.eq(window.divisor),
            by_divisor.inputs.payload.dividend.eq(operand.size),
            *copied(operand, by_divisor.inputs.payload.tag),
            by_step.divisor.eq(Cat(1, window.reach)),
            by_step.inputs.payload.dividend.eq(multiple.quotient + window.reach),
            by_step.inputs.payload.tag.eq(multiple.tag),
            by_step.inputs.payload.tag.zero.eq(multiple.quotient == 0),
            by_step.results.ready.eq(divided.ready),
            divided.valid.eq(by_step.results.valid),
            divided.payload.size.eq(steps.quotient),
            divided.payload.remainder.eq(steps.remainder),
            *copied(steps.tag, divided.payload),
            self.window.payload.eq(window),
        ]
        m.d.sync += window.tolerance.eq(negated_if(total, total[-1]) >> TOLERANCE_BITS)
        # A divisor has to pay for its place in the header.
        cost = register(m, Cat(1, multiple.remainder) + (window.bound >> 2), "cost")
        pays = register(m, window.divisor > cost, "pays")

        dividing, feeding = Signal(), Signal()
        with m.If(by_divisor.inputs.ready):
            m.d.sync += by_divisor.inputs.valid.eq(0)
        with m.If(feeding & ~by_divisor.inputs.valid):
            m.d.comb += queue.outputs.ready.eq(1)
            m.d.sync += operand.eq(queue.outputs.payload)
            m.d.sync += by_divisor.inputs.valid.eq(queue.outputs.valid)
        with m.If(moves(by_divisor.inputs) & operand.last):
            m.d.sync += feeding.eq(0)
        m.d.comb += by_step.inputs.valid.eq(dividing & multiples.valid)
        m.d.comb += multiples.ready.eq(dividing & by_step.inputs.ready)
        with m.If(moves(by_step.inputs)):
            m.d.sync += total.eq(signed_sum(total, multiple.quotient, multiple.tag.negative))

        with m.FSM():
            with m.State("TAKE"):
                preset(total)
                m.d.comb += self.survey.ready.eq(1)
                m.d.sync += copied(self.survey.payload, window)
                with m.If(self.survey.valid):
                    m.next = "DIVIDE BOUND"
            with m.State("DIVIDE BOUND"):
                m.d.sync += [operand.eq(window.bound), by_divisor.inputs.valid.eq(1)]
                m.next = "COST"
            with m.State("COST"), m.If(multiples.valid):
                m.next = "COMPARE"
            with m.State("COMPARE"):
                m.next = "CHOOSE"
            with m.State("CHOOSE"):
                m.d.comb += multiples.ready.eq(1)
                m.d.sync += window.reach.eq(Mux(pays, multiple.quotient, window.bound))
                m.d.sync += [feeding.eq(1), dividing.eq(1)]
                with m.If(~pays):
                    m.d.sync += window.divisor.eq(1)
                m.next = "DIVIDE"
            with m.State("DIVIDE"), m.If(moves(divided) & steps.tag.last):
                m.d.sync += dividing.eq(0)
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.window.valid.eq(1)
                with m.If(self.window.ready):
                    m.next = "TAKE"
        preset.apply()
        return m
