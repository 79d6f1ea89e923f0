"""Gives each step of a predictor's program a unit, and a time within the pipeline."""

from collections.abc import Iterator
from enum import Enum
from itertools import count
from typing import Any

from meterpress.quant.exact.spec import FEATURE, Op, Spec
from meterpress.rtl.exact.folded.history import READ_CYCLES
from meterpress.rtl.exact.folded.search import plan_lanes, search_end
from meterpress.rtl.exact.folded.slots import LEAST_PERIOD
from meterpress.rtl.exact.ports import SYMBOL
from meterpress.rtl.exact.pruning import Pruned


class Kind(Enum):
    """A kind of unit, which can start a step in every cycle.

    It has the cycles from a step's start until its value is held, that value's shape, and its
    operations.
    """

    RECALL = READ_CYCLES + 3, SYMBOL, (Op.BACK, Op.MATCH)
    ARITHMETIC = 4, SYMBOL, (Op.MIN, Op.MAX, Op.PLUS, Op.MINUS, Op.MEAN)
    LOGARITHM = 7, FEATURE.bits, (Op.APART, Op.ABOVE, Op.DIFFERS)
    AVERAGE = 2, FEATURE.bits, (Op.AVERAGE,)

    def __init__(self, cycles: int, shape: Any, ops: tuple[Op, ...]) -> None:
        self.cycles, self.shape, self.ops = cycles, shape, ops


_KINDS = {op: kind for kind in Kind for op in kind.ops}


class Timetable:
    """The fewest lanes and units that take a slot in `cycles`, which is at least LEAST_PERIOD.

    The search comes first. Each step then starts as soon as its operands are held and a unit is
    free in that cycle of the period. The features leave last, `width` to a beat.
    """

    def __init__(self, spec: Spec, length: int, cycles: int) -> None:
        self.pruned = pruned = Pruned(spec, length)
        kinds = [_KINDS.get(step.op) for step in pruned.needed.values()]
        # Beyond this, a longer period would save nothing.
        reads = sum(len(lane.ages) for lane in plan_lanes(pruned, length, cycles))
        enough = max(LEAST_PERIOD, reads + 1, len(pruned.features), *map(kinds.count, Kind))
        self.period = period = min(cycles, enough)
        self.lanes = plan_lanes(pruned, length, period)

        self.units = {
            kind: [dict[int, int]() for _ in range(-(-kinds.count(kind) // period))]
            for kind in Kind
        }
        """For each unit, the steps that it starts, by their times."""
        searched, held = search_end(self.lanes), dict[int, int]()
        for number, step in pruned.needed.items():
            held[number] = max([searched, *(held[each] for each in step.operands)])
            if kind := _KINDS.get(step.op):
                time, unit = next(self._openings(kind, held[number]))
                unit[time], held[number] = number, time + kind.cycles

        self.width = -(-len(pruned.features) // period)
        self.beats = -(-len(pruned.features) // self.width)
        self.first_beat = max(held[n] - at // self.width for at, n in enumerate(pruned.features))
        """The time at which the first features are read. A beat follows in each cycle."""
        self.centres = max(held[each] for each in pruned.centres)
        """The time at which the centres are read."""

    @property
    def latency(self) -> int:
        """The cycles from a slot's start until the last of its values is read."""
        starts = [time for units in self.units.values() for unit in units for time in unit]
        return max(self.first_beat + self.beats, self.centres, *starts)

    def _openings(self, kind: Kind, earliest: int) -> Iterator[tuple[int, dict[int, int]]]:
        for time in count(earliest):
            for unit in self.units[kind]:
                if all((time - other) % self.period for other in unit):
                    yield time, unit
