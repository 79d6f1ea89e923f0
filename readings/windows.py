"""Readings as fixed-length windows on a regular grid."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.counts import to_values
from meterpress.base.grid import Grid
from meterpress.base.stamps import to_stamps, zone_of
from meterpress.readings.ids import split_channels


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
