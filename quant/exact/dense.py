"""The predictor's layers on a block of frames. For so small a matrix this beats a BLAS call."""

from typing import NamedTuple, Self

import numpy as np
from numpy import float32

from meterpress.base.kernels import kernel
from meterpress.base.vectors import (
    LANES,
    greater,
    lesser,
    load,
    repeated,
    rounded,
    store,
    times_plus,
)
from meterpress.quant.exact.search import Columns
from meterpress.quant.layers import Layer

_NEURONS_AT_ONCE = 4


class Dense(NamedTuple):
    """A ReLU layer whose sums are exact in floats, with its shift in the weights and biases."""

    weights: Columns
    biases: Columns
    high: float

    @classmethod
    def of(cls, layer: Layer) -> Self:
        spare, step = (0, -layer.outputs % _NEURONS_AT_ONCE), 2.0**-layer.shift
        parts = np.pad(layer.weights, (spare, (0, 0))), np.pad(layer.bias, spare)
        weights, biases = (np.array(each * step, float32, order="C") for each in parts)
        return cls(weights, biases, float(layer.output.high))


@kernel
def run_layer(layer: Dense, inputs: Columns, outputs: Columns) -> None:
    """One column a frame. `outputs` has a row for each row of the weights."""
    weights, biases, columns = layer.weights, layer.biases, inputs.shape[1]
    for first in range(0, columns, LANES):
        for n in range(0, len(weights), _NEURONS_AT_ONCE):
            a, b = repeated(biases[n]), repeated(biases[n + 1])
            c, d = repeated(biases[n + 2]), repeated(biases[n + 3])
            for_a, for_b, for_c, for_d = weights[n], weights[n + 1], weights[n + 2], weights[n + 3]
            for index in range(weights.shape[1]):
                value = load(inputs, index * columns + first)
                a = times_plus(value, repeated(for_a[index]), a)
                b = times_plus(value, repeated(for_b[index]), b)
                c = times_plus(value, repeated(for_c[index]), c)
                d = times_plus(value, repeated(for_d[index]), d)
            for offset, total in enumerate((a, b, c, d)):
                saturated = lesser(greater(total, repeated(0)), repeated(layer.high))
                store(outputs, (n + offset) * columns + first, rounded(saturated))
