"""Raw readings to the encoder's inputs: min-max scaling with a shift and a 3-bit gain."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from meterpress.quant.fixed import Fixed

SHAPE = Fixed(8, False, 8)
TOP_BITS = 9
GAIN_FRAC = 3
GAINS = (4, 5, 6, 7)


@dataclass(frozen=True)
class Header:
    """What a frame says of its window besides the latents, one value a window."""

    total: NDArray[np.int64]
    exponent: NDArray[np.int64]
    """The bit length of the range; 0 for a flat window."""
    gain: NDArray[np.int64]
    negative: NDArray[np.bool_]
    """Whether any reading is below zero."""

    @property
    def total_bits(self) -> NDArray[np.int64]:
        """The total's width in two's complement."""
        return np.frexp(np.where(self.total < 0, ~self.total, self.total))[1].astype(np.int64) + 1

    @property
    def scale(self) -> NDArray[np.float64]:
        """The counts that 256 steps of the shape stand for."""
        return np.ldexp(2.0 ** (SHAPE.frac + GAIN_FRAC - TOP_BITS) / self.gain, self.exponent)


def normalise(
    counts: NDArray[np.integer], missing: NDArray[np.bool_]
) -> tuple[NDArray[np.uint8], Header]:
    """Each window's shape and header. A missing reading repeats the shape's last value, or 0."""
    shapes, fields = _normalise(counts, missing)
    return shapes, Header(fields[0], fields[1], fields[2], fields[3] != 0)


@numba.njit(cache=True, nogil=True)
def _normalise(
    counts: NDArray[np.integer], missing: NDArray[np.bool_]
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    windows, length = counts.shape
    shapes = np.empty(counts.shape, np.uint8)
    fields = np.empty((4, windows), np.int64)
    for row in range(windows):
        low, high, total = 1 << 31, -(1 << 31), 0
        for slot in range(length):
            if not missing[row, slot]:
                count = counts[row, slot]
                low, high, total = min(low, count), max(high, count), total + count
        extent = max(high - low, 0)
        exponent = 0
        while extent >> exponent:
            exponent += 1
        gain = GAINS[-1]
        while ((extent << TOP_BITS) >> exponent) * gain >> GAIN_FRAC > 255:
            gain -= 1
        shape = 0
        for slot in range(length):
            if not missing[row, slot]:
                shape = (((counts[row, slot] - low) << TOP_BITS) >> exponent) * gain >> GAIN_FRAC
            shapes[row, slot] = shape
        fields[0, row], fields[1, row], fields[2, row] = total, exponent, gain
        fields[3, row] = low < 0
    return shapes, fields
