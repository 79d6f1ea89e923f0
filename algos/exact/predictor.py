"""A small network that predicts each reading's distribution, for a range coder.

The distribution is a mixture of two-sided exponentials on given centres, cut off below the lowest
symbol. Its weights and sharpnesses are in octaves, and bend as the integer model's do.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from torch import Tensor, nn
from tqdm import trange

from meterpress.algos.dense import Dense, seeded

_BATCH = 512
_HIGHEST_WEIGHT, _HIGHEST_SHARPNESS = 12.875, 21.875
# At this sharpness a tail halves from one symbol to the next.
_UNIT_SHARPNESS = 15


@dataclass(frozen=True)
class Symbols:
    """One row a reading. `symbols` has its own, the lowest possible, and the centres."""

    features: NDArray[np.uint8]
    symbols: NDArray[np.int16]
    step: float
    """What one count of a feature is worth to the network."""

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(self.features), (count,)).numpy()
        return torch.from_numpy(self.features[rows]) * self.step, torch.from_numpy(
            self.symbols[rows]
        ).float()


class ReadingPredictor(BaseEstimator):
    """`network_` gives each component's weight and sharpness, in turn."""

    def __init__(
        self, hidden: int = 48, *, steps: int = 3000, random_state: int | None = None
    ) -> None:
        self.hidden = hidden
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Symbols, y: None = None) -> Self:
        components = X.symbols.shape[1] - 2
        with seeded(self.random_state):
            self.network_ = Dense([X.features.shape[1], self.hidden, 2 * components])
            self.network_.centre = X.draw(4096)[0].mean(dim=0)
            # The first components share a centre, so they start at very different widths.
            sharpness = torch.tensor([16.0, 11, 7, *[12] * (components - 3)])
            start = torch.stack([torch.full((components,), 9.5), sharpness], dim=1).flatten()
            self.network_.assign(-1, self.network_.linear(-1).weight, start)
            train_predictor(self.network_, X, self.steps, 3e-2)
        return self


def train_predictor(network: nn.Module, examples: Symbols, steps: int, rate: float) -> None:
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.99), weight_decay=0.003, fused=True
    )
    network.train()
    for step in trange(steps, desc="predictor", leave=False, disable=None):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) * 20 / steps, 1 - step / steps)
        features, symbols = examples.draw(_BATCH)
        outputs = network(features)
        # Weights are integers, so their sum is kept near the top of their range.
        drift = (outputs[:, ::2].amax(dim=1) - _HIGHEST_WEIGHT + 1.5).square().mean()
        optimiser.zero_grad()
        (bits(outputs, symbols).mean() + 0.002 * drift).backward()
        optimiser.step()
    network.eval()


def bits(outputs: Tensor, symbols: Tensor) -> Tensor:
    """Each symbol's code length."""
    weights = _power(outputs[:, ::2], _HIGHEST_WEIGHT)
    rates = _power(outputs[:, 1::2], _HIGHEST_SHARPNESS) * 2.0**-_UNIT_SHARPNESS
    away, lowest = (symbols[:, :1] - symbols[:, 2:]).abs(), symbols[:, 2:] - symbols[:, 1:2]
    near, far, cut = _tail(torch.stack([(away - 0.5).abs(), away + 0.5, lowest + 0.5]) * rates)
    own = (weights * (torch.where(away == 0, 1 - near, near) - far)).sum(dim=1)
    return torch.log2((weights * (1 - cut)).sum(dim=1) / (own.clamp(min=0) + 4e-5))


def _power(octaves: Tensor, highest: float) -> Tensor:
    """Straight between powers of two. The gradient passes the ends, so that it can come back."""
    inside = octaves.detach().clamp(0, highest)
    whole = inside.floor()
    return whole.exp2() * (1 + inside - whole) * (1 + 0.7 * (octaves - octaves.detach()))


def _tail(halvings: Tensor) -> Tensor:
    whole = halvings.detach().floor()
    return ((2 + whole - halvings).square() + 2) * (-whole.clamp(max=40)).exp2() / 12
