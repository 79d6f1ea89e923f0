"""A table's windows, cut into blocks of meters and days that a gap filler takes at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from meterpress.algos.gaps.masks import cover
from meterpress.base.arrays import Longs, Mask
from meterpress.readings.windows import Windows

_USUAL_DAYS, _MOST_DAYS, _MARGIN = 56, 168, 7
_MOST_METERS, _MOST_CELLS = 400, 1 << 20


@dataclass(frozen=True)
class Block:
    """One row of `readings` for each of `meters`, from day `first` on, with NaN where missing.

    Only the days `own` are filled. Those around them are context.
    """

    meters: Longs
    first: int
    own: range
    readings: NDArray[np.float64]
    slots: Longs
    """The calendar's slot of each column."""

    def covering(self, meters: Longs, starts: Longs, lengths: Longs) -> Mask:
        """The cells that lie in these runs of the calendar's slots."""
        own = np.isin(meters, self.meters)
        rows, firsts = np.searchsorted(self.meters, meters[own]), starts[own] - self.slots[0]
        firsts, ends = (n.clip(0, len(self.slots)) for n in (firsts, firsts + lengths[own]))
        return cover(self.readings.shape, rows, firsts, ends - firsts)


class Calendar:
    """Each window's meter and day by number. Days and slots count from the earliest window."""

    def __init__(self, days: Windows) -> None:
        self.grid, self.values, self.meters = days.grid, days.values, days.meters
        starts = days.keys["start"].to_physical().to_numpy()
        self.origin = int(starts.min())
        self.numbers = (starts - self.origin) // (days.grid.interval * days.grid.length)
        self._by_day = np.argsort(self.numbers, kind="stable")
        self._sorted = self.numbers[self._by_day]

    def plan(self) -> list[tuple[Longs, range]]:
        """Each block's windows and own days. Stretches without readings get no block."""
        count = int(self.numbers.max()) + 1
        size = -(-count // -(-count // self._most_days()))
        near = np.unique(self.numbers)[:, None] + [-_MARGIN, 0, _MARGIN]
        plan = []
        for stretch in np.unique(near.clip(0, count - 1) // size):
            own = range(stretch * size, min((stretch + 1) * size, count))
            reach = np.searchsorted(self._sorted, [own.start - _MARGIN, own.stop + _MARGIN])
            rows = np.sort(self._by_day[slice(*reach)])
            places = np.unique(self.meters[rows], return_inverse=True)[1]
            most = np.clip(_MOST_CELLS // (size * self.grid.length), 1, _MOST_METERS)
            parts = places * (places[-1] // most + 1) // (places[-1] + 1)
            plan += [(each, own) for each in np.split(rows, np.flatnonzero(np.diff(parts)) + 1)]
        return plan

    def _most_days(self) -> int:
        """Few meters leave room for a longer history, unless comparing its days costs too much."""
        room = _MOST_CELLS // (len(np.unique(self.meters)) * self.grid.length)
        return int(np.clip(min(room, 4 * self.grid.length), _USUAL_DAYS, _MOST_DAYS))

    def block(self, rows: Longs, own: range) -> Block:
        first = max(own.start - _MARGIN, 0)
        last = min(own.stop + _MARGIN, int(self._sorted[-1]) + 1)
        meters, places = np.unique(self.meters[rows], return_inverse=True)
        readings = np.full((len(meters), last - first, self.grid.length), np.nan)
        readings[places, self.numbers[rows] - first] = self.values[rows]
        slots = np.arange(first * self.grid.length, last * self.grid.length)
        return Block(meters, first, own, readings.reshape(len(meters), -1), slots)

    def longest_gap(self) -> int:
        """The most whole days that lie between two consecutive windows of one meter."""
        return int((np.diff(self.numbers) - 1)[np.diff(self.meters) == 0].max(initial=0))
