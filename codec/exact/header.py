"""A frame's header and its gaps: how they are written, and read."""

from typing import Any

import numpy as np

from meterpress.base.arrays import Bytes, Longs, Mask
from meterpress.base.kernels import bit_length, inlined, kernel, wide
from meterpress.codec.exact.range_coder import (
    Coder,
    fail,
    put_bits,
    put_flag,
    put_number,
    take_bits,
    take_flag,
    take_number,
)
from meterpress.quant.exact.predictor import LARGEST_BOUND as LARGEST_BOUND
from meterpress.quant.exact.spec import SYMBOL_BITS

PREDICTED, PACKED = 2, 3
# The forms of a packed frame. `OWN_LENGTH` is followed by the length, and then by the real form.
OWN_LENGTH, UNSIGNED, SIGNED, ABOVE_BASE = range(4)
FORM_BITS, WIDTH_BITS, BASE_BITS = 2, 5, 32
LONGEST_FRAME = 1 << 20
COMMON_DIVISOR = 10
# The orders of the Exp-Golomb codes.
NUMBER_ORDER, RUN_ORDER, GAP_ORDER = 5, 4, 0

# `form` is 0 in a predicted frame. There, `width` is the low bits of a quotient that bypass the
# predictor. `reach` and `lowering` are in multiples of the `divisor`.
# Only an encoder knows `total`, the readings' sum over the divisor, and whether it `lowers` at all.
_FIELDS = (
    "length present form width base context divisor bound reach lowering negative escapes "
    "total lowers"
)
HEADER = np.dtype([(name, np.int64) for name in _FIELDS.split()])
Header = Any


@inlined
def step_of(header: Header) -> int:
    return int(2 * header.reach + 1)


@kernel
def put_predicted(
    coder: Coder, data: Bytes, header: Header, missing: Mask, period: int, usual_bound: int
) -> None:
    own_length, gaps = header.length != period, header.present < header.length
    rare = own_length or header.negative > 0 or header.width > 0 or header.escapes > 0
    put_flag(coder, data, rare)
    if rare:
        put_bits(coder, data, wide(own_length), 1)
        if own_length:
            put_number(coder, data, header.length - 1, NUMBER_ORDER)
        put_bits(coder, data, header.negative << 1 | header.escapes, 2)
        put_number(coder, data, header.width, 0)
    put_flag(coder, data, header.context > 0)
    put_flag(coder, data, gaps)
    put_bits(coder, data, wide(header.divisor > 1), 1)
    if header.divisor > 1:
        put_flag(coder, data, header.divisor != COMMON_DIVISOR)
        if header.divisor != COMMON_DIVISOR:
            put_number(coder, data, header.divisor - 2, NUMBER_ORDER)
    put_flag(coder, data, header.bound != usual_bound)
    if header.bound != usual_bound:
        zeros = 0
        while header.bound >> zeros >= 1 << NUMBER_ORDER and not header.bound >> zeros & 1:
            zeros += 1
        put_number(coder, data, header.bound >> zeros, NUMBER_ORDER)
        put_number(coder, data, zeros, 0)
    if header.reach:
        put_flag(coder, data, header.lowering == 0)
        if header.lowering:
            put_bits(coder, data, header.lowering - 1, bit_length(2 * header.reach - 1))
    if gaps:
        _put_runs(coder, data, missing)


@inlined
def _run_end(missing: Mask, start: int, state: bool) -> int:
    while start < len(missing) and missing[start] == state:
        start += 1
    return start


@kernel
def _put_runs(coder: Coder, data: Bytes, missing: Mask) -> None:
    """Runs of present and of missing slots alternate. Only the first can be empty."""
    slot = _run_end(missing, 0, False)
    put_number(coder, data, slot, RUN_ORDER)
    while slot < len(missing):
        end = _run_end(missing, slot, missing[slot])
        put_number(coder, data, end - slot - 1, GAP_ORDER if missing[slot] else RUN_ORDER)
        slot = end


@kernel
def mask_sizes(missing: Mask) -> Longs:
    """For each row, the bytes that its gaps add to a predicted frame."""
    sizes = np.zeros(len(missing), np.int64)
    for row in range(len(missing)):
        slot = _run_end(missing[row], 0, False)
        if slot < missing.shape[1]:
            bits = 3 + _number_bits(slot, RUN_ORDER)
            while slot < missing.shape[1]:
                state = missing[row, slot]
                end = _run_end(missing[row], slot, state)
                bits += _number_bits(end - slot - 1, GAP_ORDER if state else RUN_ORDER)
                slot = end
            sizes[row] = (bits + 7) // 8
    return sizes


