"""The default gap filler as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from meterpress.algos.estimator import Estimator
from meterpress.algos.gaps.completer import Completer
from meterpress.algos.gaps.latc import has_evidence, in_whole_periods
from meterpress.base.arrays import Floats, Mask


@dataclass(eq=False, repr=False)
class GapFiller(TransformerMixin, Estimator):
    """Fills the NaN or masked cells of a matrix with one meter a row, in any unit.

    `fit` hides more readings, in gaps shaped like the real ones, and trains trees to recover them.
    With under 300 readings or 3 periods it interpolates linearly instead, and `method_` says so.
    Readings are returned unchanged, estimates stay in their meter's range, and empty rows stay NaN.

    Args:
        period: Readings a day.
        statistic: With "mean", estimates add up to the true energy on average. "median" has the
            lower absolute error, but loads are skewed, so its sums are too low.
        empty_periods: Whether to fill a day that every meter lacks; otherwise it stays NaN.

    Example:
        filler = GapFiller(period=96).fit(streams)
        filled, (low, high) = filler.transform(streams), filler.intervals(streams)
    """

    period: int = 24
    _: KW_ONLY
    statistic: Literal["mean", "median"] = "mean"
    empty_periods: bool = False
    random_state: int | None = None

    _allows_nan = True

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        blocks, typical = [self._block(self._validate(X))], self.statistic == "median"
        self.completer_ = Completer("default", self.period, blocks, self.random_state, typical)
        self.method_ = self.completer_.method
        return self

    def transform(self, X: ArrayLike) -> Floats:
        return self._filled(X)[0]

    def intervals(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """The low and the high end of each cell's 80% interval. Both equal a reading itself."""
        _, low, high = self._filled(X)
        return low, high

    def _filled(self, X: ArrayLike) -> list[Floats]:
        readings, cells = self._block(self._validate_fitted(X))
        filled = []
        for estimates in self.completer_.estimate(readings, cells):
            matrix = readings.copy()
            matrix[cells] = estimates
            filled.append(matrix[:, : self.n_features_in_])
        return filled

    def _block(self, given: Floats) -> tuple[Floats, Mask]:
        readings = in_whole_periods(given, self.period)
        wanted = np.isnan(readings) & (np.arange(readings.shape[1]) < given.shape[1])
        span = readings.shape[1] if self.empty_periods else self.period
        return readings, wanted & has_evidence(readings, span)
