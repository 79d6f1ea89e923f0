"""Files read as far as their raw rows."""

from dataclasses import replace

import polars as pl

from meterpress.base.errors import CHANNEL_MARK
from meterpress.readings.formats.files import pieces_of
from meterpress.readings.formats.reader import read_piece
from meterpress.readings.options import ReadOptions
from meterpress.readings.raw import RawRows
from meterpress.readings.zones import settle_repeats

MINUTE = 60_000_000


def read(folder, data=None, **options):
    """Of text or bytes, which are saved in `folder`; of a table or path; or of the folder."""
    if isinstance(data, str | bytes):
        (folder / "in.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        data = folder / "in.csv"
    pieces = pieces_of(folder if data is None else data)
    raw = RawRows.gathered(
        [n for piece in pieces for n in read_piece(piece, ReadOptions(**options))], "in"
    )
    return replace(raw, rows=settle_repeats(raw.rows, "in"))


def totals(raw):
    """By meter, or by meter/channel."""
    series = pl.col("meter").cast(pl.String).str.replace(CHANNEL_MARK, "/")
    return dict(raw.rows.group_by(series).agg(pl.col("value").sum()).rows())


def named(raw, what):
    return raw.meta.notes.get(what, {"examples": []})["examples"]
