"""A window's frame, class and probabilities as one run of bytes, for either bridge."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl import streams
from meterpress.rtl.streams import moves


class Replies(wiring.Component):
    """The frame's bytes and then, with a classifier, the class and each class's probability.

    The reply for an exact frame is its `size`, in two bytes with the high one first, and the frame.
    """

    def __init__(self, classifies: bool) -> None:
        self._classifies = classifies
        super().__init__(
            {
                "frame": In(streams.BYTES),
                "result": In(streams.RESULTS),
                "size": In(16),
                "reply": Out(streams.BYTES),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        frame, result, reply = self.frame, self.result, self.reply
        exact = Signal()
        with m.FSM():
            with m.State("KIND"):
                m.d.sync += exact.eq(frame.payload.data[-1])
                with m.If(frame.valid & frame.payload.data[-1]):
                    m.next = "HIGH"
                with m.Elif(frame.valid):
                    m.next = "FRAME"
            for state, byte, following in (("HIGH", 1, "LOW"), ("LOW", 0, "FRAME")):
                with m.State(state):
                    m.d.comb += reply.valid.eq(1)
                    m.d.comb += reply.payload.data.eq(self.size.word_select(byte, 8))
                    with m.If(reply.ready):
                        m.next = following
            with m.State("FRAME"):
                ends = exact | (not self._classifies)
                m.d.comb += [reply.valid.eq(frame.valid), frame.ready.eq(reply.ready)]
                m.d.comb += reply.payload.eq(Cat(frame.payload.data, frame.payload.last & ends))
                with m.If(moves(reply) & reply.payload.last):
                    m.next = "KIND"
                with m.Elif(moves(reply) & frame.payload.last):
                    m.next = "CLASS"
            with m.State("CLASS"):
                m.d.comb += reply.valid.eq(result.valid)
                m.d.comb += reply.payload.data.eq(result.payload.label)
                with m.If(moves(reply)):
                    m.next = "PROBABILITIES"
            with m.State("PROBABILITIES"):
                m.d.comb += [reply.valid.eq(result.valid), result.ready.eq(reply.ready)]
                m.d.comb += reply.payload.data.eq(result.payload.probability)
                m.d.comb += reply.payload.last.eq(result.payload.last)
                with m.If(moves(reply) & result.payload.last):
                    m.next = "KIND"
        return m
