"""Readings of any lengths on one grid: energy is summed or split, and power is averaged."""

import re

import numba
import numpy as np
import polars as pl

from meterpress.base.arrays import Floats, Longs
from meterpress.base.counts import decimals_of
from meterpress.base.intervals import ALWAYS_SLOTS, HIGH_RATE_BELOW, MOST_SLOTS_A_ROW
from meterpress.base.stamps import spell_interval
from meterpress.base.units import is_power
from meterpress.readings.order import in_order, series_starts, times_of
from meterpress.readings.provenance import KINDS
from meterpress.readings.tidy.conversion import DIGITS, HOUR, as_energy
from meterpress.readings.tidy.report import Report, first_of

# An interval is an estimate if more than this share of its time is unread, or was cut from a
# reading that crosses its border.
_DOUBT = 0.05
_POLLS_LOOKED_AT, _FEWEST_POLLS = 1000, 20
_NOT_POLLED = {"length", "register", "delivery", "kind"}
_AMOUNTS = r"(?i)k?[wv]a?r?h|[mcd]?m[3³]|[km]?l|ft[3³]|[cm]cf|(us ?)?gal|therms?|[kmg]?j|k?btu"


def resampled(
    rows: pl.DataFrame, unit: str, step: int, offset: int, report: Report
) -> pl.DataFrame:
    """Put rows that have a `length` on a grid of `step` that starts `offset` before midnight UTC.

    An interval that no reading touches stays missing. One that a gap of known total touches
    becomes part of that gap, unless the gap is no longer than an interval.
    """
    if "gap_total" not in rows.columns:
        rows = rows.with_columns(gap_total=pl.lit(None, pl.Float64))
    rows = rows.filter(pl.col("value").is_not_null() | pl.col("gap_total").is_not_null())
    if rows.is_empty():
        return rows
    rows = rows.with_columns(pl.col("length").replace(0, 1))
    times, lengths, starts = times_of(rows) + offset, rows["length"].to_numpy(), series_starts(rows)
    power, first = _averages(unit, lengths, report), times // step
    counts = (times + lengths - 1) // step - first + 1
    if counts.sum() > max(MOST_SLOTS_A_ROW * len(rows), ALWAYS_SLOTS):
        raise report.refusal(
            f"--resample {spell_interval(step)} would make {counts.sum():,} intervals of "
            f"{len(rows):,} rows; choose a longer one, or a smaller --partition"
        )
    values = rows["value"].cast(pl.Float64).to_numpy()
    # Whole kilowatt-hours are too coarse to split.
    least = 3 if unit.startswith(("k", "M")) and (rows["value"] % 1 == 0).all() else 0
    scales = np.repeat(10.0 ** decimals_of(values, starts).clip(least), np.diff(starts))
    gaps = rows["gap_total"].to_numpy()
    if power:
        amounts = np.where(np.isnan(values), gaps * HOUR, values * lengths)
    else:
        amounts = np.where(np.isnan(values), gaps, values)
    row, slot, amount, covered, doubt = _cut(times, lengths, amounts, scales, step, counts.sum())
    kept = [name for name in ("quality", "kind", "max_error", "unit") if name in rows.columns]
    long_gap = pl.col("value").is_null() & (pl.col("length") > step)
    pieces = rows.select("meter", *kept, gap=long_gap, scale=scales, first=first)[row]
    pieces = pieces.with_columns(slot=slot, amount=amount, covered=covered, doubt=doubt)
    slots = _joined(pieces, step, power)
    time = (pl.col("slot") * step - offset).cast(rows["time"].dtype).alias("time")
    slots = slots.select("meter", time, pl.exclude("meter", "slot"))
    report.note("intervals estimated by --resample", slots.filter("guessed"))
    return slots.drop("guessed")


