"""A network server's logs, as tables or JSON, to one row for each uplink."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from meterpress.base.errors import CHANNEL_MARK, MeterpressError, some
from meterpress.base.notes import note_names
from meterpress.codec.packets import events
from meterpress.codec.packets.log_fields import (
    FIELDS,
    IDS,
    euis_of,
    from_base64,
    from_hex,
    seconds_of,
)
from meterpress.readings.formats.cells import as_ids, cleaned
from meterpress.readings.formats.contents import Form, NoReadings, form_of, polars_errors
from meterpress.readings.formats.files import (
    METER_INDEX,
    OTHER_INDEX,
    TIME_INDEX,
    Content,
    Piece,
    Source,
    pieces_of,
)
from meterpress.readings.formats.headers import SEPARATORS, plain
from meterpress.readings.formats.sheets import Sheet, parts_of, sheet_of
from meterpress.readings.ids import by_text
from meterpress.readings.raw import Metadata, RawRows

SKIPS = pl.Enum(["other events and empty uplinks skipped", "uplinks on another port skipped"])
# Smaller files are parsed together, since a folder may hold one for each message.
_LARGE_BYTES = 1 << 18
_SHOWN_CHARACTERS, _PLAINLY_A_PACKET = 40, 7
# An unnamed pandas index stands in for a column that the table lacks.
_COLUMNS = FIELDS | {
    "name": [*FIELDS["name"], METER_INDEX, OTHER_INDEX],
    "received": [*FIELDS["received"], TIME_INDEX],
}
_NEEDED = {"a meter": IDS[None], "a time of arrival": ["received"], "a payload": ["payload"]}


def holds_frames(pieces: Sequence[Piece]) -> bool:
    """Whether the first table with payloads has a `start`, as a table of frames does."""
    for piece in pieces:
        if piece.start or (piece.path and form_of(piece.path, piece.source) == Form.JSON):
            continue
        for content in parts_of(piece):
            if content.form in (Form.TEXT, Form.PARQUET) and (sheet := _sheet_of(content)):
                timed = _find(sheet, FIELDS["received"]) is not None
                return _find(sheet, ["start"] if timed else ["start", TIME_INDEX]) is not None
    return False


def holds_uplinks(data: Source) -> bool:
    """Whether its first piece is plainly a log: a reading would be shorter than its payloads."""
    with suppress(MeterpressError):
        for piece in pieces_of(data, _LARGE_BYTES, logs=True)[:1]:
            sizes = read_log({0: piece}, None, None).rows["payload"].drop_nulls().bin.size()
            return 2 * (sizes >= _PLAINLY_A_PACKET).sum() > len(sizes)
    return False


def read_log(pieces: dict[int, Piece], port: int | None, ids: str | None) -> RawRows:
    """The rows of these pieces, by their numbers.

    A row has `meter`, the `device`'s EUI as a hash, `received` in seconds, whether that is `zoned`,
    `channels`, and `payload`. Text that is both hex and base64 has an `other` payload too. A row
    that is not to be decoded has a `skip` or a `fault`. It is on a `line` of a `piece`, or of the
    packed file in it whose name adds `member`.
    """
    tables, skipped = [], []
    objects: list[tuple[int, str, int, str | None]] = []
    for number, piece in pieces.items():
        for content in parts_of(piece):
            member, data = content.source.removeprefix(piece.source), content.data
            if content.form != Form.JSON:
                try:
                    table = _read_table(content)
                except NoReadings:
                    if not (piece.in_folder or member):
                        raise
                    skipped.append(content.source)
                    continue
            else:
                assert isinstance(data, bytes)
                lines = events.read_lines(data) if len(data) > _LARGE_BYTES else None
                if lines is None:
                    objects += [(number, member, *each) for each in events.objects_in(data)]
                    continue
                table = lines
            tables.append(table.with_columns(piece=pl.lit(number, pl.Int64), member=pl.lit(member)))
    if objects:
        places = pl.DataFrame([n[:3] for n in objects], ["piece", "member", "line"], orient="row")
        tables.append(events.read_objects([each[3] for each in objects]).hstack(places))
    source = next(iter(pieces.values())).source
    rows = _uplinks(pl.concat([_no_rows(), *tables], how="diagonal"), port, ids, source)
    return RawRows(rows, Metadata(source, None, notes=note_names("files skipped", skipped)))


def _no_rows() -> pl.DataFrame:
    others = {"piece": pl.Int64, "line": pl.Int64, "broken": pl.Boolean, "tabular": pl.Boolean}
    return pl.DataFrame(schema=dict.fromkeys([*FIELDS, "member"], pl.String) | others)


def _key(name: str) -> str:
    """Flattened JSON has names such as uplink_message.f_port."""
    return plain(name.rpartition(".")[2]).replace(" ", "")


def _find(sheet: Sheet, names: Sequence[str]) -> int | None:
    keys = list(map(_key, sheet.names))
    return next((keys.index(key) for key in map(_key, names) if key in keys), None)


def _sheet_of(content: Content) -> Sheet | None:
    """The header is the first line that names a payload, whatever the rows under it are like."""
    wanted, row = set(map(_key, FIELDS["payload"])), None
    if content.form == Form.TEXT:
        lines = content.head[: 1 << 20].decode(errors="replace").splitlines()
        cells = (re.split(f"[{SEPARATORS}]", line) for line in lines)
        named = (n for n, own in enumerate(cells, 1) if own[1:] and wanted & set(map(_key, own)))
        if (row := next(named, None)) is None:
            return None
    sheet = sheet_of(content, [name for names in FIELDS.values() for name in names], row)
    if sheet.header and row:
        sheet = replace(sheet, header=replace(sheet.header, lines=row))
    return sheet if _find(sheet, FIELDS["payload"]) is not None else None


def _read_table(content: Content) -> pl.DataFrame:
    sheet = _sheet_of(content) if content.form in (Form.TEXT, Form.PARQUET) else None
    places = {field: _find(sheet, names) if sheet else None for field, names in _COLUMNS.items()}
    found = {field: at for field, at in places.items() if at is not None}
    lacking = [what for what, fields in _NEEDED.items() if not found.keys() & fields]
    if sheet is None or lacking:
        has = f"; it has {some(sheet.names, 8)}" if sheet else ""
        raise NoReadings(
            f"{content.source} has no column for {lacking[-1]}{has}. A log of packets is JSON, or "
            "a table of meter, received and payload; a table of frames has start for received"
        )
    rows = sheet.read_loosely(found)
    for field in found.keys() & IDS[None]:
        if rows[field].dtype.is_float():
            rows = rows.with_columns(as_ids(rows[field], sheet.source))
    before = sheet.header.lines if sheet.header and not sheet.continues else 0
    with polars_errors(sheet.source):
        rows = rows.with_columns(cs.binary().bin.encode("hex")).cast(pl.String)
    rows = pl.DataFrame([_cleaned(each) for each in rows])
    # Files that were joined repeat their header.
    header = pl.col("payload").eq_missing(sheet.names[found["payload"]])
    return rows.with_columns(line=before + 1 + pl.int_range(pl.len()), tabular=pl.lit(True)).filter(
        pl.any_horizontal(pl.col(*found).is_not_null()), ~header
    )


def _cleaned(cells: pl.Series) -> pl.Series:
    untidy = cells.str.contains(r"^(?:[\s='\"]|$)").any() or cells.str.contains(r"\s$").any()
    return cleaned(cells) if untidy else cells


def _uplinks(fields: pl.DataFrame, port: int | None, ids: str | None, source: str) -> pl.DataFrame:
    fields, text = fields.rechunk(), pl.col("payload")
    fields = fields.with_columns(pl.col(*FIELDS).replace("", None))
    euis = by_text(fields["eui"], euis_of)
    seconds, zoned = seconds_of(fields["received"])
    fields = fields.with_columns(
        eui=euis.str.to_lowercase() if ids == "eui" else euis,
        seconds=seconds,
        zoned=zoned,
        port=pl.col("port").cast(pl.Float64, strict=False),
        hex=from_hex(text),
        base64=from_base64(text),
    )
    meter, payload = pl.coalesce(IDS[ids]), pl.coalesce("hex", "base64")
    # A table's row that has neither a time nor a payload was cut short.
    untimed = pl.col("tabular") & pl.col("seconds").is_null()
    cut_short = (pl.col("broken") | untimed).fill_null(False)
    empty = (text.is_null() | (payload == b"") | (pl.col("port") == 0)) & ~cut_short
    elsewhere = pl.lit(False) if port is None else pl.col("port") != port
    other_event, other_port = (pl.lit(each, SKIPS) for each in SKIPS.categories)
    fields = fields.with_columns(
        meter=pl.when(~meter.str.contains(CHANNEL_MARK, literal=True)).then(meter),
        bytes=payload,
        skip=pl.when(empty).then(other_event).when(elsewhere).then(other_port),
    )
    lacking = pl.any_horizontal(pl.col("meter", "seconds", "bytes").is_null())
    bad = fields.with_row_index().filter(lacking, pl.col("skip").is_null())
    faults = pl.repeat(None, len(fields), dtype=pl.String, eager=True)
    return fields.select(
        *("piece", "member", "line", "zoned", "channels", "skip"),
        meter=as_ids(fields["meter"].fill_null(""), source, written=False),
        device=by_text(euis, lambda each: each.str.to_lowercase().hash()),
        received="seconds",
        payload="bytes",
        other=pl.when(pl.col("hex").is_not_null()).then("base64"),
        fault=faults.scatter(bad["index"], bad.select(_fault()).to_series()),
    )


def _fault() -> pl.Expr:
    def quoting(message: str, field: str) -> pl.Expr:
        shown = pl.col(field).str.head(_SHOWN_CHARACTERS).str.replace_all(r"\p{C}", "?")
        return pl.format(message, shown)

    return (
        pl.when("broken")
        .then(pl.lit("is not a whole JSON object; mend or delete it"))
        .when(pl.col("meter").is_null())
        .then(pl.lit("names no meter; add its id"))
        .when(pl.col("received").is_null())
        .then(pl.lit("has no time of arrival; add one, which may be up to a month late"))
        .when(pl.col("seconds").is_null())
        .then(quoting("has the time '{}'; write it in ISO 8601 or as Unix time", "received"))
        .otherwise(quoting("has the payload '{}'; write it in hex or base64", "payload"))
    )
