"""One series' runs, joined where they continue each other and merged where they tell the same."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from meterpress.base.arrays import Longs, Mask
from meterpress.codec.exact.energy import Counts
from meterpress.codec.packets.layout import REGISTER_MASK, REGISTER_SIZES
from meterpress.codec.packets.registers import LARGEST_WRAP, signed

# A wrap is believed if it gains under this part of the register's size and under LARGEST_WRAP, or
# if it is at most this many times as steep as the greatest reading.
_WRAP_PART, _WRAP_STEEPNESS = 16, 4
# The same for a gain across a clock's step, whose length in time is only roughly known.
_STEP_STEEPNESS = 20
# Fewer readings than this may agree by chance.
_TELLING_READINGS = 4


class Run(NamedTuple):
    """As in `HELD`, but `start` and the interval `step` are in seconds.

    Registers can be compared only within one `scale`: one device's, in one resolution.
    """

    series: int
    packet: int
    received: int
    model: int
    scale: int
    start: int
    step: int
    length: int
    first: int
    bound: int
    register: int
    end_register: int
    net: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.length * self.step


@dataclass(eq=False)
class Segment:
    """Readings with no gap. `runs` begins with the earliest, whose register it counts from.

    `known` has the edges of slots at which the running sum is exact. `origins` are what the runs'
    registers differ by from that sum. `turn` sorts segments in the order that they arrived.
    """

    runs: list[Run]
    turn: tuple[int, ...]
    counts: Longs
    bounds: Longs
    known: Mask
    origins: frozenset[int] = frozenset({0})

    def __post_init__(self) -> None:
        self.head, self.tail = self.runs[0], max(self.runs, key=lambda run: run.end)
        self.start, self.step, self.end = self.head.start, self.head.step, self.tail.end
        self.total = int(self.counts.sum())
        self.register = self.head.register
        self.end_register = self.register + self.total & REGISTER_MASK

    def overlaps(self, other: Segment) -> bool:
        return self.start < other.end and other.start < self.end

    def slots(self, start: int, end: int) -> slice:
        return slice((start - self.start) // self.step, (end - self.start) // self.step)

    def registers(self) -> Longs:
        """At each edge of a slot."""
        return self.register + np.concatenate([[0], self.counts.cumsum()]) & REGISTER_MASK


def chained(runs: list[Run], counts: Counts) -> list[Segment]:
    """Each run joins one that ends with its slot and register. A packet's runs are in order."""
    openings: dict[int, int] = {}
    turns = [(n.received, openings.setdefault(n.packet, n.start), at) for at, n in enumerate(runs)]
    chains: list[list[int]] = []
    ends = defaultdict[tuple[int, ...], list[list[int]]](list)
    for at in sorted(range(len(runs)), key=lambda n: (runs[n].start, runs[n].length > 0, turns[n])):
        run = runs[at]
        if waiting := ends.get((run.scale, run.step, run.start, run.register)):
            chain = waiting.pop(0)
        else:
            chains.append(chain := [])
        chain.append(at)
        ends[run.scale, run.step, run.end, run.end_register].append(chain)
    segments = []
    for own in chains:
        arrival, *ties = min(turns[n] for n in own)
        turn = arrival, runs[own[-1]].received, *ties
        segments.append(_joined([runs[n] for n in own], turn, counts))
    return segments


def _joined(runs: list[Run], turn: tuple[int, ...], counts: Counts) -> Segment:
    lengths = np.array([run.length for run in runs])
    own = np.concatenate([counts[run.first : run.first + run.length] for run in runs])
    bounds = np.repeat([run.bound for run in runs], lengths)
    known = np.append(True, bounds == 0)
    known[lengths.cumsum()] = True
    return Segment(runs, turn, own.astype(np.int64), bounds, known)


