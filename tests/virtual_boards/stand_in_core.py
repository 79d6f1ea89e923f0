"""A core as fast as its ports allow, whose frames are running checksums, to test a bridge alone."""

from pathlib import Path

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring

from meterpress.boards.definitions import board_called
from meterpress.boards.package import write_driver
from meterpress.rtl.design import CORE_FILE
from meterpress.rtl.ports import Outline
from meterpress.rtl.queues import Queue
from meterpress.rtl.streams import moves
from meterpress.rtl.verilog import to_verilog

CLASSES = 2
# Cycles from a sketch's last byte to its class.
CLASS_DELAY = 250
_MISSING = 0xEE


def write_stand_in(length: int, folder: Path) -> None:
    """The stand-in, the PYNQ's bridge around it, and the driver. `length` must be even."""
    outline = Outline("meterpress_core", True, 1, length, length // 2, CLASSES)
    (folder / CORE_FILE).write_text(to_verilog(_StandIn(outline), outline.name))
    board = board_called("pynq")
    board.bus.write_bridge(board, outline, folder)
    write_driver(folder)


def random_batch(driver, windows, length, mode, seed=0):
    """Any counts, with some windows whole and some all missing, and the stand-in's replies."""
    random = np.random.default_rng(seed)
    counts = random.integers(-(2**31), 2**31, (windows, length), np.int32)
    missing = random.random(counts.shape) < random.choice(
        [0, 0.3, 1], (windows, 1), p=[0.5, 0.4, 0.1]
    )
    folded = np.bitwise_xor.reduce(counts[..., None].view(np.uint8), axis=2)
    sums = (np.where(missing, _MISSING, folded).cumsum(axis=1) + (mode or 0)).astype(np.uint8)
    if mode is None:
        last = sums[:, -1:]
        sums = np.hstack([sums[:, 1::2], last % 2, last, ~last])
    sums[:, 0] = sums[:, 0] & 0x7F | (mode is not None) << 7
    present = ~missing.all(axis=1)
    replies = [row.tobytes() if kept else b"" for row, kept in zip(sums, present, strict=True)]
    return driver.Batch(counts, missing, present * sums.shape[1], mode), replies


class _StandIn(wiring.Component):
    """An exact frame has a byte for each reading, and a sketch for every second one."""

    def __init__(self, outline: Outline) -> None:
        self._length = outline.length
        super().__init__(outline.signature)

    def elaborate(self, platform):
        m = Module()
        m.d.comb += [self.loaded.eq(1), self.image.ready.eq(1), self.exact_size.eq(self._length)]
        m.submodules.sums = sums = Queue(8, 2 * self._length)
        m.submodules.kinds = kinds = Queue(data.StructLayout({"exact": 1, "present": 1}), 512)
        m.submodules.classes = classes = Queue(data.StructLayout({"sum": 8, "due": 32}), 512)
        self._add_up(m, sums.inputs, kinds.inputs)

        position, now, second = Signal(range(self._length)), Signal(32), Signal()
        kind, frame, result = kinds.outputs.payload, self.frame, self.result
        last, first = position == self._length - 1, position == Mux(kind.exact, 0, 1)
        byte, wanted = sums.outputs.payload, kind.present & (kind.exact | position[0])
        verdict = classes.outputs.payload
        m.d.comb += [
            frame.valid.eq(kinds.outputs.valid & sums.outputs.valid & wanted),
            frame.payload.eq(Cat(byte[:7], Mux(first, kind.exact, byte[7]), last)),
            sums.outputs.ready.eq(kinds.outputs.valid & (frame.ready | ~wanted)),
            kinds.outputs.ready.eq(moves(sums.outputs) & last),
            classes.inputs.valid.eq(moves(frame) & last & ~kind.exact),
            classes.inputs.payload.eq(Cat(byte, now + CLASS_DELAY)),
            result.valid.eq(classes.outputs.valid & (now >= verdict.due)),
            result.payload.label.eq(verdict.sum[0]),
            result.payload.probability.eq(Mux(second, ~verdict.sum, verdict.sum)),
            result.payload.last.eq(second),
            classes.outputs.ready.eq(moves(result) & second),
        ]
        m.d.sync += [now.eq(now + 1), second.eq(second ^ moves(result))]
        with m.If(moves(sums.outputs)):
            m.d.sync += position.eq(Mux(last, 0, position + 1))
        return m

    def _add_up(self, m, sums, kinds):
        reading, value = self.reading, self.reading.payload.value
        position, total, exact, present = Signal(range(self._length)), Signal(8), Signal(), Signal()
        folded = value[:8] ^ value[8:16] ^ value[16:24] ^ value[24:]
        m.d.comb += [
            self.mode.ready.eq(1),
            reading.ready.eq(sums.ready),
            sums.valid.eq(reading.valid),
            sums.payload.eq(total + Mux(reading.payload.missing, _MISSING, folded)),
            kinds.valid.eq(moves(reading) & (position == self._length - 1)),
            kinds.payload.eq(Cat(exact, present | ~reading.payload.missing)),
        ]
        with m.If(moves(self.mode)):
            m.d.sync += [exact.eq(1), total.eq(self.mode.payload.max_error)]
        with m.If(moves(reading)):
            m.d.sync += [position.eq(position + 1), total.eq(sums.payload)]
            m.d.sync += present.eq(kinds.payload.present)
        with m.If(kinds.valid):
            m.d.sync += Cat(position, total, exact, present).eq(0)
