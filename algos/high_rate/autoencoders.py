"""The published auto-encoders for high-rate readings, alone or one to a section."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn
from torch.nn.utils import parametrize

from meterpress.algos.dense import Dense, as_tensor, seeded
from meterpress.algos.high_rate.frequency import FrequencySelector
from meterpress.algos.high_rate.streams import smoothed
from meterpress.base.arrays import Floats

VARIANTS = ("vanilla", "sparse", "variational", "convolutional")
_BATCH = 128
_L1, _WEIGHT_DECAY, _KL = 1e-4, 0.003, 1e-3
_STRIDE = 4


class HighRateAutoEncoder(TransformerMixin, BaseEstimator):
    """Trained on the absolute error, with Adam; `costs_` is its learning curve.

    vanilla        One PReLU layer to the latents, and three back.
    sparse         The same, with an L1 cost on the encoder's weights.
    variational    A ReLU layer to means and variances, with weight decay; it encodes to the means.
    convolutional  Two strided convolutions before the latents and after them, with the L1 cost.

    With `smooth`, it trains on moving averages of that many readings. `layers` counts those of a
    vanilla or sparse encoder and decoder, from 1 to 3 each.
    """

    def __init__(
        self,
        latents: int = 50,
        *,
        variant: str = "vanilla",
        smooth: int = 1,
        layers: tuple[int, int] = (1, 3),
        steps: int = 3000,
        random_state: int | None = None,
    ) -> None:
        self.latents = latents
        self.variant = variant
        self.smooth = smooth
        self.layers = layers
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        if self.variant not in VARIANTS:
            raise ValueError(f"variant must be one of {', '.join(VARIANTS)}, not {self.variant!r}")
        given = smoothed(validate_data(self, X, dtype=float), self.smooth)
        self.scale_ = float(given.std()) or 1.0
        rows = as_tensor(given / self.scale_)
        with seeded(self.random_state):
            self.encoder_, self.decoder_ = _layers(
                self.variant, rows.shape[1], self.latents, self.layers
            )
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

    @torch.no_grad()
    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.encoder_(as_tensor(validate_data(self, X, reset=False) / self.scale_)).numpy()

    @torch.no_grad()
    def inverse_transform(self, X: ArrayLike) -> Floats:
        return self.decoder_(as_tensor(X)).numpy() * self.scale_

    def _latents(self, batch: Tensor, spreads: nn.Module) -> tuple[Tensor, Tensor | float]:
        """With their penalty. The published costs are of a window's summed error, not mean."""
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


class FrequencySelectiveAutoEncoder(BaseEstimator):
    """One copy of `autoencoder` a section. A window's code is its section and its latents."""

    def __init__(self, autoencoder: Any = None, sections: int = 2) -> None:
        self.autoencoder = autoencoder
        self.sections = sections

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        windows = validate_data(self, X, dtype=float)
        self.selector_ = FrequencySelector(self.sections).fit(windows)
        chosen, pattern = self.selector_.predict(windows), self.autoencoder or HighRateAutoEncoder()
        # Where many windows tie, a section may be empty; it learns from them all.
        shares = (windows[chosen == n] if n in chosen else windows for n in range(self.sections))
        self.autoencoders_ = [clone(pattern).fit(each) for each in shares]
        return self

    def encode(self, X: ArrayLike) -> tuple[NDArray[np.intp], Floats]:
        check_is_fitted(self)
        sections = self.selector_.predict(X)
        return sections, np.stack([n.transform(X) for n in self.autoencoders_])[
            sections, range(len(sections))
        ]

    def decode(self, sections: ArrayLike, latents: Floats) -> Floats:
        return np.stack([n.inverse_transform(latents) for n in self.autoencoders_])[
            np.asarray(sections), np.arange(len(latents))
        ]


class _Convolution(nn.Module):
    """Ties a dense layer's weights into a strided convolution, so every back end can run it."""

    taps: Tensor

    def __init__(self, places: int, inputs: int, outputs: int, transposed: bool) -> None:
        super().__init__()
        fine, coarse = (
            torch.arange(places * inputs),
            torch.arange(-(-places // _STRIDE) * outputs)[:, None],
        )
        offset = fine // inputs - coarse // outputs * _STRIDE + _STRIDE
        index = (offset * inputs + fine % inputs) * outputs + coarse % outputs
        self.count = 3 * _STRIDE * inputs * outputs
        taps = torch.where((offset >= 0) & (offset < 3 * _STRIDE), index, self.count)
        self.register_buffer("taps", taps.T if transposed else taps)

    def forward(self, kernel: Tensor) -> Tensor:
        return (
            nn.functional.pad(kernel, (0, 1))
            .index_select(0, self.taps.flatten())
            .view_as(self.taps)
        )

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
        """Through the layer's first units, unbent."""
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
        for layer, transposed in (
            (encoder.linear(index), False),
            (decoder.linear(-1 - index), True),
        ):
            parametrize.register_parametrization(layer, "weight", _Convolution(*shape, transposed))
    return encoder, decoder
