"""Frames as a network server logs them: a table of meter, start, and payload in hex."""

import polars as pl

from meterpress.codec.archive import Archive
from meterpress.codec.frames import Frames
from meterpress.quant.model import Model
from meterpress.readings.columns import Source, name_of, read_columns
from meterpress.readings.errors import MeterpressError
from meterpress.readings.stamps import read_stamps


def read_packets(packets: Source, model: Model) -> Archive:
    """Sorted by meter and start. A packet that was logged twice counts once."""
    source = name_of(packets)
    rows = read_columns(packets, ["meter", "start", "payload"])
    if rows.is_empty() or rows["meter"].has_nulls():
        raise MeterpressError(f"{source} holds no packets, or one without a meter")
    payload = rows["payload"].fill_null("")
    if payload.dtype != pl.Binary:
        payload = (
            payload.cast(pl.String)
            .str.replace_all(r"^0[xX]|[ :]", "")
            .str.decode("hex", strict=False)
        )
    starts = read_stamps(rows["start"], rows["meter"], None, source).times
    rows = rows.with_columns(pl.col("meter").cast(pl.String), start=starts, payload=payload)
    rows = rows.unique().sort("meter", "start")
    span = pl.duration(microseconds=model.grid.interval * model.grid.length)
    faults = {
        "is not in hex": pl.col("payload").is_null(),
        "overlaps another packet": pl.col("start").diff().over("meter") < span,
    }
    for fault, found in faults.items():
        if not (bad := rows.filter(found)).is_empty():
            meter, start, _ = bad.row(0)
            raise MeterpressError(f"{source}: the packet of meter {meter!r} at {start} {fault}")
    return Archive(model, rows.select("meter", "start"), Frames.of(rows["payload"]))
