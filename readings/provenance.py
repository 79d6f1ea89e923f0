"""The columns that say how far a value can be trusted. Every command keeps them.

- `kind` is one of `KINDS`; null means exact.
- `max_error` is the bound of a bounded value, in its unit.
- `gap_total` is what a register gained across a gap. Such a row has a `length` and no value.
  Beside readings of power it is energy too: kWh beside kW.
"""

import polars as pl

# From the most trusted to the least. Of two values of one interval, the more trusted one is kept.
KINDS = pl.Enum(["exact", "bounded", "sketch", "estimated"])
# As `decompress` writes them where there are no estimates.
DECODED_KINDS = pl.Enum(["sketch", "exact", "bounded"])


def value_or_total(rows: pl.DataFrame) -> pl.Expr:
    """A row's reading, or its gap's total. It is null if the row has neither."""
    return pl.coalesce("value", "gap_total") if "gap_total" in rows.columns else pl.col("value")


def without_unused_provenance(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop the columns that no row needs. If any row is not exact, fill in the kinds and bounds."""
    if "gap_total" in rows.columns and not rows["gap_total"].count():
        rows = rows.drop("gap_total")
    if "kind" not in rows.columns or not (rows["kind"] != "exact").any():
        return rows.drop("kind", "max_error", strict=False)
    kind = pl.col("kind").fill_null("exact")
    bound = pl.col("max_error") if "max_error" in rows.columns else pl.lit(None, pl.Float64)
    return rows.with_columns(
        kind=pl.when(pl.col("value").is_not_null()).then(kind),
        max_error=pl.when(kind == "bounded").then(bound).when(kind == "exact").then(0.0),
    )