@dataclass(frozen=True)
class Gauge:
    """What a register gained between two segments of a series, whose `greatest` reading is this."""

    greatest: int

    def gain(self, before: Segment, after: Segment) -> int | None:
        """None if the register was reset, or is another one."""
        if before.tail.scale != after.head.scale:
            return None
        gains = Counter(
            self._gain(before, after, before.end_register + one, after.register + other)
            for one, other in product(before.origins, after.origins)
        )
        known = [each for each in gains if each is not None]
        return min(known, key=lambda each: (-gains[each], abs(each)), default=None)

    def follows(self, before: Segment, after: Segment) -> bool:
        """Whether the gain suits the time between them: the server's, if the meter's went back."""
        gain = self.gain(before, after)
        seconds = after.start - before.end
        if seconds <= 0:
            seconds = after.turn[0] - before.tail.received
        most = _STEP_STEEPNESS * self.greatest * max(seconds // after.step, 1)
        return gain is not None and abs(gain) <= most

    def _gain(self, before: Segment, after: Segment, old: int, new: int) -> int | None:
        old, new = old & REGISTER_MASK, new & REGISTER_MASK
        code, net = max(before.tail.size, after.head.size), after.head.net
        size, gain = REGISTER_SIZES[code], new - old
        if net or not code:
            gain = signed(gain, size)
        elif gain < 0:
            gain %= size
        if gain < 0 and not net:
            return None
        if gain == new - old:
            return None if gain and not new else gain
        slots = max((after.start - before.end) // after.step, 1)
        gentle = abs(gain) <= _WRAP_STEEPNESS * self.greatest * slots
        small = abs(gain) < min(size // _WRAP_PART, LARGEST_WRAP)
        return gain if gentle or (new and small) else None


def arrived_in_turn(before: Segment, after: Segment) -> bool:
    return before.tail.received <= after.turn[0]


def merged(segments: list[Segment], gauge: Gauge) -> list[Segment]:
    """Those that still overlap afterwards differ, or are from either side of a clock's step."""
    done: list[Segment] = []
    open_ones: list[Segment] = []
    for segment in sorted(segments, key=lambda each: each.start):
        done += [each for each in open_ones if each.end <= segment.start]
        open_ones = [each for each in open_ones if each.end > segment.start]
        for at, other in enumerate(open_ones):
            if (offset := _offset(other, segment, gauge)) is not None:
                open_ones[at] = _overlaid(other, segment, offset)
                break
        else:
            open_ones.append(segment)
    return done + open_ones


def differing(one: Segment, other: Segment) -> Longs:
    """The starts of the shared slots on which two segments of one interval disagree."""
    start, end = max(one.start, other.start), min(one.end, other.end)
    ours, theirs = one.slots(start, end), other.slots(start, end)
    apart = abs(one.counts[ours] - other.counts[theirs]) > one.bounds[ours] + other.bounds[theirs]
    return start + one.step * np.flatnonzero(apart)


def _offset(one: Segment, other: Segment, gauge: Gauge) -> int | None:
    """What `other`'s register is ahead by, if it tells of the same time. It starts within `one`."""
    if (one.step, one.head.scale) != (other.step, other.head.scale) or len(differing(one, other)):
        return None
    end = min(one.end, other.end)
    ours, theirs = one.slots(other.start, end), other.slots(other.start, end)
    edges = slice(ours.start, ours.stop + 1), slice(theirs.stop + 1)
    offsets = other.registers()[edges[1]] - one.registers()[edges[0]] & REGISTER_MASK
    slack = _slack(one)[edges[0]] + _slack(other)[edges[1]]
    if len(set(offsets[slack == 0].tolist())) > 1:
        return None
    offset = signed(int(offsets[slack.argmin()]))
    if not offset:
        return 0

    # A steady load agrees with itself after the clock has stepped back.
    shared, blur = one.counts[ours], one.bounds[ours] + other.bounds[theirs]
    telling = len(shared) >= _TELLING_READINGS and np.ptp(shared) > 2 * blur.max()
    stepped = not telling and any(
        gauge.follows(*pair) and arrived_in_turn(*pair) for pair in ((one, other), (other, one))
    )
    if abs(offset) <= slack.min() and (one.head.net or not stepped):
        return 0
    return None if stepped else offset


def _slack(segment: Segment) -> Longs:
    """How far the running sum may be off at each edge."""
    reach = np.concatenate([[0], segment.bounds.cumsum()])
    behind = np.maximum.accumulate(np.where(segment.known, reach, 0))
    ahead = np.minimum.accumulate(np.where(segment.known, reach, reach[-1])[::-1])[::-1]
    return np.asarray(np.minimum(reach - behind, ahead - reach))


def _overlaid(one: Segment, other: Segment, offset: int) -> Segment:
    """The tighter reading wins. Bounded ones then make up what the registers say is lacking."""
    if not len(other.counts):
        return one
    own = one.slots(other.start, other.end)
    more = 0, max(own.stop - len(one.counts), 0)
    counts, known = np.pad(one.counts, more), np.pad(one.known, more)
    bounds = np.pad(one.bounds, more, constant_values=REGISTER_MASK)
    tighter = other.bounds < bounds[own]
    counts[own][tighter], bounds[own][tighter] = other.counts[tighter], other.bounds[tighter]

    registers, edges = np.pad(one.registers(), more), own.start + np.flatnonzero(other.known)
    registers[edges], known[edges] = other.registers()[other.known] - offset, True
    edges = np.flatnonzero(known)
    residues = np.diff(registers[edges]) - np.add.reduceat(counts, edges[:-1]) & REGISTER_MASK
    for at in np.flatnonzero(residues):
        span = slice(edges[at], edges[at + 1])
        shares = _shares(signed(int(residues[at])), counts[span])
        counts[span] += shares
        bounds[span] += abs(shares)
    origins = one.origins | {offset + each for each in other.origins}
    return Segment(one.runs + other.runs, min(one.turn, other.turn), counts, bounds, known, origins)


def _shares(residue: int, counts: Longs) -> Longs:
    """Equal ones, unless that would take readings below 0 without need."""
    weights = np.ones_like(counts)
    if 0 <= counts.min() < -residue / len(counts) and counts.sum() >= -residue:
        weights = counts
    running = np.rint(weights.cumsum() / weights.sum() * residue).astype(np.int64)
    return np.diff(running, prepend=0)
