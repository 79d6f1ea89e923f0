"""The network behind a sketch, in floats, and the loop that trains it."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from tqdm import trange

from meterpress.algos.dense import Dense, as_tensor, joint_cost
from meterpress.algos.sketch.radix import Groups

BATCH = 256
LABELLED_EVERY = 4
_BETAS = 0.9, 0.99


@dataclass(frozen=True)
class Examples:
    """Windows as the meter's normaliser leaves them, one a row."""

    shapes: NDArray[np.uint8]
    """Each reading less the window's minimum, in 256ths of the window's scale."""
    room: NDArray[np.int64]
    """Bits that the frame has left for latents."""
    context: NDArray[np.floating]
    """Features of the frame's header, for the decoder."""
    magnitudes: NDArray[np.float32]
    """Features of the frame's header, for the classifier."""
    weight: NDArray[np.float32]
    """The scale over the range, which turns an error into a share of the range."""
    labels: NDArray[np.float32]
    """The probability of each class; no columns if the window is not for the classifier."""

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def draw(self, count: int) -> Self:
        return self[torch.randint(len(self), (count,)).numpy()]

    def fractions(self) -> Tensor:
        return as_tensor(self.shapes) / 256


class SketchNetwork(nn.Module):
    """An encoder to latents of few levels, a decoder, and a classifier.

    The decoder's `branches` add up to an outline. The `refiner`, one tiny network that slides along
    it, corrects each reading from its neighbours, with the same weights at every position.

    Shapes enter through `curve`, a table of 256 values. `gain` and `offset` take the encoder's
    output to level numbers. A latent that does not fit the frame is replaced by its `fill`. With
    `absolute` set, it trains on the absolute error.
    """

    curve: Tensor
    levels: Tensor
    fill: Tensor

    def __init__(
        self,
        curve: ArrayLike,
        encoder: nn.Module,
        levels: ArrayLike,
        gain: float = 1,
        offset: int = 0,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.gain, self.offset = gain, offset
        self.absolute = False
        self.groups = Groups.of(levels)
        self.register_buffer("curve", as_tensor(curve))
        self.register_buffer("levels", as_tensor(levels))
        self.register_buffer("fill", torch.zeros_like(self.levels))
        self.branches = nn.ModuleList()
        self.refiner: Dense | None = None
        self.head: nn.Module | None = None

    def encoder_inputs(self, batch: Examples) -> Tensor:
        return torch.from_numpy(self.curve.numpy().take(batch.shapes))

    def latents(self, batch: Examples) -> Tensor:
        exact = self.encoder(self.encoder_inputs(batch)) * self.gain + self.offset
        top = self.levels - 1
        rounded = exact.detach().round().clamp(min=0).minimum(top)
        if exact.requires_grad:
            # Rounding has no slope, so the gradient is that of a smooth staircase.
            below = exact.detach().floor().clamp(min=0).minimum(top - 1)
            smooth = torch.sigmoid((8 * (exact - below - 0.5)).clamp(-12, 12))
            rounded = rounded + (smooth - smooth.detach())
        kept = torch.from_numpy(self.groups.fitting(batch.room))
        return torch.where(torch.arange(len(top)) < kept[:, None], rounded, self.fill)

    def decoder_inputs(self, latents: Tensor, batch: Examples) -> Tensor:
        """Squares let one linear layer place a latent's levels unevenly."""
        centred = (latents * 2 / (self.levels - 1) - 1) * (127 / 128)
        squares = centred[:, self.levels > 2].square()
        return torch.cat([centred, squares, torch.from_numpy(batch.context)], dim=1)

    def head_inputs(self, latents: Tensor, batch: Examples) -> Tensor:
        """Scaled by a power of two, so that integers and floats stand for the same numbers."""
        return torch.cat([torch.from_numpy(batch.magnitudes), latents], dim=1) / 2**self.head_frac

    @property
    def head_frac(self) -> int:
        return (int(self.levels.median()) - 1).bit_length() - 1

    def outline(self, latents: Tensor, batch: Examples) -> Tensor:
        features = self.decoder_inputs(latents, batch)
        return sum((branch(features) for branch in self.branches[1:]), self.branches[0](features))

    def neighbourhoods(self, outline: Tensor) -> Tensor:
        """One column a reading: the outline around it."""
        assert self.refiner is not None
        taps, length = len(self.refiner.centre), outline.shape[1]
        padded = pad(outline, (taps // 2, taps // 2), mode="replicate")
        return torch.stack([padded[:, tap : tap + length] for tap in range(taps)]).flatten(1)

    def decode(self, latents: Tensor, batch: Examples) -> Tensor:
        outline = self.outline(latents, batch)
        if self.refiner is None:
            return outline
        # The refiner's two layers, transposed: BLAS is slow on rows this short.
        first, second = self.refiner.linear(0), self.refiner.linear(1)
        # Detached, or the outline drifts away from the kinks of the refiner's ReLUs.
        around = self.neighbourhoods(outline.detach())
        hidden = torch.addmm(first.bias[:, None], first.weight, around).relu_()
        return outline + (second.weight @ hidden).view_as(outline) + second.bias

    def errors(self, batch: Examples) -> Tensor:
        """Residuals as shares of each window's range, less their mean, which the total corrects."""
        error = self.decode(self.latents(batch), batch) - batch.fractions()
        return (error - error.mean(dim=1, keepdim=True)) * torch.from_numpy(batch.weight)[:, None]

    def squared_error(self, batch: Examples) -> Tensor:
        return self.errors(batch).square().mean()

    def cross_entropy(self, batch: Examples) -> Tensor:
        assert self.head is not None
        logits = self.head(self.head_inputs(self.latents(batch), batch))
        return cross_entropy(logits, torch.from_numpy(batch.labels))


@dataclass(frozen=True)
class Schedule:
    """Peak learning rates, and the share of the steps for which the encoder still moves."""

    steps: int
    encoder: float = 1e-3
    decoder: float = 4e-3
    head: float = 1e-2
    encoder_share: float = 1.0
    label_weight: float = 0.01
    batch: int = BATCH


def train(
    network: SketchNetwork,
    examples: Examples,
    labelled: Examples | None,
    schedule: Schedule,
    name: str,
) -> None:
    """AdamW, with rates that rise briefly and then fall to zero."""
    # The encoder's outputs are in quantization levels, so its last layer's rate scales with them.
    reach = float(network.levels.median()) / network.gain
    last = list(network.encoder.linears)[-1]  # type: ignore[arg-type]
    outer = list(last.parameters())
    inner = [each for each in network.encoder.parameters() if not any(each is p for p in outer)]
    head = network.head if labelled is not None else None
    # Parameters, their peak learning rate, and their weight decay.
    groups: list[tuple[Any, float, float]] = [
        (outer, schedule.encoder * reach, 0),
        (inner, schedule.encoder, 0),
        (network.branches.parameters(), schedule.decoder, 0.05),
    ]
    if network.refiner is not None:
        # Its corrections are small, and so are its second layer's steps.
        groups.append((network.refiner.linear(0).parameters(), schedule.decoder, 0))
        groups.append((network.refiner.linear(1).parameters(), schedule.decoder / 8, 0))
    named = [{"params": own, "lr": rate, "weight_decay": decay} for own, rate, decay in groups]
    if head is not None:
        named += _head_groups(head, schedule.head)
    optimiser = torch.optim.AdamW(named, betas=_BETAS, fused=True)
    encoder_steps = max(1, round(schedule.steps * schedule.encoder_share))
    spans = [encoder_steps] * 2 + [schedule.steps] * (len(optimiser.param_groups) - 2)
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimiser,
        [lambda step, span=span: _rise_and_fall(step / span) for span in spans],  # type: ignore[misc]
    )
    network.train()
    for step in trange(schedule.steps, desc=name, leave=False, disable=None):
        if step == encoder_steps:
            network.encoder.requires_grad_(False)
        errors = network.errors(examples.draw(schedule.batch))
        error = errors.abs().mean() if network.absolute else errors.square().mean()
        class_loss = torch.zeros(())
        if labelled is not None and step % LABELLED_EVERY == 0:
            class_loss = LABELLED_EVERY * network.cross_entropy(labelled.draw(BATCH))
        optimiser.zero_grad()
        joint_cost(error, class_loss, schedule.label_weight).backward()
        optimiser.step()
        rates.step()
    network.eval()


def train_head(network: SketchNetwork, labelled: Examples, steps: int, rate: float) -> None:
    """Train the classifier alone, so that frames stay as they are."""
    assert network.head is not None
    with torch.no_grad():
        features = network.head_inputs(network.latents(labelled), labelled)
    targets = torch.from_numpy(labelled.labels)
    optimiser = torch.optim.AdamW(_head_groups(network.head, rate), betas=_BETAS, fused=True)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _rise_and_fall(step / steps))
    network.head.train()
    for _ in range(steps):
        rows = torch.randint(len(labelled), (BATCH,))
        optimiser.zero_grad()
        cross_entropy(network.head(features[rows]), targets[rows]).backward()
        optimiser.step()
        rates.step()
    network.eval()


def _head_groups(head: nn.Module, rate: float) -> list[dict[str, Any]]:
    """Labelled meters are few, so the classifier's weights decay strongly."""
    weights = [each for each in head.parameters() if each.ndim == 2]
    others = [each for each in head.parameters() if each.ndim != 2]
    return [
        {"params": weights, "lr": rate, "weight_decay": 0.5},
        {"params": others, "lr": rate, "weight_decay": 0},
    ]


def _rise_and_fall(progress: float) -> float:
    return max(0.0, min(0.05 + progress * 10, (1 - progress) / 0.9, 1.0))


def add_head(
    network: SketchNetwork, labelled: Examples, hidden: list[int], activation: str
) -> None:
    with torch.no_grad():
        sample = labelled.draw(4096)
        features = network.head_inputs(network.latents(sample), sample)
    head = Dense([features.shape[1], *hidden, labelled.labels.shape[1]], activation)
    head.centre = features.mean(dim=0)
    network.head = head
