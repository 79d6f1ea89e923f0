"""The network's outputs as a distribution: a mixture of Laplace distributions, in integers."""

from typing import Any

import numpy as np
from numpy import float32, int32
from numpy.typing import NDArray

from meterpress.base.kernels import inlined, kernel, shifted
from meterpress.quant.exact.history import Columns
from meterpress.quant.fixed import Fixed

Sums = NDArray[np.int32]

# Outputs come in pairs: a component's weight and its sharpness, each in eighths of an octave.
OUTPUT = Fixed(8, False, 3)
# The heaviest component gets this weight, and the others keep their distance from it.
HIGHEST_WEIGHT, WEIGHT_SHIFT = 103, 4
HIGHEST_SHARPNESS = 175
# A tail halves with each 2 ** HALVING_BITS of distance times sharpness, at most 16 times.
HALVING_BITS, FRACTION_BITS, FARTHEST = 19, 14, 1 << 23
WHOLE = 2 << FRACTION_BITS
# The coder drops this many low bits of the mixture's sums.
SUM_SHIFT = 6


@inlined
def _power(eighths: Any) -> Any:
    return int32((8 + (eighths & 7)) << (eighths >> 3 & 31))


@kernel
def read_outputs(outputs: Columns, weights: Sums, sharpness: Columns, whole: Sums) -> None:
    """`whole` gets the sum of the mixture over all symbols."""
    heaviest = sharpness[-1]
    heaviest[:], whole[:] = 0, 0
    for index in range(len(weights)):
        given = outputs[2 * index]
        for n in range(len(whole)):
            heaviest[n] = max(heaviest[n], given[n])
    for index in range(len(weights)):
        weight, given = weights[index], outputs[2 * index]
        for n in range(len(whole)):
            eighths = max(given[n] - heaviest[n] + float32(HIGHEST_WEIGHT), float32(0))
            weight[n] = _power(int32(eighths)) >> WEIGHT_SHIFT
            whole[n] += weight[n] * WHOLE
    for index in range(len(weights)):
        sharp, given = sharpness[index], outputs[2 * index + 1]
        for n in range(len(whole)):
            sharp[n] = _power(int32(min(given[n], float32(HIGHEST_SHARPNESS))))


@kernel
def sum_below(
    weights: Sums, sharpness: Columns, centres: Columns, symbols: Columns, sums: Sums
) -> None:
    """The mixture's sum below each symbol.

    A float holds a distance times a sharpness exactly: they have 17 and 4 significant bits.
    """
    sums[:] = 0
    for index in range(len(weights)):
        weight, sharp, centre = weights[index], sharpness[index], centres[index]
        for n in range(len(sums)):
            halves = float32(2) * (symbols[n] - centre[n]) - float32(1)
            far = int32(min(abs(halves) * sharp[n], float32(FARTHEST)))
            fraction = far >> HALVING_BITS - FRACTION_BITS & (1 << FRACTION_BITS) - 1
            tail = shifted(int32(weight[n] * (WHOLE - fraction)), int32((far >> HALVING_BITS) + 1))
            sums[n] += tail if halves < 0 else int32(weight[n] * WHOLE - tail)
