"""A matrix's values at missing cells, and on either side of their gaps."""

from collections.abc import Iterator, Sequence

import numba
import numpy as np

from meterpress.algos.gaps.masks import neighbours
from meterpress.base.arrays import Floats, Integers, Longs, Mask

SIDES = 3


class Around:
    """Samples a matrix at the missing cells, or at the nearest read cells on either side.

    The rows of `places` are the cells' meters and columns, in order, and the nearest read columns
    before and after them.
    """

    def __init__(self, levels: Floats, cells: Mask) -> None:
        self._length, flat = levels.shape[1], np.flatnonzero(cells)
        self.rows, self.columns = np.divmod(flat, self._length)
        self._sides = []
        for table in neighbours(~np.isnan(levels)):
            columns, side = self.columns, []
            for _ in range(SIDES):
                columns = table.take(self._place(columns)[0])
                side.append(self._place(columns))
            self._sides.append((table.take(flat), side))
        self.before, self.after = (columns for columns, _ in self._sides)
        self.lengths = self.after - self.before - 1
        self._late = ((self.columns - self.before) / (self.lengths + 1)).astype(np.float32)
        self._flat = flat
        self.places = np.array([self.rows, self.columns, self.before, self.after])

    def at(self, values: Floats) -> Floats:
        return values.take(self._flat)

    def shifted(self, values: Floats, shift: int) -> Floats:
        flat, outside = self._place(self.columns + shift)
        return values.take(flat) + outside

    def sides(self, values: Floats, count: int) -> Iterator[Floats]:
        for _, side in self._sides:
            for flat, outside in side[:count]:
                yield values.take(flat) + outside

    def bridged(self, values: Floats) -> Floats:
        left, right = self.sides(values, 1)
        line = left + (right - left) * self._late
        return np.where(np.isnan(line), np.fmax(left, right), line)

    def means(self, values: Floats, widths: Sequence[int]) -> Floats:
        """For each width, the mean of so many columns before the gap, and then after it."""
        return _side_means(values, self.places, np.array(widths))

    def _place(self, columns: Integers) -> tuple[Integers, Floats]:
        """Flat indices, and a term that is NaN where the column is outside the matrix, else 0."""
        inside = columns.clip(0, self._length - 1)
        outside = np.where(inside == columns, np.float32(0), np.float32(np.nan))
        return self.rows * self._length + inside, outside


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _side_means(values: Floats, places: Integers, widths: Longs) -> Floats:
    length = values.shape[1]
    means = np.empty((2 * len(widths), places.shape[1]), np.float32)
    sums, counts = np.zeros(length + 1), np.zeros(length + 1, np.int32)
    for cell, row in enumerate(places[0]):
        if not cell or row != places[0, cell - 1]:
            for at, value in enumerate(values[row]):
                sums[at + 1] = sums[at] + (0 if np.isnan(value) else value)
                counts[at + 1] = counts[at] + (not np.isnan(value))
        for index, width in enumerate(widths):
            for side, first in enumerate((places[2, cell] + 1 - width, places[3, cell])):
                low, high = max(first, 0), min(first + width, length)
                mean = (sums[high] - sums[low]) / (counts[high] - counts[low])
                means[2 * index + side, cell] = mean
    return means