@inlined
def _number_bits(value: int, order: int) -> int:
    return int(2 * bit_length(value + (1 << order)) - 1 - order)


@kernel
def put_packed(coder: Coder, data: Bytes, header: Header, missing: Mask, period: int) -> None:
    if header.length != period:
        put_bits(coder, data, OWN_LENGTH, FORM_BITS)
        put_number(coder, data, header.length - 1, NUMBER_ORDER)
    gaps = header.present < header.length
    put_bits(coder, data, header.form << 1 | wide(gaps), FORM_BITS + 1)
    put_bits(coder, data, header.width - wide(header.form == SIGNED), WIDTH_BITS)
    if header.form == ABOVE_BASE:
        put_bits(coder, data, header.base, BASE_BITS)
    for slot in range(header.length if gaps else 0):
        put_bits(coder, data, wide(missing[slot]), 1)


@kernel
def packed_size(header: Header, period: int) -> int:
    bits = header.width * header.present + (BASE_BITS if header.form == ABOVE_BASE else 0)
    if header.present < header.length:
        bits += header.length
    if header.length != period:
        bits += FORM_BITS + _number_bits(header.length - 1, NUMBER_ORDER)
    return int(2 + (bits + 7) // 8)


@kernel
def take_opening(coder: Coder, data: Bytes, kind: int, header: Header, period: int) -> bool:
    """Reads all of the header, but not the gaps. Returns whether there are any."""
    header.length, header.divisor = period, 1
    if kind == PACKED:
        gaps = _take_packed(coder, data, header)
    else:
        gaps = _take_predicted(coder, data, header)
    if header.length > LONGEST_FRAME:
        header.length = period
        fail(coder)
    return gaps


@kernel
def _take_packed(coder: Coder, data: Bytes, header: Header) -> bool:
    header.form = take_bits(coder, data, FORM_BITS)
    if header.form == OWN_LENGTH:
        header.length = take_number(coder, data, NUMBER_ORDER) + 1
        header.form = take_bits(coder, data, FORM_BITS)
        if header.form == OWN_LENGTH:
            fail(coder)
    gaps = take_bits(coder, data, 1)
    header.width = take_bits(coder, data, WIDTH_BITS) + wide(header.form == SIGNED)
    if header.form == ABOVE_BASE:
        header.base = np.int32(take_bits(coder, data, BASE_BITS))
    header.bound = 0
    return gaps > 0


@kernel
def _take_predicted(coder: Coder, data: Bytes, header: Header) -> bool:
    """`header.bound` starts as the model's."""
    if take_flag(coder, data):
        if take_bits(coder, data, 1):
            header.length = take_number(coder, data, NUMBER_ORDER) + 1
        header.negative, header.escapes = take_bits(coder, data, 1), take_bits(coder, data, 1)
        header.width = take_number(coder, data, 0)
    header.context = take_flag(coder, data)
    gaps = take_flag(coder, data)
    if take_bits(coder, data, 1):
        other = take_flag(coder, data)
        header.divisor = take_number(coder, data, NUMBER_ORDER) + 2 if other else COMMON_DIVISOR
    if take_flag(coder, data):
        odd = min(take_number(coder, data, NUMBER_ORDER), LARGEST_BOUND + 1)
        header.bound = odd << min(take_number(coder, data, 0), 30)
    if header.bound > LARGEST_BOUND or header.divisor > 1 << 31 or header.width > 32 - SYMBOL_BITS:
        header.bound, header.divisor, header.width = 0, 1, 0
        fail(coder)
    header.reach = header.bound // header.divisor
    if header.reach and not take_flag(coder, data):
        header.lowering = take_bits(coder, data, bit_length(2 * header.reach - 1)) + 1
        if header.lowering > 2 * header.reach:
            fail(coder)
    return gaps


@kernel
def take_gaps(coder: Coder, data: Bytes, header: Header, gaps: bool, missing: Mask) -> None:
    """`missing` has the frame's length."""
    missing[:] = False
    if gaps and header.form:
        for slot in range(len(missing)):
            missing[slot] = take_bits(coder, data, 1)
    elif gaps:
        slot, state = take_number(coder, data, RUN_ORDER), True
        while slot < len(missing) and coder.end >= 0:
            run = take_number(coder, data, GAP_ORDER if state else RUN_ORDER) + 1
            missing[slot : slot + run] = state
            slot, state = slot + run, not state
        if slot != len(missing):
            fail(coder)
    header.present = len(missing)
    for absent in missing:
        header.present -= absent
    if not header.present or gaps != (header.present < len(missing)):
        fail(coder)
