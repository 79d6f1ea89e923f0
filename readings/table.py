"""The tidy table: one row a reading, with its series, the start of its interval and its value."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from meterpress.base.account import Total
from meterpress.base.arrays import Floats, Longs
from meterpress.base.errors import MeterpressError, some
from meterpress.base.notes import Notes
from meterpress.base.stamps import SECOND
from meterpress.readings.ids import channel_of
from meterpress.readings.order import series_starts
from meterpress.readings.raw import Metadata
from meterpress.readings.tidy.conversion import as_energy


@dataclass(frozen=True)
class Table:
    """Rows of `meter` (the categorical id of a series), `time` and `value` (null where missing).

    They are sorted by id and time, and no two readings of a series overlap. Further columns:

    - `length`, in microseconds, unless all readings have the same one, which is then `interval`.
      There is neither if no meter has two readings.
    - `quality` if the meta say so, and `unit` if those name several.
    - Any of the columns that `provenance.py` describes.

    `notes` and `taken` say what tidying did to these rows, and which totals it was given. `faults`
    counts each series' register values that were not believed.
    """

    rows: pl.DataFrame
    meta: Metadata
    interval: int | None = None
    notes: Notes = field(default_factory=dict)
    taken: list[Total] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)

    @property
    def source(self) -> str:
        return self.meta.source

    @property
    def zone(self) -> str | None:
        return self.meta.zone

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
        """Of each series, in order."""
        return self.rows["meter"].gather(self.starts[:-1]).cast(pl.String)

    @cached_property
    def values(self) -> Floats:
        """NaN where missing."""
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
        """Of each row, in microseconds."""
        known = "length" in self.rows.columns
        return pl.col("length") if known else pl.lit(self.interval, pl.Int64)

    def series_totals(self) -> pl.DataFrame:
        """`meter`, `unit` and `total`, which includes the parts `estimated` and `in_gaps`.

        Energy and mean power are given in kWh, kvarh or kVAh, and other units as they are.
        """
        rows, totals = self.rows, []
        units = self.meta.units
        by_unit = rows.partition_by("unit", as_dict=True) if len(units) > 1 else {(units[0],): rows}
        for (unit,), part in by_unit.items():
            name, scale, power = as_energy(unit)
            amount = pl.col("value").cast(pl.Float64)
            if power:
                amount *= self.length / (3600 * SECOND)
            parts = {"total": amount}
            if "kind" in rows.columns:
                parts["estimated"] = pl.when(kind="estimated").then(amount)
            if "gap_total" in rows.columns:
                parts |= {"total": pl.coalesce(amount, "gap_total"), "in_gaps": pl.col("gap_total")}
            firsts = (self.starts if part is rows else series_starts(part))[:-1]
            sums = {
                each.name: np.add.reduceat(each.fill_null(0).to_numpy(), firsts) * scale
                for each in part.select(**parts)
            }
            ids = part["meter"].gather(firsts).cast(pl.String)
            totals.append(ids.to_frame().with_columns(unit=pl.lit(name), **sums))
        return pl.concat(totals)

    def totals(self, side: str) -> list[Total]:
        """By channel. `side` is "in" or "out"; only the latter has its parts listed."""
        if self.rows.is_empty():
            return []
        sums = self.series_totals().rename({"total": side})
        sums = sums.with_columns(meter=channel_of(sums["meter"]).fill_null(""))
        sums = sums.group_by("meter", "unit").sum()
        names = sums.columns[2 : None if side == "out" else 3]
        return [
            (row[0], row[1], name, row[2 + at])
            for row in sums.rows()
            for at, name in enumerate(names)
        ]

    def estimated_totals(self) -> list[Total]:
        """The part of the totals that estimates make up."""
        marked = self.totals("out") if "kind" in self.rows.columns else []
        return [each for each in marked if each[2] == "estimated"]
