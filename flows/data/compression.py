"""The `compress` job."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from meterpress.base.account import accounted
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output
from meterpress.codec.archive.appending import appended, like_archive
from meterpress.codec.archive.file import Archive, ArchiveFile, write_archive
from meterpress.codec.archive.readings import archive_of, encode_windows, window_totals
from meterpress.codec.coding import check_bound, check_kind, has_gaps, rounded_off
from meterpress.codec.exact.plan import LARGEST_BOUND
from meterpress.codec.frames import Frames
from meterpress.flows.data.options import CompressOptions
from meterpress.flows.data.sources import is_archive
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import JobCounts, count_readings
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.gridding import to_windows
from meterpress.readings.table import Table


@takes(CompressOptions)
@accounted
def compress(options: CompressOptions) -> Summary:
    """Write an archive with one frame for each window, which is usually one meter's day.

    Frames are exact unless `max_error`, `max_bytes` or `sketch` is given. `max_error` is in the
    readings' unit. An existing archive is refused, unless `append` or `overwrite` is given.

    Example:
        meterpress.compress("kwh.csv", "model.safetensors", "archive.parquet", max_error=0.01)
    """
    data, output, reading, tally = options.data, Path(options.output), options.reading, JobCounts()
    check_output(options.output, data, options.model)
    loaded, max_error, overwrite = (
        load_meter_model(options.model),
        options.max_error,
        options.overwrite,
    )
    check_kind(loaded, max_error, options.max_bytes, options.sketch)
    kind = {name: getattr(options, name) for name in ("max_bytes", "sketch", "exact_totals")}
    version = _version(output)
    earlier = _earlier_archive(output, loaded, options.append, overwrite)
    like = earlier.read([0]).only(slice(1)) if earlier else None
    work = partial(_compress, loaded, reading.round, max_error, kind, like)
    identity = "compress", model_hash(loaded), max_error, kind, earlier and earlier.groups
    with over_readings(data, reading, work, output, options.spread, *identity) as (job, parts):
        if _version(output) != version and not overwrite:
            raise MeterpressError(f"another job has just written {output}; run this one again")
        runs = {name for each in parts.facts for name in each["columns"]}
        archives: Iterable[Archive] = (
            Archive(loaded, part.tables["rows"], part.facts["unit"], part.facts["channels"])
            for part in map(tally.add, parts)
        )
        if earlier:
            archives = appended(earlier, archives, reading.on_conflict)
            runs |= set(earlier.columns)
        write_archive(archives, output, runs)
    return summarise(tally) | job.summary() | {"archive": str(output)}


def _version(path: Path) -> tuple[int, int] | None:
    """Changes when the file is replaced."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def _earlier_archive(path: Path, model: Model, append: bool, overwrite: bool) -> ArchiveFile | None:
    """The archive to add to. A damaged one can still be mended, so it is not replaced either."""
    if append and overwrite:
        raise MeterpressError("give only one of --append and --overwrite")
    if overwrite or not path.exists() or not path.stat().st_size:
        return None
    if not append:
        raise MeterpressError(
            f"{path} exists; pass --append to add to it, or --overwrite to replace it"
            if is_archive(path)
            else f"{path} exists, and is no readable archive; pass --overwrite to replace it"
        )
    if model_hash((file := ArchiveFile(path)).model) != model_hash(model):
        raise MeterpressError(
            f"{path} was made with another model; give that one, or write a second archive in the "
            "same folder, since a folder of archives is read as one"
        )
    return file


def _compress(
    model: Model,
    rounding: bool,
    max_error: float | None,
    kind: dict[str, Any],
    like: Archive | None,
    table: Table,
) -> TaskResult:
    table = table if like is None else like_archive(table, like)
    windows = to_windows(table, model.grid, round_values=rounding)
    if max_error is not None:
        # Rounding has already moved a reading by up to half a count.
        left = max(max_error - rounding * windows.grid.resolution / 2, 0)
        kind = kind | {"max_error": in_counts(left, windows.grid)}
    frames = encode_windows(model, windows, table.source, **kind)
    rows = archive_of(model, table, windows, frames).rows
    counts, sums = count_readings(table) | count_frames(frames), windows.counts.sum(axis=1)
    if kind["max_bytes"] is not None:
        counts["frames_over_max_bytes"] = int((frames.sizes > kind["max_bytes"]).sum())
    if kind["max_bytes"] is not None or kind.get("max_error"):
        sums -= rounded_off(model, frames, windows.counts, windows.missing)
    out = window_totals(rows, windows.grid, sums, "out") + table.estimated_totals()
    facts = {"unit": windows.grid.unit, "channels": table.meta.channels, "columns": rows.columns}
    return TaskResult(
        {"rows": rows}, facts | {"out": out} | JobCounts.facts(windows.keys["meter"], counts)
    )


def in_counts(max_error: float, grid: Grid) -> int:
    """The most whole counts within it, but for float noise."""
    check_bound(max_error)
    return math.floor(min(max_error / grid.resolution * (1 + 1e-12), LARGEST_BOUND))


def count_frames(frames: Frames) -> dict[str, int]:
    gappy = int(has_gaps(frames).sum())
    return {"frames": len(frames), "frames_with_gap_mask": gappy, "bytes": len(frames.data)}


def summarise(tally: JobCounts) -> dict[str, Any]:
    counts = dict(tally.counts)
    return counts | {"bytes_a_frame": counts.pop("bytes") / counts["frames"]}
