"""Linear transform codes. Training starts from the one that does best on the user's data.

From random weights, an auto-encoder does not find even plain quantization once latents are many.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from meterpress.algos.sketch.lloyd_max import LloydMax
from meterpress.algos.sketch.radix import Groups
from meterpress.base.arrays import Floats, Longs

# Counts of levels that pack into groups of at most 8 bits with little waste.
_LEVELS = (2, 3, 4, 5, 6, 8, 11, 16, 32, 64, 128, 256)
STRAIGHT = np.arange(256) / 256
_MOST_MERGING_WORK = 10**8
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class LinearCode:
    """Latent i is `weight[i] @ curve[x] + bias[i]`, rounded to one of `levels[i]` levels from 0."""

    curve: Floats
    weight: Floats
    bias: Floats
    levels: Longs

    def encode(self, shapes: Floats) -> Floats:
        exact = _compand(shapes, self.curve) @ self.weight.T + self.bias
        return np.clip(np.rint(exact), 0, self.levels - 1)


def candidates(shapes: Floats, room: int, levels: int | None = None) -> Iterator[LinearCode]:
    """Codes of at most `room` bits: means of segments, and principal components."""
    length = shapes.shape[1]
    if levels is not None:
        yield from codes_with(shapes, np.full(min(_fitting(levels, room), length), levels))
        return
    components, variances = principal_components(shapes)
    yield _quantize(shapes, components, _allocate(variances, room))
    one_a_reading = [count for count in _LEVELS if _fitting(count, room) >= length]
    if one_a_reading:
        yield from _segment_codes(
            shapes, _spend_spare_bits(np.full(length, one_a_reading[-1]), room)
        )
    for count in _LEVELS[len(one_a_reading) :][:7]:
        yield from _segment_codes(shapes, np.full(_fitting(count, room), count))


def codes_with(shapes: Floats, levels: Longs) -> Iterator[LinearCode]:
    """Codes whose latents have exactly these levels."""
    yield _quantize(shapes, principal_components(shapes)[0], levels)
    yield from _segment_codes(shapes, levels)


def _segment_codes(shapes: Floats, levels: Longs) -> Iterator[LinearCode]:
    merged = even = even_edges(shapes.shape[1], len(levels))
    if len(levels) * shapes.shape[1] ** 2 <= _MOST_MERGING_WORK:
        merged = _merged_edges(shapes, len(levels))
    for edges in [even] if np.array_equal(even, merged) else [even, merged]:
        means = _interleaved(segment_means(edges))
        yield _quantize(shapes, means, levels)
        if levels.max() > 2 and 2 * len(levels) > shapes.shape[1]:
            curve = _compander(shapes, int(np.median(levels)))
            yield LinearCode(curve, means * levels[:, None], np.full(len(levels), -0.5), levels)


def _compander(shapes: Floats, levels: int) -> Floats:
    """The curve on which the least-error (Lloyd-Max) cells of a reading are equally wide."""
    edges = LloydMax(shapes, levels).edges()
    knots = np.concatenate([[0], edges, [1]])
    return np.interp(STRAIGHT, knots, np.linspace(0, STRAIGHT[-1], levels + 1))


def _compand(shapes: Floats, curve: Floats) -> Floats:
    return curve.astype(np.float32)[(shapes * 256).astype(np.uint8)]


def principal_components(shapes: Floats) -> tuple[Floats, Floats]:
    """Directions as rows, and their variances. A window's mean is known, so it is left out."""
    covariance = np.cov(shapes - shapes.mean(axis=1, keepdims=True), rowvar=False)
    variances, directions = np.linalg.eigh(covariance)
    return directions.T[::-1], np.maximum(variances[::-1], 1e-12)


def even_edges(length: int, segments: int) -> Longs:
    return np.rint(np.linspace(0, length, segments + 1)).astype(np.int64)


def segment_means(edges: Longs) -> Floats:
    slots = np.arange(edges[-1])
    return ((edges[:-1, None] <= slots) & (slots < edges[1:, None])) / np.diff(edges)[:, None]


def _merged_edges(shapes: Floats, segments: int) -> Longs:
    """The cut into segments that loses least, by dynamic programming."""
    length = shapes.shape[1]
    sums = np.pad(shapes.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    gram = sums.T @ sums
    size = np.arange(length + 1) - np.arange(length + 1)[:, None]
    energy = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram
    kept = np.where(size > 0, energy / np.maximum(size, 1), -np.inf)
    best, came_from = kept[0], []
    for _ in range(segments - 1):
        options = best[:, None] + kept
        came_from.append(options.argmax(axis=0))
        best = options.max(axis=0)
    edges = [length]
    for previous in reversed(came_from):
        edges.append(previous[edges[-1]])
    return np.array([0, *edges[::-1]])


def _interleaved(rows: Floats) -> Floats:
    """Reorder, so that the last latents, which a full frame drops, are not neighbours."""
    return rows[np.argsort(np.arange(len(rows)) * _GOLDEN % 1)]


def _fitting(count: int, room: int) -> int:
    return int(Groups.of([count] * room).fitting(room)[0])


def _next(count: int) -> int:
    return _LEVELS[min(_LEVELS.index(count) + 1, len(_LEVELS) - 1)]


def _spend_spare_bits(levels: Longs, room: int) -> Longs:
    """Spend spare bits on giving the first latents the next count of levels."""
    for first in range(len(levels), 0, -1):
        mixed = np.where(np.arange(len(levels)) < first, _next(levels[0]), levels)
        if Groups.of(mixed).end[-1] <= room:
            return mixed
    return levels


def _allocate(variances: Floats, room: int) -> Longs:
    """Give each bit to the component with the most error left."""
    bits = np.zeros(len(variances), np.int64)
    for _ in range(min(room, 8 * len(bits))):
        bits[np.where(bits < 8, variances / 3.5**bits, -1).argmax()] += 1
    return 1 << bits[bits > 0]


def _quantize(shapes: Floats, directions: Floats, levels: Longs) -> LinearCode:
    """Fit a uniform quantizer along each direction, alternating between cells and their spacing."""
    directions = directions[: len(levels)]
    values = shapes @ directions.T.astype(shapes.dtype)
    low, high = np.quantile(values, [0.01, 0.99], axis=0)
    step = np.maximum((high - low) / levels, 1e-3)
    first, step = (low + step / 2).astype(values.dtype), step.astype(values.dtype)
    top = (levels - 1).astype(values.dtype)
    for _ in range(8):
        cell = np.clip(np.rint((values - first) / step), 0, top)
        centred = cell - cell.mean(axis=0)
        spread = centred.var(axis=0)
        slope = (centred * values).mean(axis=0) / np.maximum(spread, 1e-9)
        step = np.maximum(np.where(spread > 0, slope, step), 1e-3)
        first = values.mean(axis=0) - step * cell.mean(axis=0)
    return LinearCode(STRAIGHT, directions / step[:, None], -first / step, levels)
