"""The specifications that `train --predictor` names."""

from functools import partial
from typing import NamedTuple

from meterpress.quant.exact.spec import DAYS, Candidate, Expression, Op, Spec

ZERO, LAST = Expression(Op.CONSTANT), Expression(Op.LAST)
LEAST, GREATEST = Expression(Op.LEAST), Expression(Op.GREATEST)
smaller, larger = partial(Expression, Op.MIN), partial(Expression, Op.MAX)
plus, minus = partial(Expression, Op.PLUS), partial(Expression, Op.MINUS)
average = partial(Expression, Op.AVERAGE)
apart, differs = partial(Expression, Op.APART), partial(Expression, Op.DIFFERS)
match, distance = partial(Expression, Op.MATCH), partial(Expression, Op.DISTANCE)


def back(slots: int, days: int = 0) -> Expression:
    return Expression(Op.BACK, days, slots)


def above(value: Expression, other: Expression = LAST) -> Expression:
    return Expression(Op.ABOVE, value, other)


def in_order(values: list[Expression]) -> list[Expression]:
    """Seven values, sorted by a network of 16 comparisons."""
    pairs = "06 23 45 02 14 36 01 25 34 12 46 23 45 12 34 56"
    values = list(values)
    for low, high in (map(int, pair) for pair in pairs.split()):
        a, b = values[low], values[high]
        values[low], values[high] = smaller(a, b), larger(a, b)
    return values


def _candidates(recent: int, offsets: tuple[int, ...]) -> list[Candidate]:
    """The latest slots, and those around this one on each earlier day. Nearer ones count more."""
    latest = [Candidate(0, slots, min(4 + slots // 3, 12)) for slots in range(1, recent + 1)]
    days = range(1, DAYS + 1)
    return latest + [Candidate(day, n, 4 + abs(n)) for n in offsets for day in days]


def _week(slots: int = 0) -> list[Expression]:
    return [back(slots, day) for day in range(1, DAYS + 1)]


def small() -> Spec:
    yesterday, step = back(0, 1), apart(LAST, back(2))
    features = [
        *map(above, (back(2), back(3), match(0), match(1), LEAST, GREATEST, yesterday)),
        *(step, apart(back(2), back(3)), apart(match(0), match(1)), apart(LAST, ZERO)),
        *(apart(distance(0), ZERO), average(step, 3), average(apart(LAST, LEAST), 6)),
        *map(Expression, (Op.FRESH, Op.DAYS)),
    ]
    centres = [LAST, LAST, LEAST, yesterday, match(0), match(1)]
    # One factor for all is cheaper on a meter, and here costs no bytes.
    candidates = [each._replace(factor=4) for each in _candidates(16, (0, -1, 1))]
    return Spec.of(features, centres, candidates)


def large() -> Spec:
    week, step = in_order(_week()), apart(LAST, back(2))
    median, earlier = week[3], in_order(_week(1))[3]
    matches = [match(rank) for rank in range(6)]
    usual = plus(LAST, minus(median, earlier))
    yesterday = [back(slots, 1) for slots in (-1, 0, 1)]
    features = [
        *(above(back(slots)) for slots in range(2, 9)),
        *(apart(back(slots), back(slots + 1)) for slots in (2, 3)),
        *map(above, (*matches, LEAST, GREATEST, *yesterday, median, earlier, week[0], week[6])),
        *(apart(distance(rank), ZERO) for rank in (0, 1, 5)),
        *(apart(matches[0], matches[1]), apart(matches[0], matches[2]), apart(week[1], week[5])),
        *(above(usual), above(LAST, ZERO), step, apart(matches[0], median)),
        *(average(step, 2), average(step, 4), average(step, 9), average(differs(LAST, back(2)), 8)),
        *(average(apart(LAST, earlier), 6), average(apart(LAST, LEAST), 7)),
        *map(Expression, (Op.POSITION, Op.FRESH, Op.DAYS, Op.COARSENESS, Op.REACH)),
    ]
    centres = [LAST, LAST, back(2), LEAST, usual, median]
    return Spec.of(features, [*centres, *matches], _candidates(64, (0, -1, 1, -2, 2)))


class Preset(NamedTuple):
    """A specification, with the size of its network and of a batch that trains it."""

    spec: Spec
    hidden: int
    weight_bits: int
    batch: int


PRESETS = {"small": Preset(small(), 12, 8, 512), "large": Preset(large(), 40, 6, 1024)}
