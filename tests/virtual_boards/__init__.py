"""Simulated boards with the calls of `pynq` and `serial.Serial`, for the real driver."""

import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Self

import numpy as np

from meterpress.base import tools
from meterpress.base.errors import MeterpressError
from meterpress.boards.board import TOP, Board
from meterpress.boards.bus import axi_top
from meterpress.boards.bus.protocol import AXI_CLOCK_MHZ
from meterpress.rtl.design import CORE_FILE
from meterpress.sim.harness.compilers import compile_cxxrtl, compile_verilator

from .memory import Memory

AXI_MAIN = Path(__file__).with_name("axi_main.cc")
UART_MAIN = Path(__file__).with_name("uart_main.cc")


def compile_axi(project: Path, folder: Path) -> Path:
    """The program for `VirtualMmio`, from a PYNQ project's sources."""
    return _compile_sources(project, axi_top.NAME, AXI_MAIN, folder)


def compile_serial(project: Path, folder: Path) -> Path:
    """The program for `VirtualPort`, from a serial board's sources."""
    return _compile_sources(project, TOP, UART_MAIN, folder)


def compile_ice40_bitstream(bitstream: Path, board: Board, folder: Path) -> Path:
    """The program for `VirtualPort`, from nothing but the bitstream and the board's pins."""
    shutil.copy(bitstream, folder / "chip.bin")
    tools.run("yowasp-iceunpack", "chip.bin", "chip.asc", folder=folder)
    (folder / "pins.pcf").write_text(
        "".join(f"set_io {name} {site}\n" for name, site in board.pins.items())
    )
    package = board.device[board.device.index("--package") + 1]
    chip = tools.run(
        "icebox_vlog", "-s", "-d", package, "-p", "pins.pcf", "chip.asc", folder=folder
    )
    # It declares each port again as a wire, which Verilog allows only after a header of bare names.
    chip = re.sub(
        r"module chip \(.*\);", "module chip (clk, rx, tx);\ninput clk, rx;\noutput tx;", chip
    )
    (folder / "chip.v").write_text(chip[chip.index("module chip") :])
    compile_verilator(["chip.v", *ice40_cells(folder)], "chip", UART_MAIN, folder)
    return folder / "main"


def ice40_cells(folder: Path) -> list[str]:
    """Verilator's arguments for Yosys's models of the iCE40's cells."""
    shutil.copy(tools.yosys_share() / "ice40/cells_sim.v", folder)
    return ["-DNO_ICE40_DEFAULT_ASSIGNMENTS", "cells_sim.v"]


def _compile_sources(project: Path, top: str, main: Path, folder: Path) -> Path:
    for name in (CORE_FILE, f"{top}.v"):
        shutil.copy(project / name, folder)
    compile_cxxrtl(f"read_verilog {CORE_FILE} {top}.v", top, main, folder)
    return folder / "main"


class _Process:
    """A simulation that starts as a freshly configured chip does."""

    def __init__(self, *command: object) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def _send(self, data: bytes) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def _receive(self, count: int) -> bytes:
        assert self._process.stdout is not None
        if len(data := self._process.stdout.read(count)) < count:
            raise MeterpressError("the simulated board stopped answering")
        return data


class VirtualMmio(_Process):
    """Its `memory` answers each burst after `latency` cycles."""

    _READ, _WRITE, _SET_LATENCY, _SET_FROZEN = range(4)
    _BASE = 0x1800_0000
    cycles = 0

    def __init__(self, program: Path, latency: int = 40, memory_bytes: int = 1 << 18) -> None:
        self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.memory = Memory(np.memmap(self._file, np.uint8, "w+", shape=memory_bytes), self._BASE)
        super().__init__(program, self._file.name, self._BASE, memory_bytes)
        self._send(struct.pack("=3I", self._SET_LATENCY, 0, latency))

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._file.close()

    def freeze_memory(self, frozen: bool) -> None:
        self._send(struct.pack("=3I", self._SET_FROZEN, 0, frozen))

    def monotonic(self) -> float:
        """Simulated seconds up to the last read, to stand in for the driver's `time.monotonic`."""
        return self.cycles / (AXI_CLOCK_MHZ * 1e6)

    def read(self, offset: int) -> int:
        self._send(struct.pack("=3I", self._READ, offset, 0))
        value, cycles = struct.unpack("=2I", self._receive(8))
        self.cycles += cycles
        return value

    def write(self, offset: int, value: int) -> None:
        self._send(struct.pack("=3I", self._WRITE, offset, value))


class VirtualPort(_Process):
    """A read times out after `patience` cycles."""

    def __init__(self, program: Path, cycles_a_bit: float, patience: int = 100_000) -> None:
        super().__init__(program, cycles_a_bit)
        self._patience, self._waiting = patience, b""

    def write(self, data: bytes) -> None:
        self._run(data, 0)

    def read(self, count: int) -> bytes:
        self._run(b"", max(count - len(self._waiting), 0))
        data, self._waiting = self._waiting[:count], self._waiting[count:]
        return data

    def flush(self) -> None:
        """A write has already gone out whole."""

    def reset_input_buffer(self) -> None:
        self._waiting = b""

    def _run(self, data: bytes, wanted: int) -> None:
        self._send(struct.pack("=3I", len(data), wanted, self._patience) + data)
        self._waiting += self._receive(struct.unpack("=I", self._receive(4))[0])
