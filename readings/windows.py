"""Readings as fixed-length windows on a regular grid."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.readings.counts import as_ratio, to_values
from meterpress.readings.errors import MeterpressError
from meterpress.readings.ids import split_channels
from meterpress.readings.stamps import to_stamps, zone_of
from meterpress.readings.units import converts, factor

LONGEST_WINDOW = 2048


@dataclass(frozen=True)
class Grid:
    """`length` readings a window, `interval` microseconds apart, counted in `resolution`s."""

    interval: int
    length: int
    resolution: float
    unit: str | None = None

    def __post_init__(self) -> None:
        as_ratio(self.resolution)
        if not 4 <= self.length <= LONGEST_WINDOW:
            raise MeterpressError(
                f"a window holds 4 to {LONGEST_WINDOW} readings, not {self.length}; set --window"
            )

    def in_unit(self, unit: str | None, source: str = "the readings") -> Self:
        """The same counts for readings in `unit`. An unknown unit is taken to be the other."""
        if unit is None or self.unit is None:
            return replace(self, unit=unit)
        if not converts(self.unit, unit):
            raise MeterpressError(
                f"{source} is in {unit}, which does not convert to the model's {self.unit}"
            )
        resolution = Fraction(*as_ratio(self.resolution)) * factor(self.unit, unit, self.interval)
        return replace(self, resolution=float(resolution), unit=unit)


@dataclass(frozen=True)
class Windows:
    """One row a window. `keys` has its `meter` and `start`; a missing reading counts as 0."""

    grid: Grid
    keys: pl.DataFrame
    counts: NDArray[np.integer]
    missing: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = np.flatnonzero(rows)
        return replace(
            self, keys=self.keys[rows], counts=self.counts[rows], missing=self.missing[rows]
        )

    def to_table(self, channels: bool = False, **by_window: pl.Series) -> pl.DataFrame:
        """The tidy table of the readings that are present, with further columns."""
        ids = split_channels(self.keys.select("meter"), channels)
        starts = self.keys["start"]
        times = starts.to_physical().to_numpy()[:, None] + self.grid.interval * np.arange(
            self.grid.length
        )
        present = ~self.missing.ravel() if self.missing.any() else slice(None)
        window = np.repeat(np.arange(len(self), dtype=np.uint32), self.grid.length)[present]
        return pl.DataFrame(
            {
                **{column.name: column.gather(window) for column in ids},
                "time": to_stamps(times.ravel()[present], zone_of(starts)),
                "value": to_values(self.counts.ravel()[present], self.grid.resolution),
                **{name: column.gather(window) for name, column in by_window.items()},
            }
        )
