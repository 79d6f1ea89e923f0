"""Readings as fixed-length windows on a regular grid."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.arrays import Floats, Longs
from meterpress.base.counts import to_values
from meterpress.base.grid import Grid
from meterpress.base.stamps import to_stamps, zone_of
from meterpress.readings.ids import split_channels


@dataclass(frozen=True)
class Windows:
    """One row for each window. `keys` has its `meter` and `start`.

    `counts` are the readings as multiples of the grid's resolution, with 0 where one is `missing`.
    The codec needs integers. Gap filling, clustering and the host's classifier take floats.
    """

    grid: Grid
    keys: pl.DataFrame
    counts: NDArray[Any]
    missing: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        return type(self)(self.grid, self.keys[rows], self.counts[rows], self.missing[rows])

    @cached_property
    def values(self) -> Floats:
        """The readings in the grid's unit, with NaN where one is missing."""
        values = to_values(self.counts, self.grid.resolution)
        values[self.missing] = np.nan
        return values

    def with_values(self, values: Floats) -> Self:
        """The same windows with other `values`, which are not rounded."""
        missing = np.isnan(values)
        counts = np.where(missing, 0, values / self.grid.resolution)
        return replace(self, counts=counts, missing=missing)

    @property
    def meters(self) -> Longs:
        """Each window's meter, numbered from 0 in the order of their ids."""
        return self.keys["meter"].rank("dense").to_numpy().astype(np.int64) - 1

    def to_table(self, channels: bool = False, **by_window: pl.Series) -> pl.DataFrame:
        """The tidy table of the readings that are present, with further columns."""
        ids = split_channels(self.keys.select("meter"), channels)
        starts = self.keys["start"]
        offsets = self.grid.interval * np.arange(self.grid.length)
        times = starts.to_physical().to_numpy()[:, None] + offsets
        present = ~self.missing.ravel() if self.missing.any() else slice(None)
        window = np.repeat(np.arange(len(self), dtype=np.uint32), self.grid.length)[present]
        stamps = to_stamps(times.ravel()[present], zone_of(starts))
        values = to_values(self.counts.ravel()[present], self.grid.resolution)
        further = {name: column.gather(window) for name, column in by_window.items()}
        return ids[window].with_columns(time=stamps, value=values, **further)
