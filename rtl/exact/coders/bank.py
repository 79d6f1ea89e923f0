"""Several coders with their frame buffers, behind the ports of one."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.model import TAG_BITS
from meterpress.rtl.exact.coders.coder import Coder
from meterpress.rtl.exact.coders.commands import Commands
from meterpress.rtl.exact.frame_buffer import FrameBuffer
from meterpress.rtl.exact.ports import INTERVALS, TOKENS, VERDICTS, Token, sizes
from meterpress.rtl.queues import Buffer, Queue
from meterpress.rtl.streams import BYTES, moves

# A window's commands are about this many a reading.
_COMMANDS_A_READING = 4
# A coder that works alone needs only to be kept busy.
_SHORT_QUEUE = 16


class CoderBank(wiring.Component):
    """Deals whole windows to `coders` coders in turn, and gives their frames in the same order.

    A symbol has to wait for the range that the one before leaves, but windows are independent. So
    each coder has a queue of a window's commands, which fills faster than it is coded. `size`,
    `verdict` and `frame` are as in `FrameBuffer`.
    """

    def __init__(self, length: int, coders: int) -> None:
        self._length, self._coders = length, coders
        inputs = {"tokens": In(TOKENS), "counts": In(INTERVALS), "verdict": In(VERDICTS)}
        outputs = {"size": Out(sizes(length)), "frame": Out(BYTES)}
        super().__init__({**inputs, "tag": In(TAG_BITS), **outputs})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.commands = merger = Commands()
        connect(m, flipped(self.tokens), merger.tokens)
        connect(m, flipped(self.counts), merger.counts)
        commands, shape = merger.commands, merger.commands.payload.shape()
        depth = _COMMANDS_A_READING * self._length if self._coders > 1 else _SHORT_QUEUE
        dealt = self._turn(m, "dealt", moves(commands) & (commands.payload.kind == Token.END))
        sent = self._turn(m, "sent", moves(self.verdict))
        for n in range(self._coders):
            m.submodules[f"queue{n}"] = queue = Queue(shape, depth)
            m.submodules[f"fetched{n}"] = fetched = Buffer(shape)
            m.submodules[f"coder{n}"] = coder = Coder()
            m.submodules[f"buffer{n}"] = buffer = FrameBuffer(self._length)
            connect(m, queue.outputs, fetched.inputs)
            connect(m, fetched.outputs, coder.commands)
            connect(m, coder.coded, buffer.coded)
            m.d.comb += [
                queue.inputs.payload.eq(commands.payload),
                buffer.tag.eq(self.tag),
                buffer.verdict.payload.eq(self.verdict.payload),
            ]
            with m.If(dealt == n):
                m.d.comb += queue.inputs.valid.eq(commands.valid)
                m.d.comb += commands.ready.eq(queue.inputs.ready)
            with m.If(sent == n):
                m.d.comb += buffer.verdict.valid.eq(self.verdict.valid)
                m.d.comb += self.verdict.ready.eq(buffer.verdict.ready)
                connect(m, buffer.size, flipped(self.size))
                connect(m, buffer.frame, flipped(self.frame))
        return m

    def _turn(self, m: Module, name: str, passes: Any) -> Signal:
        turn = Signal(range(max(self._coders, 2)), name=name)
        with m.If(passes):
            m.d.sync += turn.eq(Mux(turn == self._coders - 1, 0, turn + 1))
        return turn
