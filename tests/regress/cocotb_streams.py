"""Runs inside the simulator: two wrapped cores under cocotbext-axi's sources and sinks."""

import pickle
import random
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge, gather
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from meterpress.rtl.ip.beats import Beat, answers, packet

# For each instance: its model, another of the same shape, and that one's image.
CORES = pickle.loads(Path("cores.pickle").read_bytes())
CLOCK_NS = 10


def pauses(seed):
    """Short stalls, and now and then one that backs the whole core up."""
    chance = random.Random(seed)
    while True:
        yield from [True] * 300 if chance.random() < 0.003 else [chance.random() < 0.3]


class Wrapper:
    def __init__(self, dut, name, stalls=True):
        self.ports, (self.model, self.other, self.image) = getattr(dut, name), CORES[name]
        self.length, self.chance = self.model.grid.length, random.Random(name)
        Clock(self.ports.aclk, CLOCK_NS, "ns").start(start_high=False)
        self.ports.aresetn.value = 0
        self.readings, self.images = (
            self._attach(AxiStreamSource, port, stalls) for port in ("s_axis", "s_axis_image")
        )
        self.frames, self.classes = (
            self._attach(AxiStreamSink, port, stalls) for port in ("m_axis", "m_axis_class")
        )

    def _attach(self, kind, prefix, stalls):
        bus = AxiStreamBus.from_prefix(self.ports, prefix)
        end = kind(bus, self.ports.aclk, self.ports.aresetn, reset_active_level=False, byte_lanes=1)
        end.log.setLevel("ERROR")
        if stalls:
            end.set_pause_generator(pauses(prefix))
        return end

    async def reset(self):
        self.ports.aresetn.value = 0
        await ClockCycles(self.ports.aclk, 2)
        self.ports.aresetn.value = 1

    def window(self, count=None, user=0):
        values = [self.chance.randrange(-20, 900) for _ in range(count or self.length)]
        return packet(values, user, self.chance.getrandbits(len(self.ports.s_axis_tid)))

    def untidy_packet(self, exact):
        """Of any length, and maybe with gaps, no readings at all, or a second meter's."""
        chance = self.chance
        user = 2 | chance.choice([0, 4 | 7 << 3, 0xFFFFFFF8]) if exact else 0
        counts = 1, self.length - 1, self.length, self.length + 1, 2 * self.length
        beats = self.window(chance.choice(counts[:3] if exact else counts), user)
        if chance.random() < 0.3:
            beats = beats[:-1] + self.window(2)
        share = chance.choice([0, 0, 0.3, 1])
        return [beat._replace(user=beat.user | (chance.random() < share)) for beat in beats]

    def send(self, packets):
        for beats in packets:
            data, user, ids, _ = map(list, zip(*beats, strict=True))
            self.readings.send_nowait(AxiStreamFrame(data, tid=ids, tuser=user))
        return [beat for beats in packets for beat in beats]

    async def receive(self, sink, expected):
        """As many packets as `expected` has."""
        beats = []
        for _ in range(sum(beat.last for beat in expected)):
            got = await sink.recv(compact=False)
            users = got.tuser or [0] * len(got.tdata)
            beats += [Beat(*each) for each in zip(got.tdata, users, got.tid, strict=True)]
            beats[-1] = beats[-1]._replace(last=True)
        return beats

    async def expect(self, model, beats):
        for sink, expected in zip((self.frames, self.classes), answers(model, beats), strict=True):
            assert await self.receive(sink, expected) == expected

    async def expect_nothing(self):
        await ClockCycles(self.ports.aclk, 400)
        assert all(sink.empty() and sink.idle() for sink in (self.frames, self.classes))


async def on_both(dut, scenario):
    async def run(core):
        await core.reset()
        await scenario(core)
        await core.expect_nothing()

    await gather(*(run(Wrapper(dut, name)) for name in CORES))


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def every_window_comes_back_with_its_id(dut):
    async def scenario(core):
        exact = [core.model.predictor is not None and number % 9 == 4 for number in range(18)]
        beats = core.send([core.untidy_packet(each) for each in exact])
        flags = {beat.user for beat in answers(core.model, beats)[0]}
        assert {each >> 2 for each in flags} == {0, 1, 2, 3}
        assert {each & 3 for each in flags} == ({0, 1, 2} if any(exact) else {0, 1})
        await core.expect(core.model, beats)

    await on_both(dut, scenario)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_reset_drops_the_windows_in_progress(dut):
    async def scenario(core):
        core.frames.clear_pause_generator()
        core.frames.pause = True
        core.send([core.window(), core.window(1), core.window(40 * core.length)])
        await ClockCycles(core.ports.aclk, 3 * core.length + 30)
        core.readings.clear()
        await core.reset()
        core.classes.clear()
        core.frames.pause = False
        await core.expect(core.model, core.send([core.window(), core.window()]))

    await on_both(dut, scenario)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def a_streamed_core_takes_a_reading_a_cycle(dut):
    core = Wrapper(dut, "right", stalls=False)
    await core.reset()
    await ClockCycles(core.ports.aclk, 4)
    beats, began = core.send([core.window() for _ in range(24)]), get_sim_time("ns")
    await core.readings.wait()
    assert get_sim_time("ns") - began <= CLOCK_NS * (len(beats) + 2)
    await core.expect(core.model, beats)


# This comes last, since it leaves the other models loaded.
@cocotb.test(timeout_time=1, timeout_unit="ms")
async def an_image_waits_for_the_windows_in_progress_and_loses_none(dut):
    async def scenario(core):
        windows = [core.window() for _ in range(8)]
        beats = core.send(windows)
        for _ in range(core.length + 3):
            await RisingEdge(core.ports.aclk)
            while not (core.ports.s_axis_tvalid.value and core.ports.s_axis_tready.value):
                await RisingEdge(core.ports.aclk)
        core.images.clear_pause_generator()
        core.images.pause = False
        for damaged in (core.image[:1], core.image[:9]):
            core.images.send_nowait(damaged)
            await core.images.wait()
        await ClockCycles(core.ports.aclk, 50)
        assert not core.ports.loaded.value
        assert not core.readings.idle()
        core.images.send_nowait(core.image)

        old, new = (
            [answers(model, each) for each in windows] for model in (core.model, core.other)
        )
        got = (
            await core.receive(core.frames, answers(core.model, beats)[0]),
            await core.receive(core.classes, answers(core.model, beats)[1]),
        )
        # The model changes after the second window or the third, which the slice may have begun.
        mixes = (old[:count] + new[count:] for count in (2, 3))
        assert got in [
            tuple([beat for each in mix for beat in each[port]] for port in (0, 1)) for mix in mixes
        ]

    await on_both(dut, scenario)
