"""Runs inside the simulator: the shipped driver and a real core, on buses that stall."""

import math

import cocotb
import driver
from cocotb.task import bridge
from cocotb.triggers import ClockCycles, gather
from cocotbext.axi import AxiBurstType, AxiResp
from virtual_boards.cocotb_board import CocotbBoard


@cocotb.test(timeout_time=50, timeout_unit="ms")
async def driver_and_bursts(dut):
    board = await CocotbBoard.start(dut)
    master = board.master

    def use_the_driver():
        encoder = driver.Encoder(board.dma_link(driver))
        assert encoder.self_test() == 100
        assert board.memory.guards_are_intact()
        encoder = driver.Encoder(driver.AxiLink(board, timeout=math.inf))
        encoder.load(driver.HERE / "other.npz")
        return encoder.package.identity, encoder.encode([range(-12, 12)])[0].frame

    identity, frame = await bridge(use_the_driver)()

    # The same window in fixed bursts, while other reads with other IDs go on.
    window = b"".join(value.to_bytes(4, "little", signed=True) for value in range(-12, 12))
    at = {name: register.offset for name, register in driver.REGISTERS.items()}
    written, both, unmapped = await gather(
        master.write(at["READING"], window, awid=0xABC, burst=AxiBurstType.FIXED),
        master.read(at["BUILD"], 8, arid=0xFED),
        master.read(0x800, 64, arid=1),
    )
    assert written.resp == both.resp == unmapped.resp == AxiResp.OKAY
    assert both.data == (identity.build | identity.model << 32).to_bytes(8, "little")
    assert unmapped.data == bytes(64)
    await ClockCycles(dut.clk, 2000)
    reply = await master.read(at["REPLY"], 4 * len(frame), burst=AxiBurstType.FIXED)
    assert reply.data[::4] == frame
