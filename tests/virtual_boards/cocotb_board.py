"""The PYNQ's bridge between cocotbext-axi's master and its memory, with stalls on every channel."""

import math
import random
from pathlib import Path

import numpy as np
from cocotb.clock import Clock
from cocotb.task import resume
from cocotb.triggers import ClockCycles
from cocotb_tools.runner import get_results, get_runner
from cocotbext.axi import AxiBus, AxiMaster, AxiRam

from meterpress.boards.bus import axi_top
from meterpress.rtl.design import CORE_FILE

from .memory import Memory

_MEMORY_BYTES = 1 << 16


def run_under_icarus(module: str, project: Path, folder: Path) -> tuple[int, int]:
    """Runs a module of cocotb tests on a project's bridge. Returns how many ran and failed."""
    # AXI3's bursts have 4-bit lengths, and these models are AXI4's.
    text = (project / f"{axi_top.NAME}.v").read_text()
    for port in ("axi_awlen", "axi_arlen", "memory_awlen", "memory_arlen"):
        for kind in ("input", "output", "wire"):
            text = text.replace(f"{kind} [3:0] {port};", f"{kind} [7:0] {port};", 1)
    (folder / "axi4.v").write_text(text)
    runner, sources = get_runner("icarus"), [folder / "axi4.v", project / CORE_FILE]
    options = {"hdl_toplevel": axi_top.NAME, "build_dir": folder}
    runner.build(sources=sources, build_args=["-g2005"], timescale=("1ns", "1ns"), **options)
    return get_results(runner.test(module, test_dir=folder, **options))


def _pauses(seed):
    """Mostly short, and now and then longer than a burst."""
    chance = random.Random(seed)
    while True:
        yield from [True] * (25 if chance.random() < 0.01 else chance.random() < 0.4)
        yield False


class CocotbBoard:
    """`read` and `write` are for the driver's thread. `rst` reaches neither bus model."""

    def __init__(self, dut):
        self.dut = dut
        self.master = AxiMaster(AxiBus.from_prefix(dut, "axi"), dut.clk, max_burst_len=16)
        contents = bytearray(_MEMORY_BYTES)
        self.ram = AxiRam(AxiBus.from_prefix(dut, "memory"), dut.clk, mem=contents)
        self.memory = Memory(np.frombuffer(contents, np.uint8), 0)
        self.read, self.write = resume(self.master.read_dword), resume(self.master.write_dword)
        for number, model in enumerate((self.master, self.ram)):
            writes, reads = model.write_if, model.read_if
            channels = [getattr(writes, f"{name}_channel") for name in ("aw", "w", "b")]
            for seed, channel in enumerate([*channels, reads.ar_channel, reads.r_channel]):
                channel.set_pause_generator(_pauses(5 * number + seed))
            for side in (writes, reads):
                side.log.setLevel("WARNING")

    @classmethod
    async def start(cls, dut):
        Clock(dut.clk, 14, "ns").start()
        dut.rst.value = 1
        board = cls(dut)
        await ClockCycles(dut.clk, 3)
        dut.rst.value = 0
        return board

    def dma_link(self, driver):
        """A test's own limit, in simulated time, ends a wait that never would."""
        return driver.DmaLink(self, self.memory.allocate, timeout=math.inf)
