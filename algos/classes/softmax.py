"""Softmax regression with weight decay."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from torch import Tensor
from torch.nn.functional import cross_entropy

from meterpress.algos.dense import Dense, as_tensor, minimise, seeded
from meterpress.algos.estimator import Estimator


@dataclass(eq=False, repr=False, kw_only=True)
class SoftmaxClassifier(ClassifierMixin, Estimator):
    """Softmax regression, fitted by L-BFGS. Features should be of order 1.

    Args:
        weight_decay: The cost is the cross-entropy plus half this times the squared weights.
        max_iter: The most iterations of L-BFGS; `n_iter_` is how many it took.

    Example:
        probabilities = SoftmaxClassifier().fit(days, labels).predict_proba(days)
    """

    weight_decay: float = 0.003
    max_iter: int = 200
    random_state: int | None = None

    _needs_y = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = self._validate(X, y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        with seeded(self.random_state):
            self.network_ = Dense([rows.shape[1], len(self.classes_)])
        features, targets = as_tensor(rows), torch.from_numpy(codes)
        parameters = self.network_.parameters()
        self.n_iter_, _ = minimise(lambda: self.cost(features, targets), parameters, self.max_iter)
        return self

    def cost(self, features: Tensor, codes: Tensor) -> Tensor:
        decay = self.weight_decay / 2 * self.network_.squared_weights()
        return cross_entropy(self.network_(features), codes) + decay

    @torch.no_grad()
    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        features = as_tensor(self._validate_fitted(X))
        return self.network_(features).softmax(dim=1).numpy()

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]
