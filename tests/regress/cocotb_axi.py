"""Runs inside the simulator: the shipped driver over cocotbext-axi's master, with random stalls."""

import math
import random

import cocotb
import driver
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, gather
from cocotbext.axi import AxiBurstType, AxiBus, AxiMaster, AxiResp


def pauses(seed):
    chance = random.Random(seed)
    while True:
        yield chance.random() < 0.4


class Mmio:
    def __init__(self, master):
        self.read = resume(master.read_dword)
        self.write = resume(master.write_dword)


@cocotb.test(timeout_time=50, timeout_unit="ms")
async def driver_and_bursts(dut):
    Clock(dut.clk, 20, "ns").start()
    master = AxiMaster(AxiBus.from_prefix(dut, "axi"), dut.clk, dut.rst, max_burst_len=16)
    writes, reads = master.write_if, master.read_if
    channels = (
        writes.aw_channel,
        writes.w_channel,
        writes.b_channel,
        reads.ar_channel,
        reads.r_channel,
    )
    for seed, channel in enumerate(channels):
        channel.set_pause_generator(pauses(seed))
    for side in (writes, reads):
        side.log.setLevel("WARNING")
    dut.rst.value = 1
    await ClockCycles(dut.clk, 3)
    dut.rst.value = 0

    def use_the_driver():
        # The test's own limit, in simulated time, ends a wait that never would.
        encoder = driver.Encoder(driver.AxiLink(Mmio(master), timeout=math.inf))
        assert encoder.self_test() == 100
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
