"""The PYNQ's design through its registers alone."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from meterpress.boards.bus.protocol import REGISTERS, Bit
from meterpress.boards.driver.link import Identity, WindowLink
from meterpress.boards.driver.results import BoardError


class AxiLink(WindowLink):
    """`mmio` has `read(offset)` and `write(offset, value)`, as `pynq.MMIO` does."""

    def __init__(self, mmio: Any, timeout: float = 2.0) -> None:
        self.mmio, self._timeout = mmio, timeout
        self.write("RESET", 0)

    def read(self, register: str) -> int:
        return int(self.mmio.read(REGISTERS[register].offset))

    def write(self, register: str, value: int) -> None:
        self.mmio.write(REGISTERS[register].offset, int(value) & 0xFFFF_FFFF)

    def identify(self) -> Identity:
        return Identity(
            self.read("BUILD"), self.read("MODEL"), bool(self.read("STATUS") & Bit.LOADED)
        )

    def _exchange_one(
        self, counts: np.ndarray, missing: np.ndarray, size: int, mode: int | None
    ) -> bytes:
        opening = [] if mode is None else [("MODE", mode)]

        def take(count: int) -> list[int]:
            return [self._await("REPLY", Bit.VALID, "a reply") for _ in range(count)]

        try:
            names = np.where(missing, "MISSING", "READING").tolist()
            self._queue([*opening, *zip(names, counts.tolist())])
            if mode is not None:
                size = int.from_bytes(bytes(word & 0xFF for word in take(2)), "big")
            words = take(size)
            if [bool(word & Bit.LAST) for word in words] != [False] * (size - 1) + [True]:
                raise BoardError(f"the reply does not have the expected {size} bytes")
        except BaseException:
            # Whatever stopped this window, Ctrl-C included, must not leak into the next.
            self.write("RESET", 0)
            raise
        return bytes(word & 0xFF for word in words)

    def load(self, image: bytes) -> None:
        self.write("RESET", 0)
        self._queue([("IMAGE", image[0] | Bit.FIRST), *(("IMAGE", byte) for byte in image[1:])])
        self._await("STATUS", Bit.DRAINED, "taken the image")

    def _queue(self, writes: list[tuple[str, int]]) -> None:
        while writes:
            room = self._await("STATUS", 0xFFFF_0000, "room in its FIFO") >> 16
            for register, value in writes[:room]:
                self.write(register, value)
            writes = writes[room:]

    def _await(self, register: str, mask: int, what: str) -> int:
        deadline = time.monotonic() + self._timeout
        while True:
            late = time.monotonic() > deadline
            if (word := self.read(register)) & mask:
                return word
            if late:
                raise BoardError(f"the board did not have {what} within {self._timeout} s")
