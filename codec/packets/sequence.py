"""A series whose runs overlap, or whose register fell: what followed what, and what is booked.

docs/servers.md states the rules. Every gain is booked between two neighbours in one order, so
none is counted twice.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from meterpress.base.arrays import Longs
from meterpress.codec.exact.energy import Counts
from meterpress.codec.packets.segments import (
    Gauge,
    Run,
    Segment,
    arrived_in_turn,
    chained,
    differing,
    merged,
)

# Within so many slots of a clock's step, two marks a slot apart may be of different clocks.
_DOUBTED_SLOTS = 32
# What seems to step back further than this is more likely a packet that came late.
_LONG_STEP_S = 86_400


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
        history = _History(gauge)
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
        marked = not after.head.length and after.start - before.end == after.step
        marked = marked and all(abs(n - after.start) > _DOUBTED_SLOTS * after.step for n in steps)
        _bridge(booking, before, after, gain, marked)
        booking.entries += _entries(after)
    return booking


class _History:
    """Puts segments in the order that they were measured. They are added as they arrived."""

    def __init__(self, gauge: Gauge) -> None:
        self.gauge = gauge
        self.order: list[Segment] = []
        self.strays: list[Segment] = []
        self.contradicted: dict[Run, Run] = {}

    def add(self, segment: Segment) -> None:
        order, gauge = self.order, self.gauge
        in_time = not order or order[-1].end <= segment.start
        if not order:
            order.append(segment)
        elif in_time and (gain := gauge.gain(order[-1], segment)) is not None:
            # What looks like nearly a whole wrap may be a little earlier instead.
            nearly_whole = 0 < order[-1].end_register - segment.register < gain
            place = self._gap_holding(segment) if nearly_whole else None
            if place is None or order[place].turn[0] < segment.turn[0]:
                place = len(order)
            order.insert(place, segment)
        elif in_time and self._ends_with_spike(segment):
            self.strays.append(order.pop())
            order.append(segment)
        elif (place := self._place(segment)) is not None:
            order.insert(place, segment)
        elif len(segment.counts) and (rivals := self._rivals(segment)):
            for rival in rivals:
                self.contradicted |= _contradictions(rival, segment)
        else:
            self.strays.append(segment)

    def _place(self, segment: Segment) -> int | None:
        order, follows = self.order, self.gauge.follows
        by_clock = [at for at in range(len(order), -1, -1) if self._has_time(at, segment)]
        last = order[-1]
        stepped_back = segment.start < last.end and self._may_step(last, segment)
        # From the best explanation to the worst: a long step, or one with a wrap, comes late.
        for at in by_clock:
            if self._was_late(at, segment, stepped_back):
                return at
        near = last.end - segment.start <= _LONG_STEP_S
        if stepped_back and near and last.end_register <= segment.register:
            return len(order)
        if (place := self._gap_holding(segment)) is not None:
            return place
        if stepped_back:
            return len(order)
        for at in by_clock:
            if None not in self._gains(at, segment):
                return at
        if self._rivals(segment):
            return 0 if not segment.head.net and follows(segment, order[0]) else None
        # It takes its place by the clock, unless a gap there has all the energy of that time.
        return next((at for at in by_clock if self._gains(at, segment)[2] is None), None)

    def _gap_holding(self, segment: Segment) -> int | None:
        """The latest one since any reset whose range of registers has the segment's."""
        if segment.head.net or not segment.register:
            return None
        for at in range(len(self.order) - 1, 0, -1):
            before, after = self.order[at - 1], self.order[at]
            if self.gauge.gain(before, after) is None:
                break
            if before.end_register <= segment.register <= segment.end_register <= after.register:
                return at
        return None

    def _rivals(self, segment: Segment) -> list[Segment]:
        return [each for each in self.order if len(each.counts) and each.overlaps(segment)]

    def _has_time(self, at: int, segment: Segment) -> bool:
        after_one = at == 0 or self.order[at - 1].end <= segment.start
        return after_one and (at == len(self.order) or segment.end <= self.order[at].start)

    def _gains(self, at: int, segment: Segment) -> tuple[int | None, int | None, int | None]:
        """If it were put there: the gain up to it, the gain after it, and the one without it."""
        before = self.order[at - 1] if at else None
        after = self.order[at] if at < len(self.order) else None
        gain = self.gauge.gain
        return (
            before and gain(before, segment),
            after and gain(segment, after),
            before and after and gain(before, after),
        )

    def _was_late(self, at: int, segment: Segment, stepped_back: bool) -> bool:
        """Whether its registers suit the place that its clock gives it."""
        up_to, onward, across = self._gains(at, segment)
        if across is not None:
            return up_to is not None and onward == across - up_to - segment.total
        if onward is None:
            return up_to is not None
        wraps = segment.end_register + onward != self.order[at].register
        return bool(segment.head.net) or not (wraps and stepped_back)

    def _may_step(self, before: Segment, after: Segment) -> bool:
        """A net register says nothing of order, so only the times of arrival can."""
        if after.head.net and before.end_register != after.register:
            edge = (after.start - before.start) // before.step
            forks = edge >= 0 and before.registers()[edge] == after.register
            far = before.end - after.start > _LONG_STEP_S
            if forks or far or not arrived_in_turn(before, after):
                return False
        return self.gauge.follows(before, after)

    def _ends_with_spike(self, segment: Segment) -> bool:
        """Whether one run's register jumped up, and `segment` is back where it was."""
        if len(self.order) < 2 or len(self.order[-1].runs) > 1:
            return False
        before, last = self.order[-2:]
        jumped = self.gauge.gain(before, last) is not None and not self.gauge.follows(before, last)
        return jumped and self.gauge.follows(before, segment)

    def without_excursions(self) -> list[Segment]:
        """A clock that was behind for a short while must not displace all that it covered."""
        order, at = self.order, 1
        while at < len(order):
            frontier, start = order[at - 1].end, order[at].start
            back = next((n for n in range(at, len(order)) if order[n].start >= frontier), at)
            if back > at and self.gauge.gain(order[at - 1], order[back]) is not None:
                displaced = sum(max(n.end - max(n.start, start), 0) for n in order[:at])
                if sum(each.end - each.start for each in order[at:back]) < displaced // 2:
                    self.strays += order[at:back]
                    del order[at:back]
            at += 1
        return order


def _contradictions(one: Segment, other: Segment) -> dict[Run, Run]:
    """The runs on the slots where they differ or, if no slot shows that, all that overlap."""
    comparable = (one.step, one.head.scale) == (other.step, other.head.scale)
    if not comparable or not len(times := differing(one, other)):
        start, end = max(one.start, other.start), min(one.end, other.end)
        times = np.arange(start, end, min(one.step, other.step))
    covering = defaultdict[int, list[list[Run]]](lambda: [[], []])
    for side, segment in enumerate((one, other)):
        for run in segment.runs:
            for time in times[slice(*times.searchsorted([run.start, run.end]))].tolist():
                covering[time][side].append(run)
    found = {}
    for ours, theirs in covering.values():
        found |= dict.fromkeys(ours, theirs[0]) | dict.fromkeys(theirs, ours[0])
    return found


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
