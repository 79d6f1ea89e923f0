"""What can be done with latents alone: guessing their section, and compressing them further."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from meterpress.base.arrays import Floats


class DecoderSelector(ClassifierMixin, BaseEstimator):
    """An SVM on the latents' correlation with each section's mean latents.

    Real frames carry their section instead, since a wrong guess would corrupt a window.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        latents, sections = validate_data(self, X, y, dtype=float)
        self.classes_ = np.unique(sections)
        self.means_ = np.array([latents[sections == each].mean(axis=0) for each in self.classes_])
        self.svm_ = SVC().fit(self.correlations(latents), sections)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        check_is_fitted(self)
        return self.svm_.predict(
            self.correlations(validate_data(self, X, dtype=float, reset=False))
        )

    def correlations(self, latents: Floats) -> Floats:
        return _unit(latents) @ _unit(self.means_).T


class SpatialCompressor(BaseEstimator):
    """PCA across meters, at a concentrator. Latents are indexed by window, meter and latent."""

    def __init__(self, components: int = 1) -> None:
        self.components = components

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        self.pca_ = PCA(self.components).fit(_by_meter(np.asarray(X)))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The same shape, with components in place of meters."""
        check_is_fitted(self)
        latents = np.asarray(X)
        return self.pca_.transform(_by_meter(latents)).reshape(len(latents), -1, self.components).mT

    def inverse_transform(self, X: ArrayLike) -> Floats:
        mixed = np.asarray(X)
        return (
            self.pca_.inverse_transform(_by_meter(mixed)).reshape(len(mixed), mixed.shape[2], -1).mT
        )


def entropy(values: ArrayLike, step: float | None = None) -> float:
    """Bits a value, from how often each occurs after rounding to `step`.

    Unrounded floats are all different, so theirs only tells how many there are.
    """
    given = np.asarray(values)
    shares = (
        np.unique(given if step is None else np.rint(given / step), return_counts=True)[1]
        / given.size
    )
    return float(-(shares * np.log2(shares)).sum())


def _unit(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)


def _by_meter(latents: Floats) -> Floats:
    return latents.mT.reshape(-1, latents.shape[1])
