"""A sheet in any layout to raw rows."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

import numpy as np
import polars as pl

from meterpress.readings import units
from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.cells import NotANumber, as_ids, as_numbers, as_text, cleaned
from meterpress.readings.formats.dates import has_date, parse_stamps
from meterpress.readings.formats.headers import plain
from meterpress.readings.formats.layout import (
    CHANNELS,
    METERS,
    SLOTS,
    STAMPS,
    Layout,
    direction_of,
    layout_of,
)
from meterpress.readings.formats.sheets import Sheet
from meterpress.readings.ids import categories_of, new_categories, repeated
from meterpress.readings.options import Reading


@dataclass(frozen=True)
class Stated:
    """What a file says. `rows` has `meter`, `time`, `value`, and any of the other roles."""

    rows: pl.DataFrame
    layout: str
    offset: int | None = None
    """Of standard time, for stamps in UTC."""
    unit: str | None = None
    """Of rows without their own."""
    marks: int | None = None
    ignored: tuple[str, ...] = ()


def read_sheet(sheet: Sheet, reading: Reading) -> Stated:
    layout, source = layout_of(sheet, reading), sheet.source
    values = {f"value{n}": at for n, at in enumerate(layout.values)}
    cells = sheet.read(layout.roles | values, values if reading.decimal != "," else ())
    cells = _without_other_rows(cells, sheet, layout)
    names = pl.Series([sheet.names[at] for at in layout.values], dtype=pl.String)
    # An id such as W_12 is one word, and names no unit.
    worded = (n if layout.shape != METERS or re.search(r"[ (\[]", n) else "" for n in names)
    stated = list(map(units.unit_in, worded))

    rows = cells.select(list(layout.roles))
    if "meter" in rows.columns:
        rows = rows.with_columns(as_ids(rows["meter"], source, sheet.header is not None))
    rows = rows.with_columns(as_text(rows[n]) for n in ("channel", "unit", "quality") if n in rows)
    offset = None
    if layout.shape != STAMPS:
        times, offset = parse_stamps(_stamps(rows, source), layout.dates, source)
        rows = rows.drop("date", strict=False).with_columns(time=times)
    rows, column = _stacked(rows, cells.select(list(values)))

    if layout.shape == STAMPS:
        times, offset = parse_stamps(names, layout.dates, source)
        rows = rows.with_columns(time=times.gather(column))
    elif layout.shape == SLOTS:
        slots = pl.Series(layout.slots).cast(pl.Duration("us")).gather(column)
        rows = rows.with_columns(pl.col("time") + slots)
    elif layout.shape == METERS:
        ids = [units.without_unit(n) if unit else n for n, unit in zip(names, stated, strict=True)]
        rows = rows.with_columns(as_ids(pl.Series("meter", ids), source).gather(column))
    elif layout.shape == CHANNELS:
        rows = rows.with_columns(channel=names.gather(column))
    if "meter" not in rows.columns:
        given = reading.meter_id or _in_title(sheet, "meter") or _in_path(source) or sheet.stem
        rows = rows.with_columns(repeated(given, len(rows), "meter"))
    rows = rows.with_columns(value=_values(rows, reading, source))

    if "unit" not in rows.columns and len(set(stated)) > 1:
        rows = rows.with_columns(unit=pl.Series(stated, dtype=pl.String).gather(column))
    if "channel" in rows.columns and (
        layout.shape == CHANNELS or plain(sheet.names[layout.roles["channel"]]) != "channel"
    ):
        rows = _registers(rows)
    used = {*layout.roles.values(), *layout.values}
    return Stated(
        rows,
        layout.shape + f" ({layout.export})" * bool(layout.export),
        offset,
        stated[0] if len(set(stated)) == 1 and stated[0] else _in_title(sheet, "unit"),
        layout.marks,
        tuple(name for at, name in enumerate(sheet.names) if at not in used and name),
    )


def _without_other_rows(cells: pl.DataFrame, sheet: Sheet, layout: Layout) -> pl.DataFrame:
    """Without empty rows, a repeated header, a row of units and a row of totals."""
    keys = [name for name in ("meter", "date", "time") if name in cells.columns]
    if not (stamps := [name for name in keys if name != "meter"]):
        return cells.filter(~pl.all_horizontal(pl.all().is_null()))
    worded = [name for name in cells.columns if isinstance(cells[name].dtype, pl.Categorical)]
    if not any(
        cells[name].has_nulls()
        or (name in worded and not categories_of(cells[name]).str.contains(r"\d").all())
        for name in stamps
    ):
        return cells
    text = {name: pl.col(name).cast(pl.String).str.strip_chars(' ":') for name in cells.columns}
    digits = {name: each.str.contains(r"\d").fill_null(False) for name, each in text.items()}
    heading = text[stamps[0]] == sheet.names[layout.roles[stamps[0]]]
    summed = pl.any_horizontal(text[name].str.to_lowercase().is_in(words.TOTALS) for name in keys)
    empty = ~pl.any_horizontal(each for name, each in digits.items() if name not in layout.roles)
    undated = ~pl.any_horizontal(digits[name] for name in stamps)
    kept = cells.filter(~(undated & (heading | summed | empty)).fill_null(False))
    # Fresh categories leave out those that only the dropped rows had.
    return kept.with_columns(kept[name].cast(pl.String).cast(new_categories()) for name in worded)


def _stamps(rows: pl.DataFrame, source: str) -> pl.Series:
    """A time of day joins its date; a whole stamp needs none."""
    stamps = rows["time" if "time" in rows.columns else "date"]
    if "date" in rows.columns and "time" in rows.columns:
        clock = as_text(stamps)
        if not any(map(has_date, clock.drop_nulls()[:1])):
            date = as_text(rows["date"]).str.replace(r"[ T]00:00(:00[.0]*)?$", "")
            # A range of times, as in 00:00-00:15, is stamped with its start.
            clock = clock.str.replace(r"^(\d+:\d\d)(?: ?- |-|\u2013| to )\d+:\d\d$", "$1")
            stamps = date + " " + clock
    if stamps.has_nulls():
        meter = (
            f" of meter {rows['meter'].filter(stamps.is_null())[0]!r}" if "meter" in rows else ""
        )
        raise MeterpressError(f"{source}: a row{meter} has no time")
    return stamps


def _stacked(rows: pl.DataFrame, values: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray]:
    """One row a cell of `values`, column after column, and each one's column."""
    if values.width == 1:
        return rows.with_columns(value=values.to_series()), np.zeros(len(rows), np.uint32)
    numeric = all(each.is_numeric() or each == pl.Null for each in values.dtypes)
    cells = pl.concat(each.cast(pl.Float64 if numeric else pl.String) for each in values)
    column, row = np.divmod(np.arange(len(cells), dtype=np.uint32), max(len(rows), 1))
    return rows[row].with_columns(value=cells), column


