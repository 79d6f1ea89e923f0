"""Host driver for a meterpress board. It needs NumPy, and pynq or pyserial.

    encoder = Encoder.on_pynq()                     # or Encoder.on_serial("/dev/ttyUSB1")
    encoder.self_test()
    [reply] = encoder.encode([counts])              # reply.frame, reply.label, reply.probabilities
    [frame] = encoder.exact([counts], max_error=0)  # bytes
    encoder.load("retrained.npz")                   # from `meterpress weights`

As a script it runs the self-test: `python driver.py [SERIAL_PORT]`.
"""

from __future__ import annotations

import binascii
import sys
import time
import zipfile
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from meterpress.boards.bus.protocol import (
    AXI_BASE,
    AXI_CLOCK_MHZ,
    AXI_SPAN,
    IDENTIFY,
    LOAD,
    REGISTERS,
    WINDOW,
    Bit,
)

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "model.npz"
BITSTREAM = HERE / "meterpress.bit"


class BoardError(Exception):
    """The board did not answer, holds something else, or gave a wrong result."""


class Reply(NamedTuple):
    frame: bytes
    label: str | None
    probabilities: dict[str, float]


class Identity(NamedTuple):
    build: int
    model: int
    loaded: bool


class Package:
    """A model for one build: its load image, its class names and its test vectors."""

    def __init__(self, path: str | Path) -> None:
        try:
            with np.load(path, allow_pickle=False) as file:
                self.identity = Identity(int(file["build_id"]), int(file["model_id"]), True)
                self.sketch_bytes, self.baud = int(file["sketch_bytes"]), int(file["baud"])
                self.classes: list[str] = file["classes"].tolist()
                self.image = file["image"].tobytes()
                self.counts, self.missing = file["counts"], file["missing"]
                self.replies = file["replies"].tobytes()
                self.modes: list[int] = file["modes"].tolist()
                self.exact_frames = file["exact_frames"].tobytes()
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise BoardError(f"{path} is damaged or is not a meterpress package") from error
        self.length = self.counts.shape[1]


class Link(Protocol):
    def identify(self) -> Identity: ...
    def exchange(
        self, counts: np.ndarray, missing: np.ndarray, size: int | None, mode: int | None = None
    ) -> bytes:
        """A window's reply. A sketch's `size` is known; an exact frame has a `mode` instead."""

    def load(self, image: bytes) -> None: ...


class AxiLink:
    """`mmio` has `read(offset)` and `write(offset, value)`, as `pynq.MMIO` does."""

    def __init__(self, mmio: Any, timeout: float = 2.0) -> None:
        self._mmio, self._timeout = mmio, timeout
        self.write("RESET", 0)

    def read(self, register: str) -> int:
        return int(self._mmio.read(REGISTERS[register].offset))

    def write(self, register: str, value: int) -> None:
        self._mmio.write(REGISTERS[register].offset, value & 0xFFFF_FFFF)

    def identify(self) -> Identity:
        return Identity(
            self.read("BUILD"), self.read("MODEL"), bool(self.read("STATUS") & Bit.LOADED)
        )

    def exchange(
        self, counts: np.ndarray, missing: np.ndarray, size: int | None, mode: int | None = None
    ) -> bytes:
        opening = [] if mode is None else [("MODE", mode)]

        def take(count: int) -> list[int]:
            return [self._await("REPLY", Bit.VALID, "a reply") for _ in range(count)]

        try:
            names = np.where(missing, "MISSING", "READING").tolist()
            self._queue([*opening, *zip(names, counts.tolist())])
            if size is None:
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


