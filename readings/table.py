"""The tidy table: one row a reading, with its series, the start of its interval and its value."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from meterpress.base.account import Total
from meterpress.base.arrays import Floats, Longs
from meterpress.base.errors import MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.base.notes import Notes
from meterpress.readings.ids import channel_of, new_categories
from meterpress.readings.order import series_starts
from meterpress.readings.raw import Metadata
from meterpress.readings.tidy.conversion import HOUR, as_energy


@dataclass(frozen=True)
class Table:
    """Rows of `meter` (the categorical id of a series), `time` and `value` (null where missing).

    They are sorted by id and time, and no two readings of a series overlap. Further columns:

    - `length`, in microseconds, unless all readings have the same one, which is then `interval`.
      There is neither if no meter has two readings.
    - `quality` if `meta` says so, and `unit` if it names several.
    - Any of the columns that `provenance.py` describes.

    `notes` say what tidying changed, and `totals_in` are the totals that it started from. `faults`
    counts each series' register values that were rejected as glitches.
    """

    rows: pl.DataFrame
    meta: Metadata
    interval: int | None = None
    notes: Notes = field(default_factory=dict)
    totals_in: list[Total] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)

    @property
    def source(self) -> str:
        return self.meta.source

    @property
    def unit(self) -> str | None:
        if len(units := self.meta.units) > 1:
            raise MeterpressError(
                f"{self.source} mixes the units {some([each or 'none' for each in units])}; name "
                "any that is not stated with --unit, convert with --to, or pick a --channel"
            )
        return units[0] or None

    @cached_property
    def starts(self) -> Longs:
        """The first row of each series, and then the number of rows."""
        return series_starts(self.rows)

    @cached_property
    def ids(self) -> pl.Series:
        """The id of each series, in order."""
        return self.rows["meter"].gather(self.starts[:-1]).cast(pl.String)

    @cached_property
    def values(self) -> Floats:
        """The `value` column, with NaN where a reading is missing."""
        return self.rows["value"].to_numpy()

    @property
    def present(self) -> pl.DataFrame:
        return self.rows.drop_nulls("value")

    @property
    def gaps(self) -> pl.DataFrame:
        """The rows that stand for a gap whose total is known."""
        if "gap_total" not in self.rows.columns:
            return self.rows.clear().with_columns(gap_total=0.0, length=pl.lit(0, pl.Int64))
        return self.rows.drop_nulls("gap_total")

    @property
    def length(self) -> pl.Expr:
        """Each row's length in microseconds."""
        known = "length" in self.rows.columns
        return pl.col("length") if known else pl.lit(self.interval, pl.Int64)

    def by_unit(self) -> dict[str, pl.DataFrame]:
        if len(self.meta.units) == 1:
            return {self.meta.units[0]: self.rows}
        return {key[0]: rows for key, rows in self.rows.partition_by("unit", as_dict=True).items()}

    def series_totals(self) -> pl.DataFrame:
        """`meter`, `unit` and `total`, which includes the parts `estimated` and `in_gaps`."""
        by_unit = self.by_unit().items()
        return pl.concat(_series_totals(rows, unit, self.length) for unit, rows in by_unit)

    def totals(self, side: str) -> list[Total]:
        """Each channel's total, for the account's column `side`: "in" or "out"."""
        return _by_channel(self.series_totals(), side) if len(self.rows) else []


def channel_totals(rows: pl.DataFrame, grid: Grid, side: str) -> list[Total]:
    """As `Table.totals`, for any rows of `meter` and `value` whose readings are on the grid."""
    rows = rows.cast({"meter": new_categories()})
    sums = _series_totals(rows, grid.unit or "", pl.lit(grid.interval, pl.Int64))
    return _by_channel(sums, side)


def _series_totals(rows: pl.DataFrame, unit: str, length: pl.Expr) -> pl.DataFrame:
    """Energy and mean power add up to kWh, kvarh or kVAh. Other units stay as they are."""
    name, scale, power = as_energy(unit)
    amount = pl.col("value").cast(pl.Float64)
    if power:
        amount *= length / HOUR
    parts = {"total": amount}
    if "kind" in rows.columns:
        parts["estimated"] = pl.when(kind="estimated").then(amount)
    if "gap_total" in rows.columns:
        parts |= {"total": pl.coalesce(amount, "gap_total"), "in_gaps": pl.col("gap_total")}
    firsts = series_starts(rows)[:-1]
    sums = {
        each.name: np.add.reduceat(each.fill_null(0).to_numpy(), firsts) * scale
        for each in rows.select(**parts)
    }
    ids = rows["meter"].gather(firsts).cast(pl.String)
    return ids.to_frame().with_columns(unit=pl.lit(name), **sums)


def _by_channel(sums: pl.DataFrame, side: str) -> list[Total]:
    """Only the side "out" lists its parts `estimated` and `in_gaps`."""
    sums = sums.rename({"total": side})
    sums = sums.with_columns(meter=channel_of(sums["meter"]).fill_null(""))
    sums = sums.select("meter", "unit", side) if side == "in" else sums
    return sums.group_by("meter", "unit").sum().unpivot(index=["meter", "unit"]).rows()
