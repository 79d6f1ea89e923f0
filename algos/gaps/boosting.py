"""Gradient-boosted trees for a mean or a quantile.

They are trained anew for every table, so their speed is the command's. scikit-learn's take several
times as long, hold the GIL between splits, and need over a second to import.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numba
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes, Floats

_BINS, _ROWS_FOR_EDGES = 64, 8000
_FEATURE_SHARE, _ROW_SHARE = 0.35, 0.5
# No bin is above this, so a node with this threshold sends every row to its left.
_NO_SPLIT = 255


class Loss(Protocol):
    """Keeps the rows' predictions while trees are added."""

    def slopes(self, rows: slice) -> tuple[Floats, Floats]:
        """The negative gradient and the curvature."""

    def step(self, leaves: Bytes, count: int, rate: float) -> Floats:
        """Move each of `count` leaves by `rate` of its best step, and return the moves."""


class Poisson:
    """The trees give the logarithm of a factor on `guess`, which makes it add up to `truth`."""

    def __init__(self, truth: Floats, guess: Floats) -> None:
        self._truth, self._guess = truth.astype(float), guess.astype(float)

    def slopes(self, rows: slice) -> tuple[Floats, Floats]:
        return self._truth[rows] - self._guess[rows], self._guess[rows]

    def step(self, leaves: Bytes, count: int, rate: float) -> Floats:
        index = leaves.astype(np.intp)
        truth, guess = (np.bincount(index, n, count) + 1e-9 for n in (self._truth, self._guess))
        moves = rate * np.log(truth / guess)
        self._guess *= np.exp(moves)[index]
        return moves


class Quantile:
    """The trees give the quantile `share` of `truth`."""

    def __init__(self, truth: Floats, share: float) -> None:
        self._errors, self._share = truth.astype(float), share

    def slopes(self, rows: slice) -> tuple[Floats, Floats]:
        errors = self._errors[rows]
        return self._share - (errors < 0), np.ones(len(errors))

    def step(self, leaves: Bytes, count: int, rate: float) -> Floats:
        index = leaves.astype(np.intp)
        # Offsets keep the leaves apart, so that one sort orders the errors of each.
        offsets = np.arange(count) * (2 * np.abs(self._errors).max() + 1)
        ordered, sizes = np.sort(self._errors + offsets[index]), np.bincount(index, None, count)
        places = (sizes.cumsum() - sizes + self._share * sizes).astype(np.intp)
        moves = np.where(sizes > 0, rate * (ordered.take(places, mode="clip") - offsets), 0)
        self._errors -= moves[index]
        return moves


@dataclass(frozen=True)
class Shape:
    """`leaf` is the fewest rows of average curvature that a leaf may have."""

    trees: int
    depth: int
    rate: float
    leaf: int


@dataclass(frozen=True)
class Trees:
    """Complete binary trees. Node 1 is the root, and node n's children are 2n and 2n + 1.

    `splits` has each node's feature and the highest bin that goes left. NaN is bin 0.
    """

    edges: NDArray[np.float32]
    start: float
    splits: Bytes
    moves: Floats

    @classmethod
    def fit(cls, features: Floats, loss: Loss, shape: Shape, random: Generator) -> Self:
        """`features` has a column for each example. The examples must be in random order."""
        edges, size = _edges(features[:, :_ROWS_FOR_EDGES]), 1 << shape.depth
        bins = _binned(np.ascontiguousarray(features, np.float32), edges)
        start = float(loss.step(np.zeros(len(bins), np.uint8), 1, 1)[0])
        splits, moves = np.zeros((shape.trees, size, 2), np.uint8), np.zeros((shape.trees, size))
        some_rows = int(np.ceil(_ROW_SHARE * len(bins)))
        some_features = int(np.ceil(_FEATURE_SHARE * len(features)))
        for tree, own in enumerate(splits):
            first = int(random.integers(len(bins) - some_rows + 1))
            rows = slice(first, first + some_rows)
            chosen = np.sort(random.permutation(len(features))[:some_features]).astype(np.uint8)
            slopes = np.stack(loss.slopes(rows), axis=1, dtype=np.float32)
            least = _ROW_SHARE * shape.leaf * float(slopes[:, 1].mean())
            _grow(bins[rows], slopes, chosen, least, own)
            moves[tree] = loss.step(_leaves(bins, own), size, shape.rate)
        return cls(edges, start, splits, moves)

    def predict(self, features: Floats) -> Floats:
        bins = _binned(np.ascontiguousarray(features, np.float32), self.edges)
        total = np.full(len(bins), self.start)
        for splits, moves in zip(self.splits, self.moves, strict=True):
            total += moves.take(_leaves(bins, splits))
        return total


