"""The `compress` job."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from meterpress.base.account import accounted
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output
from meterpress.codec.archive.appending import appended, like_archive
from meterpress.codec.archive.file import Archive, ArchiveFile, write_archive
from meterpress.codec.archive.readings import encode_table, window_totals
from meterpress.codec.coding import check_bound, check_kind, encode, has_gaps, rounded_off
from meterpress.codec.exact.plan import LARGEST_BOUND
from meterpress.codec.frames import Frames
from meterpress.flows.data.options import CompressOptions
from meterpress.flows.data.sources import is_archive
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import JobCounts, count_readings
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.table import Table


class _Kind(NamedTuple):
    """The options that choose the kind of frame, as `encode` names them."""

    max_error: float | None
    max_bytes: int | None
    sketch: bool
    exact_totals: bool


@takes(CompressOptions)
@accounted
def compress(options: CompressOptions) -> Summary:
    """Write an archive with one frame for each window, which is usually one meter's day.

    Frames are exact unless `max_error`, `max_bytes` or `sketch` is given. `max_error` is in the
    readings' unit. An existing archive is refused, unless `append` or `overwrite` is given.

    Example:
        meterpress.compress("kwh.csv", "model.safetensors", "archive.parquet", max_error=0.01)
    """
    data, output, reading = options.data, Path(options.output), options.reading
    check_output(options.output, data, options.model)
    model = load_meter_model(options.model)
    kind = _Kind(options.max_error, options.max_bytes, options.sketch, options.exact_totals)
    check_kind(model, kind.max_error, kind.max_bytes, kind.sketch)
    version = _version(output)
    earlier = _earlier_archive(output, model, options.append, options.overwrite)
    like = earlier.read([0]).only(slice(1)) if earlier else None
    work = partial(_compress, model, reading.round, kind, like)
    identity = "compress", model_hash(model), kind, earlier and earlier.groups
    with over_readings(data, reading, work, output, options.spread, *identity) as (job, parts):
        if _version(output) != version and not options.overwrite:
            raise MeterpressError(f"another job has just written {output}; run this one again")
        tally = JobCounts()
        runs = {name for each in parts.facts for name in each["columns"]}
        archives: Iterable[Archive] = (
            Archive(model, part.tables["rows"], part.facts["unit"], part.facts["channels"])
            for part in map(tally.add, parts.results)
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
    """The archive to add to, if any. Only `overwrite` replaces a file, even a damaged one."""
    if append and overwrite:
        raise MeterpressError("give only one of --append and --overwrite")
    if overwrite or not path.exists() or not path.stat().st_size:
        return None
    if not append:
        if is_archive(path):
            advice = "; pass --append to add to it, or"
        else:
            advice = ", and is no readable archive; pass"
        raise MeterpressError(f"{path} exists{advice} --overwrite to replace it")
    if model_hash((file := ArchiveFile(path)).model) != model_hash(model):
        raise MeterpressError(
            f"{path} was made with another model; give that one, or write a second archive in the "
            "same folder, since a folder of archives is read as one"
        )
    return file


def _compress(
    model: Model, rounding: bool, kind: _Kind, like: Archive | None, table: Table
) -> TaskResult:
    table = table if like is None else like_archive(table, like)
    grid = model.grid.in_unit(table.unit, table.source)
    if kind.max_error is not None:
        # Rounding has already moved a reading by up to half a count.
        spent = grid.resolution / 2 if rounding else 0
        kind = kind._replace(max_error=in_counts(max(kind.max_error - spent, 0), grid))
    archive, windows = encode_table(model, table, partial(encode, **kind._asdict()), rounding)
    rows, frames = archive.rows, archive.frames
    counts = count_readings(table) | count_frames(frames)
    if kind.max_bytes is not None:
        counts["frames_over_max_bytes"] = int((frames.sizes > kind.max_bytes).sum())
    sums = windows.counts.sum(axis=1)
    if kind.max_bytes or kind.max_error:
        sums -= rounded_off(model, frames, windows.counts, windows.missing)
    out = window_totals(rows, grid, sums, "out")
    if "kind" in table.rows.columns:
        out += [total for total in table.totals("out") if total[2] == "estimated"]
    part = TaskResult({"rows": rows}, JobCounts.facts(rows["meter"], counts))
    return part.with_facts(out=out, unit=grid.unit, channels=archive.channels, columns=rows.columns)


def in_counts(max_error: float, grid: Grid) -> int:
    """The largest whole number of counts within `max_error`, allowing for float noise."""
    check_bound(max_error)
    return math.floor(min(max_error / grid.resolution * (1 + 1e-12), LARGEST_BOUND))


def count_frames(frames: Frames) -> dict[str, int]:
    gappy = int(has_gaps(frames).sum())
    return {"frames": len(frames), "frames_with_gap_mask": gappy, "bytes": len(frames.data)}


def summarise(tally: JobCounts) -> dict[str, Any]:
    counts = dict(tally.counts)
    return counts | {"bytes_a_frame": counts.pop("bytes") / counts["frames"]}
