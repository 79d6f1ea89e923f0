"""The default gap filler: scaled LATC, day profiles and analogues, corrected by boosted trees."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import cycle, islice
from typing import Literal, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.ensemble import HistGradientBoostingRegressor

from meterpress.algos.estimator import Estimator
from meterpress.algos.gaps.features import gap_features
from meterpress.algos.gaps.latc import has_evidence, in_whole_periods
from meterpress.algos.gaps.masks import hide_like, interpolate, runs
from meterpress.base.arrays import Floats, Mask

# The arcsinh scale is linear below this share of a meter's mean size, and logarithmic above.
_KNEE = 0.1
_FLOOR_MARGIN = 0.5
_HIDDEN_SHARE = 0.15
_MOST_ROUNDS, _BINS = 24, 63
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 20_000, 150_000
# LATC's iterations take most of the time, and only gaps of half a period or more gain from many.
_FEW_ITERATIONS, _MANY_ITERATIONS, _LONG_SHARE = 6, 25, 0.1
FEWEST_READINGS, FEWEST_PERIODS = 300, 3


@dataclass(eq=False, repr=False)
class GapFiller(TransformerMixin, Estimator):
    """Fills the NaN or masked cells of a matrix with one meter a row, in any unit.

    `fit` hides more readings, in gaps shaped like the real ones, and trains trees to recover them.
    With under 300 readings or 3 periods it interpolates linearly instead, and `trees_` is None.
    Readings are returned unchanged, estimates stay in their meter's range, and empty rows stay NaN.

    Args:
        period: Readings a day.
        statistic: With "mean", estimates add up to the true energy on average. "median" has the
            lower absolute error, but loads are skewed, so its sums are too low.
        empty_periods: Whether to fill a day that every meter lacks; otherwise it stays NaN.

    Example:
        filled = GapFiller(period=96).fit_transform(streams)
    """

    period: int = 24
    _: KW_ONLY
    statistic: Literal["mean", "median"] = "mean"
    empty_periods: bool = False
    random_state: int | None = None

    _allows_nan = True

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        return self.fit_blocks([self._block(self._validate(X))])

    def transform(self, X: ArrayLike) -> Floats:
        return self.fill(*self._block(self._validate_fitted(X)))[:, : self.n_features_in_]

    def fit_blocks(self, blocks: Sequence[tuple[Floats, Mask]]) -> Self:
        """Learn from several matrices of whole periods, each with its wanted cells."""
        random = np.random.default_rng(self.random_state)
        usable = [each for each in blocks if each[1].any() and self._is_enough(each[0])]
        wanted = sum(int(cells.sum()) for _, cells in usable)
        lengths = (runs(cells)[2] for _, cells in usable)
        long = sum(each[2 * each >= self.period].sum() for each in lengths)
        self.iterations_ = _MANY_ITERATIONS if long > _LONG_SHARE * wanted else _FEW_ITERATIONS
        count = int(np.clip(5 * wanted, _FEWEST_EXAMPLES, _MOST_EXAMPLES))
        examples = self._examples(usable, count, random)
        self.trees_ = None
        if examples:
            self.trees_ = self._trees(random, *map(np.concatenate, zip(*examples, strict=True)))
        return self

    def fill(self, readings: Floats, wanted: Mask) -> Floats:
        """Estimate the wanted cells of whole periods, for each meter that has a reading."""
        filled, rows = readings.copy(), ~np.isnan(readings).all(axis=1)
        own, cells = readings[rows], wanted[rows]
        if self.trees_ is None or not cells.any():
            estimates = interpolate(own)[cells]
        else:
            levels, scales = _levels(own)
            first, features = gap_features(levels, cells, self.period, self.iterations_)
            meters = np.nonzero(cells)[0]
            correction = self.trees_.predict(features)
            if self.statistic == "median":
                estimates = np.sinh(first + correction) * scales[meters]
            else:
                floors = _floors(levels)[meters]
                estimates = (correction * _height(first, floors) + floors) * scales[meters]
            lowest, highest = np.nanmin(own, axis=1), np.nanmax(own, axis=1)
            estimates = estimates.clip(lowest[meters], highest[meters])
        filled[wanted & np.expand_dims(rows, 1)] = estimates
        return filled

    def _block(self, given: Floats) -> tuple[Floats, Mask]:
        readings = in_whole_periods(given, self.period)
        wanted = np.isnan(readings) & (np.arange(readings.shape[1]) < given.shape[1])
        span = readings.shape[1] if self.empty_periods else self.period
        return readings, wanted & has_evidence(readings, span)

    def _is_enough(self, readings: Floats) -> bool:
        read = ~np.isnan(readings)
        periods = read.reshape(len(read), -1, self.period).any(axis=(0, 2))
        return bool(read.sum() >= FEWEST_READINGS and periods.sum() >= FEWEST_PERIODS)

    def _examples(
        self, blocks: list[tuple[Floats, Mask]], count: int, random: Generator
    ) -> list[tuple[Floats, ...]]:
        """About `count` hidden readings: their features, first estimates, levels and floors."""
        examples = list[tuple[Floats, ...]]()
        for readings, wanted in islice(cycle(blocks), _MOST_ROUNDS):
            levels = _levels(readings[~np.isnan(readings).all(axis=1)])[0]
            read = ~np.isnan(levels)
            hidden = hide_like(read, wanted, self.period, _HIDDEN_SHARE, random)
            hidden &= (read & ~hidden).any(axis=1, keepdims=True)
            cells = hidden & (random.random(hidden.shape) * hidden.sum() < count / len(blocks))
            if cells.any():
                left = np.where(hidden, np.nan, levels)
                first, features = gap_features(left, cells, self.period, self.iterations_)
                floors = _floors(levels)[np.nonzero(cells)[0]]
                examples.append((features, first, levels[cells], floors))
            if sum(len(each[0]) for each in examples) >= 0.95 * count:
                break
        return examples

    def _trees(
        self, random: Generator, features: Floats, first: Floats, truth: Floats, floors: Floats
    ) -> HistGradientBoostingRegressor:
        trees = HistGradientBoostingRegressor(
            learning_rate=0.12,
            max_iter=int(np.clip(len(truth) // 400, 30, 200)),
            max_features=0.4,
            max_bins=_BINS,
            early_stopping=False,
            random_state=int(random.integers(1 << 31)),
        )
        if self.statistic == "median":
            trees.set_params(loss="absolute_error", max_leaf_nodes=64, min_samples_leaf=40)
            return trees.fit(_defined(features), truth - first)
        # The trees learn a factor on the first estimate. Under the Poisson loss, weighted by that
        # estimate, each leaf's corrected estimates add up to its true readings.
        trees.set_params(
            loss="poisson",
            max_iter=min(trees.max_iter, 100),
            max_leaf_nodes=40,
            min_samples_leaf=200,
        )
        heights = _height(first, floors)
        return trees.fit(_binned(_defined(features)), _height(truth, floors) / heights, heights)


def _floors(levels: Floats) -> Floats:
    """For each meter, a scaled value a little under zero or under its usual negative readings."""
    return np.minimum(np.sinh(np.nanquantile(levels, 0.002, axis=1)), 0) - _FLOOR_MARGIN


def _height(levels: Floats, floors: Floats) -> Floats:
    """How far scaled readings are above their floors. It is positive, so a factor can act on it."""
    return np.maximum(np.sinh(levels) - floors, _FLOOR_MARGIN)


def _levels(readings: Floats) -> tuple[Floats, Floats]:
    """Arcsinh of the scaled readings, and the scales. As float32, they do not vary by unit."""
    scales = _KNEE * np.nanmean(np.abs(readings), axis=1)
    scales[scales == 0] = 1
    return np.arcsinh(readings / scales[:, None]).astype(np.float32).astype(float), scales


def _defined(features: Floats) -> Floats:
    """The trees cannot bin a feature that is never known, such as last week's in five days."""
    return np.where(np.isnan(features).all(axis=0), 0, features)


def _binned(features: Floats) -> Floats:
    """Each value as the nearest of its column's quantiles. The trees bin weighted rows slowly."""
    binned = features.copy(order="F")
    for column in binned.T:
        known = ~np.isnan(column)
        values = np.sort(column[known])
        centres = np.unique(values[np.linspace(0, len(values) - 1, _BINS).astype(int)])
        column[known] = centres[np.searchsorted((centres[1:] + centres[:-1]) / 2, column[known])]
    return binned
