"""Estimates and their intervals, by any method, learnt from readings that are hidden for that."""

import numpy as np
from numpy.random import Generator

from meterpress.algos.gaps.boosting import Loss, Poisson, Quantile, Shape, Trees
from meterpress.algos.gaps.guesses import Blocks, Examples, Guesser, Guesses
from meterpress.algos.gaps.intervals import TAILS, Estimates, Widening, fitted_to
from meterpress.algos.gaps.trees import bin_edges, binned
from meterpress.base.arrays import Bytes, Floats, Mask

FEWEST_READINGS, FEWEST_PERIODS = 300, 3
_FLOOR_MARGIN = 0.5
_EXAMPLES_A_TREE, _FEWEST_TREES, _MOST_TREES = 300, 40, 200
_DEPTH, _SUM_OF_RATES, _HIGHEST_RATE = 7, 12, 0.12
_EXAMPLES_A_LEAF_ROW, _SMALLEST_LEAF = 800, 60
_BOUNDS, _MOST_FOR_BOUNDS = Shape(trees=30, depth=4, rate=0.25, leaf=200), 40_000


class Completer:
    """Learns from `blocks`. With too little data, the `method` "default" becomes "linear".

    The default's estimates are means, which keep the energy. With `typical` they are medians.
    `given_totals` corrects the intervals of estimates that were `fitted_to` their gaps' totals.
    """

    def __init__(
        self, method: str, period: int, blocks: Blocks, seed: int | None, typical: bool = False
    ) -> None:
        blocks = [
            (readings, cells)
            for readings, cells in blocks
            if cells.any() and (~np.isnan(readings)).sum() >= FEWEST_READINGS
        ]
        if method == "default":
            long = [each for each in blocks if _periods_read(each[0], period) >= FEWEST_PERIODS]
            method, blocks = (method, long) if long else ("linear", blocks)
        self.method, self._typical = method, typical
        self._guesser, random = Guesser(method, period, blocks), np.random.default_rng(seed)
        self._correction: Trees | None = None
        self._bounds = list[Trees]()
        self._widening = self.given_totals = Widening()
        examples = self._guesser.examples(blocks, random) if blocks else None
        if examples is not None and not examples.held.all():
            self._edges = bin_edges(examples.features)
            bins = binned(examples.features, self._edges)
            self._learn(examples, bins, random)
            self._calibrate(examples, bins)

    def estimate(self, readings: Floats, cells: Mask) -> Estimates:
        """For the `cells` of whole periods, row by row. Their meters must each have a reading."""
        if not cells.any():
            return Estimates(*np.zeros((3, 0)))
        rows = ~np.isnan(readings).all(axis=1)
        readings, cells = readings[rows], cells[rows]
        guesses, features = self._guesser(readings, cells)
        if self._bounds:
            estimates = self._estimates(guesses, binned(features, self._edges))
            return self._calibrated(estimates, guesses)
        # Too few readings to learn from: the interval is the middle of the meter's own.
        low, high = np.nanquantile(readings, TAILS, axis=1)[:, np.nonzero(cells)[0]]
        return Estimates(guesses.first, low, high).within(
            guesses.lowest, guesses.highest, guesses.steps
        )

    def _learn(self, examples: Examples, bins: Bytes, random: Generator) -> None:
        order = random.permutation(np.flatnonzero(~examples.held))
        guesses, truth = examples.guesses.take(order), examples.truth[order]
        bins = bins.take(order, axis=1)
        if self.method == "default":
            self._correction = Trees.fit(
                bins, self._loss(guesses, truth), _shape(len(truth)), random
            )
        some = np.arange(min(len(truth), _MOST_FOR_BOUNDS))
        guesses, bins = guesses.take(some), bins.take(some, axis=1)
        levels = guesses.levels(self._values(guesses, bins))
        self._move_edges = bin_edges(_moves(guesses, levels))
        bins, errors = self._with_moves(bins, guesses, levels), guesses.levels(truth[some]) - levels
        self._bounds = [Trees.fit(bins, Quantile(errors, n), _BOUNDS, random) for n in TAILS]

    def _loss(self, guesses: Guesses, truth: Floats) -> Loss:
        if self._typical:
            return Quantile(guesses.levels(truth) - guesses.levels(guesses.first), 0.5)
        # Larger meters hold more of the energy, so they count more, but no few of them decide.
        weights = np.sqrt(guesses.scales / np.median(guesses.scales)).clip(0.5, 2)
        return Poisson(*(weights * _heights(guesses, each) for each in (truth, guesses.first)))

    def _calibrate(self, examples: Examples, bins: Bytes) -> None:
        """On whole gaps that no tree has seen: as they are, and as if their totals were known."""
        held = np.flatnonzero(examples.held)
        guesses, truth = examples.guesses.take(held), examples.truth[held]
        gaps = np.unique(examples.gaps[held], return_inverse=True)[1]
        estimates = self._estimates(guesses, bins.take(held, axis=1))
        self._widening = Widening.fit(estimates, truth, guesses.steps, gaps, guesses.lengths)

        fitted = fitted_to(self._calibrated(estimates, guesses), gaps, np.bincount(gaps, truth))
        sizes = np.bincount(gaps)[gaps]
        # A total settles a gap of one reading.
        longer = sizes > 1
        fitted, steps = Estimates(*(each[longer] for each in fitted)), guesses.steps[longer]
        self.given_totals = Widening.fit(fitted, truth[longer], steps, gaps[longer], sizes[longer])

    def _values(self, guesses: Guesses, bins: Bytes) -> Floats:
        if self._correction is None:
            return guesses.first
        correction = self._correction.predict(bins)
        if self._typical:
            values = guesses.values(guesses.levels(guesses.first) + correction)
        else:
            heights = np.exp(correction) * _heights(guesses, guesses.first)
            values = (heights - _FLOOR_MARGIN) * guesses.scales + guesses.floors
        return values.clip(guesses.lowest, guesses.highest)

    def _estimates(self, guesses: Guesses, bins: Bytes) -> Estimates:
        values = self._values(guesses, bins)
        levels = guesses.levels(values)
        bins = self._with_moves(bins, guesses, levels)
        low, high = (guesses.values(levels + each.predict(bins)) for each in self._bounds)
        return Estimates(values, np.minimum(low, values), np.maximum(high, values))

    def _with_moves(self, bins: Bytes, guesses: Guesses, levels: Floats) -> Bytes:
        return np.vstack([bins, binned(_moves(guesses, levels), self._move_edges)])

    def _calibrated(self, estimates: Estimates, guesses: Guesses) -> Estimates:
        widened = self._widening(estimates, guesses.lengths)
        return widened.within(guesses.lowest, guesses.highest, guesses.steps)


def _shape(examples: int) -> Shape:
    """More examples pay for more trees, which then take smaller steps."""
    trees = int(np.clip(examples // _EXAMPLES_A_TREE, _FEWEST_TREES, _MOST_TREES))
    rate, leaf = min(_SUM_OF_RATES / trees, _HIGHEST_RATE), examples // _EXAMPLES_A_LEAF_ROW
    return Shape(trees, _DEPTH, rate, max(leaf, _SMALLEST_LEAF))


def _periods_read(readings: Floats, period: int) -> int:
    return int((~np.isnan(readings)).reshape(len(readings), -1, period).any(axis=(0, 2)).sum())


def _heights(guesses: Guesses, values: Floats) -> Floats:
    """How far scaled values are above their floors. It is positive, so a factor can act on it."""
    return guesses.scaled(values - guesses.floors).clip(min=0) + _FLOOR_MARGIN


def _moves(guesses: Guesses, levels: Floats) -> Floats:
    """One more feature for the bounds: how far the estimates moved from the first guesses."""
    return (levels - guesses.levels(guesses.first))[None]
