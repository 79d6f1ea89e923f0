"""Preparing load profiles: min-max scaling, and one representative profile a meter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.metrics import pairwise_distances_chunked

from meterpress.algos.estimator import Estimator
from meterpress.base.arrays import Floats


class ProfileScaler(TransformerMixin, Estimator):
    """Scales each row to [0, 1] by its own extremes. Gaps come back as NaN, and flat rows as 0.

    Example:
        profiles = ProfileScaler().fit_transform(days)
    """

    _allows_nan = True

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        self._validate(X)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        rows = self._validate_fitted(X)
        low = np.fmin.reduce(rows, axis=1, keepdims=True)
        extent = np.fmax.reduce(rows, axis=1, keepdims=True) - low
        return (rows - low) / np.where(extent > 0, extent, 1)


@dataclass(eq=False, repr=False)
class RepresentativeProfiles(Estimator):
    """Finds each meter's medoid profile: `profiles_` has a row for each of `meters_`.

    The medoid of the complete profiles replaces gaps and outliers, and the medoid of the repaired
    profiles is the result. A meter with no complete profile starts from its mean at each slot, and
    is left out if some slot was never read.

    Args:
        threshold: A value this far from the first medoid, as a share of the range, is an outlier.

    Example:
        typical = RepresentativeProfiles().fit(profiles, meters).profiles_
    """

    threshold: float = 0.8

    _allows_nan = True
    _needs_y = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`X` holds scaled profiles, and `y` the meter of each."""
        rows, meters = self._validate(X, y)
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
