"""Training examples: windows, varied a little, as the meter's normaliser leaves them."""

import numpy as np
from numpy.typing import NDArray

from meterpress.algos.sketch.distillation import soft_labels
from meterpress.algos.sketch.network import Examples
from meterpress.base.arrays import Floats, Integers, Longs, Mask
from meterpress.codec.sketch import header as headers
from meterpress.quant.model import DECODER_INPUT, Framing
from meterpress.quant.sketch.normaliser import normalise
from meterpress.readings.labels import UNLABELLED, mostly_missing
from meterpress.readings.windows import Windows

_MOST_READINGS = 24_000_000
_FOREST_READINGS = 3_000_000
_AT_ONCE = 1 << 21
_INT32 = np.iinfo(np.int32)


def draw_labelled(
    windows: Windows, labels: Longs, framing: Framing, count: int, random: np.random.Generator
) -> Examples:
    """From the labelled windows and up to three times as many others, which a forest labels."""
    most = _FOREST_READINGS // windows.grid.length
    known = random.permutation(np.flatnonzero(labels != UNLABELLED))
    one_of_each = known[np.unique(labels[known], return_index=True)[1]]
    unknown = np.flatnonzero((labels == UNLABELLED) & ~mostly_missing(windows.missing))
    others = random.permutation(unknown)[: min(3 * len(known), most)]
    rows = np.union1d(np.union1d(known[:most], one_of_each), others)
    chosen = windows[rows]
    readings = np.where(chosen.missing, np.nan, chosen.counts)
    meters = chosen.keys["meter"].rank("dense").to_numpy().astype(np.int64)
    soft = soft_labels(readings, meters, labels[rows], int(random.integers(1 << 31)))
    return draw_examples(chosen, framing, count, random, soft)


def draw_examples(
    windows: Windows,
    framing: Framing,
    count: int,
    random: np.random.Generator,
    labels: NDArray[np.floating] | None = None,
) -> Examples:
    """Random windows, each shifted by up to a 24th of its length and scaled by about 15%."""
    length = windows.grid.length
    rows = random.integers(len(windows), size=min(count, _MOST_READINGS // length))
    counts = np.empty((len(rows), length), np.int32)
    missing = np.empty(counts.shape, np.bool_)
    for first in range(0, len(rows), _AT_ONCE // length):
        part = slice(first, first + _AT_ONCE // length)
        chosen = rows[part, None]
        reach = length // 24
        slots = (np.arange(length) + random.integers(-reach, reach + 1, chosen.shape)) % length
        scaled = windows.counts[chosen, slots] * random.lognormal(0, 0.15, chosen.shape)
        counts[part] = np.rint(scaled).clip(_INT32.min, _INT32.max)
        missing[part] = windows.missing[chosen, slots]
    return as_examples(counts, missing, framing, None if labels is None else labels[rows])


def as_examples(
    counts: Integers, missing: Mask, framing: Framing, labels: Floats | None = None
) -> Examples:
    shapes, header = normalise(counts, missing)
    present = counts.shape[1] - np.count_nonzero(missing, axis=1)
    return Examples(
        shapes=shapes,
        room=headers.room(framing, header),
        context=headers.context(framing, header, present) / np.float32(1 << DECODER_INPUT.frac),
        magnitudes=headers.magnitudes(header).astype(np.float32),
        weight=(header.exponent > 0) * np.float32(256) / shapes.max(axis=1).clip(min=1),
        labels=(np.empty((len(counts), 0)) if labels is None else labels).astype(np.float32),
    )
