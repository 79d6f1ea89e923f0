"""Readings in another unit, each by its own length."""

import polars as pl

from meterpress.base import units
from meterpress.base.stamps import SECOND

HOUR = 3600 * SECOND
# Enough for any meter, and few enough to drop the noise of float arithmetic.
DIGITS = 14


def as_energy(unit: str) -> tuple[str, float, bool]:
    """The unit of totals, the factor to it over one hour, and whether it is power."""
    for energy in ("kWh", "kvarh", "kVAh"):
        if units.converts(unit, energy):
            hourly = float(units.factor(unit, energy, HOUR))
            return energy, hourly, units.needs_interval(unit, energy)
    return unit, 1.0, False


def converted(rows: pl.DataFrame, unit: str, target: str, length: pl.Expr) -> pl.DataFrame:
    """Power is the mean over a reading's `length`. A gap's total is always energy."""
    ratio = units.factor(unit, target, HOUR)
    above, below = pl.lit(float(ratio.numerator)), pl.lit(float(ratio.denominator))
    columns = [pl.col("gap_total") * above / below] if "gap_total" in rows.columns else []
    if units.is_power(unit) and not units.is_power(target):
        above, below = above * length, below * HOUR
    elif units.is_power(target) and not units.is_power(unit):
        above, below = above * HOUR, below * length
    scaled = [name for name in ("value", "max_error") if name in rows.columns]
    columns += [pl.col(name).cast(pl.Float64) * above / below for name in scaled]
    return rows.with_columns(each.round_sig_figs(DIGITS) for each in columns)
