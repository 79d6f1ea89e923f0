"""The default code for high-rate readings: means of short segments, and a decoder that slides.

Power mostly holds still between steps. A segment's mean between those of its neighbours tells where
in it the step fell, and one small network learns that from every place in the window at once.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from meterpress.algos.dense import Dense
from meterpress.algos.sketch.network import Examples, SketchNetwork

TAPS = 7
_HIDDEN = (48, 32)
_FEWEST_BITS, _MOST_CODES = 3, 4
DETAIL = 4


class SlidingNetwork(SketchNetwork):
    """Latent i is the mean of `stride` readings, for the first `segments` latents; others are 0."""

    def __init__(self, length: int, stride: int, levels: NDArray[np.int64], latents: int) -> None:
        self.length, self.stride, self.segments = length, stride, len(levels)
        spare = latents - len(levels)
        # A weight is 1 / stride, rounded up to 3 bits times a power of two. The curve undoes it.
        power = 2.0 ** np.ceil(np.log2(1 / 7 / stride))
        weight = np.ceil(1 / stride / power) * power
        starts = np.minimum(np.arange(len(levels)) * stride, length - stride)[:, None]
        covered = (starts <= np.arange(length)) & (np.arange(length) < starts + stride)
        encoder = Dense([length, latents]).requires_grad_(False)
        encoder.assign(0, np.pad(covered * weight * levels[:, None], ((0, spare), (0, 0))), 0.0)
        curve = np.rint(np.arange(256) / (stride * weight)) / 256
        super().__init__(curve, encoder, np.pad(levels, (0, spare), constant_values=2))
        self.absolute = True
        self.branches.append(upsampler := Dense([TAPS, *_HIDDEN, stride]))
        upsampler.assign(-1, 0.0, 0.0)

    def resized(self, latents: int) -> SlidingNetwork:
        """The same code and decoder, padded to another number of latents."""
        levels = self.levels[: self.segments].long().numpy()
        network = SlidingNetwork(self.length, self.stride, levels, latents)
        network.branches = self.branches
        return network

    def around(self, latents: Tensor) -> Tensor:
        """For each segment: how its neighbours' means differ from its own, and its own."""
        means = (latents / self.levels)[:, : self.segments]
        around = pad(means, (TAPS // 2, TAPS // 2), mode="replicate").unfold(1, TAPS, 1)
        middle = torch.arange(TAPS) == TAPS // 2
        return torch.where(middle, around, DETAIL * (around - means[:, :, None]))

    def decode(self, latents: Tensor, batch: Examples) -> Tensor:
        around = self.around(latents)
        readings = self.branches[0](around) + around[:, :, TAPS // 2, None]
        return readings.flatten(1)[:, : self.length]


def sliding_codes(length: int, room: int) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Strides and their levels in `room` bits, from 8 bits a mean to about 3."""
    longest = max(-(-length // max(room // 8, 1)), 1)
    shortest = min(-(-length // max(room // _FEWEST_BITS, 1)), longest)
    for stride in np.unique(np.geomspace(shortest, longest, _MOST_CODES).round().astype(int)):
        segments = -(-length // stride)
        # Spare bits are spread evenly, one to a mean.
        bits = np.diff(np.arange(segments + 1) * room // segments).clip(1, 8)
        yield int(stride), 1 << bits
