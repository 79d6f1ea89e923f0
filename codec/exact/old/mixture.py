"""The predictor's outputs as a distribution: a mixture of Laplace distributions, in integers."""

from typing import Any

import numpy as np
from numpy import int32
from numpy.typing import NDArray

from meterpress.base.arrays import Floats
from meterpress.base.kernels import inlined, kernel, shifted
from meterpress.codec.exact.old.history import COMPONENTS, SYMBOLS, Columns

# Outputs come in pairs: a component's weight and its sharpness, each in eighths of an octave.
HIGHEST_WEIGHT, WEIGHT_SHIFT = 103, 4
HIGHEST_SHARPNESS = 175
# A tail halves with each 2 ** HALVING_BITS of distance times sharpness, at most 16 times.
HALVING_BITS, FRACTION_BITS, FARTHEST = 19, 14, 1 << 23
WHOLE = 3 << FRACTION_BITS


@inlined
def _power(eighths: Any) -> Any:
    return int32((8 + (eighths & 7)) << (eighths >> 3 & 31))


@kernel
def read_outputs(
    outputs: NDArray[np.float32], weights: Columns, sharpness: NDArray[np.float32]
) -> None:
    for index in range(COMPONENTS):
        weight, sharp = weights[index], sharpness[index]
        first, second = outputs[2 * index], outputs[2 * index + 1]
        for n in range(len(weight)):
            weight[n] = _power(min(int32(first[n]), int32(HIGHEST_WEIGHT))) >> WEIGHT_SHIFT
        for n in range(len(weight)):
            sharp[n] = _power(min(int32(second[n]), int32(HIGHEST_SHARPNESS)))


@kernel
def count_below(
    weights: Columns, sharpness: Floats, centres: Columns, symbols: Columns, counts: Columns
) -> None:
    """The cumulative frequency below each symbol. Each symbol gets 1 more, so that none has 0.

    A float holds a distance times a sharpness exactly: they have 16 and 4 significant bits.
    """
    for n in range(len(counts)):
        counts[n] = symbols[n]
    for index in range(COMPONENTS):
        weight, sharp, centre = weights[index], sharpness[index], centres[index]
        for n in range(len(counts)):
            halves = int32(2 * (symbols[n] - centre[n]) - 1)
            far = int32(min(abs(np.float32(halves)) * sharp[n], np.float32(FARTHEST)))
            fraction = far >> HALVING_BITS - FRACTION_BITS & (1 << FRACTION_BITS) - 1
            left = int32((2 << FRACTION_BITS) - fraction)
            tail = shifted(int32(left * left + (2 << 2 * FRACTION_BITS)) >> 16, far >> HALVING_BITS)
            counts[n] += weight[n] * (tail if halves < 0 else int32(WHOLE - tail))


@kernel
def count_all(weights: Columns, counts: Columns) -> None:
    counts[:] = SYMBOLS
    for index in range(COMPONENTS):
        for n in range(len(counts)):
            counts[n] += WHOLE * weights[index, n]
