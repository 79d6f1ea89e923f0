"""Meters that send packets of every form, with each call that made them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.codec.frames import Frames
from meterpress.codec.packets.blob import LARGEST_BOUND
from meterpress.codec.packets.layout import (
    LARGEST_PACKET,
    MOST_READINGS,
    REGISTER_MASK,
    REGISTER_SIZES,
    SMALLEST_PACKET,
)
from meterpress.codec.packets.meter import Meter
from meterpress.codec.packets.registers import QUEUE_WORDS, STRETCH_WORDS, Channel
from meterpress.codec.packets.server import Server
from meterpress.quant.model import Model
from meterpress.sim.stimulus import synthetic_windows

# A queue of this size can fill a packet's readings.
LONG_QUEUE = MOST_READINGS + STRETCH_WORDS + 1
# What LoRaWAN allows at several data rates, and the format's own limits.
_PACKET_SIZES = SMALLEST_PACKET, 12, 20, 51, 51, 115, 242, LARGEST_PACKET
_LENGTHS = 1, 2, 3, 4, 8, 16, 16, 24, 37, 48, 96
_USUAL_TIME, _LARGEST_GAIN = 1_700_000_000, (1 << 31) - 1

Random = np.random.Generator


class Uplink(NamedTuple):
    """`received` is in seconds since 1970. `name` says how the packet came about."""

    name: str
    payload: bytes
    received: int


@dataclass
class Recording:
    """A meter that keeps each call as its name, its arguments and its result."""

    name: str
    model: Model
    channels: list[Channel]
    queue: int = QUEUE_WORDS
    calls: list[tuple[Any, ...]] = field(default_factory=list)
    uplinks: list[Uplink] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._meter = Meter(self.model, self.channels, self.queue)
        self._time = 0

    def push(self, channel: int, time: int, value: int) -> None:
        self._time = time
        pushed = self._meter.push(channel, time, value)
        self.calls.append(("push", channel, time, value, int(pushed)))

    def send_all(self, max_bytes: int) -> None:
        while self._meter.waiting:
            payload = self._meter.packet(max_bytes)
            self.calls.append(("packet", max_bytes, payload))
            self.uplinks.append(Uplink(self.name, payload, self._time))

    def acknowledge(self) -> None:
        """With the downlink of a server that has received every packet so far."""
        server, (_, payloads, received) = Server([self.model]), zip(*self.uplinks, strict=True)
        server.receive(Frames.of(payloads), np.array(received), np.zeros(len(received), np.int64))
        for downlink in server.acknowledgements().values():
            self.calls.append(("acknowledge", downlink, self._meter.acknowledge(downlink)))


def recordings(model: Model, count: int, random: Random) -> Iterator[Recording]:
    """The forms come in turn, so `len(FORMS)` meters show each once."""
    names = list(FORMS)
    for number in range(count):
        name = names[number % len(names)]
        yield record(model, name, FORMS[name](model, random), random)


class Plan(NamedTuple):
    """What a meter measures, as a row of gains for each channel, and how it sends that."""

    gains: Integers
    every: int = 0
    """Readings between packets. With 0 they all go at the end."""
    max_bytes: int = 0
    """With 0, each packet has a size of its own."""
    bound: int = 0
    size: int = 1 << 32
    time: int | None = None
    """When it starts, if not at a usual time. It is moved so that all its times are valid."""
    skipped: float = 0
    """The share of values that are never pushed."""
    acknowledged: bool = False


def record(model: Model, name: str, plan: Plan, random: Random) -> Recording:
    gains, interval = plan.gains.astype(np.int64), model.grid.interval // 1_000_000
    length = gains.shape[1]
    channels = [Channel(plan.size, bool(row.min() < 0), plan.bound) for row in gains]
    queue = QUEUE_WORDS if 0 < (plan.every or length) <= QUEUE_WORDS // 2 else LONG_QUEUE
    meter = Recording(name, model, channels, queue)

    openings = [0, plan.size - 1, plan.size // 2, 10 * int(2 ** random.uniform(0, 28))]
    firsts = random.choice(openings, (len(gains), 1), p=[0.1, 0.2, 0.1, 0.6])
    values = (np.hstack([firsts, gains]).cumsum(axis=1) % plan.size).T.tolist()
    time = _USUAL_TIME + int(random.integers(1 << 28)) if plan.time is None else plan.time
    first_slot = max(min(time // interval, REGISTER_MASK // interval - length - 1), 0)
    for slot, row in enumerate(values):
        for channel, value in enumerate(row):
            if not slot or random.random() >= plan.skipped:
                meter.push(channel, (first_slot + slot) * interval, value)
        if slot == length or (slot and plan.every and slot % plan.every == 0):
            meter.send_all(plan.max_bytes or int(random.choice(_PACKET_SIZES)))
            if (
                plan.acknowledged
                and slot < length
                and (slot == plan.every or random.random() < 0.4)
            ):
                meter.acknowledge()
    return meter


def _household(model: Model, random: Random, length: int = 0, channels: int = 1) -> Integers:
    length = length or int(random.choice(_LENGTHS))
    windows = synthetic_windows(model, channels * -(-length // model.grid.length), random)
    return windows.reshape(channels, -1)[:, :length].astype(np.int64)


def _scattered(random: Random, bits: float, length: int, signed: bool = False) -> Integers:
    """Sizes of every width up to `bits`, and a few zeros."""
    sizes = (np.exp2(random.uniform(0, bits, (1, length))) - 1).astype(np.int64)
    return sizes * random.choice([-1, 0, 1, 1] if signed else [0, 1, 1, 1, 1], sizes.shape)


def _spiky(model: Model, random: Random) -> Plan:
    """A few readings are so far from the rest that they escape."""
    gains = _scattered(random, 4, int(random.choice([48, 96])), signed=random.random() < 0.5)
    spikes = random.choice([16_383, 16_384, 17_000, 40_000], 2) * [1, np.sign(gains.min()) or 1]
    gains[0, random.integers(gains.shape[1], size=2)] = spikes
    return Plan(gains, max_bytes=LARGEST_PACKET)


def _bounded(model: Model, random: Random) -> Plan:
    own = model.predictor.bound if model.predictor else 0
    bound = int(random.choice([own or 10, 1, 10, 300]))
    gains = _household(model, random, 48) * random.choice([1, 1, 10])
    return Plan(gains * (random.random(gains.shape) < 0.9), bound=bound, every=24)


def _widely_bounded(model: Model, random: Random) -> Plan:
    bits = random.uniform(2, 31)
    bound = min(int(2 ** random.uniform(0, bits)), LARGEST_BOUND)
    return Plan(_scattered(random, bits, 16, signed=True), bound=bound)


def _wrapping(model: Model, random: Random) -> Plan:
    size = int(random.choice(REGISTER_SIZES[1:]))
    gains = _scattered(random, np.log2(size) - 2, 16, signed=random.random() < 0.5)
    return Plan(gains, every=8, size=size)


def _with_context(model: Model, random: Random) -> Plan:
    gains = _household(model, random, 40, channels=2) * random.choice([1, 10, 300])
    gains[1] -= gains[0] * random.integers(2)
    every, bound = int(random.choice([8, 7])), int(random.choice([0, 10]))
    return Plan(gains, every, int(random.choice([20, 51])), bound, acknowledged=True)


def _longest(model: Model, random: Random) -> Plan:
    """With the built-in and trained predictors, these nearly fill one packet."""
    gains = _household(model, random, MOST_READINGS)
    return Plan(gains * int(random.choice([8, 60, 250])) // max(int(gains.max()), 1), max_bytes=242)


FORMS = {
    "household": lambda model, random: Plan(_household(model, random, 32), 16, 51),
    "any length": lambda model, random: Plan(_household(model, random)),
    "smallest packets": lambda model, random: Plan(_household(model, random, 8), 0, 11),
    "longest run": _longest,
    "two channels": lambda model, random: Plan(_household(model, random, 16, 2), 0, 115),
    "sixteen channels": lambda model, random: Plan(
        _household(model, random, 5, 16) * random.integers(2, size=(16, 1)), 0, 255, skipped=0.2
    ),
    "gaps and marks": lambda model, random: Plan(_household(model, random, 20, 2), skipped=0.4),
    "zeros": lambda model, random: Plan(np.zeros((2, random.choice(_LENGTHS)), np.int64)),
    "divisor": lambda model, random: Plan(
        _scattered(random, 6, 16) * random.choice([2, 10, 10, 7, 1000, 1 << 24]), max_bytes=51
    ),
    "bounded": _bounded,
    "net": lambda model, random: Plan(
        _household(model, random, 24) - _household(model, random, 24)
    ),
    "net and widely bounded": _widely_bounded,
    "wrapping register": _wrapping,
    "low bits": lambda model, random: Plan(_scattered(random, random.uniform(16, 31), 12)),
    "escapes": _spiky,
    "extreme readings": lambda model, random: Plan(
        random.choice([_LARGEST_GAIN, -_LARGEST_GAIN, 0, 1], (1, 6))
    ),
    "in 1970": lambda model, random: Plan(_household(model, random, 4), time=0),
    "in 2106": lambda model, random: Plan(_household(model, random, 4), time=REGISTER_MASK),
    "with context": _with_context,
}
