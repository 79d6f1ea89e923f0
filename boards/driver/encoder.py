"""The encoder that a program uses, over any link."""

from __future__ import annotations

import operator
from pathlib import Path
from typing import Any

import numpy as np

from meterpress.boards.bus.protocol import AXI_BASE, AXI_CLOCK_MHZ, AXI_SPAN
from meterpress.boards.driver.dma import DmaLink
from meterpress.boards.driver.link import Batch, Identity, Link, Package
from meterpress.boards.driver.processor import ProcessorLink
from meterpress.boards.driver.results import BoardError, Frames, Sketches
from meterpress.boards.driver.serial_line import SerialLink

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "model.npz"
BITSTREAM = HERE / "meterpress.bit"

# The read and write control registers of the Zynq's port HP0. Bit 0 narrows it to 32 bits.
_HP0_BASE, _HP0_CONTROLS, _NARROW = 0xF800_8000, (0x00, 0x14), 1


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
        # The boot loader may have narrowed the port, and pynq sets no widths on a Zynq-7000.
        port = pynq.MMIO(_HP0_BASE, AXI_SPAN)
        for offset in _HP0_CONTROLS:
            if (control := int(port.read(offset))) & _NARROW:
                port.write(offset, control & ~_NARROW)
        return cls(DmaLink(pynq.MMIO(AXI_BASE, AXI_SPAN), pynq.allocate), package, load=True)

    @classmethod
    def on_processor(cls, package: str | Path = PACKAGE) -> Encoder:
        """No board: compile the package's C, which gives the same replies, and run it here."""
        return cls(ProcessorLink(Package(package)), package)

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

    def encode(self, counts: Any, missing: Any = None) -> Sketches:
        """A sketch, with its class, for each row of signed 32-bit counts."""
        if not self.package.sketch_bytes:
            raise BoardError("this design makes exact frames only; call exact()")
        return Sketches(self._exchange(counts, missing, None), self.package.classes)

    def exact(
        self, counts: Any, missing: Any = None, max_error: int = 0, exact_total: bool = False
    ) -> Frames:
        """One frame for each row, with every reading within `max_error` counts."""
        if not self.package.modes:
            raise BoardError("this design makes sketches only")
        if not 0 <= max_error < 1 << 31:
            raise ValueError("max_error must be from 0 to 2**31 - 1 counts")
        return self._exchange(counts, missing, operator.index(max_error) | bool(exact_total) << 31)

    def self_test(self) -> int:
        """Run the package's vectors, and return their number if every reply is the reference's."""
        package, at = self.package, 0
        counts, missing = package.counts, package.missing
        for number, reply in enumerate(
            self._exchange(counts, missing, None) if package.sketch_bytes else []
        ):
            if reply != (right := package.replies[at : at + len(reply)]):
                raise BoardError(f"vector {number} gave {reply.hex()}, not {right.hex()}")
            at += len(reply)
        modes = enumerate(package.modes)
        frames = [self._exchange([counts[n]], [missing[n]], mode)[0] for n, mode in modes]
        if b"".join(frames) != package.exact_frames:
            raise BoardError("the exact frames differ from the reference's")
        return len(counts)

    def _exchange(self, counts: Any, missing: Any, mode: int | None) -> Frames:
        package, given = self.package, np.asarray(counts)
        absent = np.zeros(given.shape, bool) if missing is None else np.asarray(missing, bool)
        if given.shape[1:] != (package.length,) or absent.shape != given.shape:
            raise ValueError(f"counts and missing must have rows of {package.length} readings")
        rows = given.astype(np.int32, copy=False) if given.dtype.kind in "iu" else None
        if rows is None or (rows is not given and (rows != given).any()):
            raise ValueError("counts must be integers that fit 32 signed bits")
        if np.ma.is_masked(counts):
            absent = absent | counts.mask

        mask_bytes, sizes = -(-package.length // 8), np.empty(len(rows), np.intp)
        if mode is None:
            sizes[:] = package.sketch_bytes + len(package.classes) + bool(package.classes)
        else:
            sizes[:] = 2 + 4 * package.length
        if absent.any():
            sizes[absent.any(axis=1)] += mask_bytes
            sizes[absent.all(axis=1)] = 0
        return self.link.exchange(Batch(rows, absent, sizes, mode))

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
