"""Estimates made to add up to what a register gained across their gap."""

import numpy as np
import polars as pl

from meterpress.algos.gaps.intervals import TAILS, Estimates, Widening, fitted_to
from meterpress.base.arrays import Floats
from meterpress.base.counts import decimals_of
from meterpress.base.errors import MeterpressError
from meterpress.base.intervals import ALWAYS_SLOTS, MOST_SLOTS_A_ROW
from meterpress.base.units import is_power
from meterpress.readings.table import Table
from meterpress.readings.tidy.conversion import DIGITS, HOUR
from meterpress.readings.tidy.report import first_of

_CLEAN_DECIMALS = 9


def slots_with_totals(table: Table, interval: int) -> pl.DataFrame:
    """Each slot of a gap with a total: its `meter`, `time`, `gap` from 0, and the gap's `total`.

    The total is what the slots' values add up to, also where they are power.
    """
    gaps = table.gaps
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
    return slots.cast({"time": gaps["time"].dtype})


def with_gap_totals(
    estimates: pl.DataFrame, slots: pl.DataFrame, table: Table, widening: Widening
) -> pl.DataFrame:
    """`estimates` has `meter`, `time`, `value`, `low` and `high`. Each of the `slots` gets one."""
    if not len(slots):
        return estimates
    slots = _guessed(slots.join(estimates, ["meter", "time"], "left", maintain_order="left"), table)
    gaps = slots["gap"].to_numpy()
    firsts, sizes = np.unique(gaps, return_index=True, return_counts=True)[1:]
    totals = slots["total"].to_numpy()[firsts]
    guesses = Estimates(*(slots[name].to_numpy() for name in Estimates._fields))
    fitted = widening(fitted_to(guesses, gaps, totals), sizes[gaps])

    steps = _steps(table, slots["meter"].gather(firsts), totals)[gaps]
    value = _rounded(slots.with_columns(value=fitted.value, step=steps))
    # Where no reading can be negative, none can be above the total. One reading is the total.
    positive = (np.minimum.reduceat(guesses.low, firsts) >= 0) & (totals >= 0)
    lowest = np.where(sizes == 1, totals, np.where(positive, 0, -np.inf))
    highest = np.where((sizes == 1) | positive, totals, np.inf)
    bounded = fitted._replace(value=value).within(lowest[gaps], highest[gaps], steps)
    shares = slots.select("meter", "time").with_columns(
        pl.Series(name, each, nan_to_null=True).round(_CLEAN_DECIMALS)
        for name, each in bounded._asdict().items()
    )
    return pl.concat([estimates.join(slots, ["meter", "time"], "anti"), shares])


def _guessed(slots: pl.DataFrame, table: Table) -> pl.DataFrame:
    """A slot that is too far from any reading gets its gap's mean, and its meter's usual spread."""
    value = pl.col("value")
    if not slots["value"].has_nulls():
        return slots
    spread = table.present.group_by("meter").agg(
        below=(value.quantile(TAILS[0]) - value.mean()).clip(upper_bound=0),
        above=(value.quantile(TAILS[1]) - value.mean()).clip(lower_bound=0),
        floor=pl.when(value.min() >= 0).then(0.0).otherwise(-np.inf),
    )
    even = pl.col("total") / pl.len()
    return (
        slots.join(spread, "meter", "left", maintain_order="left")
        .with_columns(value.fill_null(strategy="mean").fill_null(even).over("gap"))
        .with_columns(
            pl.col("low").fill_null((value + pl.col("below")).clip(lower_bound="floor")),
            pl.col("high").fill_null(value + pl.col("above")),
        )
    )


def _steps(table: Table, meters: pl.Series, totals: Floats) -> Floats:
    """Each gap's resolution: that of its series' readings, or of its totals if that is finer."""
    decimals = decimals_of(table.values, table.starts)
    series = meters.cast(pl.String).cast(pl.Enum(table.ids)).to_physical().to_numpy()
    # A series of totals alone says little of its resolution, so it takes the table's.
    decimals[decimals < 0] = decimals.max()
    np.maximum.at(decimals, series, decimals_of(totals, np.arange(len(totals) + 1)))
    return 10.0 ** -decimals[series]


def _rounded(slots: pl.DataFrame) -> Floats:
    """Running sums are rounded to the step, so that the rounding loses nothing."""
    step, total = pl.col("step"), pl.col("total")
    running = (pl.col("value").cum_sum() / step).round() * step
    running = pl.when(pl.int_range(pl.len()) == pl.len() - 1).then(total).otherwise(running)
    return slots.select((running - running.shift(fill_value=0)).over("gap")).to_series().to_numpy()