class SerialLink:
    """`port` is an open `serial.Serial`. A request that loses a byte, either way, is sent again."""

    def __init__(self, port: Any, attempts: int = 4) -> None:
        self._port, self._attempts = port, attempts
        self.retries = 0

    def identify(self) -> Identity:
        reply = self._ask(IDENTIFY, b"", 9)
        build, model = (int.from_bytes(reply[at : at + 4], "little") for at in (0, 4))
        return Identity(build, model, bool(reply[8]))

    def exchange(
        self, counts: np.ndarray, missing: np.ndarray, size: int | None, mode: int | None = None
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


class Encoder:
    """A board that has been checked to hold the package's design and model.

    With `load`, the package's model replaces the one on the board instead.
    """

    def __init__(self, link: Link, package: str | Path = PACKAGE, *, load: bool = False) -> None:
        self.link = link
        self.package = Package(package)
        if load:
            self.load(package)
        self._check(self.package.identity)

    @classmethod
    def on_pynq(cls, bitstream: str | Path = BITSTREAM, package: str | Path = PACKAGE) -> Encoder:
        """Program the FPGA, and load the package's model if the bitstream holds another."""
        import pynq

        pynq.Clocks.fclk0_mhz = AXI_CLOCK_MHZ
        pynq.Bitstream(str(Path(bitstream).resolve())).download()
        return cls(AxiLink(pynq.MMIO(AXI_BASE, AXI_SPAN)), package, load=True)

    @classmethod
    def on_serial(cls, port: str, package: str | Path = PACKAGE, *, load: bool = False) -> Encoder:
        import serial

        opened = serial.serial_for_url(port, Package(package).baud, timeout=0.5, write_timeout=60)
        return cls(SerialLink(opened), package, load=load)

    def load(self, package: str | Path, attempts: int = 3) -> None:
        """Replace the board's model by another of the same shape."""
        new = Package(package)
        found = self.link.identify()
        if found.build == new.identity.build and new.image:
            for _ in range(attempts):
                if found != new.identity:
                    self.link.load(new.image)
                    found = self.link.identify()
        self._check(new.identity)
        self.package = new

    def encode(self, counts: Any, missing: Any = None) -> list[Reply]:
        """A sketch, with its class, for each row of signed 32-bit counts."""
        if not self.package.sketch_bytes:
            raise BoardError("this design makes exact frames only; call exact()")
        classes = self.package.classes
        replies = []
        for reply in self._sketch_replies(counts, missing):
            end = len(reply) - len(classes) - bool(classes)
            shares = {name: byte / 256 for name, byte in zip(classes, reply[end + 1 :])}
            replies.append(Reply(reply[:end], classes[reply[end]] if classes else None, shares))
        return replies

    def exact(
        self, counts: Any, missing: Any = None, max_error: int = 0, exact_total: bool = False
    ) -> list[bytes]:
        """One frame for each row, with every reading within `max_error` counts."""
        if not self.package.modes:
            raise BoardError("this design makes sketches only")
        if not 0 <= max_error < 1 << 31:
            raise ValueError("max_error must be from 0 to 2**31 - 1 counts")
        mode = max_error | bool(exact_total) << 31
        rows, absent = self._checked(counts, missing)
        return [self.link.exchange(row, absent[n], None, mode) for n, row in enumerate(rows)]

    def self_test(self) -> int:
        """Run the package's vectors, and return their number if every reply is the reference's."""
        package, at = self.package, 0
        counts, missing = package.counts, package.missing
        for number, reply in enumerate(
            self._sketch_replies(counts, missing) if package.sketch_bytes else []
        ):
            if reply != (right := package.replies[at : at + len(reply)]):
                raise BoardError(f"vector {number} gave {reply.hex()}, not {right.hex()}")
            at += len(reply)
        modes = enumerate(package.modes)
        frames = [self.link.exchange(counts[n], missing[n], None, mode) for n, mode in modes]
        if b"".join(frames) != package.exact_frames:
            raise BoardError("the exact frames differ from the reference's")
        return len(counts)

    def _checked(self, counts: Any, missing: Any) -> tuple[np.ndarray, np.ndarray]:
        package, rows = self.package, np.asarray(counts)
        absent = np.zeros(rows.shape, bool) if missing is None else np.asarray(missing, bool)
        if rows.shape[1:] != (package.length,) or absent.shape != rows.shape:
            raise ValueError(f"counts and missing must have rows of {package.length} readings")
        if rows.dtype.kind not in "iu" or (rows != rows.astype(np.int32)).any():
            raise ValueError("counts must be integers that fit 32 signed bits")
        if absent.all(axis=1).any():
            raise ValueError("a window with no readings has no frame")
        return rows, absent

    def _sketch_replies(self, counts: Any, missing: Any) -> list[bytes]:
        package, (rows, absent) = self.package, self._checked(counts, missing)
        size = package.sketch_bytes + len(package.classes) + bool(package.classes)
        mask = -(-package.length // 8)
        return [
            self.link.exchange(row, gaps, size + mask * bool(gaps.any()))
            for row, gaps in zip(rows, absent)
        ]

    def _check(self, wanted: Identity) -> None:
        found = self.link.identify()
        if found.build != wanted.build:
            raise BoardError(
                f"the board holds build {found.build:08x}; the package is for {wanted.build:08x}"
            )
        if not found.loaded:
            raise BoardError("the board holds no whole model; load the package again")
        if found.model != wanted.model:
            raise BoardError(
                f"the board holds model {found.model:08x}, not the package's {wanted.model:08x}; "
                "open it with load=True"
            )


if __name__ == "__main__":
    try:
        board = Encoder.on_serial(sys.argv[1]) if sys.argv[1:] else Encoder.on_pynq()
        print(f"self-test passed: {board.self_test()} vectors")
    except (BoardError, OSError) as failure:
        sys.exit(f"self-test failed: {failure}")
