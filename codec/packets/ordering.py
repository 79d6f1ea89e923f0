"""The order in which a series' segments were measured, whatever their clocks say."""

from collections import defaultdict

import numpy as np

from meterpress.codec.packets.segments import (
    Gauge,
    Run,
    Segment,
    arrived_in_turn,
    differing,
)

# What seems to step back further than this is more likely a packet that came late.
_LONG_STEP_S = 86_400


class History:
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
        elif in_time and self._ends_with_dip(segment):
            self.strays.append(order.pop())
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
            gain(before, segment) if before else None,
            gain(segment, after) if after else None,
            gain(before, after) if before and after else None,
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

    def _ends_with_dip(self, segment: Segment) -> bool:
        """Whether what looked like a reset was a fault, since `segment` has jumped back."""
        if len(self.order) < 2:
            return False
        (before, last), follows = self.order[-2:], self.gauge.follows
        fell = self.gauge.gain(before, last) is None and last.register < before.end_register
        return fell and not follows(last, segment) and follows(before, segment)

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
    found: dict[Run, Run] = {}
    for ours, theirs in covering.values():
        found |= dict.fromkeys(ours, theirs[0]) | dict.fromkeys(theirs, ours[0])
    return found
