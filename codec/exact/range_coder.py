"""A range coder with a 32-bit range, so that no product needs more than 32 bits.

A frame ends with the fewest bytes after which anything could follow and decode the same. So no
frame is the start of another, and a truncated one never passes `is_finished`.
"""

from typing import Any

import numpy as np

from meterpress.base.arrays import Bytes
from meterpress.base.kernels import bit_length, inlined, kernel, wide

RANGE_BITS = 32
# A flag is set once in this many times.
FLAG_ODDS = 8
# No number has more bits than this.
LONGEST_NUMBER = 48

# An encoder has `held` bits of `low` that are not yet written. A decoder has, in `low`, how far
# the frame's value lies above the encoder's `low`, followed by `held` bits that it has read ahead.
CODER = np.dtype([(name, np.int64) for name in ("low", "range", "held", "at", "end")])
Coder = Any


@inlined
def start_writing(coder: Coder, at: int, end: int) -> None:
    """Bytes from `end` on are counted, but not written."""
    coder.low, coder.range, coder.held = 0, 1 << RANGE_BITS - 1, RANGE_BITS - 1
    coder.at, coder.end = at, end


@inlined
def _add(coder: Coder, data: Bytes, amount: int) -> None:
    coder.low += amount
    if coder.low >> coder.held:
        coder.low -= 1 << coder.held
        at = coder.at - 1
        while at < coder.end:
            data[at] += 1
            if data[at]:
                break
            at -= 1


@inlined
def _emit(coder: Coder, data: Bytes) -> None:
    coder.held -= 8
    if coder.at < coder.end:
        data[coder.at] = coder.low >> coder.held
    coder.low &= (1 << coder.held) - 1
    coder.at += 1


@kernel
def put(coder: Coder, data: Bytes, below: int, count: int, total: int) -> None:
    unit = wide(np.uint32(coder.range) // np.uint32(total))
    _add(coder, data, unit * below)
    width = bit_length(unit * count)
    while coder.held - 8 >= width:
        _emit(coder, data)
    shift = RANGE_BITS - width
    coder.low, coder.range, coder.held = (
        coder.low << shift,
        unit * count << shift,
        coder.held + shift,
    )


@kernel
def put_bits(coder: Coder, data: Bytes, value: int, width: int) -> None:
    for place in range(width - 1, -1, -1):
        put(coder, data, value >> place & 1, 1, 2)


@kernel
def put_flag(coder: Coder, data: Bytes, flag: Any) -> None:
    put(coder, data, FLAG_ODDS - 1 if flag else 0, 1 if flag else FLAG_ODDS - 1, FLAG_ODDS)


@kernel
def put_number(coder: Coder, data: Bytes, value: int, order: int) -> None:
    """In the Exp-Golomb code of that order."""
    raised = value + (1 << order)
    put_bits(coder, data, 0, bit_length(raised) - 1 - order)
    put_bits(coder, data, raised, bit_length(raised))


@inlined
def _ending(low: int, interval: int, held: int) -> tuple[int, int]:
    """How many of the `held` bits' bytes end the frame, and how far above `low` they point."""
    count, unit = 0, 1 << held
    while (-low & unit - 1) + unit > interval:
        count, unit = count + 1, unit >> 8
    return count, -low & unit - 1


@kernel
def finish(coder: Coder, data: Bytes) -> None:
    count, above = _ending(coder.low, coder.range, coder.held)
    _add(coder, data, above)
    for _ in range(count):
        _emit(coder, data)


@inlined
def shifts_written(coder: Coder) -> int:
    """How often the range has doubled, for a coder that started writing at 0."""
    return int(8 * coder.at + coder.held - (RANGE_BITS - 1))


@kernel
def finish_before_zeros(coder: Coder, data: Bytes) -> None:
    """A shorter ending, after which only zeros may come. It needs a known size and a check."""
    unit = 1 << coder.held
    needs_a_byte = -coder.low & unit - 1 >= coder.range
    _add(coder, data, -coder.low & (unit >> 8 if needs_a_byte else unit) - 1)
    if needs_a_byte:
        _emit(coder, data)


@inlined
def _refill(coder: Coder, data: Bytes) -> None:
    while coder.held < 0:
        coder.low = coder.low << 8 | (data[coder.at] if coder.at < coder.end else 0)
        coder.at, coder.held = coder.at + 1, coder.held + 8


@kernel
def start_reading(coder: Coder, data: Bytes, at: int, end: int) -> None:
    start_writing(coder, at, end)
    coder.held = 1 - RANGE_BITS
    _refill(coder, data)


@inlined
def fail(coder: Coder) -> None:
    """For what no encoder writes. The rest decodes as zeros, and `is_finished` is false."""
    coder.low, coder.end = 0, -1


@inlined
def peek(coder: Coder, total: int) -> tuple[int, int]:
    """The count that the next symbol covers, and the unit to pass to `take`."""
    unit = np.uint32(coder.range) // np.uint32(total)
    return min(wide(np.uint32(coder.low >> coder.held) // unit), total - 1), wide(unit)


@kernel
def take(coder: Coder, data: Bytes, below: int, count: int, unit: int) -> None:
    coder.low -= unit * below << coder.held
    if coder.low >> coder.held >= unit * count:
        fail(coder)
    shift = RANGE_BITS - bit_length(unit * count)
    coder.range, coder.held = unit * count << shift, coder.held - shift
    _refill(coder, data)


@kernel
def take_bits(coder: Coder, data: Bytes, width: int) -> int:
    value = 0
    for _ in range(width):
        bit, unit = peek(coder, 2)
        take(coder, data, bit, 1, unit)
        value = value << 1 | bit
    return value


@kernel
def take_flag(coder: Coder, data: Bytes) -> bool:
    count, unit = peek(coder, FLAG_ODDS)
    flag = count == FLAG_ODDS - 1
    take(coder, data, count if flag else 0, 1 if flag else FLAG_ODDS - 1, unit)
    return flag


@kernel
def take_number(coder: Coder, data: Bytes, order: int) -> int:
    width = order
    while not take_bits(coder, data, 1):
        width += 1
        if width == LONGEST_NUMBER:
            fail(coder)
            return 0
    return (1 << width | take_bits(coder, data, width)) - (1 << order)


@kernel
def is_finished(coder: Coder, data: Bytes) -> bool:
    """Whether the frame ends here, and as an encoder would have ended it."""
    if coder.end < 0:
        return False
    # The last five bytes that were read, less `low`, are the encoder's own `low`.
    read = 0
    for at in range(coder.at - 5, coder.at):
        read = read << 8 | (data[at] if 0 <= at < coder.end else 0)
    count, above = _ending(read - coder.low, coder.range << coder.held, 40)
    return bool(coder.at - 5 + count == coder.end and coder.low == above)


@inlined
def is_finished_before_zeros(coder: Coder) -> bool:
    """Whether the bytes end where `finish_before_zeros` could have ended them."""
    zeros = 8 * (coder.at - coder.end) - coder.held
    return bool(coder.end >= 0 and 24 <= zeros < 40 and coder.low >> coder.held >> zeros == 0)
