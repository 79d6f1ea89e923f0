"""The queue at the end of a pipeline that cannot stall."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.rtl.queues import Queue
from meterpress.rtl.streams import moves, register

# From a write until its place can be claimed again, if the word is taken at once.
QUEUE_CYCLES = 5


class ClaimedQueue(wiring.Component):
    """A job may `claim` places for its `words` while there is `room`, and `write` them later.

    It holds at least `jobs` of them. `room` follows a claim 2 cycles later.
    """

    def __init__(self, out: stream.Signature, jobs: int, words: int = 1) -> None:
        self._shape, self._words = out.members["payload"].shape, words
        self._depth = 1 << (jobs * words - 1).bit_length()
        ports = {"claim": In(1), "room": Out(1), "write": In(1), "word": In(self._shape)}
        super().__init__({**ports, "out": Out(out)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.queue = queue = Queue(self._shape, self._depth)
        m.d.comb += [queue.inputs.valid.eq(self.write), queue.inputs.payload.eq(self.word)]
        connect(m, queue.outputs, flipped(self.out))
        claimed = Signal(range(self._depth + 1))
        freed = register(m, moves(self.out), "freed", reset=True)
        m.d.sync += claimed.eq(claimed + Mux(self.claim, self._words - freed, -freed))
        m.d.sync += self.room.eq(claimed <= self._depth - self._words)
        return m