def _values(rows: pl.DataFrame, reading: Reading, source: str) -> pl.Series:
    if rows["meter"].has_nulls():
        time = rows["time"].filter(rows["meter"].is_null())[0]
        raise MeterpressError(f"{source}: the row at {time} has no meter")
    try:
        return as_numbers(rows["value"], reading.decimal, source)
    except NotANumber as error:
        cell = str(error)
        meter, time = rows.filter(pl.col("value") == cell)["meter", "time"].row(0)
        raise MeterpressError(
            f"{source}: {cell.strip()!r} of meter {meter!r} at {time} is not a number"
        ) from None


def _registers(rows: pl.DataFrame) -> pl.DataFrame:
    """Names of a direction become that channel, whose tariffs are its registers."""
    names = rows["channel"].drop_nulls().unique().to_list()
    channels, tariffs = {}, {}
    for name in names:
        own = plain(units.without_unit(name)).split()
        tariffs[name] = " ".join(word for word in own if word in words.TARIFFS)
        direction, spare = direction_of(name), {"active", "interval", "energy", *words.TARIFFS}
        simple = direction and set(own) - spare <= set(words.DIRECTIONS[direction])
        channels[name] = direction if simple else units.without_unit(name) or name
        tariffs[name] *= bool(simple)
    # A register without a tariff is already the sum of those with one.
    whole = {channels[name] for name in names if not tariffs[name]}
    channels |= {
        n: f"{channels[n]} {tariffs[n]}" for n in names if tariffs[n] and channels[n] in whole
    }
    channel, stated = pl.col("channel"), {name: units.unit_in(name) for name in names}
    if "unit" not in rows.columns and any(stated.values()):
        rows = rows.with_columns(unit=channel.replace_strict(stated, default=None))
    if any(tariffs.values()):
        rows = rows.with_columns(register=channel.replace_strict(tariffs, default=None))
    return rows.with_columns(channel.replace(channels))


def _in_title(sheet: Sheet, role: str) -> str | None:
    """What stands under its name in a table above the header, or after it on a line."""
    title = sheet.header.title if sheet.header else []
    lines = [[part for cell in line for part in cell.split(": ", 1)] for line in title]
    for line, below in zip(lines, [*lines[1:], []], strict=False):
        for at, cell in enumerate(line):
            if plain(cell) in words.NAMES[role]:
                pair = sum(map(bool, line)) == 2 and at == 0
                if found := (line[1:2] if pair else below[at : at + 1]):
                    return cleaned(pl.Series(found))[0]
    return None


def _in_path(source: str) -> str | None:
    """As in a folder that is partitioned by meter."""
    found = re.search(r"(?:^|[/\\])meter=([^/\\]+)[/\\]", source)
    return unquote(found[1]) if found else None
