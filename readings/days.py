"""Readings on their grid as they were given, with no resolution: what the host's side works on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.readings.gridding import infer_grid, place
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import first_of


@dataclass(frozen=True)
class Days:
    """One row a window, as in `Windows`, with NaN where a reading is missing."""

    grid: Grid
    keys: pl.DataFrame
    values: NDArray[np.floating]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, keys=self.keys[rows], values=self.values[rows])

    @property
    def meters(self) -> NDArray[np.int64]:
        """Each window's meter, numbered from 0 in the order of their ids."""
        return self.keys["meter"].rank("dense").to_numpy().astype(np.int64) - 1


def day_grid(table: Table, window: int | None = None) -> Grid:
    return infer_grid(table, window, resolution=1)


def to_days(table: Table, grid: Grid) -> Days:
    if len(infinite := table.rows.filter(pl.col("value").is_infinite())):
        raise MeterpressError(f"{table.source}: the reading of {first_of(infinite)} is infinite")
    keys, cells = place(table, grid)
    values, present = np.full((len(keys), grid.length), np.nan), cells >= 0
    # On a grid of whole units, what a count is worth converts the readings to the grid's unit.
    worth = grid.in_unit(table.unit, table.source).resolution
    values.ravel()[cells[present]] = table.values[present] / worth
    return Days(grid, keys, values)
