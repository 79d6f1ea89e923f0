"""Windows made to find faults: extremes, every header form, gaps, and rounding ties."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntFlag
from typing import Self

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Integers, Mask
from meterpress.codec.exact.modes import WITH_TOTAL
from meterpress.quant.model import Model
from meterpress.readings.windows import Windows
from meterpress.sim.compare import layer_stage, reference_stages

_LOW, _HIGH = -(1 << 31), (1 << 31) - 1
_TIES_PER_LAYER = 8
_USUAL_EXPONENT = 6
_SEARCHED_READINGS = 1 << 19
_READINGS_PER_BATCH = 1 << 16
_PLAUSIBLE_READINGS = 1 << 15
_STALL_SEED = 0x1F2E3D4C


class Action(IntFlag):
    """What firmware that keeps a context does with a window, as c_main.c reads it."""

    FORGET = 1
    """Empties the context first."""
    FIT = 2
    """The window's mode holds a size."""
    LOSE = 4
    """The frame does not arrive."""


@dataclass(frozen=True)
class Batch:
    """Windows that run together, under random stalls unless the seed is 0.

    For exact and fitted frames, each window has a mode: a bound or a size, and the flag
    `WITH_TOTAL`. `setting` is the format that names that number in a message. With context, each
    also has its `actions`.
    """

    name: str
    counts: Integers
    missing: Mask
    stall_seed: int = 0
    first: int = 0
    source: Windows | None = None
    modes: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    setting: str = ""
    actions: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, counts=self.counts[rows], missing=self.missing[rows])

    def in_parts(self, size: int) -> Iterator[Self]:
        """Of a batch whose windows have modes, but do not depend on each other."""
        for at in range(0, len(self), size):
            rows = slice(at, at + size)
            yield replace(self[rows], first=self.first + at, modes=self.modes[rows])

    def describe(self, frame: int) -> str:
        where = f"frame {self.first + frame} of the {self.name}"
        if self.source is not None and frame < len(self):
            meter, start = self.source.keys.row(self.first + frame)
            where += f" (meter {meter!r} at {start})"
        if frame < len(self.modes):
            where += f", at {self.setting.format(self.modes[frame] % WITH_TOTAL)}"
        return where


def batches_for(model: Model, data: Windows | None) -> list[Batch]:
    """The batches of `data`, or else of synthetic windows, followed by the hard cases."""
    hard = Batch("hard cases", *hard_windows(model), _STALL_SEED)
    if data is None:
        count = _PLAUSIBLE_READINGS // model.grid.length
        counts = synthetic_windows(model, count, np.random.default_rng(1))
        return [Batch("synthetic windows", counts, np.zeros(counts.shape, np.bool_)), hard]
    size = _READINGS_PER_BATCH // model.grid.length
    return [
        Batch("data", data.counts[at : at + size], data.missing[at : at + size], 0, at, data)
        for at in range(0, len(data), size)
    ] + [hard]


def hard_windows(model: Model, seed: int = 0) -> tuple[NDArray[np.int32], Mask]:
    """A few hundred windows. A missing reading holds junk, which the meter must ignore."""
    random = np.random.default_rng(seed)
    length = model.grid.length
    parts: list[NDArray[np.integer]] = [_extremes(length), _magnitudes(length, random)]
    if model.sketch:
        parts += [_saturating(model), *_at_thresholds(model), tie_windows(model, random)]
    counts = np.concatenate(parts)
    slots = np.arange(length)
    masks = [slots == 0, slots == length - 1, slots != 0, slots != length - 1, slots % 2 == 0]
    masks += [random.random(length) < share for share in np.linspace(0.05, 0.7, 35)]
    gaps = np.array([mask for mask in masks if not mask.all()])
    gappy = counts[random.integers(len(counts), size=len(gaps))]
    gappy = np.where(gaps, random.choice([_LOW, _HIGH, 0], gaps.shape), gappy)
    missing = np.concatenate([np.zeros(counts.shape, np.bool_), gaps])
    order = random.permutation(len(missing))
    return np.concatenate([counts, gappy]).astype(np.int32)[order], missing[order]


def exact_cases(
    model: Model, windows: tuple[NDArray[np.integer], NDArray[np.bool_]], seed: int = 0
) -> tuple[NDArray[np.int32], NDArray[np.bool_], NDArray[np.int64]]:
    """The windows, some made multiples of a divisor, and a random mode for each."""
    random, (counts, missing) = np.random.default_rng(seed), windows
    divisors = random.choice([1] * 6 + [10, 100, 7], (len(counts), 1))
    counts = (np.trunc(counts / divisors) * divisors).astype(np.int32)
    bits = random.uniform(0, 31, len(counts)) * random.random(len(counts))
    others = np.exp2(bits).astype(np.int64) - 1
    usual = model.predictor.bound if model.predictor else 0
    modes = np.where(random.random(len(counts)) < 0.5, usual, others)
    return counts, missing, modes | random.integers(2, size=len(counts)) * WITH_TOTAL


