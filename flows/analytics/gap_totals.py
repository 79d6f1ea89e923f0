"""Estimates made to add up to what a register gained across their gap."""

import numpy as np
import polars as pl

from meterpress.base.counts import decimals_of
from meterpress.base.errors import MeterpressError
from meterpress.base.intervals import ALWAYS_SLOTS, MOST_SLOTS_A_ROW
from meterpress.base.units import is_power
from meterpress.readings.table import Table
from meterpress.readings.tidy.conversion import DIGITS, HOUR
from meterpress.readings.tidy.report import first_of


def with_gap_totals(estimates: pl.DataFrame, table: Table, interval: int) -> pl.DataFrame:
    """`estimates` has `meter`, `time` and `value`. Every slot of a gap with a total gets one."""
    if not len(gaps := table.gaps):
        return estimates
    if gaps["length"].sum() / interval > max(MOST_SLOTS_A_ROW * len(table.rows), ALWAYS_SLOTS):
        longest = gaps.sort("length", descending=True)
        raise MeterpressError(
            f"{table.source}: the gap of {first_of(longest)} is too long to fill at this interval; "
            "choose a longer one with --resample"
        )
    total = pl.col("gap_total") * (HOUR / interval if is_power(table.unit or "") else 1)
    gaps = gaps.with_columns(total=total.round_sig_figs(DIGITS))
    start = pl.col("time").to_physical()
    times = pl.int_ranges(start, start + pl.col("length"), interval)
    slots = gaps.select("meter", "total", gap=pl.int_range(pl.len()), time=times).explode("time")
    slots = slots.cast({"time": gaps["time"].dtype})
    slots = slots.join(estimates, ["meter", "time"], "left", maintain_order="left")
    shares = _shares(slots, 10.0 ** decimals_of(table.values, np.array([0, len(table.rows)]))[0])
    return pl.concat([estimates.join(slots, ["meter", "time"], "anti"), shares])


def _shares(slots: pl.DataFrame, counts_a_unit: float) -> pl.DataFrame:
    """The estimates keep their shape: scaled where all have the total's sign, and else shifted.

    Running sums are rounded to the readings' resolution, so that the rounding loses nothing.
    """
    guess, total = pl.col("value"), pl.col("total")
    scalable = (guess * total >= 0).all() & (guess.sum() != 0)
    scaled = guess * total / guess.sum()
    shifted = guess + (total - guess.sum()) / pl.len()
    fitted = pl.when(scalable).then(scaled).otherwise(shifted)
    running = (guess.cum_sum() * counts_a_unit).round() / counts_a_unit
    running = pl.when(pl.int_range(pl.len()) == pl.len() - 1).then(total).otherwise(running)
    return (
        slots.with_columns(guess.fill_null(strategy="mean").fill_null(0).over("gap"))
        .with_columns(value=fitted.over("gap"))
        .select("meter", "time", value=(running - running.shift(fill_value=0)).over("gap").round(9))
    )
