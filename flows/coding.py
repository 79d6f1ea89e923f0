"""The `compress` job."""

import math
from functools import partial
from typing import Any

import numpy as np

from meterpress.codec.archive import Archive, write_archive
from meterpress.codec.coding import check_bound, check_kind, encode, has_gaps
from meterpress.codec.exact.plan import LARGEST_BOUND
from meterpress.codec.frames import BadFrame, Frames
from meterpress.flows.fleet.job import Part, Spread
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import Tally
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.formats.files import Source
from meterpress.readings.gridding import to_windows
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.quality import quality_runs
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
    """Write an archive of one frame a window: exact, unless one of the first three options is set.

    `max_error` is in the readings' unit.
    """
    check_output(output, data, model)
    loaded, spread, reading = load_meter_model(model), Spread.take(options), Reading(**options)
    check_kind(loaded, max_error, max_bytes, sketch)
    kind = {"max_bytes": max_bytes, "sketch": sketch, "exact_totals": exact_totals}
    work, tally = partial(_compress, loaded, reading.round, max_error, kind), Tally()
    identity = "compress", model_hash(loaded), max_error, kind
    with over_readings(data, reading, work, output, spread, *identity) as (job, parts):
        archives = (
            Archive(loaded, part.tables["rows"], part.facts["unit"], part.facts["channels"])
            for part in map(tally.add, parts)
        )
        write_archive(archives, output)
    return summarise(tally) | job.summary() | {"archive": str(output)}


def _compress(
    model: Model, rounding: bool, max_error: float | None, kind: dict[str, Any], table: Table
) -> Part:
    windows = to_windows(table, model.grid, round_values=rounding)
    if max_error is not None:
        # Rounding has already moved a reading by up to half a count.
        left = max(max_error - rounding * windows.grid.resolution / 2, 0)
        kind = kind | {"max_error": in_counts(left, windows.grid)}
    frames = encode_windows(model, windows, table.source, **kind)
    rows = Archive.of(model, windows.keys, frames).rows
    if table.facts.quality:
        rows = rows.with_columns(quality_runs(table, windows))
    counts = count_readings(table, windows) | count_frames(frames)
    if kind["max_bytes"] is not None:
        counts["frames_over_max_bytes"] = int((frames.sizes > kind["max_bytes"]).sum())
    facts = {"unit": windows.grid.unit, "channels": table.facts.channels}
    return Part({"rows": rows}, facts | Tally.facts(windows.keys["meter"], counts))


def in_counts(max_error: float, grid: Grid) -> int:
    """The most whole counts within it, but for float noise."""
    check_bound(max_error)
    return math.floor(min(max_error / grid.resolution * (1 + 1e-12), LARGEST_BOUND))


def encode_windows(model: Model, windows: Windows, source: str, **kind: Any) -> Frames:
    try:
        return encode(model, windows.counts, windows.missing, **kind)
    except BadFrame as bad:
        raise bad.at(windows.keys, source) from None


def count_frames(frames: Frames) -> dict[str, int]:
    gappy = int(has_gaps(frames).sum())
    return {"frames": len(frames), "frames_with_gap_mask": gappy, "bytes": len(frames.data)}


def summarise(tally: Tally) -> dict[str, Any]:
    counts = dict(tally.counts)
    return counts | {"bytes_a_frame": counts.pop("bytes") / counts["frames"]}


def count_readings(table: Table, windows: Windows) -> dict[str, int]:
    """A row that repeats another exactly is dropped, and counted."""
    present = windows.missing.size - int(np.count_nonzero(windows.missing))
    return {
        "readings": present,
        "repeated_rows": int(table.rows["value"].is_not_nan().sum()) - present,
    }
