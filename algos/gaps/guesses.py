"""Each method's first guesses of missing cells, and the same for readings hidden to learn from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from meterpress.algos.gaps.around import Around
from meterpress.algos.gaps.features import first_guess, surroundings
from meterpress.algos.gaps.levels import from_levels, to_levels
from meterpress.algos.gaps.low_rank import LowRank
from meterpress.algos.gaps.masks import hide_like, interpolate, runs
from meterpress.base.arrays import Floats, Integers, Mask
from meterpress.base.counts import MOST_DECIMALS, decimals_of
from meterpress.base.parallel import on_cores

Blocks = Sequence[tuple[Floats, Mask]]
"""Matrices of whole periods with one meter a row, each with the cells that are to be filled."""

# The arcsinh scale is linear below this share of a meter's mean size, and logarithmic above.
_KNEE = 0.1
_BEST_HIDDEN, _MOST_HIDDEN, _MOST_ROUNDS = 0.08, 0.15, 24
_SPARE_PASSES, _SPARE_READINGS = 4, 2_400_000
_FEWEST_EXAMPLES, _MOST_EXAMPLES, _MOST_GAPS = 20_000, 150_000, 60_000
_HELD_SHARE, _HELD_SHARE_FOR_INTERVALS, _MOST_HELD_GAPS = 0.2, 0.5, 6000
# The published LATC is slow, and it and straight lines need examples only for their intervals.
_MOST_PASSES = {"default": _MOST_ROUNDS, "linear": 8, "latc": 2}


class Guesses(NamedTuple):
    """Each has an entry for each cell. From `scales` on, they describe each cell's meter."""

    first: Floats
    lengths: Integers
    """Of the cell's gap."""
    scales: Floats
    floors: Floats
    """Zero, or the meter's usual lowest reading if that is negative."""
    lowest: Floats
    highest: Floats
    steps: Floats
    """The readings' resolution, or 0 if they have none."""

    def take(self, cells: Integers) -> Guesses:
        return Guesses(*(each.take(cells) for each in list[Any](self)))

    def scaled(self, values: Floats) -> Floats:
        """As float32, they do not vary with the readings' unit."""
        return (values / self.scales).astype(np.float32)

    def levels(self, values: Floats) -> Floats:
        return to_levels(self.scaled(values))

    def values(self, levels: Floats) -> Floats:
        return from_levels(levels) * self.scales


class Examples(NamedTuple):
    """Hidden readings. `gaps` numbers their gaps, and no tree learns from those `held`."""

    guesses: Guesses
    features: Floats
    truth: Floats
    gaps: Integers
    held: Mask


class Guesser:
    """Guesses by one method. Its examples suit the gaps of these `blocks`."""

    def __init__(self, method: str, period: int, blocks: Blocks) -> None:
        self.method, self._period = method, period
        lengths = np.concatenate([[1], *(runs(cells)[2] for _, cells in blocks)])
        self._length = float(lengths.mean())
        most = min(_MOST_EXAMPLES, _MOST_GAPS * self._length)
        self._count = float(np.clip(5 * lengths.sum(), _FEWEST_EXAMPLES, most))

    def __call__(self, readings: Floats, cells: Mask) -> tuple[Guesses, Floats]:
        """The guesses, and a row for each feature. Every row of `readings` must have a reading."""
        scales = _KNEE * np.nanmean(np.abs(readings), axis=1)
        scales[scales == 0] = 1
        levels = to_levels((readings / scales[:, None]).astype(np.float32))
        around = Around(levels, cells)
        rows, columns = around.rows, list[Floats]()
        lowest, highest = np.nanmin(readings, axis=1), np.nanmax(readings, axis=1)
        first: Floats
        if self.method == "default":
            level, columns = first_guess(levels, around, self._period)
            first = from_levels(level) * scales[rows]
        else:
            first = self._plain(readings, lowest)[cells]
            level = to_levels(first / scales[rows])
        columns += surroundings(levels, around, level, self._period)
        floors = np.zeros(len(readings))
        for row in np.flatnonzero(lowest < 0):
            floors[row] = min(np.nanquantile(readings[row], 0.002), 0)
        decimals = decimals_of(readings.ravel(), np.arange(len(readings) + 1) * readings.shape[1])
        steps = np.where(decimals < MOST_DECIMALS, 10.0**-decimals, 0)
        of_meters = (each[rows] for each in (scales, floors, lowest, highest, steps))
        return Guesses(first, around.lengths, *of_meters), np.array(columns, np.float32)

    def _plain(self, readings: Floats, lowest: Floats) -> Floats:
        if self.method == "linear":
            return interpolate(readings)
        fit = LowRank(self._period).estimate(readings)
        return np.maximum(fit, np.where(lowest < 0, -np.inf, 0)[:, None])

    def examples(self, blocks: Blocks, random: Generator) -> Examples | None:
        """Hide readings in gaps that are shaped like the wanted ones, and guess them."""
        count = self._count if self.method == "default" else _FEWEST_EXAMPLES
        most_held = _HELD_SHARE if self.method == "default" else _HELD_SHARE_FOR_INTERVALS
        total = count + min(count * most_held / (1 - most_held), _MOST_HELD_GAPS * self._length)
        sizes = [int((~np.isnan(each)).sum()) for each, _ in blocks]
        passes = min(_passes(total, sum(sizes)), _MOST_PASSES[self.method])
        rounds = (list(blocks) * passes)[:_MOST_ROUNDS]
        share = min(total / sum((sizes * passes)[:_MOST_ROUNDS]), _MOST_HIDDEN)
        held, randoms = 1 - count / total, random.spawn(len(rounds))
        parts = on_cores(
            lambda n: self._round(*rounds[n], share, held, randoms[n]), range(len(rounds))
        )
        if not (found := [each for each in parts if each is not None]):
            return None
        guesses = zip(*(each.guesses for each in found), strict=True)
        gaps = [each.gaps * len(found) + number for number, each in enumerate(found)]
        return Examples(
            Guesses(*map(np.concatenate, guesses)),
            np.concatenate([each.features for each in found], axis=1),
            np.concatenate([each.truth for each in found]),
            np.concatenate(gaps),
            np.concatenate([each.held for each in found]),
        )

    def _round(
        self, readings: Floats, wanted: Mask, share: float, held: float, random: Generator
    ) -> Examples | None:
        """Hides the `share` of the readings, and holds back the share `held` of the new gaps."""
        readings = readings[~np.isnan(readings).all(axis=1)]
        read = ~np.isnan(readings)
        hidden = hide_like(read, wanted, self._period, share, random)
        hidden &= (read & ~hidden).any(axis=1, keepdims=True)
        if not len(places := np.flatnonzero(hidden)):
            return None
        # The cells of one gap have the same row, and as many readings before them.
        gaps = np.cumsum(read & ~hidden, dtype=np.int32)[places] + places // readings.shape[1]
        distinct, gaps = np.unique(gaps, return_inverse=True)
        guesses, features = self(np.where(hidden, np.nan, readings), hidden)
        is_held = (random.random(len(distinct)) < held)[gaps]
        return Examples(guesses, features, readings[hidden], gaps, is_held)


def _passes(examples: float, readings: int) -> int:
    """How often to hide readings. Hiding fewer at once leaves their surroundings truer."""
    affordable = min(_SPARE_PASSES, _SPARE_READINGS // readings)
    needed, best = (math.ceil(examples / (n * readings)) for n in (_MOST_HIDDEN, _BEST_HIDDEN))
    return max(needed, min(best, affordable))
