"""The predictor run over a block of frames, one reading of each at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Mask
from meterpress.base.kernels import kernel
from meterpress.codec.exact.old.history import (
    COMPONENTS,
    FEATURES,
    STATE_ROWS,
    SYMBOLS,
    Columns,
    look_back,
    position_of,
)
from meterpress.codec.exact.old.mixture import count_all, count_below, read_outputs
from meterpress.codec.exact.old.plan import NEGATIVE, Plan, coarseness_of
from meterpress.quant.layers import round_and_saturate

Floats = NDArray[np.float32]

# Frames worked on at once: enough to fill SIMD vectors, and few enough for the L1 cache.
BLOCK = 128


class Block(NamedTuple):
    """One column a frame. Row n of `past` and of `positions` is for its nth present reading."""

    past: Columns
    positions: Columns
    coarseness: Columns
    lowest: Columns
    state: Columns
    features: Floats
    centres: Columns
    weights: Columns
    sharpness: Floats
    floor: Columns
    """The counts below the lowest symbol, which no symbol gets."""
    total: Columns


@kernel
def new_block(plans: Plan, missing: Mask) -> Block:
    frames, length = missing.shape
    places = np.array([position_of(slot, length) for slot in range(length)])
    positions = np.zeros((length, frames), np.int32)
    coarseness, lowest = np.empty(frames, np.int32), np.empty(frames, np.int32)
    for frame in range(frames):
        coarseness[frame] = coarseness_of(plans[frame])
        lowest[frame] = -SYMBOLS * plans[frame, NEGATIVE]
        count = 0
        for slot in range(length):
            positions[count, frame] = places[slot]
            count += not missing[frame, slot]
    mixture = COMPONENTS, frames
    return Block(
        np.zeros_like(positions), positions, coarseness, lowest,
        np.zeros((STATE_ROWS, frames), np.int32), np.empty((FEATURES, frames), np.float32),
        np.empty(mixture, np.int32), np.empty(mixture, np.int32), np.empty(mixture, np.float32),
        np.empty_like(lowest), np.empty_like(lowest),
    )  # fmt: skip


@kernel
def describe(block: Block, count: int) -> None:
    """Compute the predictor's inputs and the mixture's centres for symbol number `count`."""
    past, positions = block.past, block.positions[count]
    look_back(past, count, positions, block.coarseness, block.state, block.features, block.centres)


@kernel
def predict(block: Block, count: int, layers: Any) -> None:
    """The distribution of the symbol after `count` others. `layers` are each `Layer.in_floats`."""
    describe(block, count)
    values = block.features
    for matrix, bias, scalars in layers:
        values = np.dot(matrix, values)
        round_and_saturate(values, bias, scalars[0], scalars[1], scalars[2])
    read_outputs(values, block.weights, block.sharpness)
    counts_below(block, block.lowest, block.floor)
    count_all(block.weights, block.total)
    for frame in range(len(block.total)):
        block.total[frame] -= block.floor[frame]


@kernel
def counts_below(block: Block, symbols: Columns, counts: Columns) -> None:
    count_below(block.weights, block.sharpness, block.centres, symbols, counts)
