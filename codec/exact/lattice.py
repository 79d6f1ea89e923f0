"""How readings become quotients within a bound, and those become symbols."""

import numpy as np

from meterpress.base.arrays import Longs, Mask
from meterpress.base.kernels import bit_length, inlined, kernel, wide
from meterpress.codec.exact.energy import WEEK, balancing
from meterpress.codec.exact.energy import Counts as Counts
from meterpress.codec.exact.header import (
    ABOVE_BASE,
    SIGNED,
    UNSIGNED,
    Header,
    packed_size,
    step_of,
)
from meterpress.quant.exact.spec import SYMBOL_BITS, SYMBOLS

# In a long frame, readings over 2 ** (SYMBOL_BITS - MEAN_BITS) times the mean are escaped.
MEAN_BITS = 10
# A reading in the context keeps all its bits below SYMBOLS, and otherwise only this many.
HELD_BITS = 10


@kernel
def plan_packed(counts: Counts, missing: Mask, period: int, header: Header) -> bool:
    """The smallest of the packed forms. Returns whether all the readings are equal."""
    least, greatest, present = np.int32(2**31 - 1), np.int32(-(2**31)), 0
    for slot in range(len(counts)):
        count, absent = counts[slot], missing[slot]
        least = min(least, np.int32(2**31 - 1) if absent else count)
        greatest = max(greatest, np.int32(-(2**31)) if absent else count)
        present += not absent
    header.length, header.present, header.base = len(counts), present, least
    header.form, header.width = ABOVE_BASE, bit_length(wide(greatest) - least)
    above_base, width = packed_size(header, period), header.width
    header.form = SIGNED if least < 0 else UNSIGNED
    header.width = bit_length(wide(max(greatest, ~least))) + (least < 0)
    if above_base < packed_size(header, period):
        header.form, header.width = ABOVE_BASE, width
    else:
        header.base = 0
    return bool(least == greatest)


@kernel
def plan_predicted(
    counts: Counts, missing: Mask, period: int, header: Header, multiples: Counts
) -> None:
    """Completes a header that has its `bound`.

    `multiples` gets the readings over the divisor, with 0 for missing ones.
    """
    bound, divisor = header.bound, common_divisor(counts, missing)
    if not is_worth_stating(divisor, bound):
        divisor = 1
    total, sizes, largest, present, zeros, lowest = 0, 0, 0, 0, 0, 0
    for slot in range(len(counts)):
        multiples[slot] = np.int32(counts[slot] / divisor) if not missing[slot] else np.int32(0)
    for slot in range(len(counts)):
        multiple = wide(multiples[slot])
        total, sizes, largest = total + multiple, sizes + abs(multiple), max(largest, abs(multiple))
        present, zeros = present + (not missing[slot]), zeros + (multiple == 0)
        lowest = min(lowest, multiple)
    header.length, header.present, header.divisor = len(counts), present, divisor
    header.reach, header.total = bound // divisor, total
    # At so wide a bound, telling zeros from the rest could cost more than all else in the frame.
    header.lowers = header.reach > 0 and not (
        zeros > len(counts) - present and 2 * header.reach >= largest
    )
    lowering = balancing(multiples[: WEEK * period], header.reach, wide(0)) if header.lowers else 0
    # The quotients must fit at any lowering that a later window may take.
    header.lowering = 2 * header.reach if header.lowers and len(counts) > period else lowering
    header.negative = quotient_of(header, lowest) < 0
    header.width = max(bit_length(quotient_of(header, largest)) - SYMBOL_BITS, 0)
    header.lowering = lowering
    if header.length > period and header.width:
        width = max(bit_length(quotient_of(header, sizes // present)) - MEAN_BITS, 0)
        header.width, header.escapes = min(width, header.width), width < header.width


@inlined
def is_worth_stating(divisor: int, bound: int) -> bool:
    """A divisor has to pay for its place in the header."""
    return divisor > 0 and divisor > 2 * (bound % divisor) + 1 + bound // 4


@inlined
def common_divisor(counts: Counts, missing: Mask) -> int:
    divisor = np.uint32(0)
    for slot in range(len(counts)):
        other = np.uint32(0 if missing[slot] else abs(wide(counts[slot])))
        while other and (not divisor or other % divisor):
            divisor, other = other, np.uint32(divisor % other)
        if divisor == 1:
            break
    return wide(divisor)


@inlined
def quotient_of(header: Header, multiple: int) -> int:
    if not header.reach or not multiple:
        return multiple
    raised = np.uint32(abs(multiple) + header.reach + header.lowering)
    size = wide(raised // np.uint32(step_of(header)))
    return -size if multiple < 0 else size


@inlined
def point_of(header: Header, quotient: int) -> int:
    size = max(abs(quotient) * step_of(header) - header.lowering, 0)
    return int(-size if quotient < 0 else size)


@inlined
def symbol_of(header: Header, quotient: int) -> int:
    return int(min(max(quotient >> header.width, -SYMBOLS * header.negative), SYMBOLS - 1))


@inlined
def held_size(count: int) -> int:
    """The size of a reading in the context, which a meter can keep in 16 bits with its sign."""
    size = min(abs(count), 2**31 - 1)
    if size >= SYMBOLS:
        dropped = bit_length(size) - HELD_BITS
        size = size >> dropped << dropped
    return size


@inlined
def context_symbol(header: Header, count: int) -> int:
    size = held_size(count)
    multiple = wide(np.uint32(size + header.divisor // 2) // np.uint32(header.divisor))
    return symbol_of(header, quotient_of(header, -multiple if count < 0 else multiple))


@inlined
def is_escape(header: Header, symbol: int) -> bool:
    return bool(header.escapes and (symbol == SYMBOLS - 1 or symbol == -SYMBOLS))


def clipped(counts: Longs) -> Counts:
    """Decoded readings as 32-bit counts. A bounded one may lie just past that range."""
    return counts.clip(-(2**31), 2**31 - 1).astype(np.int32)
