"""The tidy table as it is written: its columns, their order, and their defaults."""

from collections.abc import Collection

import polars as pl

from meterpress.base.stamps import SECOND
from meterpress.readings.provenance import KINDS

_ORDER = (
    *("meter", "channel", "time", "value", "estimated", "low", "high", "unit", "quality"),
    *("duration_s", "gap_total", "kind", "max_error"),
)


def published(
    rows: pl.DataFrame, columns: Collection[str], unit: str | None, interval: int | None
) -> pl.DataFrame:
    """`columns` are those that any part of the output has, so that all parts get the same."""
    wanted = {*columns, "unit"} if unit else set(columns)
    if {"length", "gap_total"} & wanted:
        wanted.add("duration_s")
    exact = pl.col("value").is_not_null()
    defaults = {
        "unit": pl.lit(unit, pl.String),
        "quality": pl.lit(None, pl.String),
        "length": pl.lit(interval, pl.Int64),
        "gap_total": pl.lit(None, pl.Float64),
        "kind": pl.when(exact).then(pl.lit("exact", KINDS)),
        "max_error": pl.when(exact).then(0.0),
    }
    derived = {
        "duration_s": pl.col("length").fill_null(defaults["length"]) / SECOND,
        "estimated": pl.col("kind").eq_missing("estimated"),
    }
    return (
        rows.lazy()
        .with_columns(**{name: each for name, each in defaults.items() if name not in rows.columns})
        .select(derived.get(name, pl.col(name)).alias(name) for name in _ORDER if name in wanted)
        .collect()
    )


def needed_columns(rows: pl.DataFrame) -> list[str]:
    """The `columns` to publish for these rows. Estimates alone need no `kind` or `max_error`."""
    kinds = set(rows["kind"].unique().drop_nulls()) if "kind" in rows.columns else set()
    columns = [name for name in rows.columns if name not in ("kind", "max_error")]
    if "estimated" in kinds:
        columns.append("estimated")
    if kinds & {"bounded", "sketch"}:
        columns += ["kind", "max_error"]
    return columns
