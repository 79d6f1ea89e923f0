"""The reference encoder of exact and bounded frames."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes, Longs, Mask
from meterpress.codec.exact import range_coder
from meterpress.codec.exact.plan import (
    ENTRIES,
    LEAST,
    PRESENT,
    TOTAL,
    WIDTH,
    WITH_HEADER,
    Counts,
    Plan,
    kind_of,
    packed_size,
    plan_packed,
    plan_predicted,
    put_header,
    symbols_of,
)
from meterpress.codec.exact.prediction import BLOCK, counts_below, describe, new_block, predict
from meterpress.codec.exact.range_coder import AT, Coder, finish, put, put_bits, put_number
from meterpress.codec.frames import Frames
from meterpress.quant.exact.history import COMPONENTS, FEATURES, kernel
from meterpress.quant.model import TAG_BITS, Model


def largest_frame(length: int) -> int:
    return 2 + 4 * length + -(-length // 8)


def encode_exact(
    model: Model, counts: Counts, missing: Mask, bounds: Longs, totals: bool
) -> Frames:
    """Encode each window within its bound. Bit packing, which is exact, wins if no larger."""
    data = np.empty((len(counts), largest_frame(model.grid.length)), np.uint8)
    sizes = np.full(len(counts), data.shape[1])
    if (predictor := model.predictor) is not None:
        for first in range(0, len(counts), BLOCK):
            rows = slice(first, first + BLOCK)
            plan = _plan(counts[rows], missing[rows], bounds[rows], predictor.bound, totals)
            _predict(*plan, missing[rows], model.tag, predictor.in_floats, data[rows], sizes[rows])
    return Frames.from_sizes(_pack_and_join(counts, missing, model.tag, data, sizes), sizes)


def left_over(counts: Counts, missing: Mask, bounds: Longs) -> Longs:
    """Each window's true total minus that of its decoded readings, at these bounds."""
    return _plan(counts, missing, bounds, 0, False)[2]


@kernel
def _plan(
    counts: Counts, missing: Mask, bounds: Longs, usual_bound: int, totals: bool
) -> tuple[Plan, Longs, Longs]:
    plans, left = np.empty((len(counts), ENTRIES), np.int64), np.empty(len(counts), np.int64)
    quotients = np.zeros(counts.shape, np.int64)
    for row in range(len(counts)):
        left[row] = plan_predicted(
            counts[row], missing[row], bounds[row], usual_bound, totals, plans[row], quotients[row]
        )
    return plans, quotients, left


@kernel
def _predict(
    plans: Plan, quotients: Longs, left: Longs, missing: Mask, tag: int, layers: Any, data: Bytes,
    sizes: Longs,
) -> None:  # fmt: skip
    """Run the predictor over all the windows at once, and then range-code each frame."""
    frames, length = missing.shape
    block, after = new_block(plans, missing), np.empty(frames, np.int32)
    ranges = np.empty((length, 4, frames), np.int32)
    for count in range(plans[:, PRESENT].max()):
        predict(block, count, layers)
        for row in range(frames):
            block.past[count, row] = quotients[row, count] >> plans[row, WIDTH]
            after[row] = block.past[count, row] + 1
            ranges[count, 2, row], ranges[count, 3, row] = block.floor[row], block.total[row]
        counts_below(block, block.past[count], ranges[count, 0])
        counts_below(block, after, ranges[count, 1])

    coder = np.empty(range_coder.FIELDS, np.int64)
    for row in range(frames):
        frame, plan = data[row], plans[row]
        _open(coder, frame, plan, missing[row], tag)
        for count in range(symbols_of(plan)):
            below, above = ranges[count, 0, row], ranges[count, 1, row]
            floor, total = ranges[count, 2, row], ranges[count, 3, row]
            put(coder, frame, below - floor, above - below, total)
            if plan[WIDTH]:
                put_bits(coder, frame, quotients[row, count], plan[WIDTH])
        if plan[TOTAL]:
            put_number(coder, frame, left[row] << 1 ^ left[row] >> 63)
        finish(coder, frame)
        sizes[row] = coder[AT]


@kernel
def _open(coder: Coder, frame: Bytes, plan: Plan, missing: Mask, tag: int) -> None:
    kind = kind_of(plan)
    frame[0] = kind << TAG_BITS | tag
    range_coder.start_writing(coder, 1, len(frame))
    if kind == WITH_HEADER:
        put_header(coder, frame, plan, missing)


@kernel
def _pack_and_join(counts: Counts, missing: Mask, tag: int, data: Bytes, sizes: Longs) -> Bytes:
    """Replace the frames that packing does not enlarge, and flat ones, which must stay exact."""
    coder, plan = np.empty(range_coder.FIELDS, np.int64), np.empty(ENTRIES, np.int64)
    for row in range(len(counts)):
        flat = plan_packed(counts[row], missing[row], plan)
        if flat or packed_size(plan, counts.shape[1]) <= sizes[row]:
            _open(coder, data[row], plan, missing[row], tag)
            for slot in range(counts.shape[1]):
                if not missing[row, slot]:
                    put_bits(coder, data[row], counts[row, slot] - plan[LEAST], plan[WIDTH])
            finish(coder, data[row])
            sizes[row] = coder[AT]
    joined, at = np.empty(sizes.sum(), np.uint8), 0
    for row in range(len(counts)):
        for byte in range(sizes[row]):
            joined[at + byte] = data[row, byte]
        at += sizes[row]
    return joined


@kernel
def predictor_examples(
    counts: Counts, missing: Mask, bounds: Longs
) -> tuple[Bytes, NDArray[np.int16]]:
    """For each present reading: the features; and the symbol, the lowest one, and the centres."""
    plans, quotients, _ = _plan(counts, missing, bounds, 0, False)
    block, at = new_block(plans, missing), 0
    features = np.empty((plans[:, PRESENT].sum(), FEATURES), np.uint8)
    symbols = np.empty((len(features), 2 + COMPONENTS), np.int16)
    for count in range(counts.shape[1]):
        describe(block, count)
        for row in range(len(counts)):
            block.past[count, row] = quotients[row, count] >> plans[row, WIDTH]
            if count < plans[row, PRESENT]:
                symbols[at, 0], symbols[at, 1] = block.past[count, row], block.lowest[row]
                for index in range(COMPONENTS):
                    symbols[at, 2 + index] = block.centres[index, row]
                for index in range(FEATURES):
                    features[at, index] = block.features[index, row]
                at += 1
    return features, symbols