def with_polls_averaged(rows: pl.DataFrame, resampling: bool, report: Report) -> pl.DataFrame:
    """A plug that is polled faster than its clock ticks has several samples of some time stamps.

    Where most stamps of an hour repeat, the cause is another: a clock change, or a second meter.
    """
    steps = np.diff(times_of(rows[:_POLLS_LOOKED_AT]))
    forward = steps[steps > 0]
    if not len(forward) or np.median(forward) >= HIGH_RATE_BELOW or _NOT_POLLED & set(rows.columns):
        return rows
    rows, repeats = in_order(rows)
    if not repeats:
        return rows
    decimals = decimals_of(rows["value"].cast(pl.Float64).to_numpy(), series_starts(rows)).max()
    stamps = rows.group_by(run=pl.struct("meter", "time").rle_id(), maintain_order=True).agg(
        pl.exclude("value").first(),
        pl.col("value").mean().round(max(int(decimals), 0)),
        differ=pl.col("value").min() != pl.col("value").max(),
    )
    hours = stamps.group_by("meter", pl.col("time").to_physical() // HOUR)
    doubled = hours.agg((pl.col("differ").sum() > pl.len().clip(_FEWEST_POLLS) / 2).alias("most"))
    if doubled["most"].any() or not len(averaged := stamps.filter("differ")):
        return rows
    if not resampling:
        raise report.question(
            f"{first_of(averaged)} has several samples, as polling gives; pass --resample with an "
            "interval such as 8s, or say which counts with --on-conflict",
            on_conflict="last",
        )
    report.note("time stamps whose several samples were averaged", averaged)
    return stamps.select(rows.columns)


def _averages(unit: str, lengths: Longs, report: Report) -> bool:
    if re.fullmatch(_AMOUNTS, as_energy(unit)[0]):
        return is_power(unit)
    if np.median(lengths) < HIGH_RATE_BELOW:
        return True
    raise report.refusal(
        f"--resample sums energy and averages power, and readings in {unit or 'no stated unit'} "
        "may be energy or power; say which with --unit"
    )


def _joined(pieces: pl.DataFrame, step: int, power: bool) -> pl.DataFrame:
    """One row for each interval, and one for each run of intervals that a gap's total lies in."""
    amount, covered, gap = pl.col("amount"), pl.col("covered"), pl.col("gap")
    # Samples of power say little about what lies between them, so seconds do not matter.
    tolerance = max(_DOUBT * step, HIGH_RATE_BELOW if power else 0)
    meter, slot = pl.col("meter").to_physical(), pl.col("slot")
    others = [pl.col(name).max() for name in ("quality", "kind", "unit") if name in pieces.columns]
    if "max_error" in pieces.columns:
        others.append(pl.col("max_error").max() if power else pl.col("max_error").sum())
    slots = pieces.group_by(run=pl.struct(meter, slot).rle_id(), maintain_order=True).agg(
        pl.col("meter", "slot", "scale").first(),
        pl.col("amount", "covered", "doubt").sum(),
        *others,
        own=(slot == pl.col("first")).any(),
        gap=(gap & (pl.col("doubt") > _DOUBT * step)).any(),
    )
    guessed = (pl.col("doubt") + step - covered > tolerance) | ~pl.col("own") & pl.lit(power)
    value = (amount / covered * pl.col("scale")).round() / pl.col("scale") if power else amount
    kind = pl.col("kind") if "kind" in pieces.columns else pl.lit(None, KINDS)
    goes_on = gap & gap.shift() & (slot.diff() == 1) & (meter == meter.shift())
    slots = slots.with_columns(run=(~goes_on.fill_null(False)).cum_sum(), guessed=guessed & ~gap)
    slots = slots.with_columns(
        value=pl.when(~gap).then(value.round_sig_figs(DIGITS)),
        kind=pl.when("guessed").then(pl.lit("estimated", KINDS)).when(~gap).then(kind),
        gap_total=pl.when(gap).then((amount.sum().over("run") / (HOUR if power else 1)).round(9)),
        length=pl.len().over("run").cast(pl.Int64) * step,
    ).filter(pl.col("run").is_first_distinct())
    return slots.drop("run", "scale", "amount", "covered", "doubt", "own", "gap")


@numba.njit(cache=True, nogil=True)
def _cut(
    times: Longs, lengths: Longs, amounts: Floats, scales: Floats, step: int, count: int
) -> tuple[Longs, Longs, Floats, Longs, Longs]:
    """Cut readings at the grid. Each piece has a row, slot, amount, duration and uncertain time.

    Shares are rounded to the readings' resolution, and the last takes the rest, so none is lost.
    """
    rows, slots, covered, doubt = np.empty((4, count), np.int64)
    shares, at = np.empty(count), 0
    for row in range(len(times)):
        start, end, given = times[row], times[row] + lengths[row], 0.0
        for slot in range(start // step, (end - 1) // step + 1):
            opens, closes = max(start, slot * step), min(end, (slot + 1) * step)
            so_far = amounts[row]
            if closes < end:
                share = so_far * (closes - start) / lengths[row]
                so_far = np.rint(share * scales[row]) / scales[row]
            rows[at], slots[at], shares[at], covered[at] = row, slot, so_far - given, closes - opens
            doubt[at] = min(opens - start, end - opens) + min(closes - start, end - closes)
            given, at = so_far, at + 1
    return rows, slots, shares, covered, doubt
