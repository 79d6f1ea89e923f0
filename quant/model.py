"""The integer model, with all that the meter and the host need; and the host-only classifier."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meterpress.algos.sketch.radix import MOST_LEVELS, Groups
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.quant.exact.predictor import OldPredictor, Predictor
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import Network
from meterpress.quant.sketch.softmax import Softmax

TAG_BITS = 6
DECODER_INPUT = Fixed(8, True, 7)
DECODER_FRAC = 12
REFINER_INPUT = Fixed(12, True, 9)
UPSAMPLER_INPUT = Fixed(11, True, 8)
# An upsampler's differences from its segment's mean are multiplied by this, as in training.
UPSAMPLER_DETAIL = 4
MAGNITUDE_BITS = 6


@dataclass(frozen=True)
class Framing:
    """A sketch's size in bytes, and which windows get the short header.

    They are those with an exponent from `first_exponent` to 6 above it, and a total of at most
    `total_extra` bits more than the exponent.
    """

    size: int
    first_exponent: int
    total_extra: int
    section_bits: int = 0


@dataclass(frozen=True, eq=False)
class Upsampler:
    """Decodes a segment's readings from the means around it, which are the first latents."""

    network: Network
    segments: int


@dataclass(frozen=True, eq=False)
class Sketch:
    """Latent i is the encoder's output less its format's minimum, capped at `levels[i]` - 1.

    A latent that does not fit the frame is decoded as `fill[i]`. The encoder takes the normalised
    window through `curve`, a companding table. The decoder's branches add up to an outline, and the
    refiner corrects each of its values from those around it. An `upsampler` replaces both.
    """

    framing: Framing
    curve: NDArray[np.uint8]
    encoder: Network
    levels: NDArray[np.int16]
    fill: NDArray[np.int16]
    decoder: tuple[Network, ...]
    refiner: Network | None = None
    upsampler: Upsampler | None = None

    def __post_init__(self) -> None:
        if not (
            len(self.curve) == 256
            and len(self.levels) == len(self.fill) == self.encoder.sizes[-1]
            and ((self.levels >= 2) & (self.levels <= MOST_LEVELS)).all()
            and ((self.fill >= 0) & (self.fill < self.levels)).all()
            and all(branch.sizes[-1] == self.encoder.sizes[0] for branch in self.decoder)
        ):
            raise ValueError("a sketch's parts do not fit together")

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.levels)


@dataclass(frozen=True, eq=False)
class Classifier:
    """From a sketch's exponent, total's width and latents to logits; the first largest wins."""

    network: Network
    softmax: Softmax
    classes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Model:
    """A grid, a tag, and any of a predictor for exact frames, a sketch and a classifier.

    The tag names the model in each of its frames. A classifier reads a sketch, so it needs one.
    """

    grid: Grid
    tag: int
    sketch: Sketch | None = None
    classifier: Classifier | None = None
    training: dict[str, Any] = field(default_factory=dict)
    """The settings and the held-out figures of the run that made it."""
    thresholds: tuple[int, ...] = ()
    later_sections: tuple[Sketch, ...] = ()
    """A window whose roughness reaches n of the `thresholds` takes the nth of these."""
    predictor: Predictor | None = None
    """Without one, a model's exact frames are made by the built-in predictor."""
    old_predictor: OldPredictor | None = None

    def __post_init__(self) -> None:
        if (
            not 0 <= self.tag < 1 << TAG_BITS
            or any(each.encoder.sizes[0] != self.grid.length for each in self.sections)
            or (
                self.sketch is None
                and (self.classifier or not (self.predictor or self.old_predictor))
            )
            or (self.predictor and self.old_predictor)
        ):
            raise ValueError("a model's parts do not fit together")
        section_bits = self.sketch.framing.section_bits if self.sketch else 0
        if (
            len({_hardware(each) for each in self.sections}) > 1
            or len(self.thresholds) != len(self.later_sections)
            or len(self.thresholds).bit_length() != section_bits
            or list(self.thresholds) != sorted(self.thresholds)
            or (self.thresholds and self.classifier)
        ):
            raise ValueError("a model's sections do not fit together")

    @property
    def required_sketch(self) -> Sketch:
        """The sketch, for work that cannot do without one."""
        if self.sketch is None:
            raise MeterpressError("this model has no sketch; train one without --exact-only")
        return self.sketch

    @property
    def framing(self) -> Framing:
        return self.required_sketch.framing

    @property
    def sections(self) -> tuple[Sketch, ...]:
        return (self.sketch, *self.later_sections) if self.sketch else ()

    @property
    def encoders(self) -> dict[str, Network]:
        """By the name of each section's files and modules."""
        return {f"encoder{n or ''}": each.encoder for n, each in enumerate(self.sections)}

    @property
    def all_networks(self) -> dict[str, Network]:
        return self.encoders | self.networks

    @property
    def networks(self) -> dict[str, Network]:
        """The networks that a sketch runs on the meter; other sections' have the same shapes."""
        head = {"classifier": self.classifier.network} if self.classifier else {}
        return {"encoder": self.sketch.encoder, **head} if self.sketch else {}


def _hardware(sketch: Sketch) -> object:
    """What the sections share, so that one datapath runs them all."""
    layers = (
        (n.weights.shape, n.activation, n.weight.bits, n.output.bits, n.output.signed)
        for n in sketch.encoder.layers
    )
    return sketch.framing, *layers


@dataclass(frozen=True, eq=False)
class HostModel:
    """A classifier in floats that runs on the host alone, with the way in which it fills gaps.

    `network` and `arrays` are those of `BiGRUClassifier.to_arrays`. The grid has no resolution.
    """

    grid: Grid
    fill: str
    network: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    training: dict[str, Any]
