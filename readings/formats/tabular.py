"""A sheet in any layout to raw rows."""

import re
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

import numpy as np
import polars as pl

from meterpress.base import units
from meterpress.base.errors import MeterpressError
from meterpress.base.notes import Notes, merge_notes, note, note_names
from meterpress.base.stamps import zone_of
from meterpress.readings.formats import cells as parsing
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.cells import as_ids, as_numbers, as_text, cleaned
from meterpress.readings.formats.clock_changes import numbered_slots
from meterpress.readings.formats.dates import parse_stamps
from meterpress.readings.formats.headers import plain
from meterpress.readings.formats.layout import CHANNELS, METERS, SLOTS, STAMPS, Layout, layout_of
from meterpress.readings.formats.meanings import meaning_of
from meterpress.readings.formats.other_rows import without_other_rows
from meterpress.readings.formats.periods import read_times, stated_lengths
from meterpress.readings.formats.sheets import Sheet
from meterpress.readings.ids import by_text, repeated
from meterpress.readings.options import ReadOptions, listed
from meterpress.readings.provenance import KINDS

MARKED = "values marked as missing"
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Stated:
    """What a file says. Unlike `RawRows`, it has a `channel` column and no zone applied."""

    rows: pl.DataFrame
    layout: str
    offset: int | None = None
    """The UTC offset of standard time, if the time stamps were converted to UTC."""
    unit: str | None = None
    """The unit of rows that state none."""
    edge: int | None = None
    notes: Notes = field(default_factory=dict)


def read_sheet(sheet: Sheet, reading: ReadOptions) -> Stated:
    layout, source = layout_of(sheet, reading), sheet.source
    values = {f"value{n}": at for n, at in enumerate(layout.values)}
    cells = sheet.read(layout.roles | values, values if reading.decimal != "," else ())
    cells, skipped = without_other_rows(cells, sheet, layout, reading)
    names = pl.Series([sheet.names[at] for at in layout.values], dtype=pl.String)
    stated = [_unit_of(sheet, at, layout.shape == METERS) for at in layout.values]

    rows = cells.select(list(layout.roles))
    if "meter" in rows.columns:
        rows = rows.with_columns(as_ids(rows["meter"], source, sheet.header is not None))
    rows = rows.with_columns(as_text(rows[n]) for n in ("channel", "unit", "quality") if n in rows)
    offset = None
    if layout.shape != STAMPS:
        rows, offset = read_times(rows, sheet, layout, reading)
    rows = _with_provenance(_with_delivery(rows, layout), layout, reading)
    rows, column = _stacked(rows, cells.select(list(values)))

    if layout.shape == STAMPS:
        times, offset = parse_stamps(names, layout.dates, source)
        rows = rows.with_columns(time=times.gather(column))
    elif layout.shape == SLOTS:
        rows = _in_slots(rows, layout, column)
    elif layout.shape == METERS:
        ids = [units.without_unit(n) if unit else n for n, unit in zip(names, stated, strict=True)]
        rows = rows.with_columns(as_ids(pl.Series("meter", ids), source).gather(column))
    elif layout.shape == CHANNELS:
        labels = pl.Series(map(sheet.label, layout.values), dtype=pl.String)
        rows = rows.with_columns(channel=labels.gather(column))
    if "meter" not in rows.columns:
        given = reading.meter_id or _in_title(sheet, words.NAMES["meter"]) or _in_path(source)
        rows = rows.with_columns(repeated(given or sheet.stem, len(rows), "meter"))
    rows, unit, marked = _with_values(rows, reading, source)

    if "unit" not in rows.columns and len(set(stated)) > 1:
        rows = rows.with_columns(unit=pl.Series(stated, dtype=pl.String).gather(column))
    is_own = "channel" in layout.roles and plain(sheet.names[layout.roles["channel"]]) == "channel"
    if layout.shape == CHANNELS or ("channel" in rows.columns and not is_own):
        rows = _registers(rows)
    if "slot" in rows.columns and len(rows):
        rows = numbered_slots(rows, rows["length"][0], reading.timezone, source)
    rows = _with_durations(rows, sheet, layout)
    unit = unit or (stated[0] if len(set(stated)) == 1 else None)
    unit = unit or _in_title(sheet, words.BESIDE_VALUES["unit"])
    described = f"{layout.shape} ({layout.export})" if layout.export else layout.shape
    notes = merge_notes([_not_read(sheet, layout), skipped, marked])
    return Stated(rows, described, offset, unit, layout.edge, notes)


