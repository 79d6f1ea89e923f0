"""The meter's side of packets, as the generated C does it."""

from collections.abc import Generator, Sequence
from itertools import batched, pairwise

from meterpress.base.errors import MeterpressError
from meterpress.codec.exact.prediction import BLOCK
from meterpress.codec.packets.acknowledgements import ACKNOWLEDGEMENT, Sent, era_of
from meterpress.codec.packets.blob import LARGEST_BOUND, codec_of
from meterpress.codec.packets.encoder import LEAST_BOUNDED, Drafts, Odds, Offer, predicted_odds
from meterpress.codec.packets.layout import (
    LARGEST_PACKET,
    MOST_CHANNELS,
    MOST_READINGS,
    MOST_RUNS,
    REGISTER_MASK,
    REGISTER_SIZES,
    SMALLEST_PACKET,
)
from meterpress.codec.packets.registers import QUEUE_WORDS, Channel, Pushed, Queue, Stretch, signed
from meterpress.quant.model import Model

# A value counts for a boundary if it was read within this share of an interval from it.
_ON_GRID = 16

Drafting = Generator[Offer, list[int] | None, bool]
"""Yields offers, and is told what the packet took of each. One run returns whether it fitted."""


class Meter:
    """Takes register values, and gives packets. A new one is a meter that has just started.

    Args:
        model: A loaded model. Registers are in counts of its resolution.
        channels: Up to 16.
        queue: The words of each channel's queue, which holds 3 fewer readings.

    Example:
        meter = meterpress.Meter(model, [meterpress.Channel(register_size=10**8)])
        meter.push(0, time=1_700_000_100, value=12_345_678)
        meter.push(0, time=1_700_001_000, value=12_345_901)
        payload = meter.packet(51)
    """

    def __init__(
        self, model: Model, channels: Sequence[Channel] | None = None, queue: int = QUEUE_WORDS
    ) -> None:
        channels = [Channel()] if channels is None else channels
        if not 0 < len(channels) <= MOST_CHANNELS:
            raise MeterpressError(f"a meter has 1 to {MOST_CHANNELS} channels, not {len(channels)}")
        self.model, self.queues = model, [Queue(each, queue) for each in channels]
        self.load(model)

    def load(self, model: Model) -> None:
        """Changes to another model. What waits is kept, and the context is not."""
        old, new = self.model.grid, model.grid
        if (old.interval, old.resolution, old.unit) != (new.interval, new.resolution, new.unit):
            raise MeterpressError(
                "a meter can only change to a model of the same interval, resolution and unit"
            )
        self.model, self.codec = model, codec_of(model)
        self._sent = [Sent(self.codec.profile) for _ in self.queues]

    def push(self, channel: int, time: int, value: int) -> Pushed:
        """The register's `value` at `time`, in seconds since 1970. Call it at each boundary."""
        if not 0 <= channel < len(self.queues):
            raise MeterpressError(f"this meter has no channel {channel}")
        queue, interval = self.queues[channel], self.codec.profile.interval
        if not 0 <= value < queue.channel.register_size:
            raise MeterpressError(f"channel {channel}'s register cannot hold {value}")
        if not 0 <= time <= REGISTER_MASK - interval:
            raise MeterpressError(f"{time} is not a time in seconds from 1970 to 2106")
        slot, late = divmod(int(time) + interval // _ON_GRID, interval)
        if late > 2 * (interval // _ON_GRID):
            return Pushed.OFF_GRID
        return queue.push(slot, int(value))

    @property
    def waiting(self) -> int:
        """How many readings wait, in all channels. It is 0 only if there is nothing to send."""
        return sum(each.waiting for each in self.queues)

    def packet(self, max_bytes: int) -> bytes:
        """The oldest readings, as many as fit 11 or more bytes. It is empty if none wait."""
        return packets_of([self], max_bytes)[0]

    def acknowledge(self, downlink: bytes) -> int:
        """Takes an acknowledgement from the server. Returns how many channels it gave a context."""
        if len(downlink) % ACKNOWLEDGEMENT.size:
            return 0
        entries = ACKNOWLEDGEMENT.iter_unpack(downlink)
        return sum(self._sent[n[0]].acknowledge(*n) for n in entries if n[0] < len(self._sent))

    def drafting(self) -> Drafting:
        """Offers runs to one packet, the oldest first, until one of them is cut short."""
        readings = era = 0
        for number in range(MOST_RUNS):
            fronts = [(n.slot, at, n) for at, each in enumerate(self.queues) if (n := each.front)]
            if not fronts or readings == MOST_READINGS:
                break
            slot, channel, stretch = min(fronts)
            if number and era_of(self.codec.profile, slot) != era:
                break
            era = era_of(self.codec.profile, slot)
            offered = min(stretch.readings, MOST_READINGS - readings)
            if not offered:
                if not (yield from self._mark(channel, stretch)):
                    break
                continue
            if not (yield from self._run(channel, stretch, offered)):
                if not number:
                    # Not even one reading fits. Two marks a slot apart give it instead.
                    stretch.drop(1 if stretch.sent else 0)
                    yield from self._mark(channel, stretch)
                break
            if stretch.readings:
                break
            readings += offered
        return False

    def _offer(self, channel: int, stretch: Stretch, readings: int) -> Offer:
        own, totals = self.queues[channel].channel, stretch.totals[: readings + 1]
        gains = [signed(b - a) for a, b in pairwise(totals)]
        # The server needs the size only where the register may wrap while packets are lost.
        size = (
            REGISTER_SIZES.index(own.register_size) if 2 * max(totals) >= own.register_size else 0
        )
        return Offer(channel, own.net, size, stretch.slot, totals[0], gains)

    def _mark(self, channel: int, stretch: Stretch) -> Drafting:
        if (yield self._offer(channel, stretch, 0)) is None:
            return False
        stretch.drop(0)
        self._sent[channel].forget()
        return True

    def _run(self, channel: int, stretch: Stretch, readings: int) -> Drafting:
        offer, sent, taken = self._offer(channel, stretch, readings), self._sent[channel], None
        if continues := stretch.sent and sent.is_current:
            context, earlier = sent.context(offer.register)
            offer = offer._replace(context=context, earlier=earlier)
        bound = min(self.queues[channel].channel.max_error, LARGEST_BOUND)
        if bound and readings >= LEAST_BOUNDED:
            taken = yield offer._replace(bound=bound)
        if not (taken := taken or (yield offer)):
            return False
        if not continues:
            sent.forget()
        stretch.drop(len(taken))
        sent.remember(taken, stretch.slot)
        return True


def packets_of(meters: Sequence[Meter], max_bytes: int, odds: Odds = predicted_odds) -> list[bytes]:
    """The next packet of each of these meters, which have one model."""
    if max_bytes < SMALLEST_PACKET:
        raise MeterpressError(f"a packet needs at least {SMALLEST_PACKET} bytes, not {max_bytes}")
    packets = []
    for block in batched(meters, BLOCK, strict=False):
        drafts = Drafts(block[0].codec, len(block), min(max_bytes, LARGEST_PACKET), odds)
        drafting = [each.drafting() for each in block]
        answers: dict[int, list[int] | None] = dict.fromkeys(range(len(block)))
        while offers := _next_offers(drafting, answers):
            taken = drafts.add(list(offers), list(offers.values()))
            answers = dict(zip(offers, taken, strict=True))
        packets += drafts.finished()
    return packets


def _next_offers(
    drafting: list[Drafting], answers: dict[int, list[int] | None]
) -> dict[int, Offer]:
    offers = {}
    for row, answer in answers.items():
        try:
            offers[row] = drafting[row].send(answer)
        except StopIteration:
            continue
    return offers
