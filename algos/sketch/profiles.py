"""Preparing load profiles: min-max scaling, and one representative profile a meter."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.metrics import pairwise_distances_chunked
from sklearn.utils.validation import check_is_fitted, validate_data

Floats = NDArray[np.float64]


class ProfileScaler(TransformerMixin, BaseEstimator):
    """Scale each row to [0, 1] by its own extremes. NaN stays NaN, and a flat row becomes zeros."""

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        validate_data(self, X, ensure_all_finite="allow-nan")
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        low = np.fmin.reduce(rows, axis=1, keepdims=True)
        extent = np.fmax.reduce(rows, axis=1, keepdims=True) - low
        return (rows - low) / np.where(extent > 0, extent, 1)


class RepresentativeProfiles(BaseEstimator):
    """For each meter, the profile with the least summed distance to its other profiles.

    A first choice is made among complete profiles. It stands in for missing values (NaN) and for
    outliers, which lie more than `threshold` from it, and the choice is made again among the mended
    profiles. A meter with no complete profile starts from its mean at each slot, and is left out
    if some slot was never read.

    After `fit`, `profiles_` has a row for each of `meters_`.
    """

    def __init__(self, threshold: float = 0.8) -> None:
        self.threshold = threshold

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`X` holds scaled profiles, and `y` the meter of each."""
        rows, meters = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
        names, sizes = np.unique(meters, return_counts=True)
        by_meter = np.split(rows[np.argsort(meters, kind="stable")], np.cumsum(sizes)[:-1])
        usable = np.array([not np.isnan(own).all(axis=0).any() for own in by_meter])
        self.meters_ = names[usable]
        chosen = [self._choose(own) for own, use in zip(by_meter, usable, strict=True) if use]
        self.profiles_ = np.array(chosen).reshape(-1, rows.shape[1])
        return self

    def _choose(self, profiles: Floats) -> Floats:
        complete = profiles[~np.isnan(profiles).any(axis=1)]
        first = _medoid(complete) if len(complete) else np.nanmean(profiles, axis=0)
        return _medoid(np.where(np.abs(profiles - first) <= self.threshold, profiles, first))


def _medoid(profiles: Floats) -> Floats:
    sums = pairwise_distances_chunked(profiles, reduce_func=lambda block, _: block.sum(axis=1))
    return profiles[np.concatenate(list(sums)).argmin()]
