"""A board behind a UART."""

from __future__ import annotations

import binascii
from typing import Any

import numpy as np

from meterpress.boards.bus.protocol import IDENTIFY, LOAD, WINDOW
from meterpress.boards.driver.link import Identity, WindowLink
from meterpress.boards.driver.results import BoardError


class SerialLink(WindowLink):
    """`port` is an open `serial.Serial`. A request that loses a byte, either way, is sent again."""

    def __init__(self, port: Any, attempts: int = 4) -> None:
        self._port, self._attempts = port, attempts
        self.retries = 0

    def identify(self) -> Identity:
        reply = self._ask(IDENTIFY, b"", 9)
        build, model = (int.from_bytes(reply[at : at + 4], "little") for at in (0, 4))
        return Identity(build, model, bool(reply[8]))

    def _exchange_one(
        self, counts: np.ndarray, missing: np.ndarray, size: int, mode: int | None
    ) -> bytes:
        words = counts.astype(np.int64) & 0xFFFF_FFFF | missing.astype(np.int64) << 32
        if mode is None:
            return self._ask(WINDOW, _seven_bits(words, 5), size)
        data = _seven_bits(np.append(mode | 1 << 33, words), 5)
        # A read waits half a second, in which even a large predictor codes 200 readings.
        return self._ask(WINDOW, data, None, waits=2 + len(counts) // 200)[2:]

    def load(self, image: bytes) -> None:
        self._port.write(bytes([LOAD]) + _seven_bits(np.frombuffer(image, np.uint8), 2))
        self._port.flush()

    def _ask(self, command: int, data: bytes, size: int | None, waits: int = 1) -> bytes:
        """Without a `size`, the reply's first two bytes give it."""
        for _ in range(self._attempts):
            self._port.reset_input_buffer()
            self._port.write(bytes([command]) + data)
            self._port.flush()
            reply = self._read(2, waits)
            whole = size or 2 + int.from_bytes(reply, "big")
            reply += self._read(whole, waits) if len(reply) == 2 else b""
            if len(reply) == whole + 2 and binascii.crc_hqx(data + reply, 0xFFFF) == 0:
                return reply[:whole]
            self.retries += 1
            self._port.read(1024)
        raise BoardError(
            f"no good reply in {self._attempts} attempts; check the port, that the board is "
            "programmed, and that a whole model is loaded"
        )

    def _read(self, count: int, waits: int) -> bytes:
        """Gives up after `waits` reads that bring nothing."""
        data = b""
        while len(data) < count and waits:
            data += (part := self._port.read(count - len(data)))
            waits -= not part
        return data


def _seven_bits(words: np.ndarray, count: int) -> bytes:
    shifts = 7 * np.arange(count)[::-1]
    return (words.astype(np.int64)[:, None] >> shifts & 0x7F).astype(np.uint8).tobytes()
