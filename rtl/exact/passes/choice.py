"""Sends each window's predicted frame, or its packed one if that is no larger."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.model import TAG_BITS
from meterpress.rtl import streams
from meterpress.rtl.exact.passes import records
from meterpress.rtl.exact.passes.packer import Packer
from meterpress.rtl.exact.passes.sizing import Sizing
from meterpress.rtl.exact.passes.steps import withdraw_when_taken
from meterpress.rtl.exact.ports import VERDICTS, Verdict, sizes
from meterpress.rtl.queues import Buffer, Queue
from meterpress.rtl.streams import no_reset, register


class Choice(wiring.Component):
    """Keeps up to `windows` windows, from their survey until their frames have gone.

    For each it takes the `predicted_size`, and gives a `verdict`, on which the `predicted` bytes
    come or are dropped. `size` has the frame's size while its bytes go out.
    """

    def __init__(self, length: int, windows: int) -> None:
        self._length, self._windows = length, windows
        super().__init__(
            {
                "readings": In(streams.READINGS),
                "extremes": In(stream.Signature(records.extremes(length))),
                "tag": In(TAG_BITS),
                "predicted_size": In(sizes(length)),
                "verdict": Out(VERDICTS),
                "predicted": In(streams.BYTES),
                "frame": Out(streams.BYTES),
                "size": Out(sizes(length).members["payload"].shape),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.sizing = sizing = Sizing(self._length)
        m.submodules.queue = queue = Queue(records.packing(self._length), self._windows)
        m.submodules.packer = packer = Packer(self._length, self._windows)
        sized = data.StructLayout({"byte": self.frame.payload.shape(), "size": len(self.size)})
        m.submodules.output = output = Buffer(sized)
        connect(m, flipped(self.readings), packer.readings)
        connect(m, flipped(self.extremes), sizing.extremes)
        connect(m, sizing.packing, queue.inputs)
        packing, verdict, orders = queue.outputs.payload, self.verdict, packer.orders
        size, predicts = no_reset("size", len(self.size)), no_reset("predicts")
        smaller = register(m, size < packing.size, "smaller")
        byte = Mux(predicts, self.predicted.payload, packer.frame.payload)
        m.d.comb += [
            packer.tag.eq(self.tag),
            orders.payload.packing.eq(packing),
            orders.payload.wanted.eq(~predicts & ~packing.empty),
            verdict.payload.eq(Mux(predicts, Verdict.PREDICTED, Verdict.DROPPED)),
            output.inputs.payload.eq(Cat(byte, size)),
            output.inputs.valid.eq(self.predicted.valid | packer.frame.valid),
            self.predicted.ready.eq(output.inputs.ready),
            packer.frame.ready.eq(output.inputs.ready),
            self.frame.valid.eq(output.outputs.valid),
            self.frame.payload.eq(output.outputs.payload.byte),
            self.size.eq(output.outputs.payload.size),
            output.outputs.ready.eq(self.frame.ready),
        ]
        withdraw_when_taken(m, verdict, orders)

        with m.FSM():
            with m.State("WAIT"), m.If(queue.outputs.valid):
                m.d.comb += self.predicted_size.ready.eq(1)
                m.d.sync += size.eq(self.predicted_size.payload)
                with m.If(self.predicted_size.valid):
                    m.next = "COMPARE"
            with m.State("COMPARE"):
                m.next = "CHOOSE"
            with m.State("CHOOSE"):
                # A flat window is always packed, so that it comes back exactly.
                wins = smaller & ~packing.flat & ~packing.empty
                m.d.sync += [predicts.eq(wins), size.eq(Mux(wins, size, packing.size))]
                m.d.sync += [verdict.valid.eq(1), orders.valid.eq(1)]
                m.next = "SEND"
            with m.State("SEND"), m.If(~verdict.valid & ~orders.valid):
                m.d.comb += queue.outputs.ready.eq(1)
                m.next = "WAIT"
        return m
