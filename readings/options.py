"""How to read DATA: the options that every job with readings takes."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import polars as pl

from meterpress.readings.columns import Source
from meterpress.readings.gridding import to_windows
from meterpress.readings.resampling import resample
from meterpress.readings.table import Table, read_table
from meterpress.readings.windows import Grid, Windows


@dataclass(frozen=True)
class Reading:
    """docs/commands.md explains each."""

    timezone: str | None = None
    round: bool = False
    missing: float | None = None
    resample: str | None = None

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Out of a job's options, which keep the rest."""
        return cls(**{n.name: options.pop(n.name) for n in fields(cls) if n.name in options})

    def table(self, data: Source) -> Table:
        table = read_table(data, self.timezone)
        if self.missing is not None:
            values = pl.col("value").replace(self.missing, None)
            table = replace(table, rows=table.rows.with_columns(values))
        return table if self.resample is None else resample(table, self.resample)

    def windows(self, data: Source, grid: Grid) -> Windows:
        return to_windows(self.table(data), grid, round_values=self.round)
