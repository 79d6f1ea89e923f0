"""The search for matches and extremes, by a chain of lanes that each read a symbol a cycle.

A lane reads its candidates' symbols from the newest to the oldest, so candidates of consecutive
ages share all reads but one. It starts from the matches and extremes that the lane before it found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Signal, Value

from meterpress.quant.exact.spec import COMPARED, Candidate, Op
from meterpress.rtl.dataflow.delays import Delays
from meterpress.rtl.exact.arithmetic import PRODUCT_CYCLES, added, flipped_if, multiplied
from meterpress.rtl.exact.folded.history import READ_CYCLES, History
from meterpress.rtl.exact.folded.timeline import Held, Timeline
from meterpress.rtl.exact.matcher import DISTANCE_BITS, keep_nearest, match_layout
from meterpress.rtl.exact.ports import SYMBOL
from meterpress.rtl.exact.pruning import Pruned
from meterpress.rtl.streams import no_reset, register

# From a read to the weighted sum of differences that it completes, and to that times its factor.
_SUM_CYCLES = READ_CYCLES + 2
_DISTANCE_CYCLES = _SUM_CYCLES + PRODUCT_CYCLES


class Match(NamedTuple):
    age: Held
    distance: Held
    """As the program reads it."""


@dataclass
class Lane:
    """Reads `ages` from the time `start` on. `compared` has the candidate that a read completes."""

    start: int
    ages: list[int] = field(default_factory=list)
    compared: dict[int, Candidate] = field(default_factory=dict)

    @property
    def end(self) -> int:
        return self.start + len(self.ages)

    def lacking(self, ages: list[int]) -> list[int]:
        """What must still be read for the reads to end with `ages`."""
        shared = max(n for n in range(len(ages)) if self.ages[len(self.ages) - n :] == ages[:n])
        return ages[shared:]


def plan_lanes(pruned: Pruned, length: int, period: int) -> list[Lane]:
    """Each lane keeps one cycle of the period free, to take over from the lane before."""
    lanes: list[Lane] = []

    def read(ages: list[int]) -> Lane:
        if not lanes or len(lanes[-1].ages) + len(lanes[-1].lacking(ages)) >= period:
            lanes.append(Lane(lanes[-1].end + 1 if lanes else 0))
        lanes[-1].ages += lanes[-1].lacking(ages)
        return lanes[-1]

    for candidate in pruned.candidates if pruned.matches else ():
        if candidate.slots + COMPARED < length:
            lane = read(list(range(candidate.slots, candidate.slots + COMPARED + 1)))
            lane.compared[lane.end - 1] = candidate
    for candidate in pruned.candidates if _extremes(pruned) else ():
        if not any(candidate.slots in lane.ages for lane in lanes):
            read([candidate.slots])
    return lanes


def search_end(lanes: Sequence[Lane]) -> int:
    """The time from which all that they find is held."""
    return lanes[-1].end + _DISTANCE_CYCLES + 1 if lanes else 0


def _extremes(pruned: Pruned) -> list[Op]:
    return [op for op, _, _ in pruned.needed.values() if op in (Op.LEAST, Op.GREATEST)]


class Search:
    """Builds the lanes. They find the `matches`, and the `extremes` that the program uses."""

    def __init__(
        self,
        m: Module,
        timeline: Timeline,
        history: History,
        pruned: Pruned,
        lanes: Sequence[Lane],
        place: Held,
        latest: Sequence[Held],
    ) -> None:
        self._m, self._timeline, self._latest = m, timeline, latest
        self._match = match_layout(pruned.length)
        self._ages = {each.slots for each in pruned.candidates}
        best: list[Any] = [Const(-1, self._match.size)] * pruned.matches
        extremes = {op: timeline.at(latest[0], READ_CYCLES - 1) for op in _extremes(pruned)}
        for number, lane in enumerate(lanes):
            name, reads = f"lane{number}", len(lane.ages)
            age = timeline.table(f"{name}_age", dict(enumerate(lane.ages, lane.start)))
            symbol, known = history.read(name, timeline.at(place, lane.start, reads), age)
            extremes = {
                op: self._extreme(name, lane, op, before, symbol, known)
                for op, before in extremes.items()
            }
            best = self._ranked(name, lane, best, symbol, known)

        end = lanes[-1].end
        self.extremes = {
            op: timeline.hold(op.name.lower(), value, end + READ_CYCLES)
            for op, value in extremes.items()
        }
        self.matches = [
            Match(
                timeline.hold(f"match{rank}_age", match.age, end + _DISTANCE_CYCLES),
                timeline.hold(f"distance{rank}", match.distance[2:], end + _DISTANCE_CYCLES),
            )
            for rank, match in enumerate(best)
        ]

    def _extreme(
        self, name: str, lane: Lane, op: Op, before: Value, symbol: Value, known: Value
    ) -> Signal:
        m, start = self._m, lane.start + READ_CYCLES
        flags = {time: age in self._ages for time, age in enumerate(lane.ages, start)}
        name = f"{name}_{op.name.lower()}"
        counts = self._timeline.table(f"{name}_counts", flags, idle=0) & known
        extreme, opening = no_reset(name, SYMBOL), self._timeline.pulse(start - 1)
        with m.If(opening):
            m.d.sync += extreme.eq(before)
        with m.Elif(counts & (symbol < extreme if op == Op.LEAST else extreme < symbol)):
            m.d.sync += extreme.eq(symbol)
        return extreme

    def _summed(self, name: str, lane: Lane, symbol: Value) -> Signal:
        """The distance that the read completes, before its factor."""
        m, total = self._m, Const(0)
        for term, latest in enumerate(self._latest):
            other = self._timeline.at(latest, lane.start + READ_CYCLES, len(lane.ages))
            difference = register(m, symbol - other, f"{name}_difference{term}")
            sign = difference[-1]
            # Each difference weighs half as much as the one before. The 1 in the second becomes 2.
            doubled = Cat(Const(term == 1, 1), total)
            total = added(doubled, flipped_if(difference[:-1], sign), sign)
            total = register(m, total[: SYMBOL.width + 1 + term], f"{name}_total{term}")
        return total

    def _ranked(
        self, name: str, lane: Lane, before: list[Any], symbol: Value, known: Value
    ) -> list[Any]:
        """The nearest of `before` and of the lane's candidates."""
        m, timeline = self._m, self._timeline
        best = [
            Signal(self._match, name=f"{name}_match{rank}", reset_less=True)
            for rank in range(len(before))
        ]

        def column(title: str, lag: int, numbers: list[int], idle: int | None = None) -> Value:
            times = (time + lag for time in lane.compared)
            return timeline.table(f"{name}_{title}", dict(zip(times, numbers, strict=True)), idle)

        if candidates := lane.compared.values():
            total = self._summed(name, lane, symbol)
            knowns = no_reset(f"{name}_knowns", COMPARED + 1)
            m.d.sync += knowns.eq(Cat(known, knowns))
            completes = column("completes", READ_CYCLES + 1, [1] * len(candidates), idle=0)
            possible = register(m, completes & knowns.all(), f"{name}_all_known")
            possible &= total[DISTANCE_BITS:] == 0
            factor = column("factor", _SUM_CYCLES, [each.factor for each in candidates])
            distance = multiplied(m, f"{name}_distance", factor, total[:DISTANCE_BITS])
            possible = Delays(m, possible, f"{name}_possible")[PRODUCT_CYCLES]
            age = column("candidate", _DISTANCE_CYCLES, [each.slots for each in candidates])
            keep_nearest(m, best, age, distance, possible)
        opening = timeline.pulse(lane.start + _DISTANCE_CYCLES - 1)
        with m.If(opening):
            m.d.sync += [own.eq(given) for own, given in zip(best, before, strict=True)]
        return best
