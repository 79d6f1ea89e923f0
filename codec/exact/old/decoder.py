"""The decoder of exact and bounded frames. Its time is bounded, whatever a frame contains."""

from typing import Any

import numpy as np

from meterpress.base.arrays import Bytes, Longs, Mask
from meterpress.base.kernels import kernel
from meterpress.codec.exact.old import range_coder
from meterpress.codec.exact.old.history import SYMBOLS, Columns
from meterpress.codec.exact.old.plan import (
    ENTRIES,
    FORM,
    FORM_BITS,
    LEAST,
    PREDICTED,
    PRESENT,
    SIGNED,
    TOTAL,
    USUAL,
    WIDTH,
    Plan,
    bound_of,
    step_of,
    symbols_of,
    take_header,
)
from meterpress.codec.exact.old.prediction import BLOCK, Block, counts_below, new_block, predict
from meterpress.codec.exact.old.range_coder import Coder, peek, take, take_bits, take_number
from meterpress.codec.frames import Decoded, Fault, Frames
from meterpress.quant.model import TAG_BITS, Model

_DAMAGED = Fault.DAMAGED.value
_NEAR_BITS = 8


def decode_old(model: Model, frames: Frames) -> Decoded:
    """Decode frames whose first byte has an exact kind and the model's tag."""
    decoded = Decoded.empty(len(frames), model.grid.length)
    bound = predictor.bound if (predictor := model.old_predictor) else 0
    for first in range(0, len(frames), BLOCK):
        part = decoded[first : first + BLOCK]
        ends = frames.offsets[first : first + BLOCK + 1]
        coders, plans = _open(frames.data, ends, bound, part.counts, part.missing, part.faults)
        if predictor:
            layers = predictor.network.in_floats
            _take_predicted(coders, frames.data, plans, layers, part.missing, part.counts)
        else:
            part.faults[plans[:, FORM] == PREDICTED] = _DAMAGED
        _close(coders, frames.data, plans, *vars(part).values())
    return decoded


def old_gaps(frames: Frames) -> Mask:
    second_bytes = frames.data.take(frames.offsets[:-1] + 1, mode="clip")
    gaps_bit = (second_bytes >> (7 - FORM_BITS)) & 1
    return np.asarray((frames.first_bytes >> TAG_BITS != USUAL) & (gaps_bit == 1))


@kernel
def _open(
    data: Bytes, ends: Longs, usual_bound: int, quotients: Longs, missing: Mask, faults: Bytes
) -> tuple[Coder, Plan]:
    """Reads the headers, and the whole of packed frames."""
    coders = np.empty((len(missing), range_coder.FIELDS), np.int64)
    plans = np.empty((len(missing), ENTRIES), np.int64)
    for row in range(len(missing)):
        coder, plan = coders[row], plans[row]
        range_coder.start_reading(coder, data, ends[row] + 1, ends[row + 1])
        kind = data[ends[row]] >> TAG_BITS
        if not take_header(coder, data, kind, usual_bound, plan, missing[row]):
            faults[row], plan[:] = _DAMAGED, 0
        for count in range(plan[PRESENT] if plan[FORM] != PREDICTED else 0):
            value = take_bits(coder, data, plan[WIDTH])
            sign = value >> plan[WIDTH] - 1 if plan[FORM] == SIGNED else 0
            quotients[row, count] = plan[LEAST] + value - (sign << plan[WIDTH])
    return coders, plans


@kernel
def _take_predicted(
    coders: Coder, data: Bytes, plans: Plan, layers: Any, missing: Mask, quotients: Longs
) -> None:
    block, wanted = new_block(plans, missing), np.empty(len(plans), np.int64)
    for row in range(len(plans)):
        wanted[row] = symbols_of(plans[row])
    units, search = np.empty(len(plans), np.int64), np.zeros((6, len(plans)), np.int32)
    goals, symbols, below, above = search[0], search[1], search[2], search[3]
    for count in range(wanted.max()):
        predict(block, count, layers)
        for row in range(len(plans)):
            goal, units[row] = peek(coders[row], block.total[row])
            goals[row] = goal * (count < wanted[row]) + block.floor[row]
        _search(block, search)
        for row in range(len(plans)):
            block.past[count, row] = symbols[row]
            if count < wanted[row]:
                lower = below[row] - block.floor[row]
                take(coders[row], data, lower, above[row] - below[row], units[row])
                width = plans[row, WIDTH]
                low_bits = take_bits(coders[row], data, width) if width else 0
                quotients[row, count] = np.int64(symbols[row]) << width | low_bits


@kernel
def _search(block: Block, rows: Columns) -> None:
    """Bisect for each symbol whose cumulative counts, `below` and `above`, enclose its goal."""
    goals, symbols, below, above = rows[0], rows[1], rows[2], rows[3]
    trial, counts = rows[4], rows[5]
    # Most blocks hold only small symbols. Trying a narrow range first saves several steps.
    reach = 2 * max(block.centres[-1].max(), 1 << _NEAR_BITS - 1)
    step = SYMBOLS
    while step >= 2 * reach:
        step >>= 1
    for attempt in (step, SYMBOLS):
        step = attempt
        trial[:] = step
        counts_below(block, trial, above)
        if (above > goals).all():
            break
    for row in range(len(goals)):
        symbols[row], below[row] = 0, block.floor[row]
    if block.lowest.any():
        trial[:] = 0
        counts_below(block, trial, counts)
        for row in range(len(goals)):
            if counts[row] > goals[row]:
                symbols[row], above[row] = -SYMBOLS, counts[row]
            else:
                below[row] = counts[row]
        step = SYMBOLS
    while step > 1:
        step >>= 1
        for row in range(len(goals)):
            trial[row] = symbols[row] + step
        counts_below(block, trial, counts)
        _narrow(rows)


@kernel
def _narrow(rows: Columns) -> None:
    """One step of `_search`. It loads every value first and has no branch, so it vectorises."""
    goals, symbols, below, above = rows[0], rows[1], rows[2], rows[3]
    trial, counts = rows[4], rows[5]
    for row in range(len(goals)):
        count, tried = counts[row], trial[row]
        symbol, lower, upper = symbols[row], below[row], above[row]
        passed = count <= goals[row]
        symbols[row] = tried if passed else symbol
        below[row] = count if passed else lower
        above[row] = upper if passed else count


@kernel
def _close(
    coders: Coder, data: Bytes, plans: Plan, counts: Longs, missing: Mask, bounds: Longs,
    totals: Longs, has_total: Mask, faults: Bytes,
) -> None:  # fmt: skip
    """Moves each frame's quotients to their slots as readings, and checks how it ends."""
    for row in range(len(plans)):
        plan, count = plans[row], plans[row, PRESENT]
        left = take_number(coders[row], data) if plan[TOTAL] else 0
        if faults[row] or not range_coder.is_finished(coders[row]):
            faults[row] = _DAMAGED
            continue
        step, bound = step_of(plan), bound_of(plan)
        total = left >> 1 ^ -(left & 1)  # undoes the zigzag
        largest = 0
        fits = abs(total) <= count * bound
        for slot in range(counts.shape[1] - 1, -1, -1):
            count -= not missing[row, slot]
            quotient = 0 if missing[row, slot] else counts[row, count]
            counts[row, slot] = quotient * step
            total, largest = total + quotient * step, max(largest, abs(quotient))
        bounds[row], totals[row], has_total[row] = bound, total, plan[TOTAL] or not bound
        if not fits or largest > ((1 << 31) + bound) // step:
            faults[row] = _DAMAGED
