"""Tables of labels and of frames: named columns beside a meter and a window's start."""

from collections.abc import Sequence

import polars as pl

from meterpress.base.errors import MeterpressError, some
from meterpress.readings.formats.cells import as_ids, as_text
from meterpress.readings.formats.dates import parse_stamps
from meterpress.readings.formats.files import METER_INDEX, OTHER_INDEX, TIME_INDEX, Piece
from meterpress.readings.formats.headers import plain
from meterpress.readings.formats.sheets import sheets_of
from meterpress.readings.zones import in_zone, settle_repeats

# An unnamed pandas index stands in for a column that the table lacks.
_INDEXES = {"meter": [METER_INDEX, OTHER_INDEX], "start": [TIME_INDEX]}


def read_columns(
    piece: Piece, required: Sequence[str], optional: Sequence[str] = ()
) -> pl.DataFrame:
    """The named columns, in any letter case. All but time stamps and bytes are read as text."""
    wanted, tables = [*required, *optional], []
    for sheet in sheets_of(piece, wanted):
        places = {name: sheet.find([name, *_INDEXES.get(name, [])]) for name in wanted}
        found = {name: at for name, at in places.items() if at is not None}
        if absent := [name for name in required if name not in found]:
            raise MeterpressError(
                f"{sheet.source} has no column {some(absent)}; it has {some(sheet.names, 8)}"
            )
        rows = sheet.read(found)
        for name in ("meter", "start"):
            if name in found and isinstance(rows[name].dtype, pl.Categorical):
                rows = rows.filter(as_text(rows[name]).str.to_lowercase().ne_missing(plain(name)))
        texts = (each for each in rows if not each.dtype.is_temporal() and each.dtype != pl.Binary)
        rows = rows.with_columns(
            as_ids(each, sheet.source).cast(pl.String) if each.name == "meter" else as_text(each)
            for each in texts
        )
        tables.append(rows.filter(pl.any_horizontal(pl.all().is_not_null())))
    if not tables:
        return pl.DataFrame(schema=dict.fromkeys(required, pl.String))
    return pl.concat(tables, how="diagonal_relaxed")


def read_starts(
    rows: pl.DataFrame, timezone: str | None, dates: str | None, source: str
) -> pl.Series:
    if rows["start"].has_nulls():
        meter = rows.filter(pl.col("start").is_null())["meter"][0]
        raise MeterpressError(f"{source}: a row of meter {meter!r} has no start")
    stamped = rows.select("meter", time=parse_stamps(rows["start"], dates, source)[0])
    return settle_repeats(in_zone(stamped, timezone, source), source)["time"].alias("start")