def _edges(features: Floats) -> NDArray[np.float32]:
    """Each feature's quantiles. A value's bin is the number of these that it is above."""
    ordered, known = np.sort(features), (~np.isnan(features)).sum(axis=1, keepdims=True)
    places = (np.arange(_BINS) / (_BINS - 1) * (known - 1).clip(0)).astype(np.intp)
    edges = np.take_along_axis(ordered, places, axis=1).astype(np.float32)
    edges[:, 0], edges[:, -1] = -np.inf, np.inf
    return edges


@numba.njit(cache=True, nogil=True)
def _binned(features: Floats, edges: Floats) -> Bytes:
    bins = np.empty((features.shape[1], len(features)), np.uint8)
    for feature in range(len(features)):
        own = edges[feature]
        for row, value in enumerate(features[feature]):
            above = np.uint64(0)
            for half in (32, 16, 8, 4, 2, 1):
                above += np.uint64(half * (value > own[above + np.uint64(half - 1)]))
            bins[row, feature] = above
    return bins


@numba.njit(cache=True, nogil=True)
def _leaves(bins: Bytes, splits: Bytes) -> Bytes:
    leaves = np.ones(len(bins), np.uint8)
    for _ in range(int(np.log2(len(splits)))):
        for row, node in enumerate(leaves):
            leaves[row] = 2 * node + (bins[row, splits[node, 0]] > splits[node, 1])
    for row, node in enumerate(leaves):
        leaves[row] = node - len(splits)
    return leaves


@numba.njit(cache=True, nogil=True)
def _grow(bins: Bytes, slopes: Floats, chosen: Bytes, least: float, splits: Bytes) -> None:
    """Fills `splits`, a level at a time, from the histograms of the `chosen` features.

    Only the lighter of two siblings is counted. The other is their parent less that one.
    """
    sums = np.zeros((len(splits), len(chosen), _BINS, 2), np.float32)
    nodes, counted = np.ones(len(bins), np.uint8), np.zeros(2 * len(splits), np.bool_)
    first, counted[1] = 1, True
    while first < len(splits):
        if first > 1:
            for row, node in enumerate(nodes):
                nodes[row] = 2 * node + (bins[row, splits[node, 0]] > splits[node, 1])
        for row, node in enumerate(nodes):
            if counted[node]:
                gradient, curvature = slopes[row, 0], slopes[row, 1]
                for place in range(len(chosen)):
                    own = bins[row, chosen[place]]
                    sums[node, place, own, 0] += gradient
                    sums[node, place, own, 1] += curvature
        for split in range(first, 2 * first):
            if not counted[split]:
                flat = sums.reshape(len(sums), -1)
                for at in range(flat.shape[1]):
                    flat[split, at] = flat[split // 2, at] - flat[split ^ 1, at]
            place, threshold, right_is_lighter = _best_split(sums[split], least)
            splits[split, 0], splits[split, 1] = chosen[place], threshold
            counted[2 * split + right_is_lighter] = True
        first *= 2


@numba.njit(cache=True, nogil=True, inline="always")
def _best_split(sums: Floats, least: float) -> tuple[int, int, bool]:
    gradient = curvature = 0.0
    for own in range(_BINS):
        gradient += sums[0, own, 0]
        curvature += sums[0, own, 1]
    best, gain = (0, _NO_SPLIT, True), gradient**2 / (curvature + least)
    for place in range(len(sums) if curvature >= 2 * least else 0):
        left = weight = 0.0
        for own in range(_BINS - 1):
            left += sums[place, own, 0]
            weight += sums[place, own, 1]
            rest = curvature - weight
            if weight >= least and rest >= least:
                found = left**2 / (weight + least) + (gradient - left) ** 2 / (rest + least)
                if found > gain:
                    best, gain = (place, own, rest < weight), found
    return best
