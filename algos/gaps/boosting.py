"""Gradient-boosted trees for a mean or a quantile.

They are trained anew for every table, so their speed is the command's. scikit-learn's take several
times as long, hold the GIL between splits, and need over a second to import.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numba
import numpy as np
from numpy.random import Generator

from meterpress.algos.gaps.trees import BINS, FEATURES_AT_ONCE, grow, leaves_of, summed_moves
from meterpress.base.arrays import Bytes, Floats

_FEATURE_SHARE, _ROW_SHARE = 0.25, 0.25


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
        return _poisson_step(self._truth, self._guess, leaves, count, rate)


@numba.njit(cache=True, nogil=True)
def _poisson_step(truth: Floats, guess: Floats, leaves: Bytes, count: int, rate: float) -> Floats:
    truths, guesses = np.full(count, 1e-9), np.full(count, 1e-9)
    for row in range(len(leaves)):
        truths[leaves[row]] += truth[row]
        guesses[leaves[row]] += guess[row]
    moves = rate * np.log(truths / guesses)
    factors = np.exp(moves)
    for row in range(len(leaves)):
        guess[row] *= factors[leaves[row]]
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
    """Each tree's `splits`, as `grow` makes them, and the `moves` of its leaves."""

    start: float
    splits: Bytes
    moves: Floats

    @classmethod
    def fit(cls, bins: Bytes, loss: Loss, shape: Shape, random: Generator) -> Self:
        """`bins` has a row for each feature. Its columns, the examples, must be in random order."""
        (features, examples), size = bins.shape, 1 << shape.depth
        start = float(loss.step(np.zeros(examples, np.uint8), 1, 1)[0])
        splits, moves = np.zeros((shape.trees, size, 2), np.uint8), np.zeros((shape.trees, size))
        some_rows = int(np.ceil(_ROW_SHARE * examples))
        some_features = FEATURES_AT_ONCE * int(
            np.ceil(_FEATURE_SHARE * features / FEATURES_AT_ONCE)
        )
        histograms = np.empty((some_features, size * BINS), np.int64)
        for tree, own in enumerate(splits):
            first = int(random.integers(examples - some_rows + 1))
            chosen = np.resize(random.permutation(features), some_features)
            slopes = loss.slopes(slice(first, first + some_rows))
            grow(bins, first, *slopes, chosen, _ROW_SHARE * shape.leaf, histograms, own)
            moves[tree] = loss.step(leaves_of(bins, own), size, shape.rate)
        return cls(start, splits, moves)

    def predict(self, bins: Bytes) -> Floats:
        return self.start + summed_moves(bins, self.splits, self.moves)
