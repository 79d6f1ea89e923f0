"""Between the DMA's buffers and the core's streams. docs/boards.md gives both buffers' formats."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.boards.bus.axi_master import READ_BEATS, WRITE_BEATS
from meterpress.boards.bus.protocol import BEAT_PAYLOAD, BLOCK_READINGS
from meterpress.rtl import streams
from meterpress.rtl.streams import moves, no_reset, stream_of

# What waits for the core: a reading unless it is an `image` byte or a `mode` word.
WORDS = stream_of(value=32, missing=1, image=1, mode=1)


class BlockUnpacker(wiring.Component):
    """Source blocks to readings, one a cycle. A slot without a reading also takes a cycle."""

    def __init__(self) -> None:
        super().__init__(
            {"beats": In(READ_BEATS), "readings": Out(streams.READINGS), "idle": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beats, readings = self.beats, self.readings
        beat = beats.payload.data
        at_header = Signal(init=1)
        left, flags = no_reset("left", range(BLOCK_READINGS + 1)), no_reset("flags", BLOCK_READINGS)
        # A beat's two slots. The first is on offer, and the second moves up behind it.
        held, used = Signal(2), Signal(2)
        counts, missing = no_reset("counts", 64), no_reset("missing", 2)
        advancing = readings.ready | ~used[0]
        m.d.comb += [
            readings.valid.eq(used[0]),
            readings.payload.value.eq(counts[:32]),
            readings.payload.missing.eq(missing[0]),
            # A header passes while the two slots before it leave, so it costs no cycle.
            beats.ready.eq(at_header | (advancing & ~held[1])),
            self.idle.eq(~held[0]),
        ]
        with m.If(advancing):
            m.d.sync += [held.eq(held >> 1), used.eq(used >> 1)]
            m.d.sync += counts.eq(Mux(held[1], Cat(counts[32:], beat[32:]), beat))
            m.d.sync += missing.eq(Mux(held[1], missing[1], flags[:2]))
        with m.If(moves(beats)):
            m.d.sync += at_header.eq(beats.payload.last)
            with m.If(at_header):
                m.d.sync += [left.eq(beat[:32]), flags.eq(beat[32:])]
            with m.Else():
                m.d.sync += [held.eq(0b11), used.eq(Cat(left >= 1, left >= 2))]
                m.d.sync += [left.eq(Mux(left >= 2, left - 2, 0)), flags.eq(flags >> 2)]
        return m


class WindowFeeder(wiring.Component):
    """Passes readings on, one a cycle, and puts `mode` before each window if `with_mode` is high.

    `reply_due` marks the last reading of a window that gets a reply: one that is not all missing.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        settings = {"mode": In(32), "with_mode": In(1)}
        flow = {"readings": In(streams.READINGS), "words": Out(WORDS), "reply_due": Out(1)}
        super().__init__({**settings, **flow})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        readings, words = self.readings, self.words
        position, last = Signal(range(self._length)), Signal()
        opened, any_earlier = Signal(), Signal()
        opening = self.with_mode & ~opened
        any_present = any_earlier | ~readings.payload.missing
        m.d.comb += [
            words.valid.eq(readings.valid),
            words.payload.value.eq(Mux(opening, self.mode, readings.payload.value)),
            words.payload.missing.eq(readings.payload.missing),
            words.payload.mode.eq(opening),
            readings.ready.eq(words.ready & ~opening),
            self.reply_due.eq(moves(readings) & last & any_present),
        ]
        with m.If(moves(words)):
            m.d.sync += opened.eq(~last)
        with m.If(moves(readings)):
            m.d.sync += [
                position.eq(Mux(last, 0, position + 1)),
                any_earlier.eq(any_present & ~last),
            ]
            m.d.sync += last.eq(position == self._length - 2)
        return m


class ReplyPacker(wiring.Component):
    """Replies to target beats, a byte a cycle. While `pad` is high it adds beats of padding."""

    def __init__(self) -> None:
        super().__init__({"replies": In(streams.BYTES), "pad": In(1), "beats": Out(WRITE_BEATS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        replies, beats = self.replies, self.beats
        payload = [no_reset(f"byte{place}", 8) for place in range(BEAT_PAYLOAD)]
        filled, ending = Signal(range(BEAT_PAYLOAD)), no_reset("ending", range(BEAT_PAYLOAD + 1))
        m.d.comb += replies.ready.eq(beats.ready | ~beats.valid)
        m.d.comb += beats.payload.eq(Cat(*payload, ending))
        with m.If(beats.ready):
            m.d.sync += beats.valid.eq(0)
        with m.If(self.pad & ~beats.valid):
            m.d.sync += [beats.valid.eq(1), ending.eq(0)]
        with m.If(moves(replies)):
            for place, byte in enumerate(payload):
                with m.If(filled == place):
                    m.d.sync += byte.eq(replies.payload.data)
            m.d.sync += [filled.eq(filled + 1), ending.eq(Mux(replies.payload.last, filled + 1, 0))]
            with m.If(replies.payload.last | (filled == BEAT_PAYLOAD - 1)):
                m.d.sync += [filled.eq(0), beats.valid.eq(1)]
        return m
