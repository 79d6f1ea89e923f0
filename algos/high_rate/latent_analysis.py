"""What can be done with latents alone: guessing their section, and compressing them further."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.svm import SVC
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from meterpress.algos.estimator import Estimator
from meterpress.base.arrays import Floats


class DecoderSelector(ClassifierMixin, Estimator):
    """Guesses a window's section by an SVM on its latents' correlation with each section's mean.

    Real frames carry their section instead, since a wrong guess would corrupt a window.

    Example:
        guessed = DecoderSelector().fit(latents, sections).predict(latents)
    """

    _needs_y = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The benchmark behind this tag has two features, whose correlation is always 1 or -1.
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        latents, sections = self._validate(X, y)
        self.classes_ = np.unique(sections)
        self.means_ = np.array([latents[sections == each].mean(axis=0) for each in self.classes_])
        self.svm_ = SVC().fit(self.correlations(latents), sections)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        correlations = self.correlations(self._validate_fitted(X))
        return self.svm_.predict(correlations)

    def correlations(self, latents: Floats) -> Floats:
        return _unit(latents) @ _unit(self.means_).T


@dataclass(eq=False, repr=False)
class SpatialCompressor(TransformerMixin, Estimator):
    """PCA across meters. Input is indexed by window and meter, and then by latent if it is 3-D.

    Args:
        components: How many are kept. In the output they take the place of the meters.

    Example:
        mixed = SpatialCompressor(2).fit_transform(np.stack(latents_of_each_meter, axis=1))
    """

    components: int = 1

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        latents = validate_data(self, self._unmask(X), allow_nd=True)
        self.pca_ = PCA(self.components).fit(_by_meter(latents))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        latents = validate_data(self, self._unmask(X), allow_nd=True, reset=False)
        return _across_meters(self.pca_.transform, latents)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return _across_meters(self.pca_.inverse_transform, np.asarray(self._unmask(X)))


def entropy(values: ArrayLike, step: float | None = None) -> float:
    """Bits a value, from how often each occurs after rounding to `step`.

    Unrounded floats are all different, so theirs only tells how many there are.
    """
    given = np.asarray(values) if step is None else np.rint(np.asarray(values) / step)
    shares = np.unique(given, return_counts=True)[1] / given.size
    return float(-(shares * np.log2(shares)).sum())


def _unit(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)


def _by_meter(latents: Floats) -> Floats:
    return np.moveaxis(latents, 1, -1).reshape(-1, latents.shape[1])


def _across_meters(mapping: Callable[[Floats], Floats], latents: Floats) -> Floats:
    mapped = mapping(_by_meter(latents))
    return np.moveaxis(mapped.reshape(len(latents), *latents.shape[2:], -1), -1, 1)
