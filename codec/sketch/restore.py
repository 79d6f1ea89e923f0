"""From the decoder's shape to readings that add up to the frame's total."""

import numba
import numpy as np
from numpy.typing import NDArray

from meterpress.quant.model import DECODER_FRAC
from meterpress.quant.sketch.normaliser import GAIN_FRAC, SHAPE, TOP_BITS, Header

# Fractional bits of a reading until it is rounded. A window has at most half 2 ** this slots.
_FRAC = 12
_RECIPROCAL_FRAC = 12
_SHIFT = DECODER_FRAC + _RECIPROCAL_FRAC + TOP_BITS - SHAPE.frac - GAIN_FRAC - _FRAC


def restore(
    shapes: NDArray[np.int32], header: Header, missing: NDArray[np.bool_]
) -> NDArray[np.int64]:
    """Scale each shape, then raise it to the total. Only a window that had negatives gets any."""
    step = ((1 << _RECIPROCAL_FRAC) // header.gain) << header.exponent
    return _restore(shapes, step * (header.exponent > 0), header.total, header.negative, missing)


@numba.njit(cache=True, nogil=True)
def _restore(
    shapes: NDArray[np.int32],
    step: NDArray[np.int64],
    total: NDArray[np.int64],
    negative: NDArray[np.bool_],
    missing: NDArray[np.bool_],
) -> NDArray[np.int64]:
    windows, length = shapes.shape
    counts = np.zeros((windows, length), np.int64)
    scaled = np.empty(length, np.int64)
    active = np.empty(length, np.bool_)
    for row in range(windows):
        for slot in range(length):
            scaled[slot] = shapes[row, slot] * step[row] >> _SHIFT
            active[slot] = not missing[row, slot]
        level, before = 0, 0
        while True:
            count, filled = 0, 0
            for slot in range(length):
                count += active[slot]
                filled += scaled[slot] * active[slot]
            if count == before:
                break
            before = count
            level = -((filled - (total[row] << _FRAC)) // count)
            if negative[row]:
                break
            # Readings that would fall below zero stay at zero, and the rest share the total.
            for slot in range(length):
                active[slot] &= scaled[slot] + level >= 0
        running = 1 << _FRAC - 1
        for slot in range(length):
            previous = running >> _FRAC
            running += (scaled[slot] + level) * active[slot]
            counts[row, slot] = (running >> _FRAC) - previous
    return counts
