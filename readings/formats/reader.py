"""The one way from a piece of DATA, in any format, to raw rows."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats import vocabulary
from meterpress.readings.formats.files import Piece, is_nem, is_xml
from meterpress.readings.formats.green_button import read_green_button
from meterpress.readings.formats.nem12 import read_nem12
from meterpress.readings.formats.sheets import sheets_of, text_sheet
from meterpress.readings.formats.tabular import Stated, read_sheet
from meterpress.readings.ids import by_text, new_categories, with_channel
from meterpress.readings.notes import note_names
from meterpress.readings.options import Reading, listed
from meterpress.readings.raw import END, Facts, Raw
from meterpress.readings.stamps import zone_of
from meterpress.readings.units import unit_named
from meterpress.readings.zones import in_zone, standard_offset, zone_named


def read_piece(piece: Piece, reading: Reading) -> Iterator[Raw]:
    """One for each of its sheets or files that has rows."""
    for stated in _stated(piece, reading):
        rows = stated.rows
        if chosen := listed(reading.channel):
            if "channel" not in rows.columns:
                raise MeterpressError(f"{piece.source} has no channels; leave --channel out")
            rows = rows.filter(pl.col("channel").is_in(chosen))
        if len(rows):
            yield _raw(stated, rows, reading, piece.source)


def _stated(piece: Piece, reading: Reading) -> Iterator[Stated]:
    known = [*vocabulary.KNOWN, *(n for names in reading.column.values() for n in listed(names))]
    if not piece.is_text or piece.is_workbook:
        yield from (read_sheet(sheet, reading) for sheet in sheets_of(piece, known))
        return
    for name, head, data in piece.contents():
        if is_xml(head):
            stem = reading.meter_id or Path(name).stem
            yield read_green_button(data, stem, bool(reading.cumulative), piece.source)
        elif is_nem(head):
            yield read_nem12(head, data, bool(reading.timezone), piece.source)
        else:
            yield read_sheet(text_sheet(piece, name, head, data, known), reading)


def _raw(stated: Stated, rows: pl.DataFrame, reading: Reading, source: str) -> Raw:
    rows, units = _with_units(rows, stated.unit, reading.unit, source)
    if channels := "channel" in rows.columns:
        series = with_channel(rows["meter"], rows["channel"]).cast(new_categories())
        rows = rows.with_columns(series).drop("channel")
    if stated.marks:
        rows = rows.with_columns(marks=pl.lit(stated.marks, pl.UInt8))
    if reading.timezone and not zone_of(rows["time"]):
        rows = _in_the_skipped_hour(rows, reading.timezone, stated.marks == END)
    rows = in_zone(rows, reading.timezone, source)
    written = None if reading.timezone else stated.offset
    facts = Facts(
        source,
        zone_of(rows["time"]),
        standard_offset(rows["time"]) if written is None else written,
        units,
        channels,
        "quality" in rows.columns,
        [stated.layout],
        note_names("columns not read", stated.ignored),
    )
    first = ["meter", "time", "value"]
    return Raw(rows.select(*first, pl.exclude(first)), facts)


def _in_the_skipped_hour(rows: pl.DataFrame, zone: str, ends: bool) -> pl.DataFrame:
    """In spring, empty cells there are dropped, and an interval may end as that hour begins."""
    if not ends and not rows["value"].has_nulls():
        return rows
    zone_named(zone)
    distinct, tick = rows["time"].unique(), timedelta(microseconds=1)
    placed, before = (
        each.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for each in (distinct, distinct - tick)
    )
    skipped, time = placed.is_null(), pl.col("time")
    rows = rows.filter(
        ~time.is_in(distinct.filter(skipped).implode()) | pl.col("value").is_not_null()
    )
    edge = skipped & before.is_not_null() & ends
    after = (before.filter(edge) + tick).dt.replace_time_zone(None)
    return rows.with_columns(time.replace(distinct.filter(edge), after)) if edge.any() else rows


def _with_units(
    rows: pl.DataFrame, stated: str | None, given: str | None, source: str
) -> tuple[pl.DataFrame, list[str]]:
    """The column `unit` stays only if there are several."""
    default = unit_named(stated or given or "")
    units = [default]
    if "unit" in rows.columns:
        own = by_text(
            rows["unit"], lambda texts: pl.Series(map(unit_named, texts), dtype=pl.String)
        )
        # An empty cell may come without its unit.
        valued = own.filter(rows["value"].is_not_null()).fill_null(default)
        units = sorted(valued.unique()) or [default]
        rows = rows.with_columns(own.fill_null(default if default in units else units[0]))
        rows = rows.drop(*["unit"] * (len(units) == 1))
    if given and unit_named(given) not in units:
        raise MeterpressError(
            f"{source} states its unit as {units[0]}, not --unit {given}; to convert, pass --to"
        )
    return rows, units
