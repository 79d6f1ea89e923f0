"""The condition of each series' data: its span, its gaps, its total and its suspect values."""

import polars as pl

from meterpress.base.stamps import DAY, SECOND
from meterpress.readings.table import Table

# A spike is this many times the 99th percentile of the series' readings other than zero.
_SPIKE = 10
# Negative readings are export if they are common, and suspect if they are rarer than this.
_RARE = 0.01


def conditions(table: Table) -> pl.DataFrame:
    """One row for each series that has a row. docs/energy.md describes the columns."""
    time, value, length = pl.col("time").to_physical(), pl.col("value"), pl.col("length")
    rows = table.rows.with_columns(length=table.length.fill_null(0))
    read = length.filter(value.is_not_null())
    spans = rows.group_by("meter", maintain_order=True).agg(
        first=time.first(),
        end=(time + length).max(),
        interval=read.mode().min(),
        intervals=read.n_unique(),
        readings=value.count(),
        covered=read.sum(),
    )
    missing = (pl.col("end") - pl.col("first") - pl.col("covered")).clip(0)
    spans = spans.select(
        pl.col("meter").cast(pl.String),
        pl.col("first", "end").cast(table.rows["time"].dtype),
        (pl.col("interval").replace(0, None) / SECOND).alias("interval_s"),
        "intervals",
        "readings",
        missing_readings=(missing // pl.col("interval")).fill_null(0),
        share_missing=(missing / (pl.col("end") - pl.col("first"))).fill_nan(0).round(6),
    )
    totals = table.series_totals().with_columns(pl.col("unit").replace("", None))
    absent = {name: 0.0 for name in ("estimated", "in_gaps") if name not in totals.columns}
    sums = pl.col("total", "estimated", "in_gaps").round_sig_figs(12)
    totals = totals.with_columns(**absent).select("meter", sums, "unit")
    return spans.join(totals, "meter", "left", maintain_order="left")


def suspects(table: Table) -> pl.DataFrame:
    """How many of each series' values are suspect, for each reason and in all."""
    value, size = pl.col("value"), pl.col("value").abs()
    rows = table.present.select("meter", "value", length=table.length.fill_null(0))
    lasts = pl.col("length").sum().over(pl.struct("meter", "value").rle_id())
    reasons = {
        "spikes": size > _SPIKE * size.filter(size > 0).quantile(0.99, "lower"),
        "negative": (value < 0) & ((value < 0).mean() < _RARE),
        "stuck": pl.col("stuck"),
    }
    rows = rows.with_columns(stuck=(lasts >= DAY) & (lasts > 3 * pl.col("length")))
    counts = rows.group_by(pl.col("meter").cast(pl.String)).agg(
        suspect=pl.any_horizontal(reasons.values()).sum(),
        **{name: each.sum() for name, each in reasons.items()},
    )
    faults = pl.Series("register_faults", [table.faults[each] for each in table.ids], pl.UInt32)
    counts = table.ids.to_frame().join(counts, "meter", "left", maintain_order="left")
    return counts.fill_null(0).with_columns(faults, suspect=pl.col("suspect") + faults)
