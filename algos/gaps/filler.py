"""The default gap filler: scaled LATC, day profiles and analogues, corrected by boosted trees."""

from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from meterpress.algos.gaps.features import gap_features
from meterpress.algos.gaps.latc import has_evidence, in_whole_periods
from meterpress.algos.gaps.masks import hide_like, interpolate, runs
from meterpress.base.arrays import Floats, Mask

# Readings above this share of a meter's mean size are in effect taken by their logarithm.
_KNEE = 0.1
_HIDDEN_SHARE = 0.15
_MOST_ROUNDS = 24
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 20_000, 150_000
# LATC's iterations take most of the time, and only gaps of half a period or more gain from many.
_FEW_ITERATIONS, _MANY_ITERATIONS, _LONG_SHARE = 6, 25, 0.1
FEWEST_READINGS, FEWEST_PERIODS = 300, 3


class GapFiller(TransformerMixin, BaseEstimator):
    """Fills the NaNs of a matrix with one meter a row, whose columns repeat every `period`.

    It has no settings to tune and no unit. `fit` hides more readings, in gaps shaped like the real
    ones, and trains trees to find them again. With under 300 readings or 3 periods there is too
    little to learn from, and it draws straight lines instead; `trees_` is then None.

    Readings are returned unchanged, and estimates stay within their meter's range. A meter with no
    readings stays NaN. So does a period that every meter lacks, unless `empty_periods` is set.
    """

    def __init__(
        self, period: int = 24, *, empty_periods: bool = False, random_state: int | None = None
    ) -> None:
        self.period = period
        self.empty_periods = empty_periods
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        readings, wanted = self._prepared(X, reset=True)
        return self.fit_blocks([(readings, wanted)])

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.fill(*self._prepared(X, reset=False))[:, : self.n_features_in_]

    def fit_blocks(self, blocks: Sequence[tuple[Floats, Mask]]) -> Self:
        """Learn from several matrices of whole periods, each with its wanted cells."""
        random = np.random.default_rng(self.random_state)
        usable = [each for each in blocks if each[1].any() and self._is_enough(each[0])]
        wanted = sum(int(cells.sum()) for _, cells in usable)
        lengths = (runs(cells)[2] for _, cells in usable)
        long = sum(each[2 * each >= self.period].sum() for each in lengths)
        self.iterations_ = _MANY_ITERATIONS if long > _LONG_SHARE * wanted else _FEW_ITERATIONS
        count = int(np.clip(5 * wanted, _FEWEST_EXAMPLES, _MOST_EXAMPLES))
        features, misses = self._examples(
            islice(cycle(usable), _MOST_ROUNDS), count, len(usable), random
        )
        self.trees_ = None
        if misses:
            trees = HistGradientBoostingRegressor(
                loss="absolute_error",
                learning_rate=0.12,
                max_iter=int(np.clip(sum(map(len, misses)) // 400, 30, 200)),
                max_leaf_nodes=64,
                min_samples_leaf=40,
                max_features=0.4,
                max_bins=63,
                early_stopping=False,
                random_state=int(random.integers(1 << 31)),
            )
            self.trees_ = trees.fit(_defined(np.concatenate(features)), np.concatenate(misses))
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
            estimates = np.sinh(first + self.trees_.predict(features)) * scales[meters]
            estimates = estimates.clip(
                np.nanmin(own, axis=1)[meters], np.nanmax(own, axis=1)[meters]
            )
        filled[wanted & np.expand_dims(rows, 1)] = estimates
        return filled

    def _prepared(self, X: ArrayLike, reset: bool) -> tuple[Floats, Mask]:
        given = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        readings = in_whole_periods(given, self.period)
        wanted = np.isnan(readings) & (np.arange(readings.shape[1]) < given.shape[1])
        return readings, wanted & has_evidence(
            readings, readings.shape[1] if self.empty_periods else self.period
        )

    def _is_enough(self, readings: Floats) -> bool:
        read = ~np.isnan(readings)
        periods = read.reshape(len(read), -1, self.period).any(axis=(0, 2))
        return bool(read.sum() >= FEWEST_READINGS and periods.sum() >= FEWEST_PERIODS)

    def _examples(
        self,
        blocks: Iterable[tuple[Floats, Mask]],
        count: int,
        at_least: int,
        random: np.random.Generator,
    ) -> tuple[list[Floats], list[Floats]]:
        features, misses = [], list[Floats]()
        for readings, wanted in blocks:
            rows = ~np.isnan(readings).all(axis=1)
            levels = _levels(readings[rows])[0]
            read = ~np.isnan(levels)
            hidden = hide_like(read, wanted, self.period, _HIDDEN_SHARE, random)
            hidden &= (read & ~hidden).any(axis=1, keepdims=True)
            cells = hidden & (random.random(hidden.shape) * hidden.sum() < count / at_least)
            if cells.any():
                left = np.where(hidden, np.nan, levels)
                first, seen = gap_features(left, cells, self.period, self.iterations_)
                features.append(seen)
                misses.append(levels[cells] - first)
            if sum(map(len, misses)) >= 0.95 * count:
                break
        return features, misses


def _levels(readings: Floats) -> tuple[Floats, Floats]:
    """Each meter on one scale, and those scales. Rounding hides the noise of a change of unit."""
    scales = _KNEE * np.nanmean(np.abs(readings), axis=1)
    scales[scales == 0] = 1
    return np.arcsinh(readings / scales[:, None]).astype(np.float32).astype(float), scales


def _defined(features: Floats) -> Floats:
    """The trees cannot bin a feature that is never known, such as last week's in five days."""
    return np.where(np.isnan(features).all(axis=0), 0, features)
