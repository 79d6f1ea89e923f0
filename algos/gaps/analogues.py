"""Analogues of a gap: the meter's readings at other times whose surroundings match the gap's."""

from collections.abc import Iterator

import numba
import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Floats, Integers

_KEPT, _SHARES = 24, (0.25, 0.5, 0.75)
# The weight of a reading in a match, by its distance from the gap.
_NEAR = np.array([2, 1, 0.5, 0.25], np.float32)
_WIDE = np.array([2, 1.4, 1, 0.7, 0.6, 0.5, 0.4, 0.4, 0.3, 0.3, 0.2, 0.2], np.float32)
# The difference that a missing reading counts as, and the floor that is added to every distance.
_UNKNOWN, _NEAR_ENOUGH = np.float32(1), np.float32(0.15)
_MOST_SLOTS = 2000


def analogues(levels: Floats, places: Integers, period: int) -> Iterator[NDArray[np.float32]]:
    """Three nearest-neighbour searches: at the same time of day, at any time, and near that time.

    The rows of `places` are the missing cells' meters and columns, in order, and the nearest read
    columns before and after them. Each search yields five rows: its matches' quartiles, their
    median once each match is shifted to meet the gap's edges, and their total weight.
    """

    def any_time(days: int, concentration: float) -> Floats:
        reach = min(days * period, _MOST_SLOTS, levels.shape[1])
        away = np.arange(-reach, reach + 1) / period
        return np.exp(concentration * np.cos(2 * np.pi * away) - np.abs(away) / days)

    reach = min(42, levels.shape[1] // period)
    days = np.arange(-reach, reach + 1)
    for stride, odds, context in (
        (period, np.exp(-np.abs(days) / 20) * (1 + (days % 7 == 0)), _NEAR),
        (1, any_time(14, 1), _NEAR),
        (1, any_time(28, 4), _WIDE),
    ):
        margin = len(odds) // 2 * stride + len(context) + 1
        padded = np.pad(levels.astype(np.float32), ((0, 0), (margin,) * 2), constant_values=np.nan)
        # A match's weight is its prior odds over the cube of its distance.
        costs = odds.astype(np.float32) ** (-1 / 3)
        yield _search(padded, places[0], places[1:] + margin, stride, costs, context).T


@numba.njit(cache=True, nogil=True)
def _search(
    levels: Floats, rows: Integers, places: Integers, stride: int, costs: Floats, context: Floats
) -> NDArray[np.float32]:
    """`costs` are of matches at each multiple of `stride` away, with 0 in the middle."""
    found = np.full((len(rows), len(_SHARES) + 2), np.nan, np.float32)
    shifts, distances = np.zeros(_KEPT, np.int64), np.zeros(_KEPT, np.float32)
    values, weights = np.empty((2, _KEPT), np.float32), np.empty((2, _KEPT), np.float32)
    for cell in range(len(rows)):
        own, (column, before, after) = levels[rows[cell]], places[:, cell]
        if not cell or rows[cell] != rows[cell - 1] or before != places[1, cell - 1]:
            _nearest(_distances(own, before, after, stride, costs, context), shifts, distances)
            shifts[:] = (shifts - len(costs) // 2) * stride
        count, late = 0, (column - before) / (after - before)
        for rank, shift in enumerate(shifts):
            value, weight = own[column + shift], 1 / distances[rank] ** 3
            if not np.isnan(value):
                left, right = own[before] - own[before + shift], own[after] - own[after + shift]
                levelled = value + left + late * (right - left)
                levelled = value if np.isnan(levelled) else levelled
                _insert(values[0], weights[0], count, value, weight)
                _insert(values[1], weights[1], count, levelled, weight)
                count += 1
        if count:
            for index, share in enumerate(_SHARES):
                found[cell, index] = _quantile(values[0], weights[0, :count], share)
            found[cell, -2] = _quantile(values[1], weights[1, :count], 0.5)
            found[cell, -1] = weights[0, :count].sum()
    return found


@numba.njit(cache=True, nogil=True)
def _distances(
    own: Floats, before: int, after: int, stride: int, costs: Floats, context: Floats
) -> Floats:
    """The distance of each candidate match; infinite if it has no reading at the gap's middle."""
    sums, total, reach = np.zeros_like(costs), np.float32(1e-6), len(costs) // 2 * stride
    for step, worth in enumerate(context):
        for at in (before - step, after + step):
            value, others = own[at], own[at - reach :]
            if not np.isnan(value):
                total += worth
                for index in range(len(sums)):
                    apart = abs(others[np.uint64(index * stride)] - value)
                    sums[index] += worth * (_UNKNOWN if np.isnan(apart) else apart)
    others = own[(before + after) // 2 - reach :]
    for index in range(len(sums)):
        distance = (sums[index] / total + _NEAR_ENOUGH) * costs[index]
        lost = np.isnan(others[np.uint64(index * stride)])
        sums[index] = np.float32(np.inf) if lost else distance
    return sums


@numba.njit(cache=True, nogil=True)
def _nearest(distances: Floats, indices: Integers, least: Floats) -> None:
    """The smallest distances. Going outwards from the middle finds good ones early."""
    least[:], indices[:], middle = np.inf, len(distances) // 2, len(distances) // 2
    for away in range(1, middle + 1):
        for index in (middle - away, middle + away):
            if distances[index] < least[-1]:
                _insert(least, indices, len(least) - 1, distances[index], index)


@numba.njit(cache=True, nogil=True, inline="always")
def _insert(keys: Floats, others: Floats | Integers, count: int, key: float, other: float) -> None:
    while count and keys[count - 1] > key:
        keys[count], others[count] = keys[count - 1], others[count - 1]
        count -= 1
    keys[count], others[count] = key, other


@numba.njit(cache=True, nogil=True, inline="always")
def _quantile(values: Floats, weights: Floats, share: float) -> float:
    left, index = share * weights.sum(), 0
    while left > weights[index] and index < len(weights) - 1:
        left -= weights[index]
        index += 1
    return float(values[index])
