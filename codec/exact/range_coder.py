"""A range coder with 48 bits of state. Each coder is a row of integers, beside its bytes.

A frame ends with the fewest bytes after which anything could follow and decode the same. So no
frame is the start of another, and a truncated one never passes `is_finished`.
"""

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes
from meterpress.quant.exact.history import inlined, kernel

Coder = NDArray[np.int64]

STATE_BITS, WIDTH_BITS = 48, 6
_TOP, _BOTTOM = 1 << STATE_BITS, 1 << STATE_BITS - 8
# A decoder holds what it has read above `LOW` in `CODE`.
LOW, RANGE, AT, END, CODE = range(5)
FIELDS = 5


@inlined
def start_writing(coder: Coder, at: int, end: int) -> None:
    """Bytes from `end` on are counted, but not written."""
    coder[LOW], coder[RANGE], coder[AT], coder[END] = 0, _TOP, at, end


@inlined
def _emit(coder: Coder, data: Bytes) -> None:
    if coder[AT] < coder[END]:
        data[coder[AT]] = coder[LOW] >> STATE_BITS - 8
    coder[LOW] = coder[LOW] << 8 & _TOP - 1
    coder[AT] += 1


@inlined
def _add(coder: Coder, data: Bytes, amount: int) -> None:
    coder[LOW] += amount
    if coder[LOW] >= _TOP:
        coder[LOW] -= _TOP
        at = coder[AT] - 1
        while at < coder[END]:
            data[at] += 1
            if data[at]:
                break
            at -= 1


@inlined
def put(coder: Coder, data: Bytes, below: int, count: int, total: int) -> None:
    unit = coder[RANGE] // total
    _add(coder, data, unit * below)
    coder[RANGE] = unit * count
    while coder[RANGE] <= _BOTTOM:
        _emit(coder, data)
        coder[RANGE] <<= 8


@kernel
def put_bits(coder: Coder, data: Bytes, value: int, width: int) -> None:
    for place in range(width - 1, -1, -1):
        put(coder, data, value >> place & 1, 1, 2)


@kernel
def put_number(coder: Coder, data: Bytes, value: int) -> None:
    """Its bit length, then the bits after its first."""
    put_bits(coder, data, bit_length(value), WIDTH_BITS)
    put_bits(coder, data, value, bit_length(value) - 1)


@inlined
def _ending(coder: Coder) -> tuple[int, int]:
    """The last bytes' number, and how far above `LOW` they point."""
    count, unit = 0, _TOP
    while (-coder[LOW] & unit - 1) + unit > coder[RANGE]:
        count, unit = count + 1, unit >> 8
    return count, -coder[LOW] & unit - 1


@kernel
def finish(coder: Coder, data: Bytes) -> None:
    count, above = _ending(coder)
    _add(coder, data, above)
    for _ in range(count):
        _emit(coder, data)


@inlined
def _take_byte(coder: Coder, data: Bytes) -> None:
    coder[CODE] = coder[CODE] << 8 | (data[coder[AT]] if coder[AT] < coder[END] else 0)
    coder[AT] += 1


@kernel
def start_reading(coder: Coder, data: Bytes, at: int, end: int) -> None:
    start_writing(coder, at, end)
    coder[CODE] = 0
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


@inlined
def bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length
