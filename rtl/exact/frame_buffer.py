"""Holds a frame until its size is known, and resolves the range coder's carries."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.model import TAG_BITS
from meterpress.rtl.exact.ports import CODED, VERDICTS, Verdict, largest_frame, sizes
from meterpress.rtl.store import ram
from meterpress.rtl.streams import BYTES, no_reset


class FrameBuffer(wiring.Component):
    """Takes a byte in 2 cycles, and 3 more for each byte that a carry changes. Sends one in 2.

    After the last byte it offers the frame's `size`, which stops at `largest_frame`. It takes a
    `verdict` once it has dropped the bytes, or has sent them after the kind and the `tag`. Until
    then `size` keeps its value.
    """

    def __init__(self, length: int) -> None:
        self._capacity = largest_frame(length)
        inputs = {"coded": In(CODED), "verdict": In(VERDICTS), "tag": In(TAG_BITS)}
        super().__init__({**inputs, "size": Out(sizes(length)), "frame": Out(BYTES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        coded, frame, size = self.coded, self.frame, self.size.payload
        at, first = no_reset("at", size.shape()), no_reset("first")
        full = size == self._capacity
        memory = ram(m, "bytes", 8, self._capacity + 1)
        write, read = memory.write_port(), memory.read_port()
        sending = Signal()
        m.d.comb += [
            write.addr.eq(at),
            write.data.eq(coded.payload.data),
            read.addr.eq(at),
            read.en.eq(~sending),
            frame.valid.eq(sending),
            frame.payload.data.eq(Mux(first, Cat(self.tag, self.verdict.payload), read.data)),
            frame.payload.last.eq(at == size),
        ]
        with m.FSM():
            with m.State("EMPTY"):
                m.d.sync += [size.eq(1), first.eq(1)]
                m.next = "WAIT"
            with m.State("WAIT"):
                m.d.sync += at.eq(size)
                with m.If(coded.valid & coded.payload.carry & ~full):
                    m.next = "BACK"
                with m.Elif(coded.valid):
                    m.next = "WRITE"
            with m.State("BACK"):
                m.d.sync += at.eq(at - 1)
                m.next = "READ"
            with m.State("READ"):
                m.next = "RAISE"
            with m.State("RAISE"):
                m.d.comb += [write.en.eq(1), write.data.eq(read.data + 1)]
                m.next = "RETURN"
                with m.If(read.data.all()):
                    m.next = "BACK"
            with m.State("RETURN"):
                m.d.sync += at.eq(size)
                m.next = "WRITE"
            with m.State("WRITE"):
                m.d.comb += [write.en.eq(1), coded.ready.eq(1)]
                m.d.sync += [size.eq(size + ~full), at.eq(0)]
                m.next = "WAIT"
                with m.If(coded.payload.last):
                    m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.size.valid.eq(1)
                with m.If(self.size.ready):
                    m.next = "FETCH"
            with m.State("FETCH"):
                with m.If(self.verdict.valid):
                    m.d.sync += at.eq(at + 1)
                    m.next = "SEND"
                    with m.If(self.verdict.payload == Verdict.DROPPED):
                        m.next = "DONE"
            with m.State("SEND"):
                m.d.comb += sending.eq(1)
                with m.If(frame.ready):
                    m.d.sync += first.eq(0)
                    m.next = "FETCH"
                    with m.If(frame.payload.last):
                        m.next = "DONE"
            with m.State("DONE"):
                m.d.comb += self.verdict.ready.eq(1)
                m.next = "EMPTY"
        return m
