"""Integer layers and networks: the reference that every back end must equal."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numba
import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Integers
from meterpress.quant.fixed import Fixed, round_half_even, signed_bits

ACTIVATIONS = ("linear", "relu", "prelu", "sigmoid")
LARGEST_SHIFT = 15
SLOPE = Fixed(6, True, 5)
# The grid of hls4ml's sigmoid table: 1,024 entries over [-8, 8).
SIGMOID_INPUT = Fixed(10, True, 6)


@dataclass(frozen=True, eq=False)
class Layer:
    """weights @ inputs + bias, rounded and saturated to the format `rounded`, then activated.

    ReLU is saturation to an unsigned format. PReLU multiplies negative values by `table`, a slope
    for each neuron, and rounds again. Sigmoid looks its output up in `table`.
    """

    weights: NDArray[np.int8]
    bias: NDArray[np.int32]
    activation: str
    input: Fixed
    weight: Fixed
    output: Fixed
    table: NDArray[np.int16] | None = None

    def __post_init__(self) -> None:
        entries = {"prelu": self.outputs, "sigmoid": 1 << SIGMOID_INPUT.bits}.get(self.activation)
        if (
            self.activation not in ACTIVATIONS
            or self.bias.shape != self.weights.shape[:1]
            or not self.weight.low <= self.weights.min() <= self.weights.max() <= self.weight.high
            or entries != (None if self.table is None else len(self.table))
            or not 0 <= self.shift <= LARGEST_SHIFT
            or signed_bits(self.bias.min(), self.bias.max())
            > bias_bits(self.inputs, self.input, self.weight)
        ):
            raise ValueError("a layer's parts do not fit together")

    @property
    def inputs(self) -> int:
        return self.weights.shape[1]

    @property
    def outputs(self) -> int:
        return self.weights.shape[0]

    @property
    def rounded(self) -> Fixed:
        return SIGMOID_INPUT if self.activation == "sigmoid" else self.output

    @property
    def shift(self) -> int:
        return self.input.frac + self.weight.frac - self.rounded.frac

    @property
    def half(self) -> int:
        """Half a step of the output, in the accumulator."""
        return 1 << self.shift >> 1

    @cached_property
    def accumulator_bits(self) -> int:
        """Enough for any partial sum of these weights, with the bias and rounding, on any input."""
        weights = self.weights.astype(np.int64)
        ends = np.stack([weights * self.input.low, weights * self.input.high])
        low = ends.min(axis=0).sum(axis=1) + np.minimum(self.bias, 0)
        high = ends.max(axis=0).sum(axis=1) + np.maximum(self.bias, 0) + self.half
        return signed_bits(low.min(), high.max())

    @property
    def widest_accumulator_bits(self) -> int:
        """Enough for any weights and biases of these widths, and for rounding at any shift."""
        return max(bias_bits(self.inputs, self.input, self.weight) + 1, LARGEST_SHIFT + 3)

    @cached_property
    def in_floats(self) -> tuple[NDArray[np.floating], ...]:
        """The weights, and the bias and the scalars that `round_and_saturate` takes."""
        # Floats hold every partial sum exactly, in any order, and BLAS multiplies them fastest.
        exact = np.float32 if self.accumulator_bits <= 25 else np.float64
        scalars = 2.0**-self.shift, self.rounded.low, self.rounded.high
        parts = self.weights, self.bias, scalars
        return tuple(np.array(each, exact, order="C") for each in parts)

    def accumulate(self, inputs: Integers) -> NDArray[np.int64]:
        return self._multiply(inputs.T).T.astype(np.int64) + self.bias

    def __call__(self, inputs: Integers) -> NDArray[np.int16]:
        return Network((self,))(inputs)

    def on_columns(self, inputs: NDArray[np.number]) -> NDArray[np.number]:
        """The layer on one frame a column, in whichever type holds the integers."""
        values = self._multiply(inputs)
        _, bias, scalars = self.in_floats
        round_and_saturate(values, bias, *scalars)
        return self.activate(values)

    def activate(self, values: NDArray[np.number]) -> NDArray[np.number]:
        """From rounded values to outputs, one neuron a row."""
        if self.table is None:
            return values
        rounded = values.astype(np.int64)
        if self.activation == "sigmoid":
            return self.table[rounded - SIGMOID_INPUT.low]
        sloped = round_half_even(rounded * self.table[:, None], SLOPE.frac)
        return np.where(rounded < 0, sloped, rounded)

    def _multiply(self, columns: NDArray[np.number]) -> NDArray[np.floating]:
        matrix = self.in_floats[0]
        return matrix @ columns.astype(matrix.dtype, copy=False)


def least_slope(output: Fixed) -> int:
    """Below this slope, a PReLU's lowest value would round to above the `output`'s highest."""
    return (-(2 * output.high + 1 << SLOPE.frac - 1) // (output.high + 1)) + 1


def bias_bits(inputs: int, input: Fixed, weight: Fixed) -> int:
    """A bias may be as wide as the sum of the products."""
    return input.bits + weight.bits + max(inputs.bit_length(), 4)


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def round_and_saturate(
    values: NDArray[np.floating], bias: NDArray[np.floating], step: float, low: float, high: float
) -> None:
    """In place. Scaling by a power of two is exact, and `rint` rounds half to even."""
    for neuron in range(len(values)):
        row, offset = values[neuron], bias[neuron]
        for frame in range(len(row)):
            row[frame] = min(max(np.rint((row[frame] + offset) * step), low), high)


@dataclass(frozen=True, eq=False)
class Network:
    """Layers, each feeding the next. A row of inputs is one frame."""

    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        for before, after in pairwise(self.layers):
            if (before.outputs, before.output) != (after.inputs, after.input):
                raise ValueError("a layer does not take what the one before it gives")

    @property
    def input(self) -> Fixed:
        return self.layers[0].input

    @property
    def output(self) -> Fixed:
        return self.layers[-1].output

    @property
    def sizes(self) -> list[int]:
        return [self.layers[0].inputs, *(layer.outputs for layer in self.layers)]

    @property
    def in_floats(self) -> tuple[tuple[NDArray[np.floating], ...], ...]:
        return tuple(layer.in_floats for layer in self.layers)

    def __call__(self, inputs: NDArray[np.number]) -> NDArray[np.int16]:
        columns: NDArray[np.number] = inputs.T
        for layer in self.layers:
            columns = layer.on_columns(columns)
        return columns.T.astype(np.int16, order="C")

    def trace(self, inputs: Integers) -> list[tuple[Integers, Integers]]:
        """Each layer's accumulators and outputs."""
        stages: list[tuple[Integers, Integers]] = []
        for layer in self.layers:
            stages.append((layer.accumulate(inputs), inputs := layer(inputs)))
        return stages
