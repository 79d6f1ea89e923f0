"""Analogues of a gap: the meter's readings at other times whose surroundings match the gap's."""

from collections.abc import Iterator

import numba
import numpy as np
from numpy import float32

from meterpress.algos.gaps.levels import to_levels
from meterpress.base.arrays import Floats, Integers, Longs
from meterpress.base.kernels import inlined
from meterpress.base.vectors import (
    LANES,
    any_below,
    distance,
    lesser,
    load,
    repeated,
    store,
    times_plus,
    where_below,
)

_KEPT, _ROOM, _SHARES = 24, 2 * LANES, (0.25, 0.5, 0.75)
# The weight of a reading in a match, by its distance from the gap.
_NEAR = np.array([2, 1, 0.5, 0.25], float32)
_WIDE = np.array([2, 1.4, 1, 0.7, 0.6, 0.5, 0.4, 0.4, 0.3, 0.3, 0.2, 0.2], float32)
# The most that a difference counts, as a missing reading does, and the floor under every distance.
_UNLIKE, _NEAR_ENOUGH, _FAR = float32(1.5), float32(0.15), float32(np.inf)
_MOST_RUNS = 128


def analogues(levels: Floats, linear: Floats, places: Integers, period: int) -> Iterator[Floats]:
    """Three nearest-neighbour searches: at the same time of day, at any time, and near that time.

    `linear` has the scaled readings behind the `levels`, and `places` are those of an `Around`.
    Each search yields six rows: its matches' quartiles, their median once each match is shifted to
    meet the gap's edges, their mean, and their total weight.
    """
    reach = min(42 * period, levels.shape[1])
    shifts = np.arange(-reach, reach + 1)
    days = np.abs(shifts) / period

    def any_time(most: int, concentration: float) -> Floats:
        return np.exp(concentration * np.cos(2 * np.pi * days) - days / most) * (days <= most)

    margin = LANES + len(_WIDE) + 1
    padded, linear = (
        np.pad(each, ((0, 0), (margin, margin)), constant_values=np.nan)
        for each in (levels, linear)
    )
    for odds, context in (
        (np.exp(-days / 20) * (1 + (days % 7 == 0)) * (shifts % period == 0), _NEAR),
        (any_time(14, 1), _NEAR),
        (any_time(28, 4), _WIDE),
    ):
        firsts, costs = _runs(odds * (shifts != 0))
        found = _search(
            padded, linear, places[0], places[1:] + margin, firsts - reach, costs, context
        )
        found[-2] = to_levels(found[-2])
        yield found


def _runs(odds: Floats) -> tuple[Longs, Floats]:
    """The likeliest runs of `LANES` candidates, best first: where each begins, and their costs.

    A match's weight is its prior odds over the cube of its distance.
    """
    runs = np.pad(odds, (0, -len(odds) % LANES)).reshape(-1, LANES)
    best = np.argsort(-runs.sum(axis=1), kind="stable")[: min(runs.any(axis=1).sum(), _MOST_RUNS)]
    with np.errstate(divide="ignore"):
        return best * LANES, (runs[best] ** (-1 / 3)).astype(float32)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _search(
    levels: Floats, linear: Floats, rows: Integers, places: Integers, firsts: Longs, costs: Floats,
    context: Floats,
) -> Floats:  # fmt: skip
    found = np.empty((len(_SHARES) + 3, len(rows)), float32)
    distances, shifts = np.empty(_ROOM + 1, float32), np.zeros(_ROOM + 1, float32)
    values, levelled = np.zeros(_ROOM, float32), np.zeros(_ROOM, float32)
    weights, scratch = np.zeros(_ROOM, float32), np.empty(_ROOM, float32)
    sides = np.empty((len(context), 4), float32)
    for cell, row in enumerate(rows):
        own, column, before, after = levels[row], places[0, cell], places[1, cell], places[2, cell]
        if not cell or row != rows[cell - 1] or before != places[1, cell - 1]:
            _nearest(own, before, after, firsts, costs, context, distances, shifts, sides, scratch)
        count, total, mean = 0, float32(0), float32(0)
        late = float32((column - before) / (after - before))
        for rank in range(1, _KEPT + 1):
            shift, apart = int(shifts[rank]), distances[rank]
            value = _at(own, column + shift)
            if apart < _FAR and not np.isnan(value):
                left = own[before] - _at(own, before + shift)
                right = own[after] - _at(own, after + shift)
                moved = value + left + late * (right - left)
                values[count], levelled[count] = value, value if np.isnan(moved) else moved
                weights[count] = float32(1) / (apart * apart * apart)
                total += weights[count]
                mean += weights[count] * linear[row, column + shift]
                count += 1
        _weigh_below(values, weights, count, scratch)
        for index, share in enumerate(_SHARES):
            found[index, cell] = _highest_within(values, scratch, count, float32(share * total))
        _weigh_below(levelled, weights, count, scratch)
        found[-3, cell] = _highest_within(levelled, scratch, count, float32(total / 2))
        found[-2, cell], found[-1, cell] = mean / total, total
    return found


