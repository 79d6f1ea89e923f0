"""Time stamps: their spellings, their zones, and where a day starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from meterpress.readings.errors import MeterpressError

SECOND = 1_000_000
DAY = 86_400 * SECOND

_OFFSET = r"\s?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
# The spellings in one group can be mistaken for each other.
_DATES = (
    ("%Y-%m-%d",),
    ("%d.%m.%Y",),
    ("%Y/%m/%d",),
    ("%d/%m/%Y", "%m/%d/%Y"),
    ("%d-%m-%Y", "%m-%d-%Y"),
    ("%d %b %Y",),
    ("%d-%b-%Y",),
)


@dataclass(frozen=True)
class Stamps:
    """Instants in microseconds, and how far standard time's midnight is ahead of their clock's."""

    times: pl.Series
    standard_offset: int


def read_stamps(column: pl.Series, meters: pl.Series, timezone: str | None, source: str) -> Stamps:
    """Parse a column. Stamps without a zone stay so, unless `timezone` names their clock."""
    if timezone is not None:
        _zone(timezone)
    if column.has_nulls():
        meter = meters[column.is_null().arg_true()[0]]
        raise MeterpressError(f"{source}: a row of meter {meter!r} has no {column.name}")
    written_offset = 0
    if column.dtype == pl.String:
        times, written_offset = _parse(column, source)
    elif column.dtype in (pl.Datetime, pl.Date):
        times = column.cast(pl.Datetime("us", getattr(column.dtype, "time_zone", None)))
    else:
        raise MeterpressError(f"{source}: {column.name!r} holds {column.dtype}, not time stamps")
    if timezone is not None:
        times = (
            times.dt.convert_time_zone(timezone)
            if zone_of(times)
            else _localise(times, meters, timezone, source)
        )
    zone = zone_of(times)
    if zone in (None, "UTC") or times.is_empty():
        return Stamps(times, 0 if timezone else written_offset)
    year = times.gather([times.arg_max() or 0]).dt.year()[0]
    seasons = (datetime(year, month, 1, tzinfo=_zone(zone or "")).utcoffset() for month in (1, 7))
    return Stamps(
        times, min((each or timedelta()) // timedelta(microseconds=1) for each in seasons)
    )


def zone_of(times: pl.Series) -> str | None:
    return getattr(times.dtype, "time_zone", None)


def to_stamps(microseconds: Iterable[int], zone: str | None, name: str = "time") -> pl.Series:
    return pl.Series(name, microseconds, pl.Int64).cast(pl.Datetime("us", zone), strict=False)


def spell(microseconds: int, zone: str | None) -> str:
    """A stamp as a message shows it."""
    return str(to_stamps([microseconds], zone)[0])


def spell_interval(microseconds: int) -> str:
    for unit, size in (("h", 3600 * SECOND), ("min", 60 * SECOND)):
        if microseconds % size == 0:
            return f"{microseconds // size} {unit}"
    return f"{microseconds / SECOND:g} s"


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, IsADirectoryError) as error:
        raise MeterpressError(f"{name!r} is not a time zone; use one like Europe/Zurich") from error


def _parse(column: pl.Series, source: str) -> tuple[pl.Series, int]:
    """Times from text, and the smallest UTC offset written in it."""
    distinct = column.unique(maintain_order=True)
    text = distinct.str.replace(r"(\d)T(\d)", "$1 $2")
    suffix = text.str.extract(rf":\d\d(?:\.\d+)?({_OFFSET})").str.strip_chars()
    offset = 0
    if suffix.null_count() == len(suffix):
        times = _parse_wall_clock(text, source)
    elif suffix.has_nulls():
        bare = distinct[suffix.is_null().arg_true()[0]]
        raise MeterpressError(f"{source}: the stamp {bare!r} has no UTC offset, but others do")
    else:
        digits = suffix.str.replace_all(r"\D", "").str.pad_end(4, "0").cast(pl.Int64)
        minutes = (digits // 100 * 60 + digits % 100) * (
            1 - 2 * suffix.str.starts_with("-").cast(pl.Int64)
        )
        offsets = minutes.cast(pl.Int64) * 60 * SECOND
        wall = _parse_wall_clock(text.str.replace(_OFFSET, ""), source)
        times = to_stamps(wall.to_physical() - offsets, "UTC")
        offset = int(offsets.to_numpy().min())
    return column.replace_strict(distinct, times, return_dtype=times.dtype), offset


def _parse_wall_clock(text: pl.Series, source: str) -> pl.Series:
    unread = text
    for group in _DATES:
        readings = [_parse_as(text, date) for date in group]
        whole = [times for times in readings if not times.has_nulls()]
        if len(whole) > 1 and not whole[0].equals(whole[1]):
            example = text.filter(whole[0] != whole[1])[0]
            raise MeterpressError(
                f"{source}: {example!r} could have the day or the month first; "
                "write dates as year-month-day"
            )
        if whole:
            return whole[0]
        unread = min(unread, *(text.filter(times.is_null()) for times in readings), key=len)
    raise MeterpressError(
        f"{source}: {unread[0]!r} is not a time stamp like 2024-01-31 13:45, with a four-digit year"
    )


def _parse_as(text: pl.Series, date: str) -> pl.Series:
    times = pl.Series(text.name, [None] * len(text), pl.Datetime("us"))
    for clock in _CLOCKS:
        if times.has_nulls():
            times = times.fill_null(
                text.str.to_datetime(date + clock, time_unit="us", strict=False)
            )
    # A two-digit year would parse as the first century, with day and year possibly swapped.
    return times.set(times.dt.year().fill_null(0) < 1000, None)


def _localise(times: pl.Series, meters: pl.Series, zone: str, source: str) -> pl.Series:
    """Place wall-clock stamps in a zone. Row order settles the hour that repeats in autumn."""
    early, late = (
        times.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")
        for which in ("earliest", "latest")
    )
    if early.has_nulls():
        stamp = times[early.is_null().arg_true()[0]]
        raise MeterpressError(f"{source}: {stamp} does not exist in {zone}; is the zone right?")
    repeated = (early != late).arg_true()
    if repeated.is_empty():
        return early
    rows = pl.DataFrame({"meter": meters, "time": times}).with_row_index("row")
    newest_first = rows.group_by("meter").agg(
        backwards=pl.col("time").first() > pl.col("time").last()
    )
    hour = (
        rows[repeated]
        .join(newest_first, on="meter", maintain_order="left")
        .with_columns(
            count=pl.len().over("meter", "time"),
            second=pl.int_range(pl.len()).over("meter", "time") == 1,
        )
    )
    if not (unsettled := hour.filter(pl.col("count") != 2)).is_empty():
        raise MeterpressError(
            f"{source}: {unsettled['time'][0]} happens twice in {zone}, and meter "
            f"{unsettled['meter'][0]!r} has {unsettled['count'][0]} row(s) for it, not 2; "
            "write the stamps with their UTC offset"
        )
    later = hour.filter(pl.col("second") != pl.col("backwards"))["row"]
    return early.scatter(later, late.gather(later))
