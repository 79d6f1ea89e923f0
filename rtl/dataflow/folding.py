"""How a layer's work is spread over multipliers and cycles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meterpress.quant.bands import Bands
from meterpress.quant.fixed import signed_bits
from meterpress.quant.layers import Layer
from meterpress.rtl.dataflow.products import Products

_LONGEST_CHAIN = 24
# More rows than this to an output unit would make their multiplexer slow.
_MOST_TURNS = 8


def parts(total: int, size: int) -> int:
    """How many parts of `size` it takes to hold `total`."""
    return -(-total // size)


def in_parts(values: NDArray[Any], size: int, axis: int = 0) -> NDArray[Any]:
    """Pads an axis with zeros, and splits it into (part, place in the part)."""
    padding = [(0, 0)] * values.ndim
    padding[axis] = 0, -values.shape[axis] % size
    shape = *values.shape[:axis], -1, size, *values.shape[axis + 1 :]
    return np.pad(values, padding).reshape(shape)


@dataclass(frozen=True, eq=False)
class Task:
    """A layer of each bank, which takes `inflow` values a cycle and must give `outflow`."""

    layers: Sequence[Layer]
    rom: bool
    products: type[Products]
    cycles: int
    inflow: int
    outflow: int

    @property
    def layer(self) -> Layer:
        return self.layers[0]

    @cached_property
    def weight_bits(self) -> int:
        if not self.rom:
            return self.layer.weight.bits
        return max(signed_bits(each.weights.min(), each.weights.max()) for each in self.layers)

    @cached_property
    def accumulator_bits(self) -> int:
        if not self.rom:
            return self.layer.widest_accumulator_bits
        return max(each.accumulator_bits for each in self.layers)

    @cached_property
    def used(self) -> NDArray[np.bool_]:
        """By bank, neuron and input, the weights that the design must have room for.

        A model that is loaded later may have other zeros, so only ROM skips those outside bands.
        """
        used = np.stack([each.weights != 0 for each in self.layers])
        if self.rom:
            return used
        bands = Bands.of(np.concatenate(used), 1)
        if bands.firsts is None:
            return np.ones_like(used)
        places = np.arange(self.layer.inputs) - bands.firsts[:, None]
        return ((places >= 0) & (places < bands.span)).reshape(used.shape)


@dataclass(frozen=True, eq=False)
class Folding:
    """In each step, `rows` neurons multiply the same `lanes` inputs.

    Input n is word n // lanes of lane n % lanes. A group of neurons goes through all the words or,
    if the folding is `sparse`, through those that a table lists for each lane.
    """

    task: Task
    rows: int
    lanes: int
    sparse: bool

    @property
    def words(self) -> int:
        return parts(self.task.layer.inputs, self.lanes)

    @property
    def groups(self) -> int:
        return parts(self.task.layer.outputs, self.rows)

    @property
    def turns(self) -> int:
        """The cycles that a group's sums take to leave."""
        return self.rows // self.task.outflow

    @cached_property
    def needed(self) -> NDArray[np.bool_]:
        """By bank, group, word and lane, the inputs that must be read."""
        if not self.sparse:
            return np.ones((len(self.task.layers), self.groups, self.words, self.lanes), bool)
        by_group = np.asarray(in_parts(self.task.used, self.rows, axis=1).any(axis=2))
        return in_parts(by_group, self.lanes, axis=2)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """By bank, each group's steps. A bank with fewer steps than another idles in its last."""
        lengths = self.needed.sum(axis=2).max(axis=2).clip(min=1)
        lengths[:, -1] += lengths.sum(axis=1).max() - lengths.sum(axis=1)
        return np.asarray(lengths)

    @cached_property
    def steps(self) -> int:
        return int(self.lengths[0].sum()) if self.sparse else self.groups * self.words

    @property
    def overlaps(self) -> bool:
        """Whether a run may start while the chains still work on the one before."""
        return len(self.task.layers) == 1 or self.flush == 0

    @cached_property
    def products(self) -> Products:
        task, flush = self.task, self.steps - 1
        if len(task.layers) > 1:
            flush = min(flush, max(task.cycles - self.steps - 1, 0))
        widths = task.layer.input.bits, task.weight_bits
        chains = count(parts(self.lanes, min(flush + 2, _LONGEST_CHAIN)))
        options = (task.products(self.rows, self.lanes, each, *widths) for each in chains)
        return next(each for each in options if max(each.skews) <= flush)

    @cached_property
    def flush(self) -> int:
        """The steps that the last lane lags the first."""
        return max(self.products.skews)

    @property
    def cycles(self) -> int:
        """From the start of one run to that of the next."""
        return self.steps if self.overlaps else self.steps + self.flush + 1

    @property
    def cost(self) -> float:
        """An estimate in 6-input LUTs, for choosing between foldings."""
        task, word_bits = self.task, (self.words - 1).bit_length()
        # LUT RAM holds 6 bits of 32 rows in four LUTs, and a lane's memory has four runs.
        buffer = parts(task.layer.input.bits, 6) * 4 * max(4 << word_bits, 32) / 32
        lane = 1 + min(buffer, 64) + self.sparse * word_bits * min(self.steps / 64, 4)
        sums = 2 * self.rows + task.outflow * parts(self.turns - 1, 3)
        return self.products.cost + self.lanes * lane + sums * task.accumulator_bits


def fold(task: Task) -> Folding:
    """The folding with the least logic that meets the budget."""
    return min(_candidates(task), key=lambda each: each.cost)


def _candidates(task: Task) -> Iterator[Folding]:
    widths = range(task.inflow, task.layer.inputs + task.inflow, task.inflow)
    kinds = [(task.outflow * turns, False) for turns in range(1, _MOST_TURNS + 1)]
    if not task.used.all():
        kinds.append((task.outflow, True))
    for rows, sparse in kinds:
        foldings = (Folding(task, rows, lanes, sparse) for lanes in widths)
        narrowest = next((each for each in foldings if each.steps <= task.cycles), None)
        if narrowest and narrowest.turns <= narrowest.words:
            yield narrowest
