"""Labels from the readings alone: k-means, with k chosen by three scores."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClusterMixin
from sklearn.cluster import KMeans
from sklearn.metrics import calinski_harabasz_score, pairwise_distances_argmin_min, silhouette_score

from meterpress.algos.estimator import Estimator
from meterpress.base.arrays import Floats

_MOST_FITTED, _MOST_FOR_SILHOUETTE = 20_000, 3000


@dataclass(eq=False, repr=False)
class KMeansLabeller(ClusterMixin, Estimator):
    """Labels rows by k-means, in their own unit. Class 0 is the largest.

    Args:
        k: The number of classes, or several to choose from. Silhouette, Calinski-Harabasz and the
            inertia's elbow each rate every k from 0 to 1, and the highest sum wins; see `scores_`.
        keep: The share of each class, nearest its centre, that `near_` marks as fit to train on.

    Example:
        labels = KMeansLabeller(k=(2, 3, 4)).fit_predict(days)
    """

    k: int | Sequence[int] = (2, 3, 4, 5, 6, 7, 8)
    _: KW_ONLY
    keep: float = 0.8
    random_state: int | None = None

    _dtype = "numeric"

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = self._validate(X)
        random = np.random.default_rng(self.random_state)
        sample = rows[random.permutation(len(rows))[:_MOST_FITTED]]
        most = min(len(np.unique(sample, axis=0)), len(sample) - 1)
        if not (options := [k for k in np.unique(self.k).tolist() if 2 <= k <= most]):
            reason = f"there are no more distinct rows in {len(sample)} sample(s)"
            raise ValueError(f"k must be from 2 to {most}: {reason}")
        fits = [KMeans(k, n_init=4, random_state=self.random_state).fit(sample) for k in options]
        self.scores_ = {each.n_clusters: _scores(sample, each) for each in fits}
        best = fits[_best(self.scores_, sample.var(axis=0).sum() * len(sample))]
        by_size = np.argsort(-np.bincount(best.labels_), kind="stable")
        self.cluster_centers_ = best.cluster_centers_[by_size]
        self.labels_, distances = pairwise_distances_argmin_min(rows, self.cluster_centers_)
        self.near_ = np.zeros(len(rows), np.bool_)
        for label in np.unique(self.labels_):
            own = distances[self.labels_ == label]
            self.near_[self.labels_ == label] = own <= np.quantile(own, self.keep, method="higher")
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        return pairwise_distances_argmin_min(self._validate_fitted(X), self.cluster_centers_)[0]


def _scores(rows: Floats, fit: KMeans) -> dict[str, float]:
    # Each class's first row joins the sample, so that a rare one is not left out.
    firsts = np.unique(fit.labels_, return_index=True)[1]
    some = np.union1d(np.arange(len(rows))[:_MOST_FOR_SILHOUETTE], firsts)
    return {
        "silhouette": float(silhouette_score(rows[some], fit.labels_[some])),
        "inertia": float(fit.inertia_),
        "calinski_harabasz": float(calinski_harabasz_score(rows, fit.labels_)),
    }


def _best(scores: dict[int, dict[str, float]], whole_inertia: float) -> int:
    """The winner's position among the `scores`, which are by rising k."""
    silhouette, inertia, ratio = np.array([list(each.values()) for each in scores.values()]).T
    # The elbow lies farthest below the line from one class to the most.
    elbow = np.interp(list(scores), [1, max(scores)], [whole_inertia, inertia[-1]]) - inertia
    votes = [(each - each.min()) / (np.ptp(each) or 1) for each in (silhouette, elbow, ratio)]
    return int(np.sum(votes, axis=0).argmax())
