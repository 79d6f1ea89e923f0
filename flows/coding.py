"""The `compress` and `decompress` jobs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meterpress.codec import sketch as sketches
from meterpress.codec.archive import Archive, is_archive, read_archive, write_archive
from meterpress.codec.frames import BadFrame
from meterpress.codec.packets import read_packets
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.columns import Source, is_parquet, name_of
from meterpress.readings.errors import MeterpressError
from meterpress.readings.gridding import to_windows
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.table import Table
from meterpress.readings.windows import Windows
from meterpress.readings.writer import check_extension, write_table

_READINGS_A_PART = 1 << 21


def compress(
    data: Source,
    model: Model | PathLike,
    output: PathLike,
    *,
    sketch: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """Write an archive of one frame a window. Sketches are lossy, so `sketch` must ask for them."""
    if not sketch:
        raise MeterpressError(
            "sketch frames are the only kind, and they keep each window's total but not its "
            "readings; pass --sketch to accept that"
        )
    check_output(output, data, model)
    loaded, table = load_meter_model(model), Reading(**reading).table(data)
    windows = to_windows(table, loaded.grid, round_values=Reading(**reading).round)
    archive = encode_windows(loaded, windows)
    write_archive(archive, output)
    return {**count_readings(table, windows), **summarise(archive), "archive": str(output)}


def decompress(archive: Source, *, model: Model | PathLike | None = None) -> pl.DataFrame:
    """The readings of an archive, or of a table of packets with their `model`."""
    return pl.concat(_readings(open_archive(archive, model), name_of(archive)))


def decompress_to(
    archive: Source, output: PathLike, *, model: Model | PathLike | None = None
) -> dict[str, Any]:
    """As `decompress`, but written to a file part by part."""
    check_extension(output)
    check_output(output, archive, model)
    opened = open_archive(archive, model)
    rows = write_table(_readings(opened, name_of(archive)), output)
    return {"frames": len(opened.frames), "readings": rows, "table": str(output)}


def summarise(archive: Archive) -> dict[str, Any]:
    sizes = archive.frames.sizes
    return {
        "meters": archive.keys["meter"].n_unique(),
        "frames": len(sizes),
        "frames_with_gap_mask": int((sizes > archive.model.sketch.framing.size).sum()),
        "bytes_a_frame": float(sizes.mean()),
    }


def count_readings(table: Table, windows: Windows) -> dict[str, int]:
    """A row that repeats another exactly is dropped, and counted."""
    present = windows.missing.size - int(np.count_nonzero(windows.missing))
    return {
        "readings": present,
        "repeated_rows": int(table.rows["value"].is_not_nan().sum()) - present,
    }


def encode_windows(model: Model, windows: Windows) -> Archive:
    return Archive(model, windows.keys, sketches.encode(model, windows.counts, windows.missing))


def open_archive(source: Source, model: Model | PathLike | None) -> Archive:
    if model is not None and not is_archive(source):
        return read_packets(source, load_meter_model(model))
    if not isinstance(source, str | Path) or not is_parquet(source):
        raise MeterpressError(f"{name_of(source)} is not an archive; anything else needs --model")
    archive = read_archive(source)
    if model is not None and model_hash(load_meter_model(model)) != model_hash(archive.model):
        raise MeterpressError(
            f"{source} was made with another model, which it holds; leave --model out to use that"
        )
    return archive


def _readings(archive: Archive, source: str) -> Iterator[pl.DataFrame]:
    grid = archive.model.grid
    size = _READINGS_A_PART // grid.length
    for first in range(0, len(archive.frames), size):
        rows = slice(first, first + size)
        try:
            counts, missing = sketches.decode(archive.model, archive.frames.part(rows))
        except BadFrame as bad:
            raise archive.explain(BadFrame(first + bad.row, bad.reason), source) from None
        yield (
            Windows(grid, archive.keys[rows], counts, missing)
            .to_table()
            .with_columns(
                kind=pl.lit("sketch", pl.Enum(["sketch"])), max_error=pl.lit(None, pl.Float64)
            )
        )
