"""Stamps in their time zone: where a day starts, and the hour that repeats in autumn."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.stamps import zone_of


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


def in_zone(rows: pl.DataFrame, zone: str | None, source: str) -> pl.DataFrame:
    """Where a wall-clock `time` happens twice it is the first, and `again` is the second."""
    if zone is None:
        return rows
    zone_named(zone)
    if zone_of(times := rows["time"]):
        return rows.with_columns(times.dt.convert_time_zone(zone))
    distinct = times.unique()
    early, late = (
        distinct.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        for which in ("earliest", "latest")
    )
    if early.has_nulls():
        stamp = distinct.filter(early.is_null()).min()
        raise MeterpressError(f"{source}: {stamp!s} does not exist in {zone}; is the zone right?")
    placed = {"time": early}
    if (early != late).any():
        placed["again"] = late.set(early == late, None)
    return rows.with_columns(
        times.replace_strict(distinct, each).alias(name) for name, each in placed.items()
    )


def settle_repeats(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """Each series has two rows for a stamp that happens twice, and their order tells them apart."""
    if "again" not in rows.columns:
        return rows
    series, time = [each for each in ("meter", "register") if each in rows.columns], pl.col("time")
    # Files of one day each may run backwards, while the files themselves run forwards.
    steps = time.to_physical().diff().sign()
    newest_first = rows.group_by(series).agg(backwards=steps.sum() < 0)
    hour = (
        rows.with_row_index("row")
        .drop_nulls("again")
        .join(newest_first, on=series, maintain_order="left", nulls_equal=True)
        .with_columns(
            count=pl.len().over(*series, "time"),
            second=pl.int_range(pl.len()).over(*series, "time") == 1,
        )
    )
    if not (unsettled := hour.filter(pl.col("count") != 2)).is_empty():
        meter, stamp, count = unsettled["meter", "time", "count"].row(0)
        raise MeterpressError(
            f"{source}: {stamp.replace(tzinfo=None)} happens twice in {zone_of(rows['time'])}, and "
            f"meter {meter!r} has {count} row(s) for it, not 2; write the stamps with their UTC "
            "offset, or leave --timezone out if the meter's clock never changes"
        )
    later = hour.filter(pl.col("second") != pl.col("backwards"))
    return rows.drop("again").with_columns(
        rows["time"].clone().scatter(later["row"], later["again"])
    )