def synthetic_windows(model: Model, count: int, random: np.random.Generator) -> NDArray[np.int32]:
    """Appliances that switch on and off above a base load, at sizes that the model expects."""
    shape = count, model.grid.length
    switches = random.random(shape) < random.uniform(0.02, 0.5, (count, 1))
    level = random.random(shape) ** random.uniform(1, 6, (count, 1))
    held = np.take_along_axis(level, switches.cumsum(axis=1) % shape[1], axis=1)
    exponent = model.framing.first_exponent if model.sketch else _USUAL_EXPONENT
    size = 2 ** (exponent + random.uniform(-1, 6, (count, 1)))
    return ((held + 0.05 * random.random(shape)) * size).clip(0, _HIGH).astype(np.int32)


def tie_windows(model: Model, random: np.random.Generator) -> NDArray[np.int32]:
    """Windows that give each layer rounding ties, both above odd and above even values."""
    counts = synthetic_windows(model, _SEARCHED_READINGS // model.grid.length, random)
    stages = reference_stages(model, counts, np.zeros(counts.shape, np.bool_))
    chosen = []
    for name, network in model.networks.items():
        for index, layer in enumerate(network.layers):
            sums = stages[layer_stage(name, index, "accumulators")]
            floor = sums >> layer.shift
            inside = (floor >= layer.rounded.low) & (floor < layer.rounded.high)
            tie = inside & (sums - (floor << layer.shift) == layer.half)
            for parity in (0, 1):
                rows = np.flatnonzero((tie & (floor & 1 == parity)).any(axis=1))
                chosen += rows[:_TIES_PER_LAYER].tolist()
    return counts[chosen]


def _extremes(length: int) -> NDArray[np.int64]:
    slots = np.arange(length)
    flat = [np.full(length, value) for value in (0, 1, -1, 250, _LOW, _HIGH)]
    patterns = [slots == 0, slots == length - 1, slots != length // 2, slots % 2 == 0]
    pairs = [(0, 1), (0, -1), (_LOW, _HIGH), (0, _HIGH), (0, _LOW)]
    pairs += [(_HIGH - 1, _HIGH), (90, 115_232)]
    return np.array(flat + [np.where(on, b, a) for on in patterns for a, b in pairs])


def _magnitudes(length: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Every exponent, at ranges on both sides of each change of gain, over several floors."""
    tops = np.array([256, 292, 293, 341, 342, 409, 410, 511])
    extents = np.concatenate([random.choice(tops, 4) << bits >> 9 for bits in range(1, 33)])
    counts = (random.random((len(extents), length)) ** 3 * extents[:, None]).astype(np.int64)
    counts[:, 0], counts[:, 1] = 0, extents
    floors = (extents * random.choice([0, 0, 0.1, 1, 20, -0.2, -3], len(extents))).astype(np.int64)
    return random.permuted(counts, axis=1) + floors.clip(_LOW, _HIGH - extents)[:, None]


def _at_thresholds(model: Model) -> Iterator[NDArray[np.int64]]:
    """Windows whose roughness is at a section's threshold or one below, if their length allows."""
    for goal in (threshold - below for threshold in model.thresholds for below in (0, 1)):
        # A climb over the whole range in equal steps, then ever smaller steps to and fro.
        climb = next((step for step in (255, 85, 51, 17, 15, 5, 3, 1) if 255 * step <= goal), 1)
        shape, left, sign = list(range(0, 256, climb)), goal - 255 * climb, -1
        while left > 0:
            shape.append(shape[-1] + sign * (step := min(math.isqrt(left), 255)))
            left, sign = left - step**2, -sign
        if (spare := model.grid.length - len(shape)) >= 0:
            yield 2 * np.pad(shape, (0, spare), mode="edge")[None]


def _saturating(model: Model) -> NDArray[np.int64]:
    """Inputs that drive the first layer's widest accumulators to both their ends."""
    weights = model.required_sketch.encoder.layers[0].weights.astype(np.int64)
    widest = weights[np.argsort(-np.abs(weights).sum(axis=1), kind="stable")[:8]]
    return np.concatenate([widest > 0, widest < 0]) * 511
