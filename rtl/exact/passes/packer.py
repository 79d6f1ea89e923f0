"""Keeps each window's readings until its predicted frame is sized, and packs them if that wins."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.codec.exact.header import (
    ABOVE_BASE,
    BASE_BITS,
    FORM_BITS,
    PACKED,
    SIGNED,
    WIDTH_BITS,
)
from meterpress.quant.model import TAG_BITS
from meterpress.rtl import streams
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.fields import Field, Fields
from meterpress.rtl.exact.passes.records import READING_BITS
from meterpress.rtl.exact.passes.replay import Replay
from meterpress.rtl.exact.passes.steps import withdraw_when_taken
from meterpress.rtl.exact.ports import Token
from meterpress.rtl.streams import no_reset, stream_of


def orders(length: int) -> stream.Signature:
    return stream_of(packing=records.packing(length), wanted=1)


class Packer(wiring.Component):
    """Holds `windows` windows. An order drops the oldest, after its frame if that is `wanted`.

    It writes a bit a cycle, and takes an order once the frame's last byte has gone. A packed frame
    needs no range coder, since each of its symbols is a whole bit.
    """

    def __init__(self, length: int, windows: int) -> None:
        self._length, self._windows = length, windows
        inputs = {"readings": In(streams.READINGS), "orders": In(orders(length))}
        super().__init__({**inputs, "tag": In(TAG_BITS), "frame": Out(streams.BYTES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        replay = Replay(self.readings.payload.shape(), self._length, self._windows)
        m.submodules.replay, m.submodules.fields = replay, (fields := Fields(READING_BITS))
        connect(m, flipped(self.readings), replay.inputs)
        packing, requests, slots = self.orders.payload.packing, replay.requests, replay.outputs
        reading, base = slots.payload.data, no_reset("base", BASE_BITS)
        value, missing, last = (
            no_reset("value", READING_BITS),
            no_reset("missing"),
            no_reset("last"),
        )
        masking, ended = no_reset("masking"), self._gather(m, fields.tokens, packing.size)

        def put(state: str, field: Field, then: str) -> None:
            with m.State(state):
                m.d.comb += field.given_to(fields.fields)
                with m.If(fields.fields.ready):
                    m.next = then

        has_base, width = packing.form == ABOVE_BASE, packing.width - (packing.form == SIGNED)
        opening = Cat(
            width[:WIDTH_BITS], packing.gaps, packing.form, self.tag, Const(PACKED, FORM_BITS)
        )
        with m.FSM():
            with m.State("WAIT"):
                m.d.sync += [base.eq(Mux(has_base, packing.least, 0)), masking.eq(packing.gaps)]
                with m.If(self.orders.valid & self.orders.payload.wanted):
                    m.next = "OPENING"
                with m.Elif(self.orders.valid):
                    m.next = "DROP"
            with m.State("DROP"):
                m.d.comb += [requests.valid.eq(1), requests.payload.frees.eq(1)]
                with m.If(requests.ready):
                    m.next = "DONE"
            put("OPENING", Field(opening, len(opening)), then="BASE")
            put("BASE", Field(base, Mux(has_base, BASE_BITS, 0)), then="REPLAY")
            with m.State("REPLAY"):
                m.d.comb += [requests.valid.eq(1), requests.payload.eq(Cat(1, ~masking))]
                with m.If(requests.ready):
                    m.next = "FETCH"
            with m.State("FETCH"):
                m.d.comb += slots.ready.eq(1)
                m.d.sync += [value.eq(reading.value - base), missing.eq(reading.missing)]
                m.d.sync += last.eq(slots.payload.last)
                with m.If(slots.valid):
                    m.next = "SLOT"
            with m.State("SLOT"):
                bits = Mux(masking, 1, Mux(missing, 0, packing.width))
                slot = Field(Cat(Mux(masking, missing, value[0]), value[1:]), bits)
                m.d.comb += slot.given_to(fields.fields)
                with m.If(fields.fields.ready & ~last):
                    m.next = "FETCH"
                with m.Elif(fields.fields.ready & masking):
                    m.d.sync += masking.eq(0)
                    m.next = "REPLAY"
                with m.Elif(fields.fields.ready):
                    m.next = "PADDING"
            put("PADDING", Field(0, 7), then="END")
            put("END", Field(0, kind=Token.END), then="DRAIN")
            with m.State("DRAIN"), m.If(ended):
                m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += self.orders.ready.eq(1)
                m.next = "WAIT"
        return m

    def _gather(self, m: Module, tokens: Any, size: Any) -> Signal:
        """Makes bytes of the bits. Returns whether a frame's end is being taken."""
        frame, ended = self.frame, Signal()
        byte, bits, sent = no_reset("byte", 8), Signal(3), Signal(size.shape())
        m.d.comb += [tokens.ready.eq(~frame.valid), frame.payload.eq(Cat(byte, sent == size))]
        withdraw_when_taken(m, frame)
        with m.If(tokens.valid & tokens.ready):
            m.d.sync += [byte.eq(Cat(tokens.payload.bit, byte)), bits.eq(bits + 1)]
            with m.If(tokens.payload.kind == Token.END):
                m.d.comb += ended.eq(1)
                m.d.sync += [bits.eq(0), sent.eq(0)]
            with m.Elif(bits.all()):
                m.d.sync += [frame.valid.eq(1), sent.eq(sent + 1)]
        return ended
