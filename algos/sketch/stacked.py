"""The stacked auto-encoder: greedy layer-wise training, a softmax on top, then fine-tuning."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metaestimators import available_if
from torch import Tensor

from meterpress.algos.classes.softmax import SoftmaxClassifier
from meterpress.algos.dense import Dense, as_tensor, joint_cost, minimise
from meterpress.algos.sketch.sparse import Coder, SparseAutoEncoder


@dataclass(eq=False, repr=False)
class StackedAutoEncoder(Coder):
    """Sparse auto-encoders on rows in [0, 1], each trained on the latents of the one before.

    `fine_tune` then trains the whole stack and a softmax on labelled rows, and adds `predict`. The
    paper minimises the cross-entropy alone; this keeps the reconstruction error in the cost too.

    Args:
        sizes: The number of latents of each layer.
        label_weight: The weight of the cross-entropy beside the logarithm of the squared error.
        max_iter: The most iterations of L-BFGS, for each layer and for fine-tuning.

    Example:
        predicted = StackedAutoEncoder().fit(profiles).fine_tune(profiles, labels).predict(profiles)
    """

    sizes: Sequence[int] = (48, 24, 12)
    _: KW_ONLY
    label_weight: float = 0.1
    max_iter: int = 500
    random_state: int | None = None

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        features = self._validate(X)
        # A softmax from earlier fine-tuning would not match the new latents.
        self.__dict__.pop("classifier_", None)
        sizes = [features.shape[1], *self.sizes]
        stages, variance = [], features.var(axis=0).sum() + 1e-12
        for size in self.sizes:
            stage = SparseAutoEncoder(size, max_iter=self.max_iter, random_state=self.random_state)
            # Deeper features vary less, and under the full decay a layer learns only their mean.
            stage.weight_decay *= min(features.var(axis=0).sum() / variance, 1) ** 2
            features = stage.fit_transform(features)
            stages.append(stage)
        self.encoder_ = _chain(sizes, [stage.encoder_ for stage in stages])
        self.decoder_ = _chain(sizes[::-1], [stage.decoder_ for stage in reversed(stages)])
        self.n_iter_ = max(stage.n_iter_ for stage in stages)
        return self

    def fine_tune(self, X: ArrayLike, y: ArrayLike, unlabelled: ArrayLike | None = None) -> Self:
        """Fit to the labelled rows `X`. Reconstruction is kept on these and on `unlabelled`."""
        self.classifier_ = SoftmaxClassifier(random_state=self.random_state)
        self.classifier_.fit(self.transform(X), y)
        codes = torch.from_numpy(np.searchsorted(self.classifier_.classes_, np.asarray(y)))
        rows = as_tensor(X if unlabelled is None else np.vstack([X, self._unmask(unlabelled)]))

        def cost() -> Tensor:
            latents = self.encoder_(rows)
            error = (self.decoder_(latents) - rows).square().mean()
            labelled = self.classifier_.cost(latents[: len(codes)], codes)
            return joint_cost(error, labelled, self.label_weight)

        networks = torch.nn.ModuleList([self.encoder_, self.decoder_, self.classifier_.network_])
        minimise(cost, networks.parameters(), self.max_iter)
        return self

    @available_if(lambda self: hasattr(self, "classifier_"))
    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        return self.classifier_.predict(self.transform(X))


def _chain(sizes: Sequence[int], layers: Sequence[Dense]) -> Dense:
    with torch.random.fork_rng(devices=[]):
        network = Dense(sizes, hidden="sigmoid", last="sigmoid")
    for index, layer in enumerate(layers):
        network.assign(index, layer.linear(0).weight, layer.linear(0).bias)
    return network
