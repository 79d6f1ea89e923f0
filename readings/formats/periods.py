"""A sheet's stamps, and the lengths that its ends, periods, durations or numbered hours state."""

import re
from contextlib import suppress

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import DAY, SECOND, zone_of
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.cells import as_text
from meterpress.readings.formats.clock_changes import true_periods
from meterpress.readings.formats.dates import CLOCK, clock_microseconds, has_date, parse_stamps
from meterpress.readings.formats.headers import plain
from meterpress.readings.formats.layout import SLOTS_A_DAY, Layout
from meterpress.readings.formats.sheets import Sheet
from meterpress.readings.ids import by_text
from meterpress.readings.options import ReadOptions
from meterpress.readings.raw import END

_MINUTE, _HOUR = 60 * SECOND, 3600 * SECOND
_UNTIL_CLOCK = r"(.*?\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm]|Z| ?[+-]\d\d:?\d\d)??)"
_PERIOD = rf"^{_UNTIL_CLOCK}(?:\s+(?:to|until|bis|tot)\s+|\s*[\u2013\u2014/]\s*|\s*-\s+)(\w.*\d.*)$"
_HYPHENATED = rf"^{_UNTIL_CLOCK}\s*-(\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?)$"
_UTC = re.compile(
    r"(?i)(?:(?<![a-z])|(?-i:(?=U)))(?:utc|gmt)(?![a-z])(?: ?([+-])(\d\d?):?(\d\d)?)?"
)
_LENGTHS = {"s": SECOND, "m": _MINUTE, "h": _HOUR, "d": DAY}


def read_times(
    rows: pl.DataFrame, sheet: Sheet, layout: Layout, reading: ReadOptions
) -> tuple[pl.DataFrame, int | None]:
    """Rows with `time` and maybe `length`, and the least UTC offset that the file writes.

    Numbered intervals have their day as `time`, and their distance from its start as `slot`. This
    updates the `layout`'s edge, and takes from it the roles of columns that turn out unreadable.
    """
    source = sheet.source
    if "time" not in rows.columns:
        rows = rows.rename({"date": "time"})
    rows = _split_periods(rows, layout)
    first = as_text(rows["time"].head(1)).drop_nulls()
    if "date" in rows.columns and not any(map(has_date, first)):
        rows = _with_date(rows, sheet, layout, reading)
    times, offset = parse_stamps(rows["time"], layout.dates, source)
    rows = rows.with_columns(time=times)
    if zone_of(times) is None and (stated := _offset_in_header(sheet, layout)) is not None:
        offset = stated

    if "end" in rows.columns:
        with suppress(*() if "end" in (reading.column or ()) else (MeterpressError,)):
            lengths = _until_ends(rows, layout.dates, source)
            rows, layout.edge = rows.with_columns(length=lengths), None
    if "length" not in rows.columns:
        layout.roles = {n: at for n, at in layout.roles.items() if n not in ("end", "end_date")}
    elif "end" in rows.columns:
        if offset is None and not zone_of(times):
            rows = true_periods(rows, reading.timezone)
        rows = rows.with_columns(pl.when(pl.col("length") > 0).then("length"))
    if offset is not None and not zone_of(times):
        shift = rows["slot"] if "slot" in rows.columns else 0
        instants = (pl.col("time").to_physical() + shift - offset).cast(pl.Datetime("us", "UTC"))
        rows = rows.with_columns(instants).drop("slot", strict=False)
    return rows.drop("date", "end", "end_date", strict=False), offset


