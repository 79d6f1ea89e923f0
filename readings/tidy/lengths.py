"""How long each reading lasts, from the steps between stamps, where the file does not say.

A step that is longer than its neighbours is either a longer reading or a reading and a gap. It is
a longer reading if it is one of a stretch that randomly missing readings cannot explain.
"""

import numba
import numpy as np
import polars as pl

from meterpress.base.arrays import Longs, Mask
from meterpress.base.intervals import HIGH_RATE_BELOW
from meterpress.readings.order import series_starts, times_of

# A stretch sets an interval if it has this many steps of it, and is this unlikely by chance.
_ENOUGH_STEPS, _BY_CHANCE = 6, 1e-6
_MOST_INTERVALS = 16
# A stamp may be this late, as a share of the interval, before a gap is taken to precede it.
_LATE = 1.25
# A meter is polled irregularly if over this share of its steps are irregular. Its readings then
# last until the next one, up to a multiple of the steps' 95th percentile.
_IRREGULAR_SHARE, _ENOUGH_POLLS, _HOLD = 0.25, 64, 1.5
_SAMPLE = 1 << 16


def infer_lengths(rows: pl.DataFrame, at_end: bool = False) -> int | Longs:
    """Each sorted row's length; or one number if all have the same, which is 0 if it is unknown.

    With `at_end`, stamps mark the ends of their readings.
    """
    steps = _steps(rows)
    inner = steps[:_SAMPLE] if steps[:_SAMPLE].any() else steps
    if not len(inner := inner[inner > 0]):
        return 0
    values, counts = np.unique(inner, return_counts=True)
    common = int(values[counts.argmax()])
    present = rows["value"].is_not_null().to_numpy()
    read_steps = steps if present.all() else _steps(rows.filter(present))
    if _only_gaps(steps, common) and (read_steps is steps or _only_gaps(read_steps, common)):
        return common
    times, starts = times_of(rows), series_starts(rows)
    if at_end:
        lengths = _lengths(-times[::-1], present[::-1].copy(), len(times) - starts[::-1], common)
        lengths = lengths[::-1]
    else:
        lengths = _lengths(times.copy(), present.copy(), starts, common)
    return int(lengths[0]) if (lengths == lengths[0]).all() else lengths


def _steps(rows: pl.DataFrame) -> Longs:
    """From each stamp to the next, with 0 between two series."""
    steps = np.diff(times_of(rows))
    steps[series_starts(rows)[1:-1] - 1] = 0
    return steps


def _only_gaps(steps: Longs, common: int) -> bool:
    """Whether every other step is plainly a gap. Clean data then needs no compiled kernel."""
    others = np.flatnonzero(steps != common)
    others = others[steps[others] != 0]
    if len(others) and (common < HIGH_RATE_BELOW or (steps[others] % common).any()):
        return False
    reach = _ENOUGH_STEPS - 1
    return not (others[reach:] - others[:-reach] == reach).any()


@numba.njit(cache=True, nogil=True)
def _lengths(times: Longs, present: Mask, starts: Longs, common: int) -> Longs:
    lengths = np.empty(len(times), np.int64)
    for series in range(len(starts) - 1):
        first, last = starts[series], starts[series + 1]
        read = np.flatnonzero(present[first:last]) + first
        steps = np.diff(times[read])
        intervals = _established(steps)
        if len(steps) and intervals.max():
            usual = intervals[np.argmax(intervals > 0)]
        else:
            usual = _typical(np.diff(times[first:last]), common)
        lengths[first:last] = usual
        if len(read):
            lengths[read] = _covered(steps, intervals, usual)
            # An empty row has the length of the reading before it.
            for row in range(read[0] + 1, last):
                if not present[row]:
                    lengths[row] = lengths[row - 1]
    return lengths


@numba.njit(cache=True, nogil=True)
def _typical(steps: Longs, common: int) -> int:
    """The interval of a series in which no stretch sets one. A short one follows the table's."""
    if len(steps) < _ENOUGH_STEPS and not (steps % common).any():
        return common if not len(steps) else min(common, int(steps.min()))
    if not (steps % steps.min()).any():
        return int(steps.min())
    return int(np.sort(steps)[(len(steps) - 1) // 2])


@numba.njit(cache=True, nogil=True)
def _established(steps: Longs) -> Longs:
    """The interval that holds at each step, or 0. Longer intervals are looked for first."""
    intervals = np.zeros(len(steps), np.int64)
    if not len(steps):
        return intervals
    least = steps.min()
    others = np.sort(steps[steps != least])
    edges = np.flatnonzero(np.diff(np.concatenate((steps[:1] * 0, others, steps[:1] * 0))))
    counts = np.diff(edges)
    commonest = np.argsort(-counts)[:_MOST_INTERVALS]
    for at in np.sort(commonest[counts[commonest] >= _ENOUGH_STEPS])[::-1]:
        _claim(steps, others[edges[at]], intervals)
    _claim(steps, int(least), intervals)
    return intervals


@numba.njit(cache=True, nogil=True)
def _claim(steps: Longs, interval: int, intervals: Longs) -> None:
    """Give `interval` to each stretch of its multiples, from its first such step to its last."""
    fits = np.zeros(len(steps) + 2, np.int8)
    for at, step in enumerate(steps):
        fits[at + 1] = step == interval or (step > interval and step % interval == 0)
    edges = np.flatnonzero(np.diff(fits))
    stretches, misfits = len(edges) // 2, len(steps) - np.count_nonzero(fits)
    # How often a multiple follows any other step is how often chance would make one.
    chance = stretches / (misfits + 1) if misfits else 0.0
    for stretch in range(stretches):
        start = edges[2 * stretch]
        equal = np.flatnonzero(steps[start : edges[2 * stretch + 1]] == interval) + start
        if len(equal) >= _ENOUGH_STEPS and stretches * chance ** (len(equal) - 1) < _BY_CHANCE:
            for at in range(equal[0], equal[-1] + 1):
                intervals[at] = intervals[at] or interval


@numba.njit(cache=True, nogil=True)
def _covered(steps: Longs, intervals: Longs, usual: int) -> Longs:
    """How much of each step its reading covers, and then the last reading's length."""
    lengths = np.empty(len(steps) + 1, np.int64)
    irregular = 0
    for at, step in enumerate(steps):
        lengths[at] = usual = intervals[at] or usual
        if step != usual:
            # Stamps in whole seconds are multiples of a second, however irregular they are.
            fast = usual < HIGH_RATE_BELOW and len(steps) >= _ENOUGH_POLLS
            irregular += fast or step % usual != 0
    polled = irregular > _IRREGULAR_SHARE * len(steps)
    hold = _HOLD * np.sort(steps)[int(0.95 * (len(steps) - 1))] if polled else 0.0
    median = np.sort(steps)[(len(steps) - 1) // 2] if polled else 0
    for at, step in enumerate(steps):
        if step <= max(hold, _LATE * lengths[at]):
            lengths[at] = step
        elif polled and not intervals[at]:
            lengths[at] = median
    lengths[-1] = min(usual, lengths[-2]) if len(steps) else usual
    return lengths
