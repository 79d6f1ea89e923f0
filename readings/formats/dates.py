"""Time stamps as people spell them."""

import re

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import SECOND, to_stamps
from meterpress.readings.ids import by_text

CLOCK = (
    r"(?P<hour>\d{1,2})(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?)"
    r"\s*(?P<half>[AaPp])?(?:\.?[Mm]\.?)?"
)
_DATE = (
    r"\d{8}|\d{1,4}[-./]\s?\d{1,2}[-./]\s?\d{1,4}\.?"
    r"|\d{1,2}(?:st|nd|rd|th|\.)?[- /]?[A-Za-z]{3,9}\.?,?[- /]?\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d{1,2}(?:st|nd|rd|th)?,? \d{4}"
)
_OFFSET = r"(?P<offset>[Zz]|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_STAMP = rf"^{_WEEKDAY}(?P<date>{_DATE})(?:(?:[Tt_]|,?\s+(?:at )?){CLOCK}\s*{_OFFSET}?)?$"
_COMPACT = r"^(\d{8})[T _]?(\d\d)(\d\d)(\d\d)?(Z|[+-]\d{4})?$"
_ISO = "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"
_LOOKS_DATED = re.compile(
    rf"{_WEEKDAY}(?:(?:19|20)\d\d[01]\d[0-3]\d|1\d{{9}}|(?!\d{{8}})(?:{_DATE}))"
)
# The serial number of 1970-01-01.
_EXCEL_EPOCH = 25569
_ORDERS = {"dmy": "%d {m} {y}", "mdy": "{m} %d {y}", "ymd": "{y} {m} %d"}


def has_date(cell: str) -> bool:
    return bool(_LOOKS_DATED.match(cell))


def parse_stamps(column: pl.Series, order: str | None, source: str) -> tuple[pl.Series, int | None]:
    """The stamps, and the least UTC offset written in them. With offsets they are in UTC."""
    if isinstance(column.dtype, pl.Datetime | pl.Date):
        return column.cast(pl.Datetime("us", getattr(column.dtype, "time_zone", None))), None
    offsets: list[int | None] = []

    def parse(text: pl.Series) -> pl.Series:
        times, offset = _parse(text.str.strip_chars(), order, source)
        offsets.append(offset)
        return times

    return by_text(column, parse), offsets[0]


def clock_microseconds(parts: pl.DataFrame) -> pl.Series:
    """From the groups of `CLOCK`; 24:00 is the next midnight, and what is no time is null."""
    hour, minute = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    since = (hour * 3600 + minute * 60) * SECOND + (second * SECOND).round().cast(pl.Int64)
    sound = (minute < 60) & (second < 60) & (since <= 86_400 * SECOND)
    return parts.select(pl.when(sound).then(since)).to_series()


def _parse(text: pl.Series, order: str | None, source: str) -> tuple[pl.Series, int | None]:
    if order in ("unix", "excel"):
        numbers = text.cast(pl.Float64, strict=False)
        if order == "excel":
            seconds = ((numbers - _EXCEL_EPOCH) * 86_400).round()
        else:
            seconds = numbers / (1000 if (numbers > 1e11).any() else 1)
        _refuse_unread(text, seconds.set(~(seconds.abs() < 1e10).fill_null(True), None), source)
        microseconds = (seconds * SECOND).round().cast(pl.Int64)
        if order == "unix":
            return to_stamps(microseconds, "UTC"), 0
        return to_stamps(microseconds, None), None
    for spelling in _ISO:
        first = text.head(1).str.to_datetime(spelling, time_unit="us", strict=False)
        if not first.has_nulls() and re.match(r"\d{4}-", text[0] if len(text) else "0000-"):
            times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
            if not times.has_nulls() and (times.dt.year() >= 1000).all():
                return times, None
    spaced = text.str.replace(_COMPACT, "$1 $2:$3:$4$5").str.replace(r":(Z|[+-]\d{4})?$", "$1")
    parts = spaced.str.extract_groups(_STAMP).struct.unnest()
    _refuse_unread(text, parts["date"], source)
    days = by_text(parts["date"], lambda dates: _days(dates, order, source))
    wall = days.cast(pl.Datetime("us")).to_physical() + clock_microseconds(parts)
    _refuse_unread(text, wall, source)
    if (written := parts["offset"]).null_count() == len(written):
        return to_stamps(wall, None), None
    if written.has_nulls():
        bare = text.filter(written.is_null())[0]
        raise MeterpressError(f"{source}: the stamp {bare!r} has no UTC offset, but others do")
    digits = written.str.replace_all(r"\D", "").str.pad_end(4, "0").cast(pl.Int64)
    sign = 1 - 2 * written.str.contains("-", literal=True).cast(pl.Int64)
    offsets = (digits // 100 * 60 + digits % 100) * sign * 60 * SECOND
    return to_stamps(wall - offsets, "UTC"), int(offsets.to_numpy().min())


def _refuse_unread(text: pl.Series, read: pl.Series, source: str) -> None:
    if read.has_nulls():
        example = text.filter(read.is_null())[0]
        numeric = re.fullmatch(r"[\d.]+", example)
        hint = "; for such numbers, pass --dates unix or excel" if numeric else ""
        raise MeterpressError(f"{source}: {example!r} is not a stamp like 2024-01-31 13:45{hint}")


def _days(dates: pl.Series, order: str | None, source: str) -> pl.Series:
    """Dates of one spelling must all read in one order, and no other order may read them too."""
    words = (
        dates.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
        .str.replace(r"(\d)(?:st|nd|rd|th)", "$1")
        .str.replace(r"([A-Za-z]{3})[A-Za-z]*", " $1 ")
        .str.replace_all(r"[-./,\s]+", " ")
        .str.strip_chars()
    )
    spellings = dates.str.replace_all(r"\d{4,}", "Y").str.replace_all(r"\d+", "0")
    spellings = spellings.str.replace_all(r"[a-zA-Z]{3,}", "b").str.replace_all(r"st|nd|rd|th", "")
    days = pl.Series(dates.name, [None] * len(dates), pl.Date)
    for spelling in spellings.unique().sort():
        rows = (spellings == spelling).arg_true()
        fields = {"m": "%b" if "b" in spelling else "%m", "y": "%Y" if "Y" in spelling else "%y"}
        read = [
            words[rows].str.to_date(_ORDERS[each].format(**fields), strict=False)
            for each in _orders(spelling, order)
        ]
        whole = [each for each in read if not each.has_nulls()]
        for other in whole[1:]:
            if (differ := whole[0] != other).any():
                raise MeterpressError(
                    f"{source}: {dates[rows].filter(differ)[0]!r} could have the day or the month "
                    "first; say which with --dates dmy, mdy or ymd"
                )
        days.scatter(rows, min(read, key=pl.Series.null_count))
    return days


def _orders(spelling: str, given: str | None) -> list[str]:
    if spelling.startswith("Y"):
        return ["ymd"]
    if "b" in spelling:
        return ["mdy" if spelling.startswith("b") else "dmy"]
    if given and not (given == "ymd" and "Y" in spelling):
        return [given]
    if "." in spelling:
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if spelling == "0-0-0" else ["dmy", "mdy"]
