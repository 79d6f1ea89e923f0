"""The sparse auto-encoder: one sigmoid layer each way, weight decay and a KL penalty."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from torch import Tensor

from meterpress.algos.dense import Dense, as_tensor, minimise, seeded


class Coder(TransformerMixin, BaseEstimator):
    """An estimator that, once fitted, has an encoder and a decoder."""

    encoder_: Dense
    decoder_: Dense

    @torch.no_grad()
    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self.encoder_(as_tensor(validate_data(self, X, reset=False))).numpy()

    @torch.no_grad()
    def inverse_transform(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self.decoder_(as_tensor(check_array(X))).numpy()


class SparseAutoEncoder(Coder):
    """Fitted by L-BFGS to rows in [0, 1]. The defaults are the published ones.

    The cost is half the mean squared distance, plus `weight_decay` / 2 times the squared weights,
    plus `sparsity_weight` times each unit's KL divergence from the mean activation `sparsity`.
    `costs_` holds its value at each evaluation.
    """

    def __init__(
        self,
        n_components: int = 48,
        *,
        sparsity: float = 0.1,
        weight_decay: float = 0.003,
        sparsity_weight: float = 3.0,
        max_iter: int = 500,
        random_state: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.sparsity = sparsity
        self.weight_decay = weight_decay
        self.sparsity_weight = sparsity_weight
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = as_tensor(validate_data(self, X))
        with seeded(self.random_state):
            self.encoder_ = Dense([rows.shape[1], self.n_components], last="sigmoid")
            self.decoder_ = Dense([self.n_components, rows.shape[1]], last="sigmoid")
        parameters = [*self.encoder_.parameters(), *self.decoder_.parameters()]
        self.costs_ = minimise(lambda: self.cost(rows), parameters, self.max_iter)
        return self

    def cost(self, rows: Tensor) -> Tensor:
        hidden = self.encoder_(rows)
        distance = (self.decoder_(hidden) - rows).square().sum(dim=1).mean()
        weights = self.encoder_.squared_weights() + self.decoder_.squared_weights()
        goal, mean = self.sparsity, hidden.mean(dim=0).clamp(1e-6, 1 - 1e-6)
        divergence = goal * (goal / mean).log() + (1 - goal) * ((1 - goal) / (1 - mean)).log()
        return (
            distance + self.weight_decay * weights
        ) / 2 + self.sparsity_weight * divergence.sum()
