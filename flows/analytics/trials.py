"""Known readings hidden in gaps of several lengths, and what filling makes of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from meterpress.algos.gaps.intervals import Estimates
from meterpress.base.arrays import Floats, Longs, Mask
from meterpress.flows.analytics.blocks import Block, Calendar
from meterpress.flows.analytics.filling import fill
from meterpress.readings.windows import Windows

# By a gap's hours, the share of the readings that one trial hides. 0 stands for one reading.
_SHARES = {72: 0.04, 24: 0.025, 12: 0.02, 4: 0.015, 1: 0.01, 0: 0.01}
_ENOUGH_GAPS, _MOST_GAPS_A_TRIAL, _MOST_TRIALS = 200, 5000, 5
_LEAST_KNOWN, _DRAWS_A_GAP = 0.25, 200


@dataclass(frozen=True)
class Trial:
    """One filling of hidden readings. The arrays up to `spline` have an entry for each of them.

    `firsts` and `lengths` are the key of each gap's first slot, and its slots. `shown` has the
    estimates of all those slots, at the keys `asked`, also where the table had no reading.
    """

    gaps: Longs
    truth: Floats
    estimates: Estimates
    linear: Floats
    spline: Floats
    firsts: Longs
    lengths: Longs
    asked: Longs
    shown: Estimates
    method: str


class Trials:
    """Iterates until each length has enough gaps. No reading is hidden twice at one length.

    A reading's key is its place in all the meters' series, end to end and `span` apart.
    """

    def __init__(self, days: Windows, method: str, seed: int) -> None:
        self.days, self.calendar, period = days, Calendar(days), days.grid.length
        self._method, self._random = method, np.random.default_rng(seed)
        self._shares = {max(period * hours // 24, 1): share for hours, share in _SHARES.items()}
        self.lengths = sorted(self._shares)
        self._cells = np.flatnonzero(~days.missing)
        windows, places = np.divmod(self._cells, period)
        # No gap can reach from one meter to the next.
        self.span = (int(self.calendar.numbers.max()) + 2) * period + self.lengths[-1]
        starts = self.calendar.meters * self.span + self.calendar.numbers * period
        self.keys, self.truth = starts[windows] + places, days.values.take(self._cells)

    def __iter__(self) -> Iterator[Trial]:
        used = {size: np.zeros(len(self.keys), np.bool_) for size in self._shares}
        counts = Counter[int]()
        for _ in range(_MOST_TRIALS):
            hidden = np.zeros(len(self.keys), np.bool_)
            gaps = [each for n in self._shares for each in self._hide(n, hidden, used[n])]
            if not gaps:
                return
            firsts, lengths = np.array(sorted(gaps)).T
            yield self._filled(hidden, firsts, lengths)
            counts.update(lengths.tolist())
            if min(counts.values()) >= _ENOUGH_GAPS:
                return

    def _hide(self, size: int, hidden: Mask, used: Mask) -> list[tuple[int, int]]:
        """Marks new gaps in both masks, and gives each one's first key and length.

        A gap lies between two readings. It may take in slots that were missing already.
        """
        keys, gaps = self.keys, list[tuple[int, int]]()
        if 10 * size > len(keys) + 2:
            return gaps
        density = np.mean(~self.days.missing)
        count = int(np.ceil(self._shares[size] * len(keys) / (size * density)))
        count = min(count, _MOST_GAPS_A_TRIAL)
        befores = self._random.integers(len(keys), size=min(_DRAWS_A_GAP * count, len(keys)))
        afters = np.searchsorted(keys, keys[befores] + size + 1).clip(max=len(keys) - 1)
        closed = keys[afters] - keys[befores] == size + 1
        usable = closed & (afters - befores - 1 >= _LEAST_KNOWN * size)
        for before, after in zip(befores[usable], afters[usable], strict=True):
            inside = slice(before + 1, after)
            if not hidden[before : after + 1].any() and not used[inside].any():
                hidden[inside] = used[inside] = True
                gaps.append((int(keys[before]) + 1, size))
                if len(gaps) == count:
                    break
        return gaps

    def _filled(self, hidden: Mask, firsts: Longs, lengths: Longs) -> Trial:
        self.calendar.values = self.days.values.copy()
        self.calendar.values.flat[self._cells[hidden]] = np.nan
        meters, starts = np.divmod(firsts, self.span)

        def wanted(block: Block) -> Mask:
            return block.covering(meters, starts, lengths)

        filled = fill(self.calendar, wanted, self._method, int(self._random.integers(1 << 31)))
        asked = filled.meters * self.span + filled.slots
        order, keys = np.argsort(asked), self.keys[hidden]
        asked, shown = asked[order], Estimates(*(each[order] for each in filled.estimates))
        known = np.searchsorted(asked, keys)
        return Trial(
            np.searchsorted(firsts, keys, "right") - 1,
            self.truth[hidden],
            Estimates(*(each[known] for each in shown)),
            np.interp(keys, self.keys[~hidden], self.truth[~hidden]),
            self._splines(hidden),
            *(firsts, lengths, asked, shown, filled.method),
        )

    def _splines(self, hidden: Mask) -> Floats:
        keys, splines = self.keys, []
        for own in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(keys // self.span)) + 1):
            if len(asked := own[hidden[own]]):
                kept = own[~hidden[own]]
                splines.append(CubicSpline(keys[kept], self.truth[kept])(keys[asked]))
        return np.concatenate(splines)
