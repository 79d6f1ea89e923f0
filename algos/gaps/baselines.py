"""Estimates of every cell of a matrix of whole periods, from the meter's other days."""

import numpy as np

from meterpress.algos.gaps.low_rank import LowRank
from meterpress.algos.gaps.masks import or_zero
from meterpress.base.arrays import Floats

WEEK = 7
# A meter's overall mean counts as this share of a nearby day.
_PRIOR = 0.05
_ITERATIONS = 3


class Days:
    """Weighted means of each meter's days. A day's own readings never count towards it."""

    def __init__(self, values: Floats, period: int) -> None:
        days = values.reshape(len(values), -1, period)
        self._read, self._known = (~np.isnan(days)).astype(np.float32), or_zero(days)
        self._apart = np.abs(np.subtract.outer(*[np.arange(days.shape[1], dtype=np.float32)] * 2))
        self._same_weekday = (self._apart % WEEK == 0).astype(np.float32)
        self.centres = (self._known.sum(axis=(1, 2)) / self._read.sum(axis=(1, 2)))[:, None]

    def usual(self, reach: float = 14, weekday: float = 2) -> Floats:
        """Weights fall by e every `reach` days. The same weekday counts `weekday` times."""
        sums, weights = self._sums(np.exp(-self._apart / reach) * weekday**self._same_weekday)
        sums += _PRIOR * self.centres
        weights += _PRIOR
        return np.divide(sums, weights, out=sums)

    def near(self, fallback: Floats) -> Floats:
        return self._mean(np.exp(-self._apart.clip(max=100) / 2), fallback)

    def weekly(self, fallback: Floats) -> Floats:
        return self._mean(np.exp(-self._apart / 21) * self._same_weekday, fallback)

    def similar(self, fit: Floats) -> Floats:
        """Days are compared where both were read, and by the `fit` where that is little."""
        known, read, fitted = self._known, self._read, fit.reshape(self._known.shape)
        period = known.shape[2]
        squares = known**2 @ read.mT
        differences, shared = squares + squares.mT - 2 * known @ known.mT, read @ read.mT
        products = fitted @ fitted.mT
        norms = products.diagonal(axis1=1, axis2=2)[:, None]
        prior = (norms + norms.mT - 2 * products) / period
        distance = (differences + period / 8 * prior).clip(min=0) / (shared + period / 8)
        distance += 1e-3 * distance.mean(axis=(1, 2), keepdims=True) + 1e-9
        return self._mean(1 / (distance * distance * distance), fit)

    def _sums(self, weights: Floats) -> tuple[Floats, Floats]:
        others, meters = weights * (self._apart > 0), len(self._known)
        return (others @ self._known).reshape(meters, -1), (others @ self._read).reshape(meters, -1)

    def _mean(self, weights: Floats, fallback: Floats) -> Floats:
        sums, total = self._sums(weights)
        with np.errstate(invalid="ignore"):
            sums /= total
        np.copyto(sums, fallback, where=total == 0)
        return sums


def low_rank(levels: Floats, centres: Floats, start: Floats, period: int) -> Floats:
    """LATC about each meter's centre. From a good `start`, a few iterations are enough."""
    centred = levels - centres
    norm = float(np.linalg.norm(or_zero(centred))) + 1e-9
    latc = LowRank(period, rho=5 / norm, smoothness=1, theta=5, max_iter=_ITERATIONS)
    return latc.estimate(centred, start - centres) + centres
