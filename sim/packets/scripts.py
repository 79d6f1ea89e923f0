"""Seeded lives of meters, made to find faults in an encoder: all that can befall each call."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.codec.frames import Frames
from meterpress.codec.packets.acknowledgements import ACKNOWLEDGEMENT, OLDEST_WINDOWS
from meterpress.codec.packets.blob import LARGEST_BOUND, codec_of
from meterpress.codec.packets.layout import (
    LARGEST_PACKET,
    MOST_CHANNELS,
    REGISTER_MASK,
    REGISTER_SIZES,
    SMALLEST_PACKET,
)
from meterpress.codec.packets.registers import LARGEST_WRAP, Channel
from meterpress.codec.packets.server import Server
from meterpress.sim.packets.c_blobs import bad_updates, retrained
from meterpress.sim.packets.calls import BUILT_IN, Kind, Script, Status, counted
from meterpress.sim.packets.recordings import FORMS, Random, recordings

_USUAL_TIME, _USUAL_PACKET = 1_700_000_000, 51
# So many readings fill a week's context at all but the shortest intervals.
_LONGEST_LIFE = 2_500
# How often a troubled meter starts just before an era, within one, in 1970 and in 2106.
_STARTS = 0.3, 0.5, 0.1, 0.1


class Life:
    """A meter in a script, with its registers, its clock, and a server that gets its packets."""

    def __init__(self, script: Script, channels: Sequence[Channel], slot: int | None = None):
        self.script, self.channels = script, channels
        self.profile = codec_of(script.model).profile
        self.values = [0] * len(channels)
        self.slot = self.start_of_an_era() if slot is None else slot
        self.uplinks: list[tuple[bytes, int]] = []
        self._server, self._received = Server([script.model]), 0
        script.begin(channels)

    def start_of_an_era(self) -> int:
        shift = self.profile.time_bits - 1
        return _USUAL_TIME // self.profile.interval >> shift << shift

    @property
    def time(self) -> int:
        """It stops at the last boundary that a meter takes."""
        interval = self.profile.interval
        return max(min(self.slot, REGISTER_MASK // interval - 1), 0) * interval

    def push(self, channel: int, gain: int = 0) -> None:
        self.values[channel] = (self.values[channel] + gain) % self.channels[channel].register_size
        self.script.push(channel, self.time, self.values[channel])

    def measure(self, gains: Integers) -> None:
        """`gains` has a row for each slot, and a column for each channel."""
        for row in gains.tolist():
            self.slot += 1
            for channel, gain in enumerate(row):
                self.push(channel, gain)

    def send(self, max_bytes: int) -> None:
        if payload := self.script.packet(max_bytes):
            self.uplinks.append((payload, self.time))

    def send_all(self, max_bytes: int = _USUAL_PACKET) -> None:
        while self.script.waiting():
            self.send(max_bytes)

    def downlink(self) -> bytes:
        """From a server that has received every packet so far."""
        if news := self.uplinks[self._received :]:
            payloads, times = zip(*news, strict=True)
            self._server.receive(Frames.of(payloads), np.array(times), np.zeros(len(news), int))
            self._received = len(self.uplinks)
        return self._server.acknowledgements().get(0, b"")


def every_form(script: Script, random: Random) -> None:
    """The meters whose packets test a decoder."""
    for meter in recordings(script.model, len(FORMS), random):
        script.about = meter.name
        script.begin(meter.channels)
        for channel in range(len(meter.channels)):
            script.use_context(channel)
        for name, *arguments, _ in meter.calls:
            getattr(script, name)(*arguments)


def refusals(script: Script, random: Random) -> None:
    """Each leaves the meter as it was, with readings that wait and a context."""
    script.about = "refused calls"
    life = Life(script, [Channel(1000), Channel()])
    script.use_context(0)
    script.packet(_USUAL_PACKET)
    life.measure(random.integers(99, size=(9, 2)))
    life.send_all()
    downlink = life.downlink()
    for at in range(ACKNOWLEDGEMENT.size):
        script.acknowledge(downlink[:at] + bytes([downlink[at] ^ 2]) + downlink[at + 1 :])
    script.acknowledge(downlink + b"\0")
    script.acknowledge(downlink)
    life.measure(random.integers(99, size=(8, 2)))

    interval = life.profile.interval
    script.push(2, life.time, 0, Status.BAD_CHANNEL)
    script.push(0, life.time + interval, 1000, Status.BAD_REGISTER)
    script.push(0, REGISTER_MASK - interval + 1, 0, Status.BAD_TIME)
    script.refused(Kind.CONTEXT, (2, 1), Status.BAD_CHANNEL)
    for max_bytes in (0, SMALLEST_PACKET - 1):
        script.packet(max_bytes)
    for count in (0, MOST_CHANNELS + 1):
        script.refused(Kind.BEGIN, (*BUILT_IN, count, *[0] * 3 * count), Status.BAD_CHANNEL)
    for size in (1, 128, 100, 1001, REGISTER_MASK):
        script.refused(Kind.BEGIN, (*BUILT_IN, 2, 0, 0, 0, size, 0, 0), Status.BAD_REGISTER)
    script.refused(Kind.BEGIN, (*counted(b"MPK"), 1, 0, 0, 0), Status.NOT_A_BLOB)
    for name, blob, status in bad_updates(script.model):
        script.about = f"an update with {name}"
        script.refused(Kind.UPDATE, counted(blob), status)
    script.about = "a meter after refused calls"
    script.update(replace(script.model, grid=replace(script.model.grid, resolution=0.25)))
    life.send_all()

    script.about = "a meter that changes its model"
    for model in (retrained(script.model), script.model):
        script.acknowledge(downlink := life.downlink())
        life.measure(random.integers(99, size=(8, 2)))
        script.update(model)
        script.acknowledge(downlink)
        life.send_all()


def long_context(script: Script, random: Random, counts: Integers) -> None:
    """More readings than a meter keeps, with acknowledgements up to and past each limit of age."""
    script.about = "a meter with a whole context"
    life = Life(script, [Channel(net=bool(counts.min() < 0))])
    period, readings = life.profile.period, iter(np.resize(counts, 3 * _LONGEST_LIFE))
    script.use_context(0)
    life.push(0)

    def play(length: int, every: int = 120, max_bytes: int = LARGEST_PACKET) -> None:
        for first in range(0, length, every):
            life.measure(np.fromiter(readings, np.int64, min(every, length - first))[:, None])
            life.send_all(max_bytes)

    play(min(life.profile.depth + period, _LONGEST_LIFE))
    script.acknowledge(life.downlink())
    play(32, 16, _USUAL_PACKET)
    downlink = life.downlink()
    script.set_bound(0, int(random.choice([3, 10])))
    if OLDEST_WINDOWS * period < _LONGEST_LIFE // 2:
        for length in (period, 1):
            play(length)
            script.acknowledge(downlink)
        script.acknowledge(life.downlink())
        play(OLDEST_WINDOWS * period)
        play(2, 1)
    script.acknowledge(life.downlink())
    play(24, 24, 20)


def troubled(script: Script, random: Random, slots: int) -> None:
    """A meter with random channels, to which anything may happen."""
    script.about = "a meter in trouble"
    sizes = [*REGISTER_SIZES, *[1 << 32] * 8]
    bounds = [0, 0, 0, 0, 1, 10, 10, 300, int(2 ** random.uniform(0, 23)), LARGEST_BOUND + 9]
    channels = [
        Channel(int(random.choice(sizes)), random.random() < 0.3, int(random.choice(bounds)))
        for _ in range(random.choice([1, 1, 2, 2, 3]))
    ]
    life = Life(script, channels)
    life.slot = int(random.choice([life.slot - 20, life.slot + 999, 0, (1 << 32) - 1], p=_STARTS))
    life.slot = min(life.slot, REGISTER_MASK // life.profile.interval - slots)
    life.values = [int(random.integers(each.register_size)) for each in channels]
    for channel in np.flatnonzero(random.random(len(channels)) < 0.8).tolist():
        script.use_context(channel)
    widest = np.log2([each.register_size for each in channels])
    bits = np.where(random.random(len(channels)) < 0.5, 7, widest * random.random(len(channels)))
    scale, trouble = random.choice([1, 1, 1, 10, 7]), random.choice([0.01, 0.05, 0.3])
    sending, downlinks = random.choice([0.004, 0.04, 0.1, 0.3]), [b""]
    for _ in range(slots):
        life.slot += 1
        for channel, each in enumerate(channels):
            gain = int(2 ** (bits[channel] * random.random()) - 1) * int(scale)
            if random.random() < trouble:
                _mishap(life, channel, random)
            else:
                life.push(channel, -gain if each.net and random.random() < 0.4 else gain)
        if random.random() < sending:
            for _ in range(random.integers(1, 4)):
                life.send(int(SMALLEST_PACKET * 2 ** (4.7 * random.random() ** 2)))
                script.waiting()
            if random.random() < 0.4:
                downlinks.append(life.downlink())
                script.acknowledge(_as_it_arrives(downlinks, random))
    life.send_all(LARGEST_PACKET + 1)


def _mishap(life: Life, channel: int, random: Random) -> None:
    script, size, interval = (
        life.script,
        life.channels[channel].register_size,
        life.profile.interval,
    )
    match random.integers(12):
        case 0:
            life.slot += int(random.choice([-1, -2, -40, 1, 5, 1 << life.profile.time_bits]))
        case 1:
            life.push(channel)
            life.push(channel, 1)
        case 2:
            late = int(random.choice([-1, 1])) * (interval // 16 + int(random.integers(2)))
            script.push(channel, max(life.time + late, 0), life.values[channel], Status.BAD_TIME)
        case 3:
            script.push(channel, life.time, 0)
        case 4:
            life.push(channel, -int(random.integers(1, 50)))
        case 5:
            life.push(channel, int(random.integers(3)) - life.values[channel])
        case 6:
            life.push(channel, size // 2 + int(random.integers(-1, 2)))
        case 7:
            life.push(channel, int(random.integers(size)))
        case 8:
            script.set_bound(channel, int(random.choice([0, 2, 50])))
        case 9 if random.random() < 0.1:
            script.begin(life.channels)
            script.use_context(channel)
        case 10 if random.random() < 0.1:
            script.end_context(channel)


def _as_it_arrives(downlinks: list[bytes], random: Random) -> bytes:
    """Mostly the latest, but at times a late, damaged, cut, repeated or wrong one."""
    data = bytearray(downlinks[-1])
    match random.integers(12):
        case 0 | 1:
            return downlinks[random.integers(len(downlinks))]
        case 2 if data:
            data[random.integers(len(data))] ^= 1 << int(random.integers(8))
        case 3:
            return downlinks[-1][:-1]
        case 4:
            return downlinks[-1] * 2
        case 5:
            return bytes([random.integers(4)]) + random.bytes(ACKNOWLEDGEMENT.size - 1)
    return bytes(data)


def full_queue(script: Script, random: Random) -> None:
    """Values are refused for want of room, and then marks fill a packet's runs."""
    script.about = "a meter whose queues fill up"
    life = Life(script, [Channel()] * 3)
    gains = np.zeros((min(script.queue, _LONGEST_LIFE) + 2, 3), np.int64)
    gains[:, 0] = random.integers(2, size=len(gains))
    life.measure(gains)
    life.send(LARGEST_PACKET)
    life.measure(random.integers(9, size=(3, 3)))
    life.send_all(LARGEST_PACKET)
    for _ in range(min(script.queue // 3, 50) + 1):
        life.slot += 1
        life.measure(np.zeros((1, 3), np.int64))
    life.send_all(LARGEST_PACKET)


def resets(script: Script) -> None:
    """Falls on either side of the steepest wrap, and a reset from which the register comes back."""
    script.about = "a register that is reset"
    life = Life(script, [Channel(10**8)])
    top = 10**8 - LARGEST_WRAP + 5
    for value in (top, 4, top, 5, 6, 7, top // 2 - 1, top // 2, top):
        life.slot += 1
        script.push(0, life.time, value)
    life.send_all()


def ends_of_time(script: Script) -> None:
    """The clock steps from each of the last times that a meter takes to the first."""
    script.about = "a clock that wraps"
    interval = codec_of(script.model).profile.interval
    script.begin([Channel()])
    for time in (REGISTER_MASK - interval, 0, (REGISTER_MASK // interval - 1) * interval, 0):
        script.push(0, time, 5)
    while script.packet(_USUAL_PACKET):
        pass


def real_readings(script: Script, counts: Integers, channels: int = 2, every: int = 16) -> None:
    """Consecutive readings are shared out among the channels, and sent in packets of 51 bytes."""
    script.about = "real readings"
    gains = np.resize(counts, (channels, max(len(counts) // channels, 1))).T
    life = Life(script, [Channel(net=bool(counts.min() < 0))] * channels)
    for channel in range(channels):
        script.use_context(channel)
        life.push(channel)
    for number, first in enumerate(range(0, len(gains), every)):
        life.measure(gains[first : first + every])
        life.send_all()
        if number % 6 == 5:
            script.acknowledge(life.downlink())
