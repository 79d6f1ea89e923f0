"""The predictor run over a block of frames, one slot of each at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Longs, Mask
from meterpress.base.kernels import bit_length, inlined, kernel
from meterpress.codec.exact.header import Header
from meterpress.codec.exact.lattice import context_symbol
from meterpress.quant.exact import history
from meterpress.quant.exact.dense import run_layer
from meterpress.quant.exact.history import COARSENESS, REACH, Columns, History, Program
from meterpress.quant.exact.mixture import SUM_SHIFT, Sums, read_outputs, sum_below
from meterpress.quant.exact.spec import MOST_COUNTED, SYMBOLS

# Frames worked on at once: enough to fill SIMD vectors, and few enough for the cache.
BLOCK = 128
_SLOTS_A_BLOCK = 1 << 21


def blocks_of(lengths: Longs) -> Iterator[Longs]:
    """The numbers of the frames, in blocks of about equal length."""
    order, at = np.argsort(-lengths, kind="stable"), 0
    while at < len(order):
        longest = lengths[order[at]]
        block = order[at : at + min(BLOCK, _SLOTS_A_BLOCK // longest)]
        block = block[4 * lengths[block] >= longest]
        at += len(block)
        yield block


class Context(NamedTuple):
    """For each frame, a row of the decoded counts in the slots just before it."""

    counts: Longs
    missing: Mask

    @classmethod
    def none(cls, frames: int) -> Context:
        return cls(np.empty((frames, 0), np.int64), np.empty((frames, 0), np.bool_))

    def latest(self, slots: int) -> Context:
        counts = np.array(self.counts[:, -slots:], np.int64, order="C")
        return Context(counts, np.array(self.missing[:, -slots:], order="C"))

    def of(self, rows: slice | NDArray[Any]) -> Context:
        return Context(self.counts[rows], self.missing[rows])


class Mixtures(NamedTuple):
    """One column a frame."""

    outputs: Columns
    """For each layer of the network."""
    weights: Sums
    sharpness: Columns
    centres: Columns
    lowest: Columns
    cut: Sums
    """The sum below the lowest symbol, which no symbol gets."""
    total: Sums


@kernel
def start_history(program: Program, headers: Header, context: Context) -> History:
    slots = context.counts.shape[1]
    made = history.new_history(program, len(headers), slots, headers.length.max())
    for frame, header in enumerate(headers):
        coarseness = bit_length(header.divisor - 1) + bit_length(header.reach) + header.width
        made.state[COARSENESS, frame] = min(coarseness, MOST_COUNTED)
        made.state[REACH, frame] = min(bit_length(header.reach), MOST_COUNTED)
    past, (counts, missing) = made.past, context
    for frame, header in enumerate(headers):
        for slot in range(slots if header.context else 0):
            if not missing[frame, slot]:
                past[slot, frame] = context_symbol(header, counts[frame, slot])
    history.begin(made)
    return made


@kernel
def new_mixtures(program: Program, layers: Any, past: History, headers: Header) -> Mixtures:
    shape = program.centres, past.past.shape[1]
    lowest = np.zeros(shape[1], np.float32)
    for frame, header in enumerate(headers):
        lowest[frame] = -SYMBOLS * header.negative
    widest = 0
    for layer in layers:
        widest = max(widest, len(layer.biases))
    return Mixtures(
        np.empty((len(layers), widest, shape[1]), np.float32),
        np.empty(shape, np.int32),
        np.empty(shape, np.float32),
        past.values[program.features : program.features + program.centres],
        lowest,
        np.empty(shape[1], np.int32),
        np.empty(shape[1], np.int32),
    )


@kernel
def predict(program: Program, layers: Any, past: History, slot: int, into: Mixtures) -> None:
    """The distributions of the symbols of `slot`."""
    history.describe(program, past, slot)
    values = past.values
    for number, layer in enumerate(layers):
        run_layer(layer, values, into.outputs[number])
        values = into.outputs[number]
    read_outputs(values, into.weights, into.sharpness, into.total)
    sum_below(into.weights, into.sharpness, into.centres, into.lowest, into.cut)
    for n in range(len(into.total)):
        into.total[n] = _count(into, n, into.total[n], np.float32(SYMBOLS))


@inlined
def _count(mixtures: Mixtures, n: int, below: Any, symbol: Any) -> Any:
    """Each symbol gets 1 more than its share, so that none has 0."""
    return np.int32((below - mixtures.cut[n] >> SUM_SHIFT) + np.int32(symbol - mixtures.lowest[n]))


@kernel
def counts_below(mixtures: Mixtures, symbols: Columns, counts: Sums) -> None:
    """The cumulative frequency below each symbol."""
    sum_below(mixtures.weights, mixtures.sharpness, mixtures.centres, symbols, counts)
    for n in range(len(counts)):
        counts[n] = _count(mixtures, n, counts[n], symbols[n])
