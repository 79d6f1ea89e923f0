"""The features of a missing cell, from which trees estimate it and its interval.

Each baseline estimates every cell. Its residuals on either side of a gap, and other meters'
residuals during the gap, tell how far off it is inside. Levels are readings on an arcsinh scale, in
whole periods, and every meter has some.
"""

from collections.abc import Iterator

import numba
import numpy as np

from meterpress.algos.gaps.analogues import analogues
from meterpress.algos.gaps.low_rank import LowRank
from meterpress.algos.gaps.masks import neighbours
from meterpress.base.arrays import Floats, Integers, Mask

_WEEK = 7
_PEERS = 8
_SIDES = 3


class Around:
    """Samples a matrix at the missing cells, or at the nearest read cells on either side."""

    def __init__(self, levels: Floats, cells: Mask) -> None:
        self._length, flat = levels.shape[1], np.flatnonzero(cells)
        self.rows, self.columns = np.divmod(flat, self._length)
        self._sides = []
        for table in neighbours(~np.isnan(levels)):
            columns, side = self.columns, []
            for _ in range(_SIDES):
                columns = table.take(self._place(columns)[0])
                side.append(self._place(columns))
            self._sides.append((table.take(flat), side))
        self.before, self.after = (columns for columns, _ in self._sides)
        self.lengths = self.after - self.before - 1
        self._late = ((self.columns - self.before) / (self.lengths + 1)).astype(np.float32)
        self._flat = flat

    def at(self, values: Floats) -> Floats:
        return values.take(self._flat)

    def shifted(self, values: Floats, shift: int) -> Floats:
        flat, outside = self._place(self.columns + shift)
        return values.take(flat) + outside

    def sides(self, values: Floats, count: int) -> Iterator[Floats]:
        for _, side in self._sides:
            for flat, outside in side[:count]:
                yield values.take(flat) + outside

    def bridged(self, values: Floats) -> Floats:
        left, right = self.sides(values, 1)
        line = left + (right - left) * self._late
        return np.where(np.isnan(line), np.fmax(left, right), line)

    def _place(self, columns: Integers) -> tuple[Integers, Floats]:
        """Flat indices, and a term that is NaN where the column is outside the matrix, else 0."""
        inside = columns.clip(0, self._length - 1)
        outside = np.where(inside == columns, np.float32(0), np.float32(np.nan))
        return self.rows * self._length + inside, outside


def surroundings(levels: Floats, around: Around, first: Floats, period: int) -> list[Floats]:
    """The features that need no model, relative to a `first` guess by any method."""
    near = [around.bridged(levels), *around.sides(levels, _SIDES)]
    near += [around.shifted(levels, days * period) for days in (-_WEEK, -2, -1, 1, 2, _WEEK)]
    near += [each[around.rows, around.columns % period] for each in _slot_quantiles(levels, period)]
    near.append(np.nanmin(levels, axis=1)[around.rows])
    return [
        *(each - first for each in near),
        first,
        _sizes(_surprises(levels))[around.rows],
        around.columns - around.before,
        around.after - around.columns,
        around.lengths,
        around.columns % period,
    ]


def first_guess(
    levels: Floats, around: Around, period: int, iterations: int
) -> tuple[Floats, list[Floats]]:
    """The default method's first guess of each cell, and features from the guesses that it blends.

    `iterations` are LATC's.
    """
    low_rank = _low_rank(levels, period, iterations)
    baselines = [low_rank, *_profiles(levels, low_rank, period)]
    residuals = [levels - each for each in baselines]
    guesses = [
        around.at(baseline) + _or_zero(around.bridged(left))
        for baseline, left in zip(baselines, residuals, strict=True)
    ]
    places = np.array([around.rows, around.columns, around.before, around.after])
    matches, smooth = list(analogues(levels, places, period)), np.mean(guesses, axis=0)
    first = smooth + _or_zero(np.mean([each[1] for each in matches], axis=0) - smooth) / 2

    columns = [guess - first for guess in (smooth, *guesses, *map(around.at, baselines))]
    for *estimates, weight in matches:
        columns += [weight, *(each - first for each in estimates)]
    for each in residuals[:2]:
        columns += [*around.sides(each, 2), _sizes(each)[around.rows]]
    for each in (_surprises(residuals[1]), residuals[3]):
        columns += _from_peers(each, around)
    return first, columns


