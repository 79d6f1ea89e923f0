"""What the predictor knows before each reading: its inputs, and the centres of its mixture.

Every kernel works on one reading of many frames at once, a frame to a column, in 32-bit integers.
"""

from typing import Any

import numpy as np
from numpy import int32
from numpy.typing import NDArray

from meterpress.base.kernels import bits_of, inlined, kernel

Columns = NDArray[np.int32]

FEATURES, COMPONENTS = 20, 10
# Symbols lie from -SYMBOLS, or from 0 where none is negative, to SYMBOLS - 1.
SYMBOL_BITS = 14
SYMBOLS = 1 << SYMBOL_BITS
LOOK_BACK = 64
RECENT, STEPS = 8, 4
CENTRE_AGES = (1, 1, 1, 2, 3, 4, 6)
MIDDLE, MOST_COUNTED = 128, 15
# The rows of a state: the extremes so far, a moving average of the steps' logarithms, and the best
# match's next symbol and distance.
_LEAST, _GREATEST, _ACTIVITY, _MATCH, _DISTANCE = range(5)
STATE_ROWS = 5


@inlined
def _logarithm(size: Any) -> Any:
    """log2(size + 1) in eighths: the place of its top bit, and the three bits after that."""
    return int32((bits_of(np.float32(int32(size + 1))) >> 20) - 8 * 127)


@inlined
def _size(difference: Any) -> Any:
    return max(int32(difference), int32(-difference))


@inlined
def _signed_logarithm(difference: Any) -> Any:
    size = _logarithm(_size(difference))
    return int32(MIDDLE - size if int32(difference) < 0 else MIDDLE + size)


@kernel
def look_back(
    past: Columns, count: int, positions: Columns, coarseness: Columns, state: Columns,
    features: NDArray[np.float32], centres: Columns,
) -> None:  # fmt: skip
    """Fill `features` and `centres` for the symbol after the first `count` rows of `past`.

    Call it with each count in turn from 0, when the first row must still be zeros. What came before
    the first symbol is taken to equal it.
    """
    last, before = past[max(count - 1, 0)], past[max(count - 2, 0)]
    least, greatest, activity = state[_LEAST], state[_GREATEST], state[_ACTIVITY]
    if count <= 1:
        least[:], greatest[:], activity[:] = last, last, 0
    for n in range(len(last)):
        least[n], greatest[n] = min(least[n], last[n]), max(greatest[n], last[n])
    for n in range(len(last)):
        activity[n] += _logarithm(_size(last[n] - before[n])) - (activity[n] >> 3)
    _find_match(past, count, state[_MATCH], state[_DISTANCE])

    for age in range(2, RECENT + 1):
        _relative(past[max(count - age, 0)], last, features[age - 2])
    for age in range(1, STEPS + 1):
        newer, older = past[max(count - age, 0)], past[max(count - age - 1, 0)]
        row = features[6 + age]
        for n in range(len(last)):
            row[n] = int32(2 * _logarithm(_size(newer[n] - older[n])))
    for row, values in ((11, state[_MATCH]), (12, least), (13, greatest)):
        _relative(values, last, features[row])
    for n in range(len(last)):
        features[14, n] = _signed_logarithm(last[n])
    for n in range(len(last)):
        features[15, n] = _logarithm(state[_DISTANCE, n])
    for n in range(len(last)):
        features[16, n] = int32(activity[n] >> 2)
        features[17, n] = positions[n]
        features[18, n] = coarseness[n]
    features[19] = 16 * min(count, MOST_COUNTED)

    for index in range(COMPONENTS):
        own = len(CENTRE_AGES)
        if index < own:
            source = past[max(count - CENTRE_AGES[index], 0)]
        else:
            source = state[(_MATCH, _LEAST, _GREATEST)[index - own]]
        centre = centres[index]
        for n in range(len(last)):
            centre[n] = source[n]


@kernel
def _relative(values: Columns, last: Columns, row: NDArray[np.float32]) -> None:
    for n in range(len(last)):
        row[n] = _signed_logarithm(values[n] - last[n])


@kernel
def _find_match(past: Columns, count: int, match: Columns, distance: Columns) -> None:
    """The symbol that followed the earlier three most like the last three. The latest wins ties."""
    one, two, three = past[max(count - 1, 0)], past[max(count - 2, 0)], past[max(count - 3, 0)]
    distance[:] = 8 * SYMBOLS * 2
    for at in range(max(count - LOOK_BACK, 0), max(count, 1)):
        followed = past[at]
        first, second, third = past[max(at - 1, 0)], past[max(at - 2, 0)], past[max(at - 3, 0)]
        for n in range(len(one)):
            near = int32(4 * _size(first[n] - one[n]) + 2 * _size(second[n] - two[n]))
            apart = int32(near + _size(third[n] - three[n]))
            best, kept, next_one = distance[n], match[n], followed[n]
            match[n] = next_one if apart <= best else kept
            distance[n] = min(apart, best)


@inlined
def position_of(slot: int, length: int) -> int:
    return slot * ((1 << 16) // length) >> 8
