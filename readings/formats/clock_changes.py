"""The ways in which exports write the two days a year on which clocks change."""

from datetime import timedelta

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import DAY
from meterpress.readings.order import series_columns
from meterpress.readings.tidy.conversion import HOUR
from meterpress.readings.zones import instants

_TIME, _VALUE, _LENGTH = pl.col("time"), pl.col("value"), pl.col("length")


def _each_instant(times: pl.Series, zone: str) -> list[pl.Series]:
    distinct = times.unique().drop_nulls()
    return [
        times.replace_strict(distinct, each.to_physical(), default=None)
        for each in instants(distinct, zone)
    ]


def true_periods(rows: pl.DataFrame, zone: str | None) -> pl.DataFrame:
    """Correct each `length` that spans a clock change, and so is an hour off.

    Without a zone, a length on a Sunday night that is an hour off the usual one becomes that.
    """
    end = _TIME + _LENGTH.cast(pl.Duration("us"))
    if zone is None:
        usual = _LENGTH.mode().min()
        night = (end.dt.weekday() == 7) & (end.dt.hour() <= 5)
        spring = end.dt.month().is_in([3, 4, 9, 10]) & (usual + HOUR == _LENGTH)
        changed = night & (spring | ((_LENGTH <= 0) & (usual - HOUR == _LENGTH)))
        return rows.with_columns(length=pl.when(changed).then(usual).otherwise(_LENGTH))
    hour = timedelta(hours=1)
    (start, start_again), (stop, stop_again), (before, before_again) = (
        _each_instant(rows.select(each).to_series(), zone) for each in (_TIME, end, _TIME - hour)
    )
    # One end may be written by the old clock and the other by the new.
    goes_back = (_LENGTH <= 0) & ((stop != stop_again) | (before != before_again))
    goes_on = start.is_null() & stop.is_not_null() & (_LENGTH > HOUR)
    back = goes_back & (start == start_again)
    time = pl.when(back).then(_TIME - hour).when(goes_on).then(_TIME + hour)
    length = (
        pl.when(goes_back)
        .then(_LENGTH + HOUR)
        .when(goes_on)
        .then(_LENGTH - HOUR)
        .when((start == start_again) & (stop == stop_again))
        .then(stop - start)
        .otherwise(_LENGTH)
    )
    return rows.with_columns(time=time.otherwise(_TIME), length=length)


def numbered_slots(rows: pl.DataFrame, step: int, zone: str | None, source: str) -> pl.DataFrame:
    """Turn numbered intervals into time stamps. `time` is their midnight, and `slot` their offset.

    The numbers count elapsed time on a 25-hour day that has over 24 hours of them, and on a 23-hour
    day that has no 24th hour and no hole. On any other day they follow the wall clock.
    """
    slot, days = pl.col("slot"), rows["time"].unique()
    wall = _TIME + slot.cast(pl.Duration("us"))
    length: pl.Expr = pl.lit(DAY)
    if zone:
        # Some clocks change at midnight, but none at noon.
        noons = (instants(days + timedelta(hours=n), zone)[0] for n in (-12, 12))
        before, after = (each.to_physical() for each in noons)
        length = _TIME.replace_strict(days, after - before)
        midnight = _TIME.replace_strict(days, before + DAY // 2)
        passed = (midnight + slot).cast(pl.Datetime("us", zone)).dt.replace_time_zone(None)
        filled = slot.filter(_VALUE.is_not_null())
        last = slot.filter(_VALUE != 0).max().over("meter", "time")
        no_hole = (filled.n_unique().cast(pl.Int64) * step > filled.max()).over("meter", "time")
        overruns = filled.max().over("meter", "time") >= DAY
        short_day = (length < DAY) & (last < length) & no_hole
        counts = pl.when(length > DAY).then(overruns).otherwise(short_day)
        wall = pl.when(counts).then(passed).otherwise(wall)
        length = pl.when(counts).then(length).otherwise(DAY)
    rows = rows.with_columns(wall=wall, beyond=slot >= length)
    if not (lost := rows.filter("beyond", _VALUE != 0)).is_empty():
        hint = f"which {zone} does not have; is --timezone right?" if zone else "so pass --timezone"
        raise MeterpressError(f"{source}: {lost['time'][0]:%Y-%m-%d} has a 25th hour, {hint}")
    kept = rows.filter(~pl.col("beyond")).with_columns(time="wall")
    return kept.drop("slot", "wall", "beyond")


def at_the_changes(rows: pl.DataFrame, zone: str, ends: bool) -> pl.DataFrame:
    """Drop the zeros and empty cells that pad the hour which clocks skip in spring.

    If stamps mark `ends`, one that a change leaves on the old clock is moved to the new clock.
    """
    distinct, tick = rows["time"].unique(), timedelta(microseconds=1)
    first, second = instants(distinct, zone)
    before, before_again = instants(distinct - tick, zone)
    # The last interval before spring's change may end at 02:00, which the clocks never show.
    edge = first.is_null() & before.is_not_null() & ends
    if (skipped := first.is_null()).any():
        padded = _TIME.is_in(distinct.filter(skipped & ~edge).implode()) & (_VALUE == 0)
        empty = _TIME.is_in(distinct.filter(skipped).implode()) & _VALUE.is_null()
        rows = rows.filter(~(padded.fill_null(False) | empty))
    for old, instant in zip(distinct.filter(edge), before.filter(edge) + tick, strict=True):
        new = instant.replace(tzinfo=None)
        # A file with a cell for every time of day has both stamps, and the second is padding.
        doubled = (new == _TIME) & (old == _TIME).any().over(series_columns(rows))
        rows = rows.filter(~(doubled & (_VALUE.fill_null(0) == 0)))
        rows = rows.with_columns(_TIME.replace(old, new))
    # In autumn such a file has 03:00 twice and 02:00 once.
    for old in distinct.filter((first == second) & (before != before_again) & ends):
        new = old - timedelta(hours=1)
        twice = ((old == _TIME).sum() == 2) & ((new == _TIME).sum() == 1)
        nth = (old == _TIME).cum_sum()
        backwards = (old == _TIME).arg_max() < (new == _TIME).arg_max()
        earlier = (twice & (old == _TIME) & (nth == 1 + backwards)).over(series_columns(rows))
        rows = rows.with_columns(time=pl.when(earlier).then(new).otherwise(_TIME))
    return rows
