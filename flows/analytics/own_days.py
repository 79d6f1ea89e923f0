"""Filling days for classing them, from their own meter alone, so that no other sways a label."""

import numba
import numpy as np

from meterpress.algos.gaps.masks import runs
from meterpress.base.arrays import Floats, Integers, Longs, Mask
from meterpress.readings.windows import Windows

# A gap longer than this share of a window would show as a straight line, which no load makes.
_LONG_GAP = 1 / 24
_NEARBY_WINDOWS = 28


def fill_from_own_days(days: Windows, copy_long_gaps: bool) -> Floats:
    """The windows' readings, with straight lines across gaps.

    With `copy_long_gaps`, a long gap gets the readings of the meter's most similar nearby window.
    """
    values, length = days.values.copy(), days.grid.length
    edges = np.flatnonzero(np.diff(days.meters, prepend=-1, append=-1))
    firsts = days.keys["start"].to_physical().to_numpy() // days.grid.interval
    for meter in np.flatnonzero(np.logical_or.reduceat(days.missing.any(axis=1), edges[:-1])):
        own = slice(edges[meter], edges[meter + 1])
        rows, gaps = values[own], days.missing[own]
        if gaps.all():
            rows[:] = 0
            continue
        slots: Longs = firsts[own, None] + np.arange(length)
        rows[gaps] = np.interp(slots[gaps], slots[~gaps], rows[~gaps])
        if copy_long_gaps:
            found = np.column_stack(runs(gaps))
            _copy_gaps(rows, gaps, found[found[:, 2] > max(_LONG_GAP * length, 1)])
    return values


@numba.njit(cache=True, nogil=True)
def _copy_gaps(rows: Floats, gaps: Mask, chosen: Integers) -> None:
    """`chosen` has each gap's day, first slot and length."""
    straight = rows.copy()
    for day, first, count in chosen:
        other = _most_similar(straight, gaps, day, first, first + count)
        rows[day, first : first + count] = straight[other, first : first + count]


@numba.njit(cache=True, nogil=True)
def _most_similar(rows: Floats, gaps: Mask, day: int, first: int, last: int) -> int:
    """Of the nearby days that read most of those slots, or `day` itself if none did."""
    best, least = day, np.inf
    for other in range(max(day - _NEARBY_WINDOWS, 0), min(day + _NEARBY_WINDOWS + 1, len(rows))):
        if 2 * gaps[other, first:last].sum() >= last - first:
            continue
        distance = 0.0
        for slot in range(rows.shape[1]):
            if not gaps[day, slot]:
                distance += abs(rows[day, slot] - rows[other, slot])
        if distance < least:
            best, least = other, distance
    return best
