"""The 80% interval of each estimate, and estimates whose gap has a known total."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from meterpress.base.arrays import Floats, Integers

COVERAGE = 0.8
TAILS = (1 - COVERAGE) / 2, (1 + COVERAGE) / 2
_GAPS_A_CLASS, _WIDEST = 60, 4


class Estimates(NamedTuple):
    """`low` <= `value` <= `high`."""

    value: Floats
    low: Floats
    high: Floats

    def within(self, lowest: Floats, highest: Floats, steps: Floats) -> Estimates:
        """The bounds limited to a range, and rounded to the readings' resolution unless it is 0."""

        def tidy(bound: Floats) -> Floats:
            rounded = np.rint(bound / np.where(steps > 0, steps, 1)) * steps
            return np.where(steps > 0, rounded, bound).clip(lowest, highest)

        value = self.value
        return Estimates(
            value, np.minimum(tidy(self.low), value), np.maximum(tidy(self.high), value)
        )


@dataclass(frozen=True)
class Widening:
    """Factors on the intervals' widths, for gaps from each of the `shortest` lengths on."""

    shortest: tuple[int, ...] = (1,)
    factors: tuple[float, ...] = (1.0,)

    @classmethod
    def fit(
        cls, estimates: Estimates, truth: Floats, steps: Floats, gaps: Integers, lengths: Integers
    ) -> Self:
        """Split conformal prediction: the factors that cover `COVERAGE` of readings not trained on.

        `gaps` numbers each reading's gap. Lengths share a factor until it rests on enough gaps.
        """
        if not len(truth):
            return cls()
        value, low, high = estimates
        # The bounds will be rounded, so one that is within half a step covers its reading.
        missed = (np.abs(truth - value) - steps / 2).clip(min=0)
        reach = np.where(truth > value, high - value, value - low)
        needed = np.divide(missed, reach, out=np.where(missed > 0, _WIDEST, 0.0), where=reach > 0)

        octaves = np.log2(lengths).astype(int)
        counts = np.bincount(octaves[np.unique(gaps, return_index=True)[1]])
        shortest, gathered = [1], 0
        for octave in range(len(counts) - 1, 0, -1):
            gathered += counts[octave]
            if min(gathered, counts[:octave].sum()) >= _GAPS_A_CLASS:
                shortest.insert(1, 1 << octave)
                gathered = 0
        classes = np.searchsorted(shortest, lengths, "right") - 1
        factors = (np.quantile(needed[classes == n], COVERAGE) for n in range(len(shortest)))
        return cls(tuple(shortest), tuple(float(np.clip(n, 1 / _WIDEST, _WIDEST)) for n in factors))

    def __call__(self, estimates: Estimates, lengths: Integers) -> Estimates:
        value, low, high = estimates
        factors = np.take(self.factors, np.searchsorted(self.shortest, lengths, "right") - 1)
        return Estimates(value, value - factors * (value - low), value + factors * (high - value))


def fitted_to(estimates: Estimates, gaps: Integers, totals: Floats) -> Estimates:
    """The estimates of each gap, numbered by `gaps`, made to add up to its total.

    They keep their shape: they are scaled if they and the total have one sign, and else shifted.
    The bounds move with them.
    """

    def sums(values: Floats) -> Floats:
        return np.bincount(gaps, values, len(totals))

    value = estimates.value
    given = sums(value)
    scalable = (sums(np.abs(value)) == np.abs(given)) & (given != 0) & (given * totals >= 0)
    factors = np.divide(totals, given, out=np.ones(len(totals)), where=scalable)
    shifts = np.where(scalable, 0, totals - given) / sums(np.ones(len(gaps))).clip(min=1)
    return Estimates(*(each * factors[gaps] + shifts[gaps] for each in estimates))
