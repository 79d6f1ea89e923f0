"""The microcoded planner and the serial coder, for a streamed core with a large budget."""

from typing import Any

from amaranth import Array, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import connect, flipped

from meterpress.rtl.exact.frame_buffer import FrameBuffer
from meterpress.rtl.exact.planner import Planner
from meterpress.rtl.exact.ports import TRAILER, WORD, framing
from meterpress.rtl.exact.range_coder import RangeCoder
from meterpress.rtl.exact.window import WindowBuffer
from meterpress.rtl.queues import Queue
from meterpress.rtl.store import Store
from meterpress.rtl.streams import moves


class SerialFraming(wiring.Component):
    """Works on one window at a time: it plans it, and then codes it as it is predicted."""

    def __init__(self, length: int, store: Store) -> None:
        self._length, self._store = length, store
        super().__init__(framing(length))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.window = window = WindowBuffer(self._length, self._store)
        m.submodules.planner = planner = Planner(self._length)
        m.submodules.coder = coder = RangeCoder()
        m.submodules.buffer = buffer = FrameBuffer(self._length)
        for source, sink in (
            (flipped(self.readings), window.readings),
            (flipped(self.mode), window.mode),
            (window.window, planner.window),
            (planner.tokens, coder.tokens),
            (coder.coded, buffer.coded),
            (buffer.size, planner.size),
            (planner.verdict, buffer.verdict),
            (buffer.frame, flipped(self.frame)),
        ):
            connect(m, source, sink)
        m.d.comb += [
            planner.bound.eq(self._store.setting("bound")),
            buffer.tag.eq(self._store.setting("tag")),
            self.size.eq(buffer.size.payload),
        ]
        self._send_trailer_first(m, planner.symbols)
        self._split_counts(m, coder.counts)
        return m

    def _send_trailer_first(self, m: Module, words: Any) -> None:
        """A window's symbols wait in a queue until its trailer has passed them."""
        m.submodules.symbols = queue = Queue(WORD, self._length)
        taken, given = (_counter(m, self._length + TRAILER, port) for port in (words, self.symbols))
        in_trailer = taken >= self._length
        m.d.comb += queue.inputs.payload.eq(words.payload)
        m.d.comb += queue.inputs.valid.eq(words.valid & ~in_trailer)
        m.d.comb += words.ready.eq(queue.inputs.ready & ~in_trailer)
        with m.If(given >= TRAILER):
            connect(m, queue.outputs, flipped(self.symbols))
        with m.Elif(in_trailer):
            connect(m, words, flipped(self.symbols))

    def _split_counts(self, m: Module, words: Any) -> None:
        interval = self.counts.payload
        parts = Array([interval.total, interval.below, interval.count])
        part = _counter(m, len(parts), words)
        m.d.comb += [
            words.payload.eq(parts[part]),
            words.valid.eq(self.counts.valid),
            self.counts.ready.eq(words.ready & (part == len(parts) - 1)),
        ]


def _counter(m: Module, period: int, port: Any) -> Signal:
    """Counts the values that move on a stream, and starts again after `period` of them."""
    count = Signal(range(period))
    with m.If(moves(port)):
        m.d.sync += count.eq(Mux(count == period - 1, 0, count + 1))
    return count
