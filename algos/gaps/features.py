"""The features of a missing cell, from which `GapFiller`'s trees estimate it.

Each baseline estimates every cell. Its residuals on either side of a gap, and other meters'
residuals during the gap, tell how far off it is inside. Levels are readings on an arcsinh scale.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from meterpress.algos.gaps.analogues import analogues
from meterpress.algos.gaps.latc import LATCImputer
from meterpress.algos.gaps.masks import neighbours
from meterpress.base.arrays import Floats, Integers, Mask

_WEEK = 7
_PEERS = 8


def gap_features(
    levels: Floats, cells: Mask, period: int, iterations: int
) -> tuple[Floats, NDArray[np.float32]]:
    """A first estimate of each of the `cells`, and a row of features that are relative to it.

    `levels` has whole periods of scaled readings, and every meter has some.
    `iterations` are LATC's.
    """
    around = _Around(levels, cells)
    low_rank = _low_rank(levels, period, iterations)
    profiles = list(_profiles(levels, low_rank, period))
    guesses = [
        around.at(baseline) + np.nan_to_num(around.bridged(levels - baseline))
        for baseline in (low_rank, *profiles)
    ]
    places = np.array([around.rows, around.columns, around.before, around.after])
    matches, smooth = list(analogues(levels, places, period)), np.mean(guesses, axis=0)
    first = smooth + np.nan_to_num(np.mean([each[1] for each in matches], axis=0) - smooth) / 2

    columns = [guess - first for guess in (smooth, *guesses)]
    for *estimates, weight in matches:
        columns += [weight, *(each - first for each in estimates)]
    columns += [each - first for each in (around.bridged(levels), *around.sides(levels, 3))]
    for baseline in (low_rank, profiles[0]):
        columns += [around.at(baseline) - first, *around.sides(levels - baseline, 2)]
    columns += [around.at(baseline) - first for baseline in profiles[1:]]
    columns += [around.at(levels, days * period) - first for days in (-_WEEK, -2, -1, 1, 2, _WEEK)]
    columns += [around.at(each) - first for each in _slot_quantiles(levels, period)]

    residuals = levels - profiles[0]
    expected = _Around(levels, np.ones_like(cells)).bridged(residuals).reshape(levels.shape)
    surprises = residuals - expected
    for each in (surprises, levels - profiles[2]):
        columns += map(around.at, _from_peers(each))
    for each in (surprises, residuals, levels - low_rank):
        columns.append(np.nan_to_num(np.abs(each)).mean(axis=1)[around.rows])
    columns += [
        first,
        first - np.nanmin(levels, axis=1)[around.rows],
        around.columns - around.before,
        around.after - around.columns,
        around.after - around.before,
        around.columns % period,
    ]
    return first, np.array(columns, np.float32).T


class _Around:
    """Samples a matrix at the missing cells, or at the nearest read cells on either side."""

    def __init__(self, levels: Floats, cells: Mask) -> None:
        self._before, self._after = neighbours(~np.isnan(levels))
        self.rows, self.columns = np.nonzero(cells)
        self.before, self.after = self._before[cells], self._after[cells]

    def at(self, values: Floats, shift: int = 0) -> Floats:
        return self._take(values, self.columns + shift)

    def sides(self, values: Floats, count: int) -> Iterator[Floats]:
        for table, columns in ((self._before, self.before), (self._after, self.after)):
            for _ in range(count):
                yield self._take(values, columns)
                columns = table[self.rows, columns.clip(0, values.shape[1] - 1)]

    def bridged(self, values: Floats) -> Floats:
        left, right = self.sides(values, 1)
        line = left + (right - left) * (self.columns - self.before) / (self.after - self.before)
        return np.where(np.isnan(line), np.fmax(left, right), line)

    def _take(self, values: Floats, columns: Integers) -> Floats:
        inside = columns.clip(0, values.shape[1] - 1)
        return np.where(inside == columns, values[self.rows, inside], np.nan)


def _low_rank(levels: Floats, period: int, iterations: int) -> Floats:
    centre = np.nanmean(levels, axis=1, keepdims=True)
    norm = np.sqrt(np.nansum((levels - centre) ** 2)) + 1e-9
    latc = LATCImputer(period, rho=5 / norm, smoothness=1, theta=5, max_iter=iterations)
    return latc.estimate(levels - centre) + centre


def _profiles(levels: Floats, low_rank: Floats, period: int) -> Iterator[Floats]:
    """Means of the meter's other days: those that look alike, those near, and those weeks away."""
    days = levels.reshape(len(levels), -1, period)
    read, known = (~np.isnan(days)).astype(float), np.nan_to_num(days)
    apart = np.abs(np.subtract.outer(*[np.arange(days.shape[1])] * 2))

    # Days are compared where both were read. The low-rank fit is a prior for where that is little.
    squares = known**2 @ read.mT
    differences, shared = squares + squares.mT - 2 * known @ known.mT, read @ read.mT
    fitted = low_rank.reshape(days.shape)
    norms = (fitted**2).sum(axis=2, keepdims=True)
    prior = (norms + norms.mT - 2 * fitted @ fitted.mT) / period
    distance = (differences + period / 8 * prior).clip(min=0) / (shared + period / 8)
    distance += 1e-3 * distance.mean(axis=(1, 2), keepdims=True) + 1e-9

    for weights in (distance**-3, np.exp(-apart / 2), np.exp(-apart / 21) * (apart % _WEEK == 0)):
        others = weights * (apart > 0)
        total = others @ read
        means = np.divide(others @ known, total, out=fitted.copy(), where=total > 0)
        yield means.reshape(levels.shape)


def _slot_quantiles(levels: Floats, period: int) -> Iterator[Floats]:
    days = np.sort(levels.reshape(len(levels), -1, period), axis=1)
    last = (~np.isnan(days)).sum(axis=1, keepdims=True) - 1
    for share in (0.15, 0.5, 0.85):
        quantile = np.take_along_axis(days, (share * last).round().astype(int), axis=1)[:, 0]
        yield np.tile(quantile, days.shape[1])


def _from_peers(residuals: Floats) -> Iterator[Floats]:
    """Each meter's residuals as the others' predict them: by regression, and by its best peers."""
    read, known = ~np.isnan(residuals), np.nan_to_num(residuals)
    counts = read.sum(axis=1, keepdims=True).clip(min=1)
    spread = np.abs(known).sum(axis=1, keepdims=True) / counts + 1e-9
    scores = np.arcsinh(known / spread)
    covariance = scores @ scores.T / scores.shape[1]
    variances = covariance.diagonal() + 1e-9
    ridge = variances.mean() * (0.3 + 3 * len(scores) / scores.shape[1])
    precision = np.linalg.inv(covariance + ridge * np.eye(len(scores)))
    yield (scores - precision @ scores / precision.diagonal()[:, None]) * spread

    correlation = covariance / np.sqrt(np.outer(variances, variances))
    np.fill_diagonal(correlation, 0)
    ranked = np.sort(correlation, axis=1)[:, ::-1]
    for count in (2, _PEERS):
        weights = correlation.clip(min=0) ** 4 * (correlation >= ranked[:, :count][:, -1:])
        total, unknown = weights @ read, np.full(residuals.shape, np.nan)
        yield np.divide(weights @ scores, total, out=unknown, where=total > 0) * spread
    yield np.broadcast_to(ranked[:, :1], residuals.shape)
