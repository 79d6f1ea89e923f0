"""Stamps in their time zone: where a day starts, and the hour that repeats in autumn."""

from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import zone_of
from meterpress.readings.order import series_columns


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, IsADirectoryError) as error:
        raise MeterpressError(f"{name!r} is not a time zone; use one like Europe/Zurich") from error


def standard_offset(times: pl.Series) -> int:
    """How far standard time is ahead of UTC in their zone, in their last year."""
    zone, last = zone_of(times), times.max()
    if zone is None or not isinstance(last, datetime):
        return 0
    seasons = (datetime(last.year, month, 1, tzinfo=zone_named(zone)) for month in (1, 7))
    return min((each.utcoffset() or timedelta()) // timedelta(microseconds=1) for each in seasons)


def instants(times: pl.Series, zone: str) -> tuple[pl.Series, pl.Series]:
    """The first and the last instant of each wall-clock time; null for one that clocks skip."""
    zone_named(zone)
    placed = partial(times.dt.replace_time_zone, zone, non_existent="null")
    return placed(ambiguous="earliest"), placed(ambiguous="latest")


def in_zone(rows: pl.DataFrame, zone: str | None, source: str) -> pl.DataFrame:
    """Where a wall-clock `time` happens twice it is the first, and `again` is the second."""
    if zone is None:
        return rows
    zone_named(zone)
    if zone_of(times := rows["time"]):
        return rows.with_columns(times.dt.convert_time_zone(zone))
    early, late = instants(distinct := times.unique(), zone)
    if early.has_nulls():
        raise MeterpressError(
            f"{source}: {distinct.filter(early.is_null()).min()!s} does not exist in {zone}; if "
            "the meter's clock never changes, leave --timezone out or name a fixed offset, such as "
            "Etc/GMT-1 for UTC+1"
        )
    placed = {"time": early}
    if (early != late).any():
        placed["again"] = late.set(early == late, None)
    return rows.with_columns(**{n: times.replace_strict(distinct, to) for n, to in placed.items()})


def settle_repeats(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """Row order tells apart a series' two rows for a stamp that happens twice.

    A stamp that is given once is the first of the two, unless the rows before it are the second.
    """
    if "again" not in rows.columns:
        return rows
    series, time = series_columns(rows), pl.col("time")
    # Files of one day each may run backwards, while the files themselves run forwards.
    steps = time.to_physical().diff().sign()
    newest_first = rows.group_by(series).agg(backwards=steps.sum() < 0)
    hour = rows.with_row_index("row").drop_nulls("again")
    # Files that overlap repeat every stamp, which the hour before shows.
    shift = pl.duration(hours=1)
    before = rows.filter(time.is_in(hour.select((time - shift).unique().implode()).to_series()))
    copies = before.group_by(*series, time + shift).len("copies")
    hour = (
        hour.join(newest_first, series, maintain_order="left", nulls_equal=True)
        .join(copies, [*series, "time"], "left", maintain_order="left", nulls_equal=True)
        .with_columns(
            count=pl.len().over(*series, "time"),
            second=pl.int_range(pl.len()).over(*series, "time") % 2 == 1,
        )
    )
    twice = pl.col("count") > pl.col("copies").fill_null(1)
    if not (unsettled := hour.filter(twice, pl.col("count") % 2 == 1)).is_empty():
        meter, stamp, count = unsettled["meter", "time", "count"].row(0)
        raise MeterpressError(
            f"{source}: {stamp.replace(tzinfo=None)} happens twice in {zone_of(rows['time'])}, and "
            f"meter {meter!r} has {count} rows for it; write the stamps with their UTC offset, or "
            "leave --timezone out and pass --on-conflict"
        )
    is_later = pl.when(twice).then(pl.col("second") != pl.col("backwards"))
    later = hour.filter(is_later.forward_fill().over(*series, time.dt.date()))
    times = rows["time"].clone().scatter(later["row"], later["again"])
    return rows.drop("again").with_columns(times)
