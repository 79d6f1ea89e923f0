"""Low-rank autoregressive tensor completion, as Chen and Sun give it in arXiv:2006.10436."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from threadpoolctl import threadpool_limits

from meterpress.algos.estimator import Estimator
from meterpress.algos.gaps.low_rank import LowRank
from meterpress.base.arrays import Floats


@dataclass(eq=False, repr=False)
class LATCImputer(LowRank, TransformerMixin, Estimator):
    """Fills the NaN or masked cells of a matrix with one meter a row, with the published defaults.

    Readings are returned unchanged, and estimates may be negative. An empty row stays NaN, and so
    does a day that every meter lacks. Nothing is random, so `random_state` has no effect.

    Args:
        period: Readings a day.
        rho: The first ADMM penalty, in 1 / the readings' unit. The default scales with the data: it
            is 5 / their Frobenius norm, rounded to a power of ten (1e-6 on the paper's data).
        smoothness: The weight of the autoregressive term, as a multiple of `rho`.
        theta: How many of the largest singular values are not shrunk.
        lags: The autoregression's lags, in readings; by default 1 to 6, and six around `period`.
        tol: It stops when the estimate moves by less than this share of the readings' norm.
        max_iter: The most iterations of ADMM.

    Example:
        filled = LATCImputer(period=96).fit_transform(streams)
    """

    _: KW_ONLY
    random_state: int | None = None

    _allows_nan = True

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Nothing is learnt: `transform` completes each matrix from itself."""
        self._validate(X)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        given = self._validate_fitted(X)
        readings = in_whole_periods(given, self.period)
        gaps = np.isnan(readings) & has_evidence(readings, self.period)
        # These matrices are too small to gain from threads, which only wait for each other.
        with threadpool_limits(1):
            return np.where(gaps, self.estimate(readings), readings)[:, : given.shape[1]]


def in_whole_periods(readings: Floats, period: int) -> Floats:
    return np.pad(readings, ((0, 0), (0, -readings.shape[1] % period)), constant_values=np.nan)


def has_evidence(readings: Floats, period: int) -> NDArray[np.bool_]:
    """Cells whose meter has a reading, and whose period has one from any meter."""
    read = ~np.isnan(readings)
    periods = read.reshape(len(read), -1, period).any(axis=(0, 2)).repeat(period)
    return read.any(axis=1, keepdims=True) & periods
