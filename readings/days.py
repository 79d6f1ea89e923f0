"""Readings on their grid as they were given, with no resolution: what the host's side works on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.readings.errors import MeterpressError
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.table import Table
from meterpress.readings.windows import Grid


@dataclass(frozen=True)
class Days:
    """One row a window, as in `Windows`, with NaN where a reading is missing."""

    grid: Grid
    keys: pl.DataFrame
    values: NDArray[np.float64]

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
    values = table.rows["value"].fill_nan(None)
    if values.is_infinite().any():
        meter, time, _ = table.rows.row(values.is_infinite().arg_true()[0])
        raise MeterpressError(
            f"{table.source}: the reading of meter {meter!r} at {time} is infinite"
        )
    # Each value travels as its rank, which any grid holds exactly.
    ranked = table.rows.with_columns(value=(values.rank("dense") - 1).cast(pl.Float64))
    windows = to_windows(replace(table, rows=ranked), grid)
    distinct = values.drop_nulls().unique().sort().to_numpy()
    return Days(grid, windows.keys, np.where(windows.missing, np.nan, distinct[windows.counts]))
