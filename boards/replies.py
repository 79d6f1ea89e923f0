"""A window's frame, class and probabilities as one run of bytes, for either bridge."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl import streams
from meterpress.rtl.streams import moves


class Replies(wiring.Component):
    """The frame's bytes and then, with a classifier, the class and each class's probability."""

    def __init__(self, classifies: bool) -> None:
        self._classifies = classifies
        super().__init__(
            {"frame": In(streams.BYTES), "result": In(streams.RESULTS), "reply": Out(streams.BYTES)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        frame, result, reply = self.frame, self.result, self.reply
        if not self._classifies:
            wiring.connect(m, wiring.flipped(frame), wiring.flipped(reply))
            return m
        with m.FSM():
            with m.State("FRAME"):
                m.d.comb += [reply.valid.eq(frame.valid), frame.ready.eq(reply.ready)]
                m.d.comb += reply.payload.data.eq(frame.payload.data)
                with m.If(moves(reply) & frame.payload.last):
                    m.next = "CLASS"
            with m.State("CLASS"):
                m.d.comb += [
                    reply.valid.eq(result.valid),
                    reply.payload.data.eq(result.payload.label),
                ]
                with m.If(moves(reply)):
                    m.next = "PROBABILITIES"
            with m.State("PROBABILITIES"):
                m.d.comb += [reply.valid.eq(result.valid), result.ready.eq(reply.ready)]
                m.d.comb += reply.payload.data.eq(result.payload.probability)
                m.d.comb += reply.payload.last.eq(result.payload.last)
                with m.If(moves(reply) & result.payload.last):
                    m.next = "FRAME"
        return m
