"""A model's exact and bounded frames, by its own predictor or by the built-in one.

A model of format 1 or 2 has no predictor of today's kind. It decodes the frames of its own format,
and encodes with the built-in predictor. Those frames are marked by a header that format 2 forbids.
"""

from typing import Any

import numpy as np

from meterpress.base.arrays import Longs, Mask
from meterpress.codec.exact.decoder import decode_exact, read_headers
from meterpress.codec.exact.encoder import Asked, Runs, encode_exact
from meterpress.codec.exact.fitting import fitting_bounds
from meterpress.codec.exact.header import PACKED, PREDICTED, mask_sizes
from meterpress.codec.exact.old.decoder import decode_old, old_gaps
from meterpress.codec.exact.prediction import Context
from meterpress.codec.frames import BadFrame, Decoded, Fault, Frames
from meterpress.quant.exact.builtin import builtin_predictor
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.model import TAG_BITS, Model

# The second byte of a marked frame. Its third is the kind, and the rest follows as usual.
_MARK = 0x18


def predictor_of(model: Model) -> Predictor:
    return model.predictor or builtin_predictor()


def encode_runs(model: Model, runs: Runs, asked: Asked, lost: Longs) -> Frames:
    frames = encode_exact(predictor_of(model), model.tag, runs, asked, lost)
    if model.predictor:
        return frames
    starts, data = frames.offsets[:-1], frames.data.copy()
    data[starts] >>= TAG_BITS
    opening = np.tile([PACKED << TAG_BITS | model.tag, _MARK], len(frames))
    return Frames.from_sizes(np.insert(data, starts.repeat(2), opening), frames.sizes + 2)


def encode_fitting(model: Model, runs: Runs, asked: Asked, limit: int, lost: Longs) -> Frames:
    """Frames of one length. If one with gaps fits at no bound, they do not count against it."""
    slots = runs.firsts[:, None] * model.grid.length + np.arange(runs.lengths.max(initial=0))
    counts, missing = runs.counts.ravel()[slots], runs.missing.ravel()[slots]
    parts, left, tried = [], np.arange(len(counts)), np.empty_like(lost)

    def encode(rows: Longs, bounds: Longs) -> Frames:
        chosen = left[rows]
        frames = encode_runs(
            model, runs.of(chosen), asked.of(chosen)._replace(bounds=bounds), tried
        )
        windows = (
            np.unique(slots[chosen[frames.sizes <= limits[rows]], :: model.grid.length])
            // model.grid.length
        )
        lost[windows] = tried[windows]
        return frames

    # Gaps cost their mask, and also make the readings after them harder to predict.
    for masks in (0, 1, 3):
        limits = limit + masks * mask_sizes(missing[left])
        bounds, made = fitting_bounds(encode, counts[left], missing[left], limits)
        parts += [(left[rows], frames) for rows, frames in made]
        left = left[bounds < 0]
    if len(left):
        raise BadFrame(int(left[0]), f"fits {limit} bytes at no bound; allow more")
    if not parts:
        return Frames.of([])
    latest = np.empty(len(counts), np.int64)
    rows = np.concatenate([rows for rows, _ in parts])
    latest[rows] = np.arange(len(rows))
    return Frames.joined([frames for _, frames in parts]).gather(latest)


def _unmarked(model: Model, frames: Frames) -> tuple[Mask, Frames]:
    """Which of the frames are of today's format, and those without their marks."""
    if model.predictor:
        return np.ones(len(frames), np.bool_), frames
    first, second, third = (
        frames.data.take(frames.offsets[:-1] + n, mode="clip") for n in range(3)
    )
    marked = (frames.sizes > 2) & (first >> TAG_BITS == PACKED) & (second == _MARK)
    marked &= np.isin(third, [PREDICTED, PACKED])
    chosen = frames.take(marked)
    starts, data = chosen.offsets[:-1], chosen.data.copy()
    data[starts + 2] <<= TAG_BITS
    return marked, Frames.from_sizes(np.delete(data, [starts, starts + 1]), chosen.sizes - 2)


def decode_runs(model: Model, frames: Frames, spans: Longs, context: Context) -> Decoded:
    """Decode frames whose first byte has an exact kind and the model's tag."""
    new, bare = _unmarked(model, frames)
    own = decode_exact(predictor_of(model), bare, model.grid.length, spans[new], context.of(new))
    if new.all():
        return own
    decoded, old = Decoded.empty(int(spans.sum()), model.grid.length), ~new & (spans == 1)
    decoded.faults[:] = Fault.LENGTH
    decoded[new.repeat(spans)] = own
    decoded[old.repeat(spans)] = decode_old(model, frames.take(old))
    return decoded


def lengths_and_gaps(model: Model, frames: Frames) -> tuple[Longs, Any]:
    """From the headers of frames of an exact kind: the slots of each, and whether it has gaps."""
    new, bare = _unmarked(model, frames)
    lengths, gaps = np.full(len(frames), model.grid.length), old_gaps(frames)
    headers, _, gaps[new] = read_headers(predictor_of(model), bare, model.grid.length)
    lengths[new] = headers["length"]
    return lengths, gaps
