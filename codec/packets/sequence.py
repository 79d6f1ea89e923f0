"""A series whose runs overlap, or whose register fell: what is booked.

docs/servers.md states the rules. Every gain is booked between two neighbours in one order, so
none is counted twice.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from meterpress.base.arrays import Longs
from meterpress.codec.exact.energy import Counts
from meterpress.codec.packets.ordering import History
from meterpress.codec.packets.segments import Gauge, Run, Segment, chained, merged

# Within so many slots of a clock's step, two marks a slot apart may be of different clocks.
_DOUBTED_SLOTS = 32


class Event(StrEnum):
    """As the account words it."""

    RESET = "register resets, across which the energy is unknown"
    STEP = "clock steps back, whose overlap is booked as a gap"
    STRAY = "stretches left out for a wrong clock or register; a gap has their energy"


class Entry(NamedTuple):
    """Readings of one bound from `start`, or a `gap`: one row whose `step` is its whole length.

    It is `settled` if its counts add up to just what the register gained in that time.
    """

    start: int
    step: int
    counts: Longs
    model: int
    bound: int = 0
    gap: bool = False
    settled: bool = True

    @property
    def end(self) -> int:
        return self.start + len(self.counts) * self.step


@dataclass
class Booking:
    """`events` have their time. `contradicted` leads from a run that is left out to its rival."""

    entries: list[Entry] = field(default_factory=list)
    events: list[tuple[Event, int]] = field(default_factory=list)
    contradicted: dict[Run, Run] = field(default_factory=dict)


def booked(runs: list[Run], counts: Counts, greatest: int) -> Booking:
    gauge, booking = Gauge(greatest), Booking()
    while True:
        history = History(gauge)
        for segment in sorted(merged(chained(runs, counts), gauge), key=lambda each: each.turn):
            history.add(segment)
        if not history.contradicted:
            break
        booking.contradicted |= history.contradicted
        runs = [run for run in runs if run not in history.contradicted]
    order = history.without_excursions()
    booking.events += [(Event.STRAY, each.start) for each in history.strays]
    links = [(before, after, gauge.gain(before, after)) for before, after in pairwise(order)]
    steps = [each.start for each in history.strays]
    steps += [after.start for before, after, gain in links if _stepped(before, after, gain)]
    booking.entries += _entries(order[0]) if order else []
    for before, after, gain in links:
        # Where not even one reading fits a packet, a mark stands for it.
        marked = bool(gain) and not after.head.length and after.start - before.end == after.step
        marked = marked and all(abs(n - after.start) > _DOUBTED_SLOTS * after.step for n in steps)
        _bridge(booking, before, after, gain, marked)
        booking.entries += _entries(after)
    return booking


def _stepped(before: Segment, after: Segment, gain: int | None) -> bool:
    return before.end > after.start or (before.end == after.start and bool(gain))


def _bridge(
    booking: Booking, before: Segment, after: Segment, gain: int | None, marked: bool
) -> None:
    """Books what lies between two segments, and makes room for it if the clock stepped back."""
    entries, start, step = booking.entries, before.end, after.step
    stepped = _stepped(before, after, gain)
    if gain is None:
        booking.events.append((Event.RESET, after.start))
    if stepped:
        booking.events.append((Event.STEP, after.start))
        start, clipped = _clip(entries, after.start - step)
        gain = (gain or 0) + clipped
    if gain is not None and start < after.start:
        total, model = np.array([gain]), after.head.model
        entries.append(Entry(start, after.start - start, total, model, 0, not marked, not stepped))


def _clip(entries: list[Entry], limit: int) -> tuple[int, int]:
    """Takes off every row that ends after `limit`. Returns where they began, and their sum."""
    clipped = 0
    while entries and entries[-1].end > limit:
        last = entries.pop()
        kept = max((limit - last.start) // last.step, 0)
        clipped += int(last.counts[kept:].sum())
        limit = min(limit, last.start + kept * last.step)
        if kept:
            entries.append(last._replace(counts=last.counts[:kept], settled=not last.bound))
    return limit, clipped


def _entries(segment: Segment) -> list[Entry]:
    """Bounded readings are cut wherever their sum is known, so that totals can tell."""
    bounds, known, step = segment.bounds, segment.known, segment.step
    cuts = np.flatnonzero((np.diff(bounds, prepend=-1) != 0) | (known[:-1] & (bounds > 0)))
    return [
        Entry(
            *(segment.start + first * step, step, segment.counts[first:last], segment.head.model),
            bound=int(bounds[first]),
            settled=bool(known[first] and known[last]),
        )
        for first, last in pairwise([*cuts.tolist(), len(bounds)])
    ]