@inlined
def _at(own: Floats, column: int) -> float32:
    """Both ends of `own` are NaN."""
    return own[min(max(column, 0), len(own) - 1)]


@inlined
def _nearest(
    own: Floats, before: int, after: int, firsts: Longs, costs: Floats, context: Floats,
    distances: Floats, shifts: Floats, sides: Floats, scratch: Floats,
) -> None:  # fmt: skip
    """The least `distances` in order from index 1, and their `shifts`.

    A match must have a reading at the gap's middle, and may not reach beyond the padding.
    `sides` gets the readings before and after the gap, and then their weights.
    """
    for rank in range(len(distances)):
        distances[rank] = _FAR if rank else -_FAR
    total, far, unlike, none = (
        float32(1e-6),
        repeated(_FAR),
        repeated(_UNLIKE),
        repeated(float32(0)),
    )
    for step, worth in enumerate(context):
        for side, at in enumerate((before - step, after + step)):
            sides[step, side], sides[step, 2 + side] = own[at], 0 if np.isnan(own[at]) else worth
            total += sides[step, 2 + side]
    for run, first in enumerate(firsts):
        if before + first < len(context) or after + first + len(context) + LANES > len(own):
            continue
        left, right = repeated(_NEAR_ENOUGH * total), none
        for step in range(len(context)):
            apart = distance(load(own, before - step + first), repeated(sides[step, 0]))
            left = times_plus(lesser(apart, unlike), repeated(sides[step, 2]), left)
            apart = distance(load(own, after + step + first), repeated(sides[step, 1]))
            right = times_plus(lesser(apart, unlike), repeated(sides[step, 3]), right)
        cost = load(costs, run * LANES)
        sums = times_plus(times_plus(left, repeated(float32(1)), right), cost, none)
        sums = where_below(load(own, (before + after) // 2 + first), far, sums, far)
        if any_below(sums, repeated(distances[_KEPT])):
            store(scratch, 0, sums)
            for lane in range(LANES):
                if scratch[lane] < distances[_KEPT]:
                    _insert(distances, shifts, scratch[lane], float32(first + lane))
    for rank in range(len(distances)):
        distances[rank] /= total


@inlined
def _insert(keys: Floats, others: Floats, key: float32, other: float32) -> None:
    """Into sorted `keys`, without a branch: each lane keeps its own, or takes the one below."""
    new = repeated(key)
    for first in (LANES, 0):
        below, here = load(keys, first), load(keys, first + 1)
        kept = where_below(new, here, repeated(other), load(others, first + 1))
        store(others, first + 1, where_below(new, below, load(others, first), kept))
        store(keys, first + 1, where_below(new, below, below, where_below(new, here, new, here)))


@inlined
def _weigh_below(values: Floats, weights: Floats, count: int, below: Floats) -> None:
    """For each value, the weight of those that are lower. This stands in for a sort."""
    none, one = repeated(float32(0)), repeated(float32(1))
    for first in (0, LANES):
        sums, own = none, load(values, first)
        for other in range(count):
            is_lower = where_below(repeated(values[other]), own, one, none)
            sums = times_plus(is_lower, repeated(weights[other]), sums)
        store(below, first, sums)


@inlined
def _highest_within(values: Floats, below: Floats, count: int, weight: float32) -> float32:
    """A weighted quantile: the highest value that has less than `weight` below it."""
    highest = -_FAR
    for index in range(count):
        value = values[index]
        highest = max(highest, value if below[index] < weight else -_FAR)
    return highest if count else float32(np.nan)