def _or_zero(values: Floats) -> Floats:
    return np.where(np.isnan(values), 0, values)


def _sizes(residuals: Floats) -> Floats:
    """Each row's mean absolute value."""
    counts = (~np.isnan(residuals)).sum(axis=1, dtype=np.float32).clip(min=1)
    return np.fmax(np.abs(residuals), 0).sum(axis=1) / counts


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


def _low_rank(levels: Floats, period: int, iterations: int) -> Floats:
    centre = np.nanmean(levels, axis=1, keepdims=True)
    norm = float(np.linalg.norm(_or_zero(levels - centre))) + 1e-9
    latc = LowRank(period, rho=5 / norm, smoothness=1, theta=5, max_iter=iterations)
    return latc.estimate(levels - centre) + centre


def _profiles(levels: Floats, low_rank: Floats, period: int) -> Iterator[Floats]:
    """Means of the meter's other days: those that look alike, those near, and those weeks away."""
    days = levels.reshape(len(levels), -1, period)
    read, known = (~np.isnan(days)).astype(np.float32), _or_zero(days)
    apart = np.abs(np.subtract.outer(*[np.arange(days.shape[1], dtype=np.float32)] * 2))

    # Days are compared where both were read. The low-rank fit is a prior for where that is little.
    squares = known**2 @ read.mT
    differences, shared = squares + squares.mT - 2 * known @ known.mT, read @ read.mT
    fitted = low_rank.reshape(days.shape)
    norms = (fitted**2).sum(axis=2, keepdims=True)
    prior = (norms + norms.mT - 2 * fitted @ fitted.mT) / period
    distance = (differences + period / 8 * prior).clip(min=0) / (shared + period / 8)
    distance += 1e-3 * distance.mean(axis=(1, 2), keepdims=True) + 1e-9

    near, weekly = np.exp(-apart.clip(max=100) / 2), np.exp(-apart / 21) * (apart % _WEEK == 0)
    for weights in (1 / (distance * distance * distance), near, weekly):
        others = weights * (apart > 0)
        total = others @ read
        means = np.divide(others @ known, total, out=fitted.copy(), where=total > 0)
        yield means.reshape(levels.shape)


def _slot_quantiles(levels: Floats, period: int) -> Iterator[Floats]:
    days = np.sort(levels.reshape(len(levels), -1, period), axis=1)
    last = (~np.isnan(days)).sum(axis=1, keepdims=True) - 1
    for share in (0.15, 0.5, 0.85):
        yield np.take_along_axis(days, (share * last).round().astype(int), axis=1)[:, 0]


def _from_peers(residuals: Floats, around: Around) -> Iterator[Floats]:
    """Each meter's residuals as the others' predict them: by regression, and by its best peers."""
    spread = _sizes(residuals) + 1e-9
    scores = np.arcsinh(_or_zero(residuals) / spread[:, None])
    covariance = (scores @ scores.T).astype(float) / scores.shape[1]
    variances = covariance.diagonal() + 1e-9
    ridge = variances.mean() * (0.3 + 3 * len(scores) / scores.shape[1])
    precision = np.linalg.inv(covariance + ridge * np.eye(len(scores)))
    regression = np.eye(len(scores)) - precision / precision.diagonal()[:, None]
    yield around.at(regression.astype(np.float32) @ scores) * spread[around.rows]

    correlation = covariance / np.sqrt(np.outer(variances, variances))
    np.fill_diagonal(correlation, 0)
    peers = np.argsort(-correlation, axis=1)[:, :_PEERS]
    ranked = np.take_along_axis(correlation, peers, axis=1).astype(np.float32)
    flat = (peers.T * scores.shape[1])[:, around.rows] + around.columns
    weights = (ranked.T.clip(min=0) ** 4)[:, around.rows] * ~np.isnan(residuals.take(flat))
    weighted = weights * scores.take(flat)
    for count in (2, _PEERS):
        total = weights[:count].sum(axis=0)
        yield (
            weighted[:count].sum(axis=0) / np.where(total > 0, total, np.nan) * spread[around.rows]
        )
    yield ranked[around.rows, 0]
