"""The features of a missing cell, from which trees estimate it and its interval.

Each baseline estimates every cell. Its residuals on either side of a gap, and other meters'
residuals during the gap, tell how far off it is inside. Levels are readings on an arcsinh scale, in
whole periods, and every meter has some.
"""

from collections.abc import Iterator

import numba
import numpy as np

from meterpress.algos.gaps.analogues import analogues
from meterpress.algos.gaps.around import SIDES, Around
from meterpress.algos.gaps.baselines import WEEK, Days, low_rank
from meterpress.algos.gaps.kriging import kriged
from meterpress.algos.gaps.levels import from_levels, to_levels
from meterpress.algos.gaps.masks import or_zero
from meterpress.algos.gaps.peers import from_peers, mean_sizes
from meterpress.base.arrays import Floats


def surroundings(levels: Floats, around: Around, first: Floats, period: int) -> list[Floats]:
    """The features that need no model, relative to a `first` guess by any method."""
    near = [around.bridged(levels), *around.sides(levels, SIDES)]
    near += [around.shifted(levels, days * period) for days in (-WEEK, -2, -1, 1, 2, WEEK)]
    near += [each[around.rows, around.columns % period] for each in _slot_quantiles(levels, period)]
    near.append(np.nanmin(levels, axis=1)[around.rows])
    return [
        *(each - first for each in near),
        first,
        mean_sizes(_surprises(levels))[around.rows],
        around.columns - around.before,
        around.after - around.columns,
        around.lengths,
        around.columns % period,
    ]


def first_guess(levels: Floats, around: Around, period: int) -> tuple[Floats, list[Floats]]:
    """The default method's first guess of each cell, and features from the guesses behind it."""
    days = Days(levels, period)
    usual = days.usual()
    fit = low_rank(levels, days.centres, usual, period)
    baselines = [fit, days.similar(fit), days.near(fit), days.weekly(fit)]
    residuals: list[Floats] = [levels - each for each in baselines]
    guesses: list[Floats] = [
        around.at(baseline) + or_zero(around.bridged(left))
        for baseline, left in zip(baselines, residuals, strict=True)
    ]
    linear = from_levels(levels)
    matches = list(analogues(levels, linear, around.places, period))
    smooth = np.mean(guesses, axis=0)
    first = smooth + or_zero(np.mean([each[1] for each in matches], axis=0) - smooth) / 2

    unusual, widths = (
        levels - usual,
        [max(period // 12, 2), max(period // 4, 3), period, 4 * period],
    )
    guesses += [smooth, *map(around.at, [usual, *baselines]), *_expected(linear, around, period)]
    guesses.append(around.at(usual) + kriged(unusual, around.places))
    guesses.extend(to_levels(around.means(linear, widths)))
    columns = [*(guess - first for guess in guesses), *around.means(unusual, widths)]
    for *estimates, weight in matches:
        columns += [weight, *(each - first for each in estimates)]
    for left in residuals[:2]:
        columns += [*around.sides(left, 2), mean_sizes(left)[around.rows]]
    for left in (_surprises(residuals[1]), residuals[3]):
        columns += from_peers(left, around)
    return first, columns


def _expected(linear: Floats, around: Around, period: int) -> Iterator[Floats]:
    """The levels of mean readings. Loads are skewed, so these lie above the means of levels."""
    days = Days(linear, period)
    usual, habit = days.usual(), _smoothed(days.usual(reach=60, weekday=5))
    for each in usual, _smoothed(_smoothed(usual)), habit:
        yield to_levels(around.at(each))
    for each in (usual + habit) / 2, np.broadcast_to(days.centres, linear.shape):
        here = each[around.rows, around.columns]
        yield to_levels(here + kriged(linear - each, around.places))


def _smoothed(values: Floats) -> Floats:
    smooth = 2 * values
    smooth[:, 1:-1] += values[:, :-2]
    smooth[:, 1:-1] += values[:, 2:]
    smooth[:, [0, -1]] *= 2
    return np.multiply(smooth, 0.25, out=smooth)


@numba.njit(cache=True, nogil=True)
def _surprises(values: Floats) -> Floats:
    """How far each value is from the line between its nearest known neighbours."""
    surprises = np.empty_like(values)
    for row, own in enumerate(values):
        before = last = -1
        for at, value in enumerate(own):
            surprises[row, at] = np.nan
            if not np.isnan(value):
                if before >= 0:
                    line = own[before] + (value - own[before]) * (last - before) / (at - before)
                    surprises[row, last] = own[last] - line
                before, last = last, at
    return surprises


def _slot_quantiles(levels: Floats, period: int) -> Iterator[Floats]:
    days = np.sort(levels.reshape(len(levels), -1, period), axis=1)
    last = (~np.isnan(days)).sum(axis=1, keepdims=True) - 1
    for share in (0.15, 0.5, 0.85):
        yield np.take_along_axis(days, (share * last).round().astype(int), axis=1)[:, 0]
