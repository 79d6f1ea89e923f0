"""A run: windows from one buffer in memory to the core, and its replies to another."""

from typing import Any

from amaranth import Cat, Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.boards.bus.axi_master import (
    MEMORY,
    OFFSET_BITS,
    Reader,
    Writer,
    count_up_and_down,
)
from meterpress.boards.bus.dma_formats import WORDS, BlockUnpacker, ReplyPacker, WindowFeeder
from meterpress.boards.bus.protocol import FAULTS
from meterpress.rtl import streams
from meterpress.rtl.streams import moves, register

_ADDRESSES = "SOURCE", "SOURCE_END", "TARGET", "TARGET_END"
SETTINGS = *_ADDRESSES, "RUN_MODE", "START"
# More replies than the bridge's FIFOs and any core have room for.
_MOST_DUE = (1 << 16) - 1


class Dma(wiring.Component):
    """Moves a reading a cycle in and a byte a cycle out, for windows of `length` readings.

    `write` has a strobe for each register of `SETTINGS`, which takes `value` unless `busy` is high.
    A fault or `stop` ends a run early, and `busy` falls only when the bus has completed every
    burst. So give it no reset. The core and its FIFOs must be emptied a cycle after `clear`.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "memory": Out(MEMORY),
                "words": Out(WORDS),
                "replies": In(streams.BYTES),
                "write": In(wiring.Signature(dict.fromkeys(SETTINGS, Out(1)))),
                "value": In(32),
                "stop": In(1),
                "loaded": In(1),
                "busy": Out(1),
                "clear": Out(1),
                "faults": Out(len(FAULTS)),
                "cycles": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        running = Signal()
        resting = Signal(init=1)
        rested = ResetInserter(resting)
        m.submodules.reader = reader = Reader(self.memory)
        m.submodules.unpacker = unpacker = rested(BlockUnpacker())
        m.submodules.feeder = feeder = rested(WindowFeeder(self._length))
        m.submodules.packer = packer = rested(ReplyPacker())
        m.submodules.writer = writer = rested(Writer(self.memory))
        connect(m, reader.beats, unpacker.beats)
        connect(m, unpacker.readings, feeder.readings)
        connect(m, feeder.words, flipped(self.words))
        connect(m, flipped(self.replies), packer.replies)
        connect(m, packer.beats, writer.beats)
        m.d.comb += [reader.enabled.eq(running), writer.enabled.eq(running)]
        acceptable = self._take_settings(m, reader.range, writer.range, feeder)

        due, checking = Signal(range(_MOST_DUE + 1)), Signal()
        asked = register(m, feeder.reply_due, "asked")
        answered = register(m, moves(self.replies) & self.replies.payload.last, "answered")
        count_up_and_down(m, due, asked, answered)
        with m.If(resting):
            m.d.sync += due.eq(0)
        all_fed = ~reader.range.has_room & reader.quiet & unpacker.idle
        all_answered = register(m, running & all_fed & ~asked & (due == 0), "all_answered")

        faults = {
            "REFUSED": checking & ~acceptable,
            "NO_MODEL": running & ~self.loaded,
            "READ_ERROR": reader.failed,
            "WRITE_ERROR": writer.failed,
            "FULL": running & writer.waiting & ~writer.range.has_room,
            "STOPPED": self.stop,
        }
        with m.If(self.busy):
            m.d.sync += self.faults.eq(self.faults | Cat(faults[name] for name in FAULTS))
            m.d.sync += self.cycles.eq(self.cycles + 1)

        with m.FSM():
            with m.State("IDLE"), m.If(self.write.START):
                m.d.sync += [self.busy.eq(1), self.faults.eq(0), self.cycles.eq(0)]
                m.next = "CHECK"
            with m.State("CHECK"):
                m.d.comb += [checking.eq(1), self.clear.eq(1)]
                m.next = "CLEAR"
            with m.State("CLEAR"):
                m.d.sync += [running.eq(~self.faults.any()), resting.eq(0)]
                m.next = "RUN"
            with m.State("RUN"):
                m.d.comb += packer.pad.eq(all_answered & writer.partial)
                unwritten = packer.beats.valid | writer.partial | writer.waiting
                with m.If(self.faults.any() | (all_answered & ~unwritten)):
                    m.d.sync += running.eq(0)
                    m.next = "FINISH_BURSTS"
            with m.State("FINISH_BURSTS"), m.If(reader.quiet & writer.quiet):
                m.d.sync += resting.eq(1)
                m.next = "REST"
            with m.State("REST"):
                m.d.comb += self.clear.eq(1)
                m.d.sync += self.busy.eq(0)
                m.next = "IDLE"
        return m

    def _take_settings(self, m: Module, source: Any, target: Any, feeder: Any) -> Any:
        """Returns whether a run may start with them, on the cycle after START."""
        written = {name: getattr(self.write, name) & ~self.busy for name in SETTINGS}
        for blocks, name in ((source, "SOURCE"), (target, "TARGET")):
            m.d.comb += blocks.address.eq(self.value)
            m.d.comb += [
                blocks.set_start.eq(written[name]),
                blocks.set_end.eq(written[f"{name}_END"]),
            ]
        with m.If(written["RUN_MODE"]):
            m.d.sync += feeder.mode.eq(self.value)
        with m.If(written["START"]):
            m.d.sync += feeder.with_mode.eq(self.value[0])

        # A run uses its addresses up, so that a stray START cannot reach a buffer that is gone.
        given = Signal(len(_ADDRESSES))
        is_block = self.value[OFFSET_BITS:].any() & ~self.value[:OFFSET_BITS].any()
        for flag, name in zip(given, _ADDRESSES, strict=True):
            with m.If(written[name]):
                m.d.sync += flag.eq(is_block)
        with m.If(self.busy):
            m.d.sync += given.eq(0)
        return given.all() & source.has_room & target.has_room
