"""The iteration of low-rank autoregressive tensor completion (Chen and Sun, arXiv:2006.10436)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numba
import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from meterpress.base.arrays import Floats

_MODES = 3
_GROWTH, _LARGEST_RHO = 1.05, 1e5


@dataclass(eq=False, repr=False)
class LowRank:
    """The published settings, which `LATCImputer` describes."""

    period: int = 24
    _: KW_ONLY
    rho: float | None = None
    smoothness: float = 5
    theta: int = 1
    lags: Sequence[int] | None = None
    tol: float = 1e-4
    max_iter: int = 100

    def estimate(self, readings: Floats, start: Floats | None = None) -> Floats:
        """The low-rank fit at every cell of whole periods, read or not, in their precision.

        Missing cells begin at `start`, or else at the mean of all readings.
        """
        missing = np.ascontiguousarray(np.isnan(readings))
        if not (norm := float(np.linalg.norm(readings[~missing]))):
            return np.zeros_like(readings)
        rho = self.rho or 10.0 ** round(np.log10(5 / norm))
        weight = self.smoothness * rho
        lags = self._lags(readings.shape[1])
        shape = len(readings), readings.shape[1] // self.period, self.period

        previous = np.ascontiguousarray(np.where(missing, 0, readings))
        mean = float(previous.sum() / (~missing).sum())
        filled = np.where(missing, mean if start is None else start, previous)
        multipliers = np.zeros((_MODES, *readings.shape), readings.dtype)
        shrunk, unfolded = np.empty_like(multipliers), np.stack([filled] * _MODES)
        rho = min(rho * _GROWTH, _LARGEST_RHO)
        for iteration in range(1, self.max_iter + 1):
            for mode in range(_MODES):
                tensor, result = (each[mode].reshape(shape) for each in (unfolded, shrunk))
                _shrink(tensor, result, mode, 1 / (_MODES * rho), self.theta)
            if iteration == self.max_iter:
                return np.asarray(shrunk.mean(axis=0))
            following = min(rho * _GROWTH, _LARGEST_RHO)
            change = _update(
                *(shrunk, multipliers, unfolded, filled, previous, missing, lags),
                *(weight / (rho + weight), rho / following),
            )
            rho = following
            if change < self.tol * norm:
                break
        return previous

    def _lags(self, length: int) -> NDArray[np.int64]:
        usual = (*range(1, 7), *range(self.period - 2, self.period + 4))
        lags = np.unique(usual if self.lags is None else self.lags).astype(np.int64)
        return lags[(lags > 0) & (lags <= length // 2)]


def _shrink(tensor: Floats, result: Floats, mode: int, threshold: float, kept: int) -> None:
    """Singular value thresholding of one unfolding. The `kept` largest values are not shrunk."""
    # Each unfolding as a stack of matrices that stand side by side, so that nothing is copied.
    unfolding, low_rank = (
        (each.reshape(1, len(each), -1), each, each.reshape(1, -1, each.shape[2]).mT)[mode]
        for each in (tensor, result)
    )
    if len(unfolding) == 1 and unfolding.shape[1] > unfolding.shape[2]:
        unfolding, low_rank = unfolding.mT, low_rank.mT
    gram = (unfolding @ unfolding.mT).sum(axis=0)
    wanted = threshold**2, np.inf
    squares, basis = scipy.linalg.eigh(gram, check_finite=False, subset_by_value=wanted)
    factors = 1 - threshold / np.sqrt(squares)
    factors[max(len(factors) - kept, 0) :] = 1
    np.matmul(basis * factors, basis.T @ unfolding, out=low_rank)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _update(
    shrunk: Floats, multipliers: Floats, unfolded: Floats, filled: Floats, estimate: Floats,
    missing: NDArray[np.bool_], lags: NDArray[np.int64], share: float, decay: float,
) -> float:  # fmt: skip
    """The rest of an ADMM iteration, a meter at a time. Returns how far the estimate moved.

    `multipliers` are the scaled duals, divided by rho; `decay` is this rho over the next one.
    `share` is the weight of the autoregression's prediction in a missing cell.
    """
    change, length = 0.0, filled.shape[1]
    first = lags[-1] if len(lags) and share else length
    mean, predicted = np.empty(length), np.zeros(length)
    for meter in range(len(filled)):
        own = filled[meter]
        for at in range(length):
            mean[at] = (shrunk[0, meter, at] + shrunk[1, meter, at] + shrunk[2, meter, at]) / _MODES
            change += (mean[at] - estimate[meter, at]) ** 2
            estimate[meter, at] = mean[at]
        if first < length:
            _regress(mean, own, lags, predicted)
        for at in range(length):
            if missing[meter, at]:
                duals = multipliers[0, meter, at] + multipliers[1, meter, at]
                value = mean[at] + (duals + multipliers[2, meter, at]) / _MODES
                own[at] = value + share * (predicted[at] - value) if at >= first else value
        for mode in range(_MODES):
            dual, low_rank = multipliers[mode, meter], shrunk[mode, meter]
            next_input = unfolded[mode, meter]
            for at in range(length):
                dual[at] = (dual[at] + low_rank[at] - own[at]) * decay
                next_input[at] = own[at] - dual[at]
    return np.sqrt(change)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _regress(series: Floats, goal: Floats, lags: NDArray[np.int64], predicted: Floats) -> None:
    """Least squares of `goal` on the lagged `series`, from the longest lag on."""
    first, count = lags[-1], len(lags)
    wanted = goal[first:]
    gram, moments = np.empty((count, count)), np.empty(count)
    for row in range(count):
        one = series[first - lags[row] : len(series) - lags[row]]
        moments[row] = _dot(one, wanted)
        for column in range(row + 1):
            if column and lags[row] == lags[row - 1] + 1 and lags[column] == lags[column - 1] + 1:
                # The entry above and to the left sums the same products, but for the two ends.
                start, other = first - lags[row], first - lags[column]
                ends = series[start + len(one)] * series[other + len(one)]
                entry = gram[row - 1, column - 1] + series[start] * series[other] - ends
            else:
                entry = _dot(one, series[first - lags[column] : len(series) - lags[column]])
            gram[row, column] = gram[column, row] = entry
    # A faint ridge stands in for the minimum-norm solution where lags are collinear.
    ridge = 1e-11 * np.trace(gram) + 1e-30
    coefficients = np.linalg.solve(gram + ridge * np.eye(count), moments)
    result = predicted[first:]
    result[:] = 0
    for row in range(count):
        lagged, coefficient = series[first - lags[row] :], coefficients[row]
        for at in range(len(result)):
            result[at] += coefficient * lagged[at]


@numba.njit(cache=True, nogil=True, fastmath=True, inline="always")
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total