def _unit_of(sheet: Sheet, at: int, is_meter: bool) -> str | None:
    """In the column's name, or in a line under it. An id such as W_12 names no unit."""
    name, under = sheet.names[at], sheet.header.subtitles if sheet.header else []
    texts = [name] if not is_meter or re.search(r"[ (\[]", name) else []
    texts += [cell for line in under for cell in line[at:][:1]]
    return next(filter(None, map(units.unit_in, texts)), None)


def _not_read(sheet: Sheet, layout: Layout) -> Notes:
    used = {*layout.roles.values(), *layout.values}
    unread = [
        sheet.label(at)
        for at, name in enumerate(sheet.names)
        if at not in used and (name or sheet.sample.to_series(at).is_not_null().any())
    ]
    notes = note_names("columns not read", unread)
    if sheet.header and not sheet.continues:
        lines = sheet.header.title + sheet.header.subtitles
        titles = [" ".join(filter(None, line))[:80] for line in lines if any(line)]
        notes |= note("title lines skipped", len(titles), titles)
    return notes


def _in_slots(rows: pl.DataFrame, layout: Layout, column: np.ndarray) -> pl.DataFrame:
    slots = pl.Series("slot", layout.slots)
    if len(steps := slots.unique().sort().diff().drop_nulls().unique()) == 1:
        rows = rows.with_columns(length=pl.lit(steps[0], pl.Int64))
    if layout.numbered and not zone_of(rows["time"]):
        return rows.with_columns(slots.gather(column))
    return rows.with_columns(pl.col("time") + slots.cast(pl.Duration("us")).gather(column))


def _with_durations(rows: pl.DataFrame, sheet: Sheet, layout: Layout) -> pl.DataFrame:
    """From a column or from the title lines. Stated ends come first."""
    lengths = None
    if "duration" in rows.columns:
        name = sheet.names[layout.roles["duration"]]
        if (lengths := stated_lengths(rows["duration"], name, rows["time"])) is None:
            del layout.roles["duration"]
        rows = rows.drop("duration")
    elif sheet.header and sheet.header.title:
        for name in words.BESIDE_VALUES["duration"]:
            if lengths is None and (cell := _in_title(sheet, [name])):
                lengths = stated_lengths(pl.Series([cell]), name, rows["time"])
    if lengths is None or "length" in rows.columns:
        return rows
    length = lengths if len(lengths) == len(rows) else pl.lit(lengths[0], pl.Int64)
    return rows.with_columns(length=length)


