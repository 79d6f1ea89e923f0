"""Labels from the readings alone: k-means, with k chosen by three scores."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score, pairwise_distances_argmin_min, silhouette_score
from sklearn.utils.validation import check_is_fitted, validate_data

_MOST_FITTED, _MOST_FOR_SILHOUETTE = 20_000, 3000


class KMeansLabeller(ClusterMixin, BaseEstimator):
    """`k` is a number of classes, or several to choose from. Class 0 is the largest.

    Silhouette, Calinski-Harabasz and the elbow of the inertia each score every k from 0 to 1, and
    the highest sum wins; `scores_` has the three for each k. `near_` marks the share `keep` of each
    class that is nearest its centre, the rows to train on.
    """

    def __init__(
        self,
        k: int | Sequence[int] = (2, 3, 4, 5, 6, 7, 8),
        *,
        keep: float = 0.8,
        random_state: int | None = None,
    ) -> None:
        self.k = k
        self.keep = keep
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = validate_data(self, X)
        sample = rows[
            np.random.default_rng(self.random_state).permutation(len(rows))[:_MOST_FITTED]
        ]
        most = min(len(np.unique(sample, axis=0)), len(sample) - 1)
        if not (options := [k for k in np.unique(self.k).tolist() if 2 <= k <= most]):
            raise ValueError(f"k must be from 2 to {most}: there are no more distinct rows")
        fits = [KMeans(k, n_init=4, random_state=self.random_state).fit(sample) for k in options]
        self.scores_ = {each.n_clusters: _scores(sample, each) for each in fits}
        best = fits[
            _best(options, list(self.scores_.values()), sample.var(axis=0).sum() * len(sample))
        ]
        self.cluster_centers_ = best.cluster_centers_[
            np.argsort(-np.bincount(best.labels_), kind="stable")
        ]
        self.labels_, distances = pairwise_distances_argmin_min(rows, self.cluster_centers_)
        self.near_ = np.zeros(len(rows), np.bool_)
        for label in np.unique(self.labels_):
            own = self.labels_ == label
            self.near_[own] = distances[own] <= np.quantile(
                distances[own], self.keep, method="higher"
            )
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        check_is_fitted(self)
        return pairwise_distances_argmin_min(
            validate_data(self, X, reset=False), self.cluster_centers_
        )[0]


def _scores(rows: NDArray[np.floating], fit: KMeans) -> dict[str, float]:
    # Each class's first row joins the sample, so that a rare one is not left out.
    some = np.union1d(
        np.arange(len(rows))[:_MOST_FOR_SILHOUETTE], np.unique(fit.labels_, return_index=True)[1]
    )
    return {
        "silhouette": float(silhouette_score(rows[some], fit.labels_[some])),
        "inertia": float(fit.inertia_),
        "calinski_harabasz": float(calinski_harabasz_score(rows, fit.labels_)),
    }


def _best(options: list[int], scores: list[dict[str, float]], whole_inertia: float) -> int:
    silhouette, inertia, ratio = np.array([list(each.values()) for each in scores]).T
    # The elbow lies farthest below the line from one class to the most.
    elbow = np.interp(options, [1, options[-1]], [whole_inertia, inertia[-1]]) - inertia
    votes = [(each - each.min()) / (np.ptp(each) or 1) for each in (silhouette, elbow, ratio)]
    return int(np.sum(votes, axis=0).argmax())
