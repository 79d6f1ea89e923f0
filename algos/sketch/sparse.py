"""The sparse auto-encoder: one sigmoid layer each way, weight decay and a KL penalty."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted
from torch import Tensor

from meterpress.algos.dense import Dense, as_tensor, minimise, seeded
from meterpress.algos.estimator import Estimator


class Coder(TransformerMixin, Estimator):
    """An estimator that, once fitted, has networks that encode and decode rows over `scale_`."""

    encoder_: Dense
    decoder_: Dense
    scale_ = 1.0
    _dtype = "numeric"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @torch.no_grad()
    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        rows = as_tensor(self._validate_fitted(X) / self.scale_)
        return self.encoder_(rows).numpy()

    @torch.no_grad()
    def inverse_transform(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self.decoder_(as_tensor(check_array(self._unmask(X)))).numpy() * self.scale_


@dataclass(eq=False, repr=False)
class SparseAutoEncoder(Coder):
    """Fitted by L-BFGS to rows in [0, 1], with the published defaults. `costs_` is its curve.

    Args:
        n_components: The number of latents.
        sparsity: The mean activation that each latent should have.
        weight_decay: The cost is half the mean squared distance, plus half this times the squared
            weights, plus the KL penalty.
        sparsity_weight: The weight of each latent's KL divergence from `sparsity`.
        max_iter: The most iterations of L-BFGS; `n_iter_` is how many it took.

    Example:
        latents = SparseAutoEncoder(24).fit_transform(profiles)
    """

    n_components: int = 48
    _: KW_ONLY
    sparsity: float = 0.1
    weight_decay: float = 0.003
    sparsity_weight: float = 3.0
    max_iter: int = 500
    random_state: int | None = None

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = as_tensor(self._validate(X))
        with seeded(self.random_state):
            self.encoder_ = Dense([rows.shape[1], self.n_components], last="sigmoid")
            self.decoder_ = Dense([self.n_components, rows.shape[1]], last="sigmoid")
        parameters = [*self.encoder_.parameters(), *self.decoder_.parameters()]
        self.n_iter_, self.costs_ = minimise(lambda: self.cost(rows), parameters, self.max_iter)
        return self

    def cost(self, rows: Tensor) -> Tensor:
        hidden = self.encoder_(rows)
        distance = (self.decoder_(hidden) - rows).square().sum(dim=1).mean()
        weights = self.encoder_.squared_weights() + self.decoder_.squared_weights()
        goal, mean = self.sparsity, hidden.mean(dim=0).clamp(1e-6, 1 - 1e-6)
        divergence = goal * (goal / mean).log() + (1 - goal) * ((1 - goal) / (1 - mean)).log()
        penalty = self.sparsity_weight * divergence.sum()
        return (distance + self.weight_decay * weights) / 2 + penalty
