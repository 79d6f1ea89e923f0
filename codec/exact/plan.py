"""How a window's readings become symbols, and the header that says so."""

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes, Mask
from meterpress.codec.exact.range_coder import (
    Coder,
    bit_length,
    peek,
    put,
    put_bits,
    put_number,
    take,
    take_bits,
    take_number,
)
from meterpress.quant.exact.history import MOST_COUNTED, SYMBOL_BITS, inlined, kernel

Counts = NDArray[np.int32]
Plan = NDArray[np.int64]

USUAL, WITH_HEADER = 2, 3
PREDICTED, UNSIGNED, SIGNED, ABOVE_LEAST = range(4)
FORM_BITS, DIVISOR_BITS, WIDTH_BITS = 2, 2, 5
COMMON_DIVISORS = (1, 10, 100)
LARGEST_BOUND = 2**31 - 1
# A slot's state changes from its neighbour's with a chance of one in this many.
GAP_ODDS = 32

# A plan is a frame's header as an array, with these entries. The error bound is DIVISOR * REACH.
# WIDTH counts the bits of a packed reading, or the low bits of a quotient that bypass the
# predictor. SILENT means that every quotient is 0, so that none is sent.
FORM, GAPS, DIVISOR, REACH, NEGATIVE, TOTAL, WIDTH, LEAST, PRESENT, OWN_BOUND, SILENT = range(11)
ENTRIES = 11


@kernel
def plan_packed(counts: Counts, missing: Mask, plan: Plan) -> bool:
    """The smallest of the packed forms. Returns whether the window is flat."""
    least, greatest, present = 1 << 31, -(1 << 31), 0
    for slot in range(len(counts)):
        if not missing[slot]:
            least, greatest = min(least, counts[slot]), max(greatest, counts[slot])
            present += 1
    plan[:] = 0
    plan[GAPS], plan[DIVISOR], plan[PRESENT] = present < len(counts), 1, present
    plan[FORM] = SIGNED if least < 0 else UNSIGNED
    plan[WIDTH] = bit_length(max(greatest, ~least)) + (least < 0)
    bits = bit_length(greatest - least) * present + plan[GAPS] * len(counts) + 32
    if 2 + (bits + 7) // 8 < packed_size(plan, len(counts)):
        plan[FORM], plan[WIDTH], plan[LEAST] = ABOVE_LEAST, bit_length(greatest - least), least
    return least == greatest


@inlined
def packed_size(plan: Plan, length: int) -> int:
    bits = plan[WIDTH] * plan[PRESENT] + plan[GAPS] * length + 32 * (plan[FORM] == ABOVE_LEAST)
    return 2 + (bits + 7) // 8


@kernel
def plan_predicted(
    counts: Counts, missing: Mask, bound: int, usual_bound: int, total: bool, plan: Plan,
    quotients: Plan,
) -> int:  # fmt: skip
    """Quantize the present readings into `quotients`. Returns the sum of the rounding errors."""
    divisor, present = 0, 0
    for slot in range(len(counts)):
        if not missing[slot]:
            quotients[present] = counts[slot]
            present += 1
            other = abs(quotients[present - 1]) if divisor != 1 else 0
            while other:
                divisor, other = other, divisor % other
    plain = 2 * bound + 1
    # A divisor has to pay for its place in the header.
    if not divisor or divisor * (2 * (bound // divisor) + 1) <= plain + (plain >> 3):
        divisor = 1
    plan[:] = 0
    plan[GAPS], plan[PRESENT] = present < len(counts), present
    plan[DIVISOR], plan[REACH], plan[OWN_BOUND] = divisor, bound // divisor, bound != usual_bound
    step, reach, left, seen = step_of(plan), bound_of(plan), 0, 0
    for index in range(present):
        count = quotients[index]
        size = abs(count) if step == 1 else (abs(count) + reach) // step
        quotients[index] = -size if count < 0 else size
        left, seen = left + count - quotients[index] * step, seen | size
        plan[NEGATIVE] |= quotients[index] < 0
    plan[TOTAL], plan[WIDTH] = total and reach > 0, max(bit_length(seen) - SYMBOL_BITS, 0)
    plan[SILENT] = plan[OWN_BOUND] and not seen
    return left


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


def mask_sizes(missing: Mask) -> NDArray[np.int64]:
    """The bytes that each predicted frame's gap mask takes."""
    changes = np.count_nonzero(np.diff(missing, prepend=False), axis=1)
    bits = changes * (GAP_ODDS - 1).bit_length() + 3 * missing.shape[1] // (2 * GAP_ODDS) + 1
    return (bits + 7) // 8 * (changes > 0)


@inlined
def _has_extras(plan: Plan) -> bool:
    return bool(plan[OWN_BOUND] or plan[NEGATIVE] or plan[TOTAL] or plan[WIDTH])


@kernel
def kind_of(plan: Plan) -> int:
    plain = plan[FORM] == PREDICTED and plan[DIVISOR] == 1 and not plan[GAPS]
    return USUAL if plain and not _has_extras(plan) else WITH_HEADER


@kernel
def put_header(coder: Coder, data: Bytes, plan: Plan, missing: Mask) -> None:
    """Write the header and the gap mask of a frame of the kind WITH_HEADER."""
    put_bits(coder, data, plan[FORM] << 1 | plan[GAPS], FORM_BITS + 1)
    if plan[FORM] != PREDICTED:
        put_bits(coder, data, plan[WIDTH] - (plan[FORM] == SIGNED), WIDTH_BITS)
        put_bits(coder, data, plan[LEAST], 32 * (plan[FORM] == ABOVE_LEAST))
    else:
        choice = 0
        while choice < len(COMMON_DIVISORS) and COMMON_DIVISORS[choice] != plan[DIVISOR]:
            choice += 1
        put_bits(coder, data, choice << 1 | _has_extras(plan), DIVISOR_BITS + 1)
        if choice == len(COMMON_DIVISORS):
            put_number(coder, data, plan[DIVISOR])
        if _has_extras(plan):
            shifted = (plan[WIDTH] > 0) | plan[SILENT]
            flags = plan[NEGATIVE] << 3 | plan[TOTAL] << 2 | shifted << 1 | plan[OWN_BOUND]
            put_bits(coder, data, flags, 4)
            put_bits(coder, data, plan[WIDTH], WIDTH_BITS * shifted)
            if plan[OWN_BOUND]:
                put_number(coder, data, plan[REACH])
    for slot in range(len(missing) * plan[GAPS]):
        if plan[FORM] != PREDICTED:
            put_bits(coder, data, 1 if missing[slot] else 0, 1)
        elif missing[slot] == (slot > 0 and missing[slot - 1]):
            put(coder, data, 0, GAP_ODDS - 1, GAP_ODDS)
        else:
            put(coder, data, GAP_ODDS - 1, 1, GAP_ODDS)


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
