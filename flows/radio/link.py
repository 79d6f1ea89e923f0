"""One meter that plays a recording, over a link that loses packets."""

from collections import Counter
from dataclasses import astuple, dataclass, field
from operator import add
from random import Random
from typing import NamedTuple

from meterpress.codec.packets.encoder import Offer
from meterpress.codec.packets.meter import Drafting, Meter
from meterpress.codec.packets.registers import Channel, signed
from meterpress.flows.radio.policy import Policy, sending_times
from meterpress.flows.radio.processors import Work
from meterpress.flows.radio.recordings import Recording
from meterpress.quant.model import Model


@dataclass
class Traffic:
    """What meters did. `uplinks` and `downlinks` count payloads by size; a repeat counts again."""

    uplinks: Counter[int] = field(default_factory=Counter)
    downlinks: Counter[int] = field(default_factory=Counter)
    work: Work = field(default_factory=Work)

    def __add__(self, other: Traffic) -> Traffic:
        work = Work(*map(add, astuple(self.work), astuple(other.work), strict=True))
        return Traffic(self.uplinks + other.uplinks, self.downlinks + other.downlinks, work)

    @property
    def largest(self) -> int:
        """The largest payload in either direction."""
        return max(self.uplinks | self.downlinks)

    @property
    def mean_bytes(self) -> float:
        return sum(size * count for size, count in self.uplinks.items()) / self.uplinks.total()


class SentRun(NamedTuple):
    """A run, with its readings as they decode."""

    offer: Offer
    readings: list[int]


@dataclass
class Delivered:
    """What the server learns of a channel: its readings, and the counts in and between them."""

    readings: int = 0
    in_readings: int = 0
    in_gaps: int = 0
    register: int | None = None

    def add(self, offer: Offer, readings: list[int]) -> None:
        if self.register is not None:
            self.in_gaps += signed(offer.register - self.register)
        total = sum(readings)
        self.readings += len(readings)
        self.in_readings += total
        self.register = offer.register + total


@dataclass
class Played:
    """What came of a recording. `times` and `payloads` are of the packets that arrived."""

    recording: Recording
    delivered: list[Delivered]
    traffic: Traffic = field(default_factory=Traffic)
    times: list[int] = field(default_factory=list)
    payloads: list[bytes] = field(default_factory=list)


class LinkedMeter(Meter):
    """Call `advance`, take its packet, and `send` that; then `hear` the server if `is_answered`.

    With acknowledgements, `unread` has the runs of each packet that the server has yet to take.
    """

    def __init__(self, model: Model, recording: Recording, policy: Policy) -> None:
        registers = recording.registers
        channels = [Channel(net=each.net, max_error=policy.max_error) for each in registers]
        super().__init__(model, channels, policy.queue)
        self.played, self.is_answered = Played(recording, [Delivered() for _ in registers]), False
        self.unread: list[list[SentRun]] = []

        self._policy, self._traffic = policy, self.played.traffic
        self._times, self._now = sending_times(self, recording, policy.every), 0
        self._runs: list[SentRun] = []
        self._last_slots = [each.stretches[-1].last_slot for each in registers]
        self._answered_at = self.codec.profile.interval * min(
            n.stretches[0].slot for n in registers
        )
        # Each direction has its own draws, so acknowledgements do not change which uplinks arrive.
        self._up, self._down = (Random(f"{policy.seed} {way} {recording.meter}") for way in "ud")
        self._traffic.work.pushes = sum(len(n.values) for each in registers for n in each.stretches)

    def advance(self) -> bool:
        """Goes on to when it next sends. Returns False at the recording's end."""
        if (time := next(self._times, None)) is not None:
            self._now = time
        return time is not None

    def drafting(self) -> Drafting:
        """Notes what the packet takes, and the work of each try."""
        self._runs, offers, taken = [], super().drafting(), None
        while True:
            try:
                offer = offers.send(taken)
            except StopIteration:
                return False
            taken = yield offer
            self._traffic.work.add_try(offer, taken)
            if taken is not None:
                self._runs.append(SentRun(offer, taken))

    def send(self, payload: bytes) -> None:
        policy, traffic = self._policy, self._traffic
        traffic.uplinks[len(payload)] += 1
        self.is_answered = False
        if policy.loss:
            confirmed = self._has_an_end()
            while self._up.random() < policy.loss:
                if not confirmed:
                    return
                traffic.uplinks[len(payload)] += 1
            if confirmed:
                traffic.downlinks[0] += 1
        self.played.times.append(self._now)
        self.played.payloads.append(payload)
        for offer, readings in self._runs:
            self.played.delivered[offer.channel].add(offer, readings)
        if period := policy.ack_every:
            self.unread.append(self._runs)
            self.is_answered = self._now // period > self._answered_at // period

    def hear(self, downlink: bytes) -> None:
        self._answered_at = self._now
        if downlink and self._down.random() >= self._policy.loss:
            self._traffic.downlinks[len(downlink)] += 1
            self._traffic.work.add_downlink(downlink)
            self.acknowledge(downlink)

    def _has_an_end(self) -> bool:
        """Whether the packet has a channel's first or last register, which no other can replace."""
        return any(
            self.played.delivered[offer.channel].register is None
            or offer.start + len(readings) == self._last_slots[offer.channel]
            for offer, readings in self._runs
        )
