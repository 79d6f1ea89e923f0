"""Runs inside the simulator: the shipped driver's DMA on a stand-in core, with faults."""

import math

import cocotb
import driver
import numpy as np
import pytest
from cocotb.task import bridge
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiResp
from virtual_boards.cocotb_board import CocotbBoard
from virtual_boards.memory import GUARD
from virtual_boards.stand_in_core import random_batch

LENGTH = 24
AT = {name: register.offset for name, register in driver.REGISTERS.items()}
FAULT = {name: 2 << bit for bit, name in enumerate(driver.FAULTS)}
LIMIT = {"timeout_time": 1, "timeout_unit": "ms"}


class Watched(CocotbBoard):
    """Records the registers as the driver writes them, and each burst's address."""

    def __init__(self, dut):
        super().__init__(dut)
        self.written, self.changes, self.bursts = {}, {}, {"ar": [], "aw": []}
        self._write, self.write = self.write, self._write_changed
        self._record("ar", self.ram.read_if.ar_channel)
        self._record("aw", self.ram.write_if.aw_channel)

    def _write_changed(self, offset, value):
        """`changes` has functions that alter what is written to a register."""
        self.written[offset] = self.changes.get(offset, int)(value)
        if self.written[offset] is not None:
            self._write(offset, self.written[offset])

    def _record(self, way, channel):
        receive = channel.recv

        async def recorded():
            request = await receive()
            self.bursts[way].append(int(getattr(request, f"{way}addr")))
            return request

        channel.recv = recorded

    def answer_with(self, way, number, response):
        """The channel "r" or "b" gives `response` once, after `number` good ones."""
        channel = self.ram.read_if.r_channel if way == "r" else self.ram.write_if.b_channel
        send, earlier = channel.send, iter(range(1 << 30))

        async def spoiled(item):
            if next(earlier) == number:
                setattr(item, f"{way}resp", response)
            await send(item)

        channel.send = spoiled

    async def run(self, windows, mode=0x35, failure=None):
        """One call of the driver, after which the bus must be still and the guards intact."""
        batch, replies = random_batch(driver, windows, LENGTH, mode, seed=windows)
        self.memory.contents[:] = GUARD
        for addresses in self.bursts.values():
            addresses.clear()
        if failure:
            with pytest.raises(driver.BoardError, match=failure):
                await bridge(self.link.exchange)(batch)
        else:
            assert await bridge(self.link.exchange)(batch) == replies
        for _ in range(40):
            assert self.ram.read_if.r_channel.idle() and self.ram.write_if.b_channel.idle()
            for way in ("ar", "aw", "w", "r", "b"):
                assert not getattr(self.dut, f"memory_{way}valid").value
            await RisingEdge(self.dut.clk)
        for way, name in (("ar", "SOURCE"), ("aw", "TARGET")):
            if addresses := self.bursts[way]:
                blocks = range(self.written[AT[name]], self.written[AT[f"{name}_END"]], 128)
                assert addresses == list(blocks[: len(addresses)])
        assert self.memory.guards_are_intact()


async def start(dut):
    board = await Watched.start(dut)
    board.link = await bridge(board.dma_link)(driver)
    return board


@cocotb.test(**LIMIT)
async def both_buffers_cross_4_kb_boundaries(dut):
    board = await start(dut)
    await board.run(36)
    for addresses in board.bursts.values():
        assert any(address % 4096 == 0 for address in addresses[1:])
    await board.run(15, mode=None)


@cocotb.test(**LIMIT)
@cocotb.parametrize(response=[AxiResp.SLVERR, AxiResp.DECERR])
async def error_responses(dut, response):
    board = await start(dut)
    last = response == AxiResp.DECERR
    # The first beat or burst, or the very last one.
    board.answer_with("r", math.ceil(5 * LENGTH / 30) * 16 - 1 if last else 0, response)
    await board.run(5, failure="a read with an error$")
    board.answer_with("b", 1 if last else 0, response)
    await board.run(7 if last else 14, failure="a write with an error$")
    assert not last or len(board.bursts["aw"]) == 2
    await board.run(3)


@cocotb.test(**LIMIT)
async def a_target_that_is_too_small(dut):
    board = await start(dut)
    board.changes = {AT["TARGET_END"]: lambda _: board.written[AT["TARGET"]] + 128}
    # It overflows in the middle of the run, and then only with the padding of the last block.
    for windows in (14, 6):
        await board.run(windows, failure="do not fit their buffer$")
        assert len(board.bursts["aw"]) == 1
    await board.run(4)


@cocotb.test(**LIMIT)
async def bad_addresses_are_refused(dut):
    board = await start(dut)
    for name in ("SOURCE", "SOURCE_END", "TARGET", "TARGET_END"):
        empty = 256 if "END" not in name else -256
        # Not written since the last run, unaligned, zero, and at or past the other end.
        for change in (lambda _: None, lambda at: at + 8, lambda _: 0, empty.__add__):
            board.changes = {AT[name]: change}
            await board.run(2, failure="failed: an address is missing, zero or unaligned")
            assert board.bursts == {"ar": [], "aw": []}
    board.changes = {}
    await board.run(2)
    await board.master.write_dword(AT["START"], 0)
    await ClockCycles(dut.clk, 10)
    assert await board.master.read_dword(AT["RUN"]) == FAULT["REFUSED"]


@cocotb.test(**LIMIT)
@cocotb.parametrize(by=["register", "pin"], during=["rvalid", "wvalid"])
async def a_reset_in_mid_burst(dut, by, during):
    board = await start(dut)

    async def reset():
        await RisingEdge(getattr(dut, f"memory_{during}"))
        if by == "register":
            await board.master.write_dword(AT["RESET"], 0)
        else:
            dut.rst.value = 1
            await ClockCycles(dut.clk, 4)
            dut.rst.value = 0

    cocotb.start_soon(reset())
    await board.run(20, failure="the board was reset$")
    assert await board.master.read_dword(AT["REPLY"]) == 0
    await board.run(3)


@cocotb.test(**LIMIT)
async def registers_cannot_disturb_a_run(dut):
    board = await start(dut)
    # Half a window waits in the core when the run starts.
    for value in range(LENGTH // 2):
        await board.master.write_dword(AT["READING"], value)

    async def meddle():
        await RisingEdge(dut.memory_wvalid)
        for name, register in driver.REGISTERS.items():
            if register.access != "read" and name != "RESET":
                await board.master.write_dword(register.offset, 0x80)
                assert await board.master.read_dword(AT["REPLY"]) == 0
        assert await board.master.read_dword(AT["RUN"]) == driver.Bit.BUSY

    meddling = cocotb.start_soon(meddle())
    await board.run(34)
    await meddling
    assert await board.master.read_dword(AT["DROPPED"]) == 4
    assert np.all(board.memory.at(0, 4096) == GUARD)
