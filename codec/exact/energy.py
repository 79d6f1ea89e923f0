"""How a bounded frame keeps the sum of its readings.

The points to which readings are rounded are 0, and each multiple of the step less a `lowering`.
The encoder picks the lowering at which the rounding errors cancel, and in a long frame picks it
again as the load changes. If too much is still left over, it settles that: some readings are moved
towards their true values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from meterpress.base.kernels import inlined, kernel, wide
from meterpress.codec.exact.header import Header

Counts = NDArray[np.int32]

# The running sum of the errors stays within 2 ** -TOLERANCE_BITS of the frame's total. In a long
# frame that is the total of an average week of windows, which keeps each month's bill right too.
TOLERANCE_BITS, WEEK = 7, 7
MOST_LOWERINGS = 10

# `left` is the window's readings less their points.
WINDOW = np.dtype([(name, np.int64) for name in ("lowering", "left", "settles")])
Window = Any


@kernel
def left_over(multiples: Counts, reach: int, lowering: int) -> int:
    """The sum of the readings less that of their points. Doubles hold it exactly, and vectorise."""
    step, left = np.float64(2 * reach + 1), 0
    for slot in range(len(multiples)):
        size = abs(np.float64(multiples[slot]))
        point = max(np.floor((size + (reach + lowering)) / step) * step - lowering, 0.0)
        left += wide(np.int32((size - point) * np.sign(np.float64(multiples[slot]))))
    return left


@kernel
def balancing(multiples: Counts, reach: int, carried: int) -> int:
    """Bisects for a lowering at which `carried` plus the sum of the errors rises through 0."""
    low, high = 0, 2 * reach + 1
    best, least = 0, abs(carried + left_over(multiples, reach, wide(0)))
    for _ in range(MOST_LOWERINGS):
        lowering = low + high >> 1
        if lowering == low:
            break
        left = carried + left_over(multiples, reach, lowering)
        if abs(left) < least:
            best, least = lowering, abs(left)
        low, high = (low, lowering) if left > 0 else (lowering, high)
    return best


@kernel
def plan_windows(
    header: Header, multiples: Counts, period: int, exact_totals: bool, windows: Window
) -> None:
    reach, lowering, carried = header.reach, header.lowering, 0
    weeks = -(-len(windows) // WEEK)
    tolerance = -1 if exact_totals else abs(header.total) // weeks >> TOLERANCE_BITS
    for number, window in enumerate(windows):
        first = number * period
        own = multiples[first : first + period]
        left = left_over(own, reach, lowering)
        for ahead in (WEEK, 1):
            if number and header.lowers and left and abs(carried + left) > tolerance:
                lowering = balancing(multiples[first : first + ahead * period], reach, carried)
                left = left_over(own, reach, lowering)
        window.lowering, window.left = lowering, left
        window.settles = abs(carried + left) > tolerance
        carried += 0 if window.settles else left


@inlined
def move_of(header: Header, point: int, left: int) -> int:
    """How far a point moves to settle some of what is `left`. It never passes zero."""
    size = min(abs(left), header.reach)
    if point and (point < 0) != (left < 0):
        size = min(size, abs(point))
    return int(-size if left < 0 else size)
