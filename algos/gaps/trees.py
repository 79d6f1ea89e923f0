"""Regression trees on binned features, which have a row for each feature.

A tree is complete. Node 1 is its root, and node n's children are 2n and 2n + 1. Its `splits` have
each node's feature and the highest bin that goes left. Indices are unsigned where speed matters,
since numba tests every signed one for being negative.
"""

import numba
import numpy as np
from numpy import uint8, uint64
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes, Floats, Longs
from meterpress.base.kernels import inlined, kernel

BINS, FEATURES_AT_ONCE = 64, 4
_ROWS_FOR_EDGES, _ROWS_IN_CACHE = 8000, 4096
# No bin is above this, so a node with this threshold sends every row to its left.
_NO_SPLIT = 255
# One integer holds a gradient above a curvature, so that one addition counts both.
_HALF, _TOTAL = 32, 1 << 30
_LOWER_HALF = (1 << _HALF) - 1


def bin_edges(features: Floats) -> NDArray[np.float32]:
    """Each feature's quantiles."""
    sample = features[:, :: -(-features.shape[1] // _ROWS_FOR_EDGES)]
    ordered, known = np.sort(sample), (~np.isnan(sample)).sum(axis=1, keepdims=True)
    places = (np.arange(BINS - 1) / (BINS - 1) * (known - 1).clip(0)).astype(np.intp)
    edges = np.take_along_axis(ordered, places, axis=1).astype(np.float32)
    edges[:, 0] = -np.inf
    return edges


@numba.njit(cache=True, nogil=True)
def binned(features: NDArray[np.float32], edges: NDArray[np.float32]) -> Bytes:
    """A value's bin is the number of its feature's `edges` that it is above. NaN is in bin 0."""
    bins, counts = np.empty(features.shape, uint8), np.empty(_ROWS_IN_CACHE // 2, np.int32)
    for feature in range(len(features)):
        for first in range(0, features.shape[1], len(counts)):
            values = features[feature, first : first + len(counts)]
            counts[:] = 0
            for edge in range(0, BINS - 1, 3):
                low, middle = edges[feature, edge], edges[feature, edge + 1]
                high = edges[feature, edge + 2]
                for row in range(len(values)):
                    counts[row] += (
                        (values[row] > low) + (values[row] > middle) + (values[row] > high)
                    )
            own = bins[feature, first:]
            for row in range(len(values)):
                own[row] = counts[row]
    return bins


@kernel
def leaves_of(bins: Bytes, splits: Bytes) -> Bytes:
    """Each example's leaf, from 0."""
    nodes = np.ones(bins.shape[1], uint8)
    _descend(bins, 0, splits, 1, len(splits), nodes)
    for row in range(len(nodes)):
        nodes[row] -= len(splits)
    return nodes


@kernel
def summed_moves(bins: Bytes, splits: Bytes, moves: Floats) -> Floats:
    """The sum over all trees of the `moves` of each example's leaf."""
    totals, size = np.zeros(bins.shape[1]), splits.shape[1]
    for first in range(0, len(totals), _ROWS_IN_CACHE):
        own = totals[first : first + _ROWS_IN_CACHE]
        nodes = np.empty(len(own), uint8)
        for tree in range(len(splits)):
            nodes[:] = 1
            _descend(bins, first, splits[tree], 1, size, nodes)
            for row in range(len(own)):
                own[row] += moves[tree, uint64(nodes[row] - size)]
    return totals


@kernel
def _descend(bins: Bytes, first: int, splits: Bytes, start: int, stop: int, nodes: Bytes) -> None:
    """Moves the examples from column `first` on through the nodes from `start` to `stop`.

    Every node looks at every example. Vector instructions make that far quicker than following
    each example's own path.
    """
    for begin in range(0, len(nodes), _ROWS_IN_CACHE):
        own = nodes[begin : begin + _ROWS_IN_CACHE]
        for node in range(start, stop):
            values, threshold = bins[splits[node, 0], first + begin :], splits[node, 1]
            here, left, right = uint8(node), uint8(2 * node), uint8(2 * node + 1)
            for row in range(len(own)):
                child = right if values[row] > threshold else left
                # A child's number is above its parent's, so this keeps the rows of other nodes.
                own[row] = max(own[row], child if own[row] == here else uint8(0))


@kernel
def grow(
    bins: Bytes, first: int, gradients: Floats, curvatures: Floats, chosen: Longs, leaf: float,
    histograms: Longs, splits: Bytes,
) -> None:  # fmt: skip
    """Fills `splits`, a level at a time, from the `chosen` features of the examples from `first`.

    `histograms` is room for `BINS` sums for each of those features and each node. Only the lighter
    of two siblings is counted. The other is their parent less that one.
    """
    slopes, least = _packed(gradients, curvatures), leaf * _TOTAL / len(gradients)
    nodes, counted = np.ones(len(slopes), uint8), np.zeros(2 * len(splits), np.bool_)
    rows = np.empty(len(slopes), np.uint32)
    level, counted[1] = 1, True
    while level < len(splits):
        _descend(bins, first, splits, level // 2 if level > 1 else 1, level, nodes)
        count = 0
        for row in range(len(nodes)):
            rows[uint64(count)] = row
            count += counted[nodes[row]]
        for place in range(0, len(chosen), FEATURES_AT_ONCE):
            some = histograms[place : place + FEATURES_AT_ONCE]
            some[:, level * BINS : 2 * level * BINS] = 0
            _count(bins, first, chosen[place:], rows[:count], nodes, slopes, some)
        for node in range(level, 2 * level):
            if not counted[node]:
                _subtract(histograms, node)
            place, threshold, right_is_lighter = _best_split(histograms, node, least)
            splits[node, 0], splits[node, 1] = chosen[place], threshold
            counted[2 * node + right_is_lighter] = True
        level *= 2


@kernel
def _packed(gradients: Floats, curvatures: Floats) -> Longs:
    """Each is scaled so that its sizes add up to `_TOTAL`."""
    sizes = weight = 1e-30
    for row in range(len(gradients)):
        sizes += abs(gradients[row])
        weight += curvatures[row]
    upper, lower = _TOTAL / sizes, _TOTAL / weight
    slopes = np.empty(len(gradients), np.int64)
    for row in range(len(slopes)):
        slopes[row] = (int(gradients[row] * upper) << _HALF) + int(curvatures[row] * lower)
    return slopes


@kernel
def _count(
    bins: Bytes, first: int, features: Longs, rows: NDArray[np.uint32], nodes: Bytes,
    slopes: Longs, histograms: Longs,
) -> None:  # fmt: skip
    """Adds the `rows` to the histograms of the first four `features`."""
    a, b = bins[features[0], first:], bins[features[1], first:]
    c, d = bins[features[2], first:], bins[features[3], first:]
    for index in range(len(rows)):
        row = rows[index]
        start, slope = uint64(nodes[row]) * uint64(BINS), slopes[row]
        histograms[0, start + a[row]] += slope
        histograms[1, start + b[row]] += slope
        histograms[2, start + c[row]] += slope
        histograms[3, start + d[row]] += slope


@inlined
def _subtract(histograms: Longs, node: int) -> None:
    own, parent, sibling = uint64(node * BINS), uint64(node // 2 * BINS), uint64((node ^ 1) * BINS)
    for place in range(len(histograms)):
        for at in range(uint64(BINS)):
            histograms[place, own + at] = (
                histograms[place, parent + at] - histograms[place, sibling + at]
            )


@inlined
def _best_split(histograms: Longs, node: int, least: float) -> tuple[int, int, bool]:
    """The feature's place, the threshold, and whether the right side is the lighter."""
    start, total = uint64(node * BINS), 0
    for at in range(BINS):
        total += histograms[0, start + uint64(at)]
    gradient, curvature = float(total >> _HALF), float(total & _LOWER_HALF)
    best, gain = (0, _NO_SPLIT, True), gradient**2 / (curvature + least)
    for place in range(len(histograms) if curvature >= 2 * least else 0):
        below = 0
        for at in range(BINS - 1):
            below += histograms[place, start + uint64(at)]
            left, weight = float(below >> _HALF), float(below & _LOWER_HALF)
            rest = curvature - weight
            if rest < least:
                break
            if weight >= least:
                found = left**2 / (weight + least) + (gradient - left) ** 2 / (rest + least)
                if found > gain:
                    best, gain = (place, at, rest < weight), found
    return best
