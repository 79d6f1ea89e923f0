"""A frame's header, which says how its symbols become readings."""

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes, Mask
from meterpress.base.kernels import bit_length, inlined, kernel
from meterpress.codec.exact.old.history import MOST_COUNTED, SYMBOL_BITS
from meterpress.codec.exact.old.range_coder import (
    Coder,
    peek,
    take,
    take_bits,
    take_number,
)

Plan = NDArray[np.int64]

USUAL = 2
PREDICTED, UNSIGNED, SIGNED, ABOVE_LEAST = range(4)
FORM_BITS, DIVISOR_BITS, WIDTH_BITS = 2, 2, 5
COMMON_DIVISORS = (1, 10, 100)
LARGEST_BOUND = 2**31 - 1
# A slot's state changes from its neighbour's with a chance of one in this many.
GAP_ODDS = 32

# A plan is a frame's header as an array, with these entries. The error bound is DIVISOR * REACH.
# WIDTH counts the bits of a packed reading, or the low bits of a quotient that bypass the
# predictor. SILENT means that every quotient is 0, so that none is sent.
FORM, GAPS, DIVISOR, REACH, NEGATIVE, TOTAL, WIDTH, LEAST, PRESENT, SILENT = range(10)
ENTRIES = 10


@inlined
def step_of(plan: Plan) -> int:
    return plan[DIVISOR] * (2 * plan[REACH] + 1)


@inlined
def bound_of(plan: Plan) -> int:
    return plan[DIVISOR] * plan[REACH]


@inlined
def coarseness_of(plan: Plan) -> int:
    """The predictor's input that gives the quantization step, on a logarithmic scale."""
    return 16 * min(bit_length(step_of(plan)) + plan[WIDTH], MOST_COUNTED)


@inlined
def symbols_of(plan: Plan) -> int:
    """How many of the window's readings go through the predictor."""
    return 0 if plan[SILENT] or plan[FORM] != PREDICTED else plan[PRESENT]


@kernel
def take_header(
    coder: Coder, data: Bytes, kind: int, usual_bound: int, plan: Plan, missing: Mask
) -> bool:
    """Read the header and the gap mask. Returns whether an encoder could have written them."""
    plan[:], missing[:] = 0, False
    plan[DIVISOR], plan[REACH], plan[PRESENT] = 1, usual_bound, len(missing)
    if kind == USUAL:
        return True
    plan[FORM], plan[GAPS] = divmod(take_bits(coder, data, FORM_BITS + 1), 2)
    if plan[FORM] != PREDICTED:
        plan[REACH], plan[WIDTH] = 0, take_bits(coder, data, WIDTH_BITS) + (plan[FORM] == SIGNED)
        plan[LEAST] = np.int32(take_bits(coder, data, 32 * (plan[FORM] == ABOVE_LEAST)))
    else:
        choice, extras = divmod(take_bits(coder, data, DIVISOR_BITS + 1), 2)
        common = choice < len(COMMON_DIVISORS)
        divisor = COMMON_DIVISORS[choice] if common else take_number(coder, data)
        flags = take_bits(coder, data, 4 * extras)
        plan[NEGATIVE], plan[TOTAL] = flags >> 3, flags >> 2 & 1
        plan[WIDTH] = take_bits(coder, data, WIDTH_BITS * (flags >> 1 & 1))
        plan[SILENT] = flags >> 1 & (plan[WIDTH] == 0)
        if not 0 < divisor <= 1 << 31 or plan[WIDTH] > 32 - SYMBOL_BITS:
            return False
        plan[DIVISOR] = divisor
        plan[REACH] = take_number(coder, data) if flags & 1 else usual_bound // divisor
        if plan[REACH] > LARGEST_BOUND // divisor:
            return False
    for slot in range(len(missing) * plan[GAPS]):
        if plan[FORM] != PREDICTED:
            missing[slot] = take_bits(coder, data, 1)
        else:
            count, unit = peek(coder, GAP_ODDS)
            changes = count == GAP_ODDS - 1
            take(coder, data, count * changes, 1 if changes else GAP_ODDS - 1, unit)
            missing[slot] = changes != (slot > 0 and missing[slot - 1])
        plan[PRESENT] -= missing[slot]
    return bool(plan[PRESENT] > 0)
