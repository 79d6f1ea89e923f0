"""The `compress` job."""

import math
from typing import Any

import numpy as np

from meterpress.codec.archive import Archive, write_archive
from meterpress.codec.coding import check_kind, encode, has_gaps
from meterpress.codec.exact.plan import LARGEST_BOUND
from meterpress.codec.frames import BadFrame
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.columns import Source
from meterpress.readings.errors import MeterpressError
from meterpress.readings.gridding import to_windows
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.table import Table
from meterpress.readings.windows import Grid, Windows


def compress(
    data: Source,
    model: Model | PathLike,
    output: PathLike,
    *,
    max_error: float | None = None,
    max_bytes: int | None = None,
    sketch: bool = False,
    exact_totals: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write an archive of one frame a window: exact, unless one of the first three options is given.

    `max_error` is in the readings' unit.
    """
    check_output(output, data, model)
    loaded, reading = load_meter_model(model), Reading(**options)
    check_kind(loaded, max_error, max_bytes, sketch)
    if reading.round and max_error:
        # Rounding has already moved a reading by up to half a count.
        max_error = max(max_error - loaded.grid.resolution / 2, 0)
    table = reading.table(data)
    windows = to_windows(table, loaded.grid, round_values=reading.round)
    bound = None if max_error is None else in_counts(max_error, loaded.grid)
    kind = {
        "max_error": bound,
        "max_bytes": max_bytes,
        "sketch": sketch,
        "exact_totals": exact_totals,
    }
    archive = encode_windows(loaded, windows, table.source, **kind)
    write_archive(archive, output)
    over = (
        {}
        if max_bytes is None
        else {"frames_over_max_bytes": int((archive.frames.sizes > max_bytes).sum())}
    )
    return {**count_readings(table, windows), **summarise(archive), **over, "archive": str(output)}


def in_counts(max_error: float, grid: Grid) -> int:
    """The most whole counts within it, but for float noise."""
    if not 0 <= max_error < math.inf:
        raise MeterpressError(f"--max-error must be 0 or more, not {max_error}")
    return math.floor(min(max_error / grid.resolution * (1 + 1e-12), LARGEST_BOUND))


def encode_windows(model: Model, windows: Windows, source: str, **kind: Any) -> Archive:
    try:
        return Archive(model, windows.keys, encode(model, windows.counts, windows.missing, **kind))
    except BadFrame as bad:
        raise bad.at(windows.keys, source) from None


def summarise(archive: Archive) -> dict[str, Any]:
    sizes = archive.frames.sizes
    return {
        "meters": archive.keys["meter"].n_unique(),
        "frames": len(sizes),
        "frames_with_gap_mask": int(has_gaps(archive.frames).sum()),
        "bytes_a_frame": float(sizes.mean()),
    }


def count_readings(table: Table, windows: Windows) -> dict[str, int]:
    """A row that repeats another exactly is dropped, and counted."""
    present = windows.missing.size - int(np.count_nonzero(windows.missing))
    return {
        "readings": present,
        "repeated_rows": int(table.rows["value"].is_not_nan().sum()) - present,
    }
