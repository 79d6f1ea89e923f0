"""A range decoder with 48 bits of state. Each is a row of integers, beside its bytes.

A frame ends with the fewest bytes after which anything could follow and decode the same. So no
frame is the start of another, and a truncated one never passes `is_finished`.
"""

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes
from meterpress.base.kernels import inlined, kernel

Coder = NDArray[np.int64]

STATE_BITS, WIDTH_BITS = 48, 6
_TOP, _BOTTOM = 1 << STATE_BITS, 1 << STATE_BITS - 8
# A decoder holds what it has read above `LOW` in `CODE`.
LOW, RANGE, AT, END, CODE = range(5)
FIELDS = 5


@inlined
def _ending(coder: Coder) -> tuple[int, int]:
    """The last bytes' number, and how far above `LOW` they point."""
    count, unit = 0, _TOP
    while (-coder[LOW] & unit - 1) + unit > coder[RANGE]:
        count, unit = count + 1, unit >> 8
    return count, -coder[LOW] & unit - 1


@inlined
def _take_byte(coder: Coder, data: Bytes) -> None:
    coder[CODE] = coder[CODE] << 8 | (data[coder[AT]] if coder[AT] < coder[END] else 0)
    coder[AT] += 1


@kernel
def start_reading(coder: Coder, data: Bytes, at: int, end: int) -> None:
    coder[LOW], coder[RANGE], coder[AT], coder[END], coder[CODE] = 0, _TOP, at, end, 0
    for _ in range(STATE_BITS // 8):
        _take_byte(coder, data)


@inlined
def peek(coder: Coder, total: int) -> tuple[int, int]:
    """The count that the next symbol covers, and the unit to pass to `take`."""
    unit = coder[RANGE] // total
    return min(coder[CODE] // unit, total - 1), unit


@inlined
def take(coder: Coder, data: Bytes, below: int, count: int, unit: int) -> None:
    coder[CODE] -= unit * below
    coder[LOW], coder[RANGE] = coder[LOW] + unit * below & _TOP - 1, unit * count
    if coder[CODE] >= coder[RANGE]:
        # No encoder points here. The rest decodes as zeros, and `is_finished` fails.
        coder[CODE], coder[END] = 0, -1
    while coder[RANGE] <= _BOTTOM:
        _take_byte(coder, data)
        coder[LOW], coder[RANGE] = coder[LOW] << 8 & _TOP - 1, coder[RANGE] << 8


@kernel
def take_bits(coder: Coder, data: Bytes, width: int) -> int:
    value = 0
    for _ in range(width):
        bit, unit = peek(coder, 2)
        take(coder, data, bit, 1, unit)
        value = value << 1 | bit
    return value


@kernel
def take_number(coder: Coder, data: Bytes) -> int:
    width = take_bits(coder, data, WIDTH_BITS)
    return 1 << width - 1 | take_bits(coder, data, width - 1) if width else 0


@kernel
def is_finished(coder: Coder) -> bool:
    """Whether the frame ends here, and as an encoder would have ended it."""
    count, above = _ending(coder)
    return bool(coder[AT] - STATE_BITS // 8 + count == coder[END] and coder[CODE] == above)
