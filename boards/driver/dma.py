"""The PYNQ's design through its DMA, which takes whole arrays."""

from __future__ import annotations

import functools
import time
from typing import Any, Callable

import numpy as np

from meterpress.boards.bus.protocol import (
    AXI_CLOCK_MHZ,
    BEAT_BYTES,
    BEAT_PAYLOAD,
    BLOCK_BYTES,
    BLOCK_READINGS,
    FAULTS,
    Bit,
)
from meterpress.boards.driver.link import Batch
from meterpress.boards.driver.registers import AxiLink
from meterpress.boards.driver.results import BoardError, Frames

_LARGEST_BUFFER, _SMALLEST_BUFFER = 4 << 20, 4 << 10
_SIZE_BYTES = 2


@functools.lru_cache(maxsize=None)
def _buffer_from(allocate: Callable[..., Any]) -> Any:
    """One buffer for the life of the process, so that none is freed while a run may write to it.

    PYNQ 2.7 would not take a buffer back anyway.
    """
    size = _LARGEST_BUFFER
    while True:
        try:
            return allocate((size,), np.uint8, cacheable=True)
        except (RuntimeError, MemoryError) as error:
            if size <= _SMALLEST_BUFFER:
                raise BoardError(f"there is no contiguous memory for the DMA: {error}") from error
            size //= 2


class DmaLink(AxiLink):
    """`allocate` is `pynq.allocate`. An array that its buffer cannot hold takes several runs.

    `cycles` and `seconds` are the time that the fabric spent on the last call.
    """

    def __init__(self, mmio: Any, allocate: Callable[..., Any], timeout: float = 2.0) -> None:
        super().__init__(mmio, timeout)
        self._buffer = _buffer_from(allocate)
        self.cycles = 0

    @property
    def seconds(self) -> float:
        return self.cycles / (AXI_CLOCK_MHZ * 1e6)

    def exchange(self, batch: Batch) -> Frames:
        windows, length = batch.counts.shape
        largest = int(batch.sizes.max(initial=1)) + (0 if batch.mode is None else _SIZE_BYTES)
        reply_bytes = _count_of(largest, BEAT_PAYLOAD) * BEAT_BYTES
        # Each of the two ranges may end in a block that is nearly empty.
        room = (self._buffer.nbytes - 2 * BLOCK_BYTES) * BLOCK_READINGS
        step = room // (length * BLOCK_BYTES + reply_bytes * BLOCK_READINGS)
        if not step:
            raise BoardError(f"a window does not fit {self._buffer.nbytes} bytes of DMA memory")
        self.cycles = 0
        parts = (batch.part(start, start + step) for start in range(0, windows, step))
        return Frames.joined([self._run(part, reply_bytes) for part in parts])

    def _run(self, batch: Batch, reply_bytes: int) -> Frames:
        buffer, memory = self._buffer, np.asarray(self._buffer)
        target = _count_of(batch.counts.size, BLOCK_READINGS) * BLOCK_BYTES
        end = target + _count_of(len(batch.counts) * reply_bytes, BLOCK_BYTES) * BLOCK_BYTES
        if self.read("RUN") & Bit.BUSY:
            self._stop()
        _fill_blocks(memory[:target], batch.counts.reshape(-1), batch.missing.reshape(-1))
        # The target too: a dirty cache line there could later overwrite a reply.
        buffer[:end].flush()
        offsets = {"SOURCE": 0, "SOURCE_END": target, "TARGET": target, "TARGET_END": end}
        try:
            for register, offset in offsets.items():
                self.write(register, buffer.device_address + offset)
            self.write("RUN_MODE", batch.mode or 0)
            self.write("START", batch.mode is not None)
            faults = self._await_end() >> 1
        except BaseException:
            self._stop()
            raise
        if faults:
            causes = (cause for bit, cause in enumerate(FAULTS.values()) if faults >> bit & 1)
            raise BoardError(f"the run failed: {'; '.join(causes)}")
        self.cycles += self.read("CYCLES")
        buffer[target:end].invalidate()
        return _split_replies(memory[target : self.read("TARGET") - buffer.device_address], batch)

    def _await_end(self) -> int:
        """Returns RUN. The time-out starts again whenever the core takes or gives something."""
        progress, deadline = None, 0.0
        while (state := self.read("RUN")) & Bit.BUSY:
            now, before = time.monotonic(), progress
            progress = self.read("READINGS"), self.read("FRAMES")
            if progress != before:
                deadline = time.monotonic() + self._timeout
            elif now > deadline and self.read("RUN") & Bit.BUSY:
                raise BoardError(f"the run stood still for {self._timeout} s")
        return state

    def _stop(self) -> None:
        self.write("RESET", 0)
        try:
            self._await_end()
        except BoardError:
            raise BoardError(
                "the memory does not complete the DMA's bursts, so its buffer stays allocated; "
                "restart the board"
            ) from None


def _count_of(amount: int, unit: int) -> int:
    return -(-amount // unit)


def _fill_blocks(memory: np.ndarray, counts: np.ndarray, missing: np.ndarray) -> None:
    """Each block gets its number of readings, a bit for each that is missing, and their counts."""
    blocks = memory.view("<i4").reshape(-1, 2 + BLOCK_READINGS)
    whole, rest = divmod(len(counts), BLOCK_READINGS)
    cut = whole * BLOCK_READINGS
    for part, readings, size in (
        (blocks[:whole], slice(cut), BLOCK_READINGS),
        (blocks[whole:], slice(cut, None), rest),
    ):
        part[:, :2] = size, 0
        part[:, 2 : 2 + size] = counts[readings].reshape(len(part), size)
        if missing[readings].any():
            flags = np.packbits(missing[readings].reshape(-1, size), axis=1, bitorder="little")
            part.view(np.uint8)[:, 4 : 4 + flags.shape[1]] = flags


def _split_replies(memory: np.ndarray, batch: Batch) -> Frames:
    """Copies them out of the buffer, and checks their number and their sizes."""
    beats, present = memory.reshape(-1, BEAT_BYTES), np.flatnonzero(batch.sizes)
    data, last_beats = beats[:, :BEAT_PAYLOAD].flatten(), np.flatnonzero(beats[:, -1])
    if len(last_beats) != len(present):
        raise BoardError(f"the board gave {len(last_beats)} replies to {len(present)} windows")
    starts = np.append(0, last_beats + 1)[:-1] * BEAT_PAYLOAD
    sizes = last_beats * BEAT_PAYLOAD + beats[last_beats, -1] - starts
    if batch.mode is None:
        expected = batch.sizes[present]
    else:
        expected = data[starts].astype(np.intp) << 8 | data[starts + 1]
        starts, sizes = starts + _SIZE_BYTES, sizes - _SIZE_BYTES
    if (sizes != expected).any():
        raise BoardError("a reply does not have the expected size")
    frames = Frames(data, *np.zeros((2, len(batch.sizes)), np.intp))
    frames.starts[present], frames.sizes[present] = starts, sizes
    return frames
