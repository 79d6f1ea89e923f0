"""Contiguous memory with the calls of `pynq.allocate`, behind a cache that hides what it can."""

import numpy as np

GUARD = 0xA5
# Each buffer starts a block before a 4 KB boundary, and has guard bytes on both sides.
_PAGE, _BEFORE_PAGE = 4096, 128


class Buffer(np.ndarray):
    """The processor's view. Only `flush` and `invalidate` copy between it and the memory."""

    def __array_finalize__(self, parent):
        if isinstance(parent, Buffer):
            self._memory = parent._memory
            self.device_address = parent.device_address + self.ctypes.data - parent.ctypes.data

    def flush(self):
        self._memory.at(self.device_address, self.nbytes)[:] = self

    def invalidate(self):
        self[:] = self._memory.at(self.device_address, self.nbytes)


class Memory:
    """`contents` are the bytes from the address `base` on. No buffer may exceed `largest` bytes."""

    def __init__(self, contents, base):
        contents[:] = GUARD
        self.contents, self.base, self.largest = contents, base, len(contents)
        self._free, self._given = base, np.zeros(len(contents), bool)

    def at(self, address, size):
        return self.contents[address - self.base :][:size]

    def allocate(self, shape, dtype, cacheable=False):
        buffer = np.zeros(shape, dtype).view(Buffer)
        start = (self._free // _PAGE + 2) * _PAGE - _BEFORE_PAGE
        if buffer.nbytes > min(self.largest, self.base + len(self.contents) - _PAGE - start):
            raise RuntimeError("Allocate failed")
        buffer._memory, buffer.device_address = self, start
        self._free = start + buffer.nbytes
        self._given[start - self.base : self._free - self.base] = True
        return buffer

    def guards_are_intact(self):
        return (self.contents[~self._given] == GUARD).all()
