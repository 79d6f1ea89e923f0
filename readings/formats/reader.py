"""The one way from a piece of DATA, in any format, to raw rows."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.notes import merge_notes, note, note_names
from meterpress.base.stamps import zone_of
from meterpress.base.units import AMBIGUOUS, unit_named
from meterpress.readings.formats import vocabulary
from meterpress.readings.formats.cells import without_markers
from meterpress.readings.formats.clock_changes import at_the_changes
from meterpress.readings.formats.contents import Form, NoReadings
from meterpress.readings.formats.files import HEAD_LINES, Content, Piece
from meterpress.readings.formats.sheets import parts_of, sheet_of
from meterpress.readings.formats.tabular import MARKED, Stated, read_sheet
from meterpress.readings.ids import by_text, new_categories, with_channel
from meterpress.readings.options import ReadOptions, listed
from meterpress.readings.raw import END, Metadata, RawRows
from meterpress.readings.zones import in_zone, standard_offset

_SKIPPED = "files and sheets skipped"


def read_piece(piece: Piece, reading: ReadOptions) -> Iterator[RawRows]:
    """The rows of each of its sheets or files. A file that the user named must hold readings."""
    refusals, read = [], False
    for content in parts_of(piece, HEAD_LINES + (reading.header_row or 0)):
        try:
            stated = _stated(content, reading)
        except NoReadings as refusal:
            refusals.append(refusal)
            yield RawRows.skipped(content.source, note_names(_SKIPPED, [content.source]))
        else:
            read = True
            yield _raw(stated, reading, content)
    if refusals and not read and not piece.in_folder:
        raise refusals[0]


def _stated(content: Content, reading: ReadOptions) -> Stated:
    if content.form in (Form.XML, Form.NEM):
        from meterpress.readings.formats.green_button import read_green_button
        from meterpress.readings.formats.nem12 import read_nem12

        assert isinstance(content.data, bytes)
        if content.form == Form.XML:
            return read_green_button(content.data, content.stem, reading, content.source)
        return read_nem12(content.head, content.data, bool(reading.timezone), content.source)
    given = [name for names in (reading.column or {}).values() for name in listed(names)]
    return read_sheet(sheet_of(content, vocabulary.KNOWN + given, reading.header_row), reading)


def _raw(stated: Stated, reading: ReadOptions, content: Content) -> RawRows:
    rows, source = stated.rows, content.source
    notes = [stated.notes]
    if rows.is_empty() and not content.continues:
        notes.append(note_names(_SKIPPED, [source]))
    if chosen := listed(reading.channel):
        if "channel" not in rows.columns:
            raise MeterpressError(f"{source} has no channels; leave --channel out")
        others = set(rows["channel"].drop_nulls().unique()) - set(chosen)
        notes.append(note_names("channels not chosen", sorted(others)))
        rows = rows.filter(pl.col("channel").is_in(chosen))
    if rows.is_empty():
        return RawRows.skipped(source, merge_notes(notes))
    if markers := listed(reading.missing):
        values = without_markers(rows["value"], markers)
        notes.append(note(MARKED, values.null_count() - rows["value"].null_count()))
        rows = rows.with_columns(values)

    rows, units = _with_units(rows, stated.unit, reading.unit, source)
    if channels := "channel" in rows.columns:
        series = with_channel(rows["meter"], rows["channel"]).cast(new_categories())
        rows = rows.with_columns(series).drop("channel")
    if stated.edge:
        rows = rows.with_columns(edge=pl.lit(stated.edge, pl.UInt8))
    if reading.timezone and not zone_of(rows["time"]):
        before = len(rows)
        rows = at_the_changes(rows, reading.timezone, stated.edge == END)
        dropped = before - len(rows)
        notes.append(note("zeros and empty cells in the hour that clocks skip dropped", dropped))
    rows = in_zone(rows, reading.timezone, source)
    written = None if reading.timezone else stated.offset
    offset = standard_offset(rows["time"]) if written is None else written
    meta = Metadata(source, zone_of(rows["time"]), offset, units, channels, "quality" in rows)
    meta = replace(meta, layouts=[stated.layout], notes=merge_notes(notes))
    meta = replace(meta, gap_totals="gap_total" in rows.columns)
    first = ["meter", "time", "value"]
    return RawRows(rows.select(*first, pl.exclude(first)), meta)


def _with_units(
    rows: pl.DataFrame, stated: str | None, given: str | None, source: str
) -> tuple[pl.DataFrame, list[str]]:
    """The column `unit` stays only if there are several."""

    def named(text: str) -> str:
        if text not in AMBIGUOUS:
            return unit_named(text)
        if not given or given.lower() != text:
            milli, mega = (prefix + "W" + text[2:] for prefix in "mM")
            raise MeterpressError(
                f"{source}: {text!r} could be milli or mega; pass --unit {milli} or --unit {mega}"
            )
        return unit_named(given)

    default = named(stated) if stated else unit_named(given or "")
    units = [default]
    if "unit" in rows.columns:
        own = by_text(rows["unit"], lambda texts: pl.Series(map(named, texts), dtype=pl.String))
        # An empty cell may come without its unit.
        valued = own.filter(rows["value"].is_not_null()).fill_null(default)
        units = sorted(valued.unique()) or [default]
        rows = rows.with_columns(own.fill_null(default if default in units else units[0]))
        rows = rows.drop("unit") if len(units) == 1 else rows
    if given and unit_named(given) not in units:
        raise MeterpressError(
            f"{source} states its unit as {units[0]}, not --unit {given}; to convert, pass --to"
        )
    return rows, units
