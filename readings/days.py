"""Readings on their grid as they were given, with no resolution: what the host's side works on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.readings.errors import MeterpressError
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.ids import new_categories
from meterpress.readings.raw import Facts
from meterpress.readings.stamps import DAY, zone_of
from meterpress.readings.table import Table
from meterpress.readings.windows import Grid, Windows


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
    values = table.rows["value"].fill_nan(None)
    if values.is_infinite().any():
        meter, time = table.rows["meter", "time"].row(values.is_infinite().arg_true()[0])
        raise MeterpressError(
            f"{table.source}: the reading of meter {meter!r} at {time} is infinite"
        )
    # Each value travels as its rank, which any grid holds exactly.
    ranked = table.rows.with_columns(value=(values.rank("dense") - 1).cast(pl.Float64))
    windows = to_windows(replace(table, rows=ranked), replace(grid, unit=None))
    distinct = values.drop_nulls().unique().sort().to_numpy()
    # On a grid of whole units, what a count is worth converts the readings to the grid's unit.
    distinct = distinct / grid.in_unit(table.unit, table.source).resolution
    return Days(grid, windows.keys, np.where(windows.missing, np.nan, distinct[windows.counts]))


def days_of(windows: Windows, grid: Grid, source: str) -> Days:
    """Decoded windows on another model's grid."""
    rows = windows.to_table().with_columns(pl.col("meter").cast(new_categories()))
    offset = (
        -windows.keys["start"].to_physical()[0] % DAY
        if windows.grid.interval * windows.grid.length == DAY
        else 0
    )
    facts = Facts(source, zone_of(rows["time"]), offset, [windows.grid.unit or ""])
    return to_days(Table(rows, facts), grid)
