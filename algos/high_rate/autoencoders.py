"""The published auto-encoders for high-rate readings, alone or one to a section."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn.utils import parametrize

from meterpress.algos.dense import Dense, as_tensor, seeded
from meterpress.algos.estimator import Estimator
from meterpress.algos.high_rate.frequency import FrequencySelector
from meterpress.algos.high_rate.streams import smoothed
from meterpress.algos.sketch.sparse import Coder
from meterpress.base.arrays import Floats

VARIANTS = ("vanilla", "sparse", "variational", "convolutional")
_BATCH = 128
_L1, _WEIGHT_DECAY, _KL = 1e-4, 0.003, 1e-3
_STRIDE = 4


@dataclass(eq=False, repr=False)
class HighRateAutoEncoder(Coder):
    """Trained with Adam on the absolute error; `costs_` is its curve, in the readings' unit.

    Args:
        latents: The size of a window's code.
        variant: "vanilla" has PReLU layers, and "sparse" adds an L1 cost on the encoder's weights.
            "variational" has a ReLU layer to means and variances, and encodes to the means.
            "convolutional" has two strided convolutions each way, and the L1 cost.
        smooth: It trains on moving averages of this many readings.
        layers: The depths of a vanilla or sparse encoder and decoder, from 1 to 3 each.
        steps: Training steps, of 128 windows each.

    Example:
        latents = HighRateAutoEncoder(16, variant="sparse").fit_transform(windows)
    """

    latents: int = 50
    _: KW_ONLY
    variant: str = "vanilla"
    smooth: int = 1
    layers: tuple[int, int] = (1, 3)
    steps: int = 3000
    random_state: int | None = None

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        if self.variant not in VARIANTS:
            raise ValueError(f"variant must be one of {', '.join(VARIANTS)}, not {self.variant!r}")
        given = smoothed(self._validate(X), self.smooth)
        self.scale_ = float(given.std()) or 1.0
        rows = as_tensor(given / self.scale_)
        with seeded(self.random_state):
            networks = _layers(self.variant, rows.shape[1], self.latents, self.layers)
            self.encoder_, self.decoder_ = networks
            self.encoder_.centre += rows.mean()
            if self.variant != "convolutional":
                _start_from_components(self.encoder_, self.decoder_, rows)
            spreads = nn.Linear(self.encoder_.linear(-1).in_features, self.latents)
            parts = nn.ModuleList([self.encoder_, self.decoder_, spreads])
            optimiser = torch.optim.Adam(parts.parameters(), fused=True)
            rate = 3e-3 if self.variant == "convolutional" else 5e-4
            rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, self.steps, pct_start=0.15)
            self.costs_: list[float] = []
            for _ in range(self.steps):
                batch = rows[torch.randint(len(rows), (_BATCH,))]
                latents, penalty = self._latents(batch, spreads)
                error = (self.decoder_(latents) - batch).abs().mean()
                optimiser.zero_grad()
                (error + penalty).backward()
                optimiser.step()
                rates.step()
                self.costs_.append(error.item() * self.scale_)
        for layer in (*self.encoder_.linears, *self.decoder_.linears):
            if parametrize.is_parametrized(layer):
                parametrize.remove_parametrizations(layer, "weight")
        return self

    def _latents(self, batch: Tensor, spreads: nn.Module) -> tuple[Tensor, Tensor | float]:
        """The latents and their penalty, divided by the length since the paper sums the error."""
        encoder, length = self.encoder_, batch.shape[1]
        if self.variant == "variational":
            hidden = encoder.activations[0](encoder.linear(0)(batch - encoder.centre))
            means, logs = encoder.linear(1)(hidden), spreads(hidden) - 6
            divergence = (means.square() + logs.exp() - logs - 1).mean() / 2
            decay = _WEIGHT_DECAY * encoder.squared_weights() / length
            return means + torch.randn_like(means) * (logs / 2).exp(), _KL * divergence + decay
        if self.variant == "vanilla":
            return encoder(batch), 0.0
        return encoder(batch), _L1 * encoder.linear(-1).weight.abs().sum() / length


@dataclass(eq=False, repr=False)
class FrequencySelectiveAutoEncoder(Estimator):
    """Sorts windows into sections with a `FrequencySelector`, and fits an auto-encoder to each.

    Args:
        autoencoder: What is cloned for each section; by default, `HighRateAutoEncoder()`.
        sections: How many sections.

    Example:
        sections, latents = FrequencySelectiveAutoEncoder().fit(windows).encode(windows)
    """

    autoencoder: Any = None
    sections: int = 2

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        windows = self._validate(X)
        self.selector_ = FrequencySelector(self.sections).fit(windows)
        chosen, pattern = self.selector_.predict(windows), self.autoencoder or HighRateAutoEncoder()
        # Where many windows tie, a section may be empty; it learns from them all.
        shares = (windows[chosen == n] if n in chosen else windows for n in range(self.sections))
        self.autoencoders_ = [clone(pattern).fit(each) for each in shares]
        return self

    def encode(self, X: ArrayLike) -> tuple[NDArray[np.intp], Floats]:
        windows = self._validate_fitted(X)
        sections = self.selector_.predict(windows)
        latents = np.stack([each.transform(windows) for each in self.autoencoders_])
        return sections, latents[sections, np.arange(len(windows))]

    def decode(self, sections: ArrayLike, latents: Floats) -> Floats:
        check_is_fitted(self)
        windows = np.stack([each.inverse_transform(latents) for each in self.autoencoders_])
        return windows[np.asarray(self._unmask(sections)), np.arange(len(latents))]


class _Convolution(nn.Module):
    """Ties a dense layer's weights into a strided convolution, so every back end can run it."""

    taps: Tensor

    def __init__(self, places: int, inputs: int, outputs: int, transposed: bool) -> None:
        super().__init__()
        fine = torch.arange(places * inputs)
        coarse = torch.arange(-(-places // _STRIDE) * outputs)[:, None]
        offset = fine // inputs - coarse // outputs * _STRIDE + _STRIDE
        index = (offset * inputs + fine % inputs) * outputs + coarse % outputs
        self.count = 3 * _STRIDE * inputs * outputs
        taps = torch.where((offset >= 0) & (offset < 3 * _STRIDE), index, self.count)
        self.register_buffer("taps", taps.T if transposed else taps)

    def forward(self, kernel: Tensor) -> Tensor:
        padded = nn.functional.pad(kernel, (0, 1))
        return padded.index_select(0, self.taps.flatten()).view_as(self.taps)

    def right_inverse(self, _: Tensor) -> Tensor:
        return torch.randn(self.count) * (self.taps < self.count).sum(dim=1).max().float().rsqrt()


@torch.no_grad()
def _start_from_components(encoder: Dense, decoder: Dense, rows: Tensor) -> None:
    """Begin as a truncated SVD, which training from random weights takes far longer to reach."""
    count, centred = len(decoder.centre), (rows - encoder.centre).double()
    basis = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1).T.float()
    basis = nn.functional.pad(basis, (0, 0, 0, count - len(basis)))
    same = torch.eye(count)

    def carry(network: Dense, index: int, weights: Tensor) -> None:
        """Make the layer's first units a linear map, by giving their PReLU a slope of 1."""
        layer = network.linear(index)
        padded = nn.functional.pad(weights, (0, layer.in_features - weights.shape[1]))
        layer.weight[:count], layer.bias[:count] = padded, 0
        network.activations[index].get_parameter("weight")[:count] = 1

    if encoder.kinds[0] == "prelu":
        for index in range(len(encoder.kinds)):
            carry(encoder, index, same if index else basis)
    else:
        encoder.assign(0, torch.cat([basis, -basis]), 0.0)
        encoder.assign(1, torch.cat([same, -same], dim=1), 0.0)
    for index in range(len(decoder.kinds) - 1):
        carry(decoder, index, same)
    spare = decoder.linear(-1).in_features - count
    decoder.assign(-1, nn.functional.pad(basis.T, (0, spare)), encoder.centre)


def _layers(
    variant: str, length: int, latents: int, depths: tuple[int, int]
) -> tuple[Dense, Dense]:
    if variant != "convolutional":
        down, up = ([latents * n for n in range(1, depth + 1)] + [length] for depth in depths)
        decoder = Dense(up, "prelu")
        if variant == "variational":
            return Dense([length, 2 * latents, latents], "relu"), decoder
        return Dense(down[::-1], "prelu", "prelu"), decoder
    shapes = (length, 1, 2), (-(-length // _STRIDE), 2, 6)
    sizes = [length, *(-(-places // _STRIDE) * outputs for places, _, outputs in shapes), latents]
    encoder, decoder = Dense(sizes, "prelu", "prelu"), Dense(sizes[::-1], "prelu")
    for index, shape in enumerate(shapes):
        for layer, transposed in (encoder.linear(index), False), (decoder.linear(-1 - index), True):
            parametrize.register_parametrization(layer, "weight", _Convolution(*shape, transposed))
    return encoder, decoder
