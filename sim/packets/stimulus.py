"""Packets made to find faults in a decoder, each with what the reference makes of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.codec.frames import Frames
from meterpress.codec.packets.blob import Profile, codec_of
from meterpress.codec.packets.decoder import Refusal
from meterpress.codec.packets.layout import AHEAD_SHIFT, LARGEST_PACKET, MOST_READINGS
from meterpress.codec.packets.server import Server
from meterpress.quant.model import Model
from meterpress.sim.packets import forgeries
from meterpress.sim.packets.recordings import FORMS, Plan, Random, Uplink, record, recordings

# Real readings are sent in these ways in turn: how many at a time, in how many bytes, and within
# how many counts.
_WAYS = (16, 51, 0), (96, 51, 10), (MOST_READINGS, 242, 0), (24, 20, 0), (48, 115, 0)
# How many meters and random packets make a few seconds' worth.
METERS, FUZZED = 3 * len(FORMS), 300
_RUN_FIELDS = ["channel", "start", "register", "end_register", "bound", "net", "size"]


class Run(NamedTuple):
    """As `HELD` has it: `start` is a slot, `size` is a code, and the rest is in counts."""

    channel: int
    start: int
    register: int
    end_register: int
    bound: int
    net: int
    size: int
    readings: list[int]


class Result(NamedTuple):
    """A refused packet has no runs. `model` is a place among the server's models."""

    refusal: Refusal
    runs: list[Run]
    model: int = 0


@dataclass(frozen=True)
class Case:
    """`received` is in seconds since 1970. A meter's packets come together, in the order sent."""

    name: str
    payload: bytes
    received: int
    meter: int
    alone: Result
    """From a server that holds no other packet."""
    in_sequence: Result
    """From a server that also holds the meter's earlier packets."""


def packet_cases(
    model: Model, meters: int = METERS, fuzzed: int = FUZZED, seed: int = 0
) -> list[Case]:
    """`judged(model, sequences(...))`."""
    return judged([model], sequences(model, meters, fuzzed, seed))


def sequences(
    model: Model, meters: int, fuzzed: int, seed: int = 0, beside: Sequence[Model] = ()
) -> list[list[Uplink]]:
    """The packets of each of these `meters`, and then bad or unusual ones, each by itself.

    Of those, about `fuzzed` are random, and the others are at the format's limits. `beside` has
    any other models of the decoder.
    """
    random, profile = np.random.default_rng(seed), codec_of(model).profile
    sent = [each.uplinks for each in recordings(model, meters, random)]

    def some(count: int) -> list[Uplink]:
        chosen = (sent[n] for n in random.integers(len(sent), size=count))
        return [each[random.integers(len(each))] for each in chosen]

    bodies = [forgeries.damaged_body(each, random) for each in some(fuzzed // 2)]
    bad = [
        *(forgeries.damaged(each, random) for each in some(fuzzed // 4)),
        *forgeries.with_right_checks(profile, [*bodies, *forgeries.at_the_limits(profile, random)]),
    ]
    # Where a bad packet has no valid time, it is chance whether a decoder blames its time.
    verdicts = results([model, *beside], bad, range(len(bad)))
    others = [
        *(Uplink(f"{n} bytes", bytes(n), sent[0][0].received) for n in (0, 2, LARGEST_PACKET + 1)),
        *_at_other_times(profile, sent[0][-1]),
        *(
            each
            for each, result in zip(bad, verdicts, strict=True)
            if result.refusal != Refusal.TIME
        ),
        *_valid_by_chance(model, some(fuzzed // 2), random),
    ]
    return [*sent, *([each] for each in others)]


def real_sequences(model: Model, counts: Integers, seed: int = 0) -> list[list[Uplink]]:
    """These consecutive readings, cut into parts that are each sent in one of several ways."""
    random, sent = np.random.default_rng(seed), []
    for number, at in enumerate(range(0, len(counts), MOST_READINGS)):
        plan = Plan(counts[None, at : at + MOST_READINGS], *_WAYS[number % len(_WAYS)])
        sent.append(record(model, "real readings", plan, random).uplinks)
    return sent


def judged(models: Sequence[Model], sent: Sequence[Sequence[Uplink]]) -> list[Case]:
    """Each meter's packets, as a server with these models takes them."""
    uplinks = [each for own in sent for each in own]
    meters = [meter for meter, own in enumerate(sent) for _ in own]
    alone, in_sequence = (results(models, uplinks, n) for n in (range(len(uplinks)), meters))
    rows = zip(uplinks, meters, alone, in_sequence, strict=True)
    return [Case(*uplink, meter, first, second) for uplink, meter, first, second in rows]


def results(
    models: Sequence[Model], uplinks: Sequence[Uplink], meters: Sequence[int]
) -> list[Result]:
    server, received = Server(models), np.array([each.received for each in uplinks], np.int64)
    payloads = Frames.of(each.payload for each in uplinks)
    refusals = server.receive(payloads, received, np.array(meters, np.int64))
    found = [Result(Refusal(each), []) for each in refusals.tolist()]
    places = server.runs[["packet", "model", "first", "length"]].tolist()
    fields = server.runs[_RUN_FIELDS].tolist()
    for (packet, model, first, length), own in zip(places, fields, strict=True):
        run = Run._make([*own, server.counts[first : first + length].tolist()])
        found[packet] = Result(Refusal.NONE, [*found[packet].runs, run], model)
    return found


def _at_other_times(profile: Profile, uplink: Uplink) -> Iterator[Uplink]:
    """A packet that was sent as its run ended, on both sides of each limit of its arrival."""
    cycle = 1 << profile.time_bits
    ahead = cycle >> AHEAD_SHIFT
    for slots in (-ahead - 1, -ahead, cycle - ahead - 1, cycle - ahead, 3 * cycle, 5 * cycle):
        received = max(uplink.received + slots * profile.interval, 1)
        yield Uplink(f"received {slots} slots after it was sent", uplink.payload, received)


def _valid_by_chance(model: Model, uplinks: Sequence[Uplink], random: Random) -> list[Uplink]:
    """Packets with random endings that are valid, though no encoder would write them."""
    bodies = [body for each in uplinks for body in forgeries.random_endings(each, random)]
    tried = forgeries.with_right_checks(codec_of(model).profile, bodies)
    found = results([model], tried, range(len(tried)))
    return [each for each, result in zip(tried, found, strict=True) if not result.refusal]
