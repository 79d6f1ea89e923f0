"""Values as signed 32-bit counts of a resolution."""

from fractions import Fraction

import numba
import numpy as np
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError

MOST_DECIMALS = 6
SHARE_OF_METERS = 0.99


@numba.njit(cache=True, nogil=True, inline="always")
def is_whole(count: float) -> bool:
    """Whether a count is whole, but for the noise that a trip through float32 leaves."""
    return abs(count - np.rint(count)) <= min(0.05, 5e-7 + 1.3e-7 * abs(count))


@numba.njit(cache=True, nogil=True)
def decimals_of(values: NDArray[np.floating], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many decimals each series' values have, or -1 if it has none."""
    powers, decimals = 10.0 ** np.arange(MOST_DECIMALS + 1), np.empty(len(starts) - 1, np.int64)
    for series in range(len(decimals)):
        needed = -1
        for value in values[starts[series] : starts[series + 1]]:
            if np.isfinite(value):
                needed = max(needed, 0)
                while needed < MOST_DECIMALS and not is_whole(value * powers[needed]):
                    needed += 1
        decimals[series] = needed
    return decimals


def infer_resolution(values: NDArray[np.floating], starts: NDArray[np.int64]) -> float:
    """The coarsest power of ten, at most 1, that fits 99% of the series."""
    decimals = decimals_of(values, starts)
    known = decimals[decimals >= 0]
    needed = np.quantile(known, SHARE_OF_METERS, method="inverted_cdf") if len(known) else 0
    return float(f"1e-{needed}")


def as_ratio(resolution: float) -> tuple[int, int]:
    """The resolution as the decimal that the user wrote, so that 3 counts of 0.1 are 0.3."""
    if not 1e-12 <= resolution <= 1e12:
        raise MeterpressError(f"the resolution must be between 1e-12 and 1e12, not {resolution}")
    return Fraction(repr(float(resolution))).as_integer_ratio()


def to_values(counts: NDArray[np.integer], resolution: float) -> NDArray[np.float64]:
    numerator, denominator = as_ratio(resolution)
    return (counts if numerator == 1 else counts * float(numerator)) / float(denominator)
