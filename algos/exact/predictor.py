"""A small network that predicts each reading's distribution, for a range coder.

The distribution is a mixture of Laplace distributions on given centres, cut off below the lowest
symbol. The network gives each component's weight and sharpness as base-2 logarithms, and powers of
two are approximated piecewise, exactly as in the integer model.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import trange

from meterpress.algos.dense import Dense, as_tensor, one_thread, seeded
from meterpress.algos.estimator import Estimator

_HIGHEST_SHARPNESS = 21.875
# Weights only count against each other, so the heaviest is kept mid-way in the outputs' range.
_USUAL_HEAVIEST = 16
# At this sharpness a tail halves from one symbol to the next.
_UNIT_SHARPNESS = 15
# The coder gives each of this many symbols about this much besides.
_SYMBOLS, _FLOOR = 1 << 14, 3e-7


@dataclass(frozen=True)
class Symbols:
    """One row a reading. `symbols` has its symbol, the lowest one possible, and the centres."""

    features: NDArray[np.uint8]
    symbols: NDArray[np.int16]
    step: float
    """The quantization step of the features."""

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(self.features), (count,)).numpy()
        features, symbols = self.features.take(rows, axis=0), self.symbols.take(rows, axis=0)
        return as_tensor(features) * self.step, as_tensor(symbols)


@dataclass(eq=False, repr=False)
class ReadingPredictor(Estimator):
    """Trains `network_`, whose outputs alternate between a component's weight and its sharpness.

    Args:
        hidden: The size of the hidden layer.
        steps: Training steps.
        batch: Readings in each step.

    Example:
        network = ReadingPredictor().fit(Symbols(features, symbols, step=1 / 64)).network_
    """

    hidden: int = 48
    _: KW_ONLY
    steps: int = 3000
    batch: int = 512
    random_state: int | None = None

    _takes_arrays = False

    def fit(self, X: Symbols, y: None = None) -> Self:
        if not isinstance(X, Symbols):
            raise TypeError(f"ReadingPredictor is fitted to Symbols, not to {type(X).__name__}")
        components = X.symbols.shape[1] - 2
        with seeded(self.random_state):
            self.network_ = Dense([X.features.shape[1], self.hidden, 2 * components])
            self.network_.centre = X.draw(4096)[0].mean(dim=0)
            # The first components share a centre, so they start at very different widths.
            sharpness = torch.tensor([16.0, 9, *[12] * components][:components])
            start = torch.stack([torch.full((components,), 14.0), sharpness], dim=1).flatten()
            self.network_.assign(-1, self.network_.linear(-1).weight, start)
            train_predictor(self.network_, X, self.steps, self.batch, 3e-2)
        return self


@one_thread()
def train_predictor(
    network: nn.Module, examples: Symbols, steps: int, batch: int, rate: float
) -> None:
    optimiser = torch.optim.AdamW(
        network.parameters(), betas=(0.9, 0.99), weight_decay=0.003, fused=True
    )
    network.train()
    for step in trange(steps, desc="predictor", leave=False, disable=None):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) * 20 / steps, 1 - step / steps)
        features, symbols = examples.draw(batch)
        outputs = network(features)
        drift = (outputs[:, ::2].amax(dim=1) - _USUAL_HEAVIEST).square().mean()
        optimiser.zero_grad()
        (bits(outputs, symbols).mean() + 1e-4 * drift).backward()
        optimiser.step()
    network.eval()


def bits(outputs: Tensor, symbols: Tensor) -> Tensor:
    """Each symbol's code length."""
    weights = torch.softmax(outputs[:, ::2] * math.log(2), dim=1)
    rates = _power(outputs[:, 1::2], _HIGHEST_SHARPNESS) * 2.0**-_UNIT_SHARPNESS
    away, inside = (symbols[:, :1] - symbols[:, 2:]).abs(), symbols[:, 2:] - symbols[:, 1:2] + 0.5
    near, far, cut = _tail(torch.stack([(away - 0.5).abs(), away + 0.5, inside.abs()]) * rates)
    whole = (weights * torch.where(inside > 0, 1 - cut, cut)).sum(dim=1)
    own = (weights * (torch.where(away == 0, 1 - near, near) - far)).sum(dim=1)
    return torch.log2((whole + _FLOOR * _SYMBOLS) / (own.clamp(min=0) + _FLOOR))


def _power(octaves: Tensor, highest: float) -> Tensor:
    """2 ** octaves, linear between whole octaves. Clamping passes the gradient straight through."""
    inside = octaves.detach().clamp(0, highest)
    whole = inside.floor()
    return whole.exp2() * (1 + inside - whole) * (1 + 0.7 * (octaves - octaves.detach()))


def _tail(halvings: Tensor) -> Tensor:
    """Linear between whole halvings, but with the gradient of the smooth curve."""
    capped = halvings.clamp(max=40)
    whole, smooth = capped.detach().floor(), (-1 - capped).exp2()
    return smooth + ((2 + whole - capped) * (-2 - whole).exp2() - smooth).detach()