def _split_periods(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """A cell such as 00:00-00:15 is a start and an end."""
    if not isinstance(rows["time"].dtype, pl.Categorical | pl.String) or rows.is_empty():
        return rows
    first = as_text(rows["time"].head(200))
    # After a date, -05:00 is an offset, unless it keeps changing.
    is_range = not has_date(first[0]) or first.str.extract(_HYPHENATED, 2).n_unique() > 2
    for pattern in (_PERIOD, _HYPHENATED) if is_range else (_PERIOD,):
        if re.match(pattern, first[0]):
            cells = as_text(rows["time"])
            start, end = (cells.str.extract(pattern, group) for group in (1, 2))
            layout.edge = None
            return rows.with_columns(time=start.fill_null(cells), end=end)
    return rows


def _with_date(
    rows: pl.DataFrame, sheet: Sheet, layout: Layout, reading: ReadOptions
) -> pl.DataFrame:
    """`time` is a time of day, or numbers the day's intervals."""
    clock, date = as_text(rows["time"]), _dates(rows["date"])
    numbers = by_text(clock, lambda text: text.str.extract(r"^(\d{1,4})(?:\.0)?$").cast(pl.Int64))
    if len(numbers) and not numbers.has_nulls():
        if numbers.to_numpy().max() <= max(SLOTS_A_DAY):
            step, first = _numbering(numbers, sheet, layout, reading)
            layout.edge = None
            slots = (numbers - first) * step
            return rows.with_columns(time=date, slot=slots, length=pl.lit(step, pl.Int64))
        clock = numbers.cast(pl.String).str.zfill(4).str.replace(r"(\d\d)$", ":$1")
    return rows.with_columns(time=date + " " + clock)


def _dates(column: pl.Series) -> pl.Series:
    return by_text(as_text(column), lambda text: text.str.replace(r"[ T]00:00(:00[.0]*)?$", ""))


def _numbering(
    numbers: pl.Series, sheet: Sheet, layout: Layout, reading: ReadOptions
) -> tuple[int, int]:
    """The length of a numbered interval, and the number of the day's first."""
    name, known = sheet.names[layout.roles["time"]], numbers.drop_nulls().to_numpy()
    lowest, highest = int(known.min()), int(known.max())
    a_day = SLOTS_A_DAY.get(highest + (lowest == 0))
    if plain(name) in words.HOURS and highest <= 25:
        a_day = 24
    given = lengths_of(pl.Series([reading.interval], dtype=pl.String))[0]
    if not given and not a_day:
        raise MeterpressError(
            f"{sheet.source}: {name!r} numbers intervals up to {highest}, which is no whole day; "
            "give their length with --interval"
        )
    step = given or DAY // (a_day or 1)
    if reading.stamps:
        # Numbers that run from 1 to 24 count the hours, whichever end they are said to mark.
        return step, int(lowest > 0 and (reading.stamps == "end" or highest * step >= DAY))
    if lowest > 1 and highest * step < DAY and layout.edge != END:
        raise MeterpressError(
            f"{sheet.source}: it is unclear whether {name!r} counts from 0 or from 1; pass "
            "--stamps start for 0, or --stamps end for 1"
        )
    return step, int(lowest > 0)


def _offset_in_header(sheet: Sheet, layout: Layout) -> int | None:
    """The UTC offset in a column name such as Time (UTC) or Date GMT+1."""
    lines = [sheet.names, *(sheet.header.subtitles if sheet.header else [])]
    places = [layout.roles[role] for role in ("time", "date") if role in layout.roles]
    found = _UTC.search(" ".join(cell for at in places for line in lines for cell in line[at:][:1]))
    if not found:
        return None
    minutes = int(found[2] or 0) * 60 + int(found[3] or 0)
    return minutes * _MINUTE * (-1 if found[1] == "-" else 1)


def _until_ends(rows: pl.DataFrame, dates: str | None, source: str) -> pl.Series:
    starts, ends = rows["time"], rows["end"]
    first = as_text(ends.drop_nulls().head(1))
    undated = dates not in ("unix", "excel") and not any(map(has_date, first.drop_nulls()))
    if undated and "end_date" in rows.columns:
        ends = _dates(rows["end_date"]) + " " + as_text(ends)
    if undated and "end_date" not in rows.columns:
        stops = by_text(as_text(ends), _clocks)
        lengths = (stops - starts.to_physical() + _HOUR - 1) % DAY - _HOUR + 1
    else:
        stops, _ = parse_stamps(ends, dates, source)
        lengths = stops.to_physical() - starts.to_physical()
    if bool(zone_of(starts)) != bool(zone_of(stops)):
        raise MeterpressError(f"{source}: either its starts or its ends lack a UTC offset")
    # An end such as 00:14 or 00:14:59 is the interval's last minute or second.
    length = pl.col("length")
    nearly_whole = (length > 30 * SECOND) & (-length % _MINUTE <= SECOND)
    whole = pl.when(nearly_whole).then(length + -length % _MINUTE).otherwise(length)
    inclusive = ((length + _MINUTE) % (5 * _MINUTE) == 0).mean() > 0.5
    return lengths.alias("length").to_frame().select(whole + inclusive * _MINUTE).to_series()


def _clocks(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(rf"^{CLOCK}$").struct.unnest()
    return clock_microseconds(parts).set(parts["hour"].is_null(), None)


def lengths_of(text: pl.Series) -> pl.Series:
    """Microseconds of durations such as 15min, 1 hour or PT30M; null for anything else."""
    found = text.str.to_lowercase().str.extract_groups(
        r"^(?:pt?)?(\d+(?:\.\d+)?) ?([smhd])(?:ec|in|r|our|ay)?[a-z]*$"
    )
    count, unit = found.struct.unnest()
    if (months := text.str.contains(r"(?i)mo|ms|^p\d+m")).any():
        unit = unit.set(months.fill_null(False), None)
    sizes = unit.replace_strict(_LENGTHS, default=None, return_dtype=pl.Int64)
    return (count.cast(pl.Float64) * sizes).round().cast(pl.Int64)


def stated_lengths(cells: pl.Series, name: str, times: pl.Series) -> pl.Series | None:
    """From a column of durations, or None if it holds something else.

    A number whose unit is not stated is in whichever unit makes it the usual step between stamps.
    """
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds()
    if cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64).fill_nan(None)
    else:
        if (worded := by_text(text := as_text(cells), lengths_of)).is_not_null().any():
            return worded
        seconds = by_text(text, _clocks) / SECOND
        numbers = by_text(text, lambda n: n.str.replace(",", ".").cast(pl.Float64, strict=False))
        numbers = numbers.fill_null(seconds)
    named = re.search(r"\b(s|seconds|min|minutes)$", plain(name))
    for size in [_LENGTHS[named[1][0]]] if named else _LENGTHS.values():
        lengths = (numbers * size).round().cast(pl.Int64, strict=False)
        if named or _usual(lengths) == (_usual(times.unique().sort().to_physical().diff()) or 0):
            return lengths.set((lengths <= 0).fill_null(False), None)
    return None


def _usual(lengths: pl.Series) -> object:
    return lengths.drop_nulls().mode().min()