def _with_delivery(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    if "delivery" not in rows.columns:
        return rows
    with suppress(MeterpressError):
        issued, _ = parse_stamps(rows["delivery"], layout.dates, "")
        return rows.with_columns(issued.to_physical())
    del layout.roles["delivery"]
    return rows.drop("delivery")


def _with_provenance(rows: pl.DataFrame, layout: Layout, reading: ReadOptions) -> pl.DataFrame:
    """Read the columns of `provenance.py`. One with such a name but other content is skipped."""

    def own(name: str, cells: pl.Series) -> pl.Series | None:
        if name in ("max_error", "gap_total"):
            with suppress(MeterpressError):
                return as_numbers(cells, reading.decimal, "").fill_nan(None)
            return None
        meanings = _TRUTHS if name == "estimated" else {n: n for n in KINDS.categories}
        dtype = pl.Boolean() if name == "estimated" else KINDS
        text = by_text(cells, lambda each: cleaned(each).str.to_lowercase())
        if not text.unique().is_in(list(meanings)).all():
            return None
        return text.replace_strict(meanings, default=None, return_dtype=dtype)

    for name in (each for each in words.OWN if each in rows.columns):
        if (read := own(name, rows[name])) is None:
            del layout.roles[name]
        rows = rows.drop(name) if read is None else rows.with_columns(read)
    if "estimated" not in rows.columns:
        return rows
    other = "kind" if "kind" in rows.columns else None
    kind = pl.when("estimated").then(pl.lit("estimated", KINDS)).otherwise(other)
    return rows.with_columns(kind=kind).drop("estimated")


def _stacked(rows: pl.DataFrame, values: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """One row a cell of `values`, column after column, and each one's column."""
    if values.width == 1:
        return rows.with_columns(value=values.to_series()), np.zeros(len(rows), np.uint32)
    numeric = all(each.is_numeric() or each == pl.Null for each in values.dtypes)
    cells = pl.concat(each.cast(pl.Float64 if numeric else pl.String) for each in values)
    column, row = np.divmod(np.arange(len(cells), dtype=np.uint32), max(len(rows), 1))
    return rows[row].with_columns(value=cells), column


def _with_values(
    rows: pl.DataFrame, reading: ReadOptions, source: str
) -> tuple[pl.DataFrame, str | None, Notes]:
    """Also the unit that the cells themselves state, and how many words marked them missing."""
    if rows["meter"].has_nulls():
        time = rows["time"].filter(rows["meter"].is_null())[0]
        raise MeterpressError(
            f"{source}: the row at {time} has no meter; fill the cell in, or name another "
            "--column meter=NAME"
        )
    cells = rows["value"]
    if (markers := listed(reading.missing)) and not cells.dtype.is_numeric():
        cells = parsing.without_markers(cells, markers)
    marked = note(MARKED, cells.null_count() - rows["value"].null_count())
    cells, unit = parsing.split_unit(cells)
    try:
        return rows.with_columns(as_numbers(cells, reading.decimal, source)), unit, marked
    except parsing.NotANumber as error:
        cell = str(error)
        meter, time = rows.filter(cells.cast(pl.String) == cell)["meter", "time"].row(0)
        decimal = "name the --decimal mark, or " if re.fullmatch(r"[\d.,\s+-]+", cell) else ""
        raise MeterpressError(
            f"{source}: {cell.strip()!r} of meter {meter!r} at {time} is not a number; {decimal}"
            f"if it marks a missing reading pass --missing {shlex.quote(cell.strip())}"
        ) from None


def _registers(rows: pl.DataFrame) -> pl.DataFrame:
    """The tariffs of one flow are registers of one channel."""
    meanings = {name: meaning_of(name) for name in rows["channel"].drop_nulls().unique()}
    channels = {name: each.channel for name, each in meanings.items()}
    tariffs = {
        name: each.tariff if channels[name] in (each.flow, "import") else ""
        for name, each in meanings.items()
    }
    # A register without a tariff is already the sum of those with one.
    whole = {channels[name] for name in meanings if not tariffs[name]}
    apart = [name for name in meanings if tariffs[name] and channels[name] in whole]
    channels |= {name: f"{channels[name]} {tariffs[name]}" for name in apart}
    # Import (kWh) and Import (kW) are not the same register.
    uses = Counter((channels[name], tariffs[name]) for name in meanings)
    measures = Counter((channels[n], tariffs[n], each.unit) for n, each in meanings.items())
    for name, each in meanings.items():
        register = channels[name], tariffs[name]
        if uses[register] > measures[*register, each.unit]:
            channels[name] = name
    channel, stated = pl.col("channel"), {name: each.unit for name, each in meanings.items()}
    if "unit" not in rows.columns and any(stated.values()):
        rows = rows.with_columns(unit=channel.replace_strict(stated, default=None))
    if any(tariffs.values()):
        rows = rows.with_columns(register=channel.replace_strict(tariffs, default=None))
    return rows.with_columns(channel.replace(channels))


def _in_title(sheet: Sheet, names: list[str]) -> str | None:
    """What stands under one of these names in a table above the header, or after it on a line."""
    title = sheet.header.title if sheet.header else []
    lines = [[part for cell in line for part in cell.split(": ", 1)] for line in title]
    for line, below in zip(lines, [*lines[1:], []], strict=False):
        for at, cell in enumerate(line):
            if plain(cell) in names:
                pair = sum(map(bool, line)) == 2 and at == 0
                if found := (line[1:2] if pair else below[at : at + 1]):
                    return cleaned(pl.Series(found))[0]
    return None


def _in_path(source: str) -> str | None:
    """As in a folder that is partitioned by meter."""
    found = re.search(r"(?:^|[/\\])meter=([^/\\]+)[/\\]", source)
    return unquote(found[1]) if found else None
