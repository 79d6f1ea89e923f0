"""Softmax regression with weight decay."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor
from torch.nn.functional import cross_entropy

from meterpress.algos.dense import Dense, as_tensor, minimise, seeded


class SoftmaxClassifier(ClassifierMixin, BaseEstimator):
    """Fitted by L-BFGS to the cross-entropy plus `weight_decay` / 2 times the squared weights."""

    def __init__(
        self, *, weight_decay: float = 0.003, max_iter: int = 200, random_state: int | None = None
    ) -> None:
        self.weight_decay = weight_decay
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, labels = validate_data(self, X, y)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        with seeded(self.random_state):
            self.network_ = Dense([rows.shape[1], len(self.classes_)])
        features, targets = as_tensor(rows), torch.from_numpy(codes)
        minimise(lambda: self.cost(features, targets), self.network_.parameters(), self.max_iter)
        return self

    def cost(self, features: Tensor, codes: Tensor) -> Tensor:
        decay = self.weight_decay / 2 * self.network_.squared_weights()
        return cross_entropy(self.network_(features), codes) + decay

    @torch.no_grad()
    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self.network_(as_tensor(validate_data(self, X, reset=False))).softmax(dim=1).numpy()

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]
