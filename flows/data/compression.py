"""The `compress` job."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from meterpress.base.account import accounted
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import PathLike, check_output
from meterpress.codec.archive.appending import appended, like_archive
from meterpress.codec.archive.file import ArchiveFile, write_archive
from meterpress.codec.archive.readings import encode_rows, window_totals, windows_of
from meterpress.codec.archive.rows import Archive
from meterpress.codec.archive.spans import default_span, parse_span
from meterpress.codec.archive.trimming import decodes_sketches
from meterpress.codec.coding import Kind, check_bound, check_kind, has_gaps
from meterpress.codec.exact.header import LARGEST_BOUND
from meterpress.flows.data.builtin import has_builtin_model, on_grid_of, on_new_grid
from meterpress.flows.data.options import CompressOptions
from meterpress.flows.data.sources import is_archive
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.shuffle import TwoPasses, Work, over_readings
from meterpress.flows.fleet.tally import JobCounts, count_readings
from meterpress.quant.exact.builtin import builtin_model
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model, model_hash
from meterpress.readings.table import Table


class _Framing(NamedTuple):
    """The options that choose the frames. `earlier_span` is that of an archive that is added to."""

    max_error: float | None
    max_bytes: int | None
    sketch: bool
    exact_totals: bool
    span: str | None
    earlier_span: int | None
    rounding: bool

    @property
    def per_window(self) -> bool:
        return self.sketch or self.max_bytes is not None

    def kind(self, grid: Grid) -> Kind:
        bound = None if self.max_error is None else in_counts(self.max_error, grid, self.rounding)
        return Kind(bound, self.max_bytes, self.sketch, self.exact_totals)

    def chosen_span(self, grid: Grid) -> int | None:
        """The windows a frame that the user asked for, now or for the earlier archive."""
        if self.span is None:
            return self.earlier_span
        if (span := parse_span(self.span, grid)) > 1 and self.per_window:
            option = "--sketch" if self.sketch else "--max-bytes"
            raise MeterpressError(f"{option} makes one frame a window; leave --span out")
        return span

    def longest_span(self, grid: Grid) -> int:
        return self.chosen_span(grid) or default_span(grid)


@takes(CompressOptions)
@accounted
def compress(options: CompressOptions) -> Summary:
    """Write readings as an archive at `output`. With no `model`, the built-in one is used.

    Frames are exact unless `max_error`, `max_bytes` or `sketch` is given. `max_error` is in the
    readings' unit. A frame covers many windows, which are usually days, unless `span` is "window".
    An existing archive is refused, unless `append` or `overwrite` is given.

    Example:
        meterpress.compress("kwh.csv", output="exact.parquet")
        meterpress.compress("kwh.csv", "model.safetensors", "archive.parquet", max_error=0.01)
    """
    if options.output is None:
        raise MeterpressError("name the archive to write, as in compress(data, output=path)")
    data, output, reading = options.data, Path(options.output), options.reading
    check_output(options.output, data, options.model)
    given = None if options.model is None else load_meter_model(options.model)
    version = _version(output)
    earlier = _earlier_archive(output, given, options.append, options.overwrite)
    model = given or (earlier.model if earlier else None)
    kinds = options.max_error, options.max_bytes, options.sketch, options.exact_totals
    framing = _Framing(*kinds, options.span, earlier.span if earlier else None, reading.round)
    _check(options, framing, model)
    work = _work(options, framing, model, earlier)
    identity = model and model_hash(model), options.resolution, earlier and earlier.groups
    job_of = partial(over_readings, data, reading, work, output, options.spread, "compress")
    with job_of(framing, *identity) as (job, parts):
        if _version(output) != version and not options.overwrite:
            raise MeterpressError(f"another job has just written {output}; run this one again")
        tally, grid = JobCounts(), Grid(**parts.facts[0]["grid"])
        whole = earlier.model_hash if earlier else None
        if model is None or model.grid != grid:
            model, whole = builtin_model(grid), None
        archives: Iterable[Archive] = (
            Archive(model, part.tables["rows"], part.facts["unit"], part.facts["channels"])
            for part in map(tally.add, parts.results)
        )
        if earlier:
            span, join = framing.longest_span(grid), not framing.per_window
            archives = appended(earlier, archives, reading.on_conflict, span, join)
        covered = write_archive(archives, output, whole, framing.chosen_span(grid))
    summary = summarise(tally, output, covered if earlier else None)
    return summary | job.summary() | {"archive": str(output)}


def _check(options: CompressOptions, framing: _Framing, model: Model | None) -> None:
    """What can be refused before any data is read. `model` is the given one or the archive's."""
    if options.sketch and options.model is None and not (model and decodes_sketches(model.sketch)):
        raise MeterpressError("--sketch needs --model, with a model from train")
    if model is None:
        return
    if options.resolution not in (None, model.grid.resolution):
        raise MeterpressError(
            f"the model's resolution is {model.grid.resolution:g}; leave --resolution out"
        )
    check_kind(model, framing.kind(model.grid))
    framing.chosen_span(model.grid)


def _work(
    options: CompressOptions, framing: _Framing, model: Model | None, earlier: ArchiveFile | None
) -> Work | TwoPasses:
    like = earlier.read([0]).only(slice(1)) if earlier else None
    work = partial(_compress, framing, like)
    if model is None:
        return on_new_grid(work, options.resolution, options.round)
    if (
        earlier
        and like
        and has_builtin_model(earlier)
        and not (options.round or options.resolution)
    ):
        return on_grid_of(work, like)
    return partial(work, model)


def _version(path: Path) -> tuple[int, int] | None:
    """Changes when the file is replaced."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def _earlier_archive(
    path: Path, model: Model | None, append: bool, overwrite: bool
) -> ArchiveFile | None:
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
    file = ArchiveFile(path)
    if model and file.model_hash != model_hash(model):
        raise MeterpressError(
            f"{path} was made with another model; leave --model out, or write a second archive in "
            "the same folder, since a folder of archives is read as one"
        )
    return file


def _compress(framing: _Framing, like: Archive | None, model: Model, table: Table) -> TaskResult:
    table = table if like is None else like_archive(table, like)
    grid = model.grid.in_unit(table.unit, table.source)
    check_kind(model, kind := framing.kind(grid))
    span, windows = framing.longest_span(grid), windows_of(table, grid, framing.rounding)
    rows, sums = encode_rows(model, windows, kind, 1 if framing.per_window else span, table.source)
    archive = Archive(model, rows)
    counts = count_readings(table) | count_frames(archive, len(windows))
    if kind.max_bytes is not None:
        counts["frames_over_max_bytes"] = int((archive.frames.sizes > kind.max_bytes).sum())
    out = window_totals(windows.keys, grid, sums, "out")
    if "kind" in table.rows.columns:
        out += [total for total in table.totals("out") if total[2] == "estimated"]
    part = TaskResult({"rows": rows}, JobCounts.facts(rows["meter"], counts))
    return part.with_facts(
        out=out, grid=asdict(model.grid), unit=grid.unit, channels=table.meta.channels
    )


def in_counts(max_error: float, grid: Grid, rounding: bool = False) -> int:
    """The largest whole number of counts within `max_error`, allowing for float noise."""
    check_bound(max_error)
    if rounding:
        # Rounding has already moved a reading by up to half a count.
        max_error = max(max_error - grid.resolution / 2, 0)
    return math.floor(min(max_error / grid.resolution * (1 + 1e-12), LARGEST_BOUND))


def count_frames(archive: Archive, windows: int) -> dict[str, int]:
    return {
        "windows": windows,
        "frames": len(archive.frames),
        "frames_with_gap_mask": int(has_gaps(archive.model, archive.frames).sum()),
        "bytes": len(archive.frames.data),
    }


def summarise(tally: JobCounts, path: PathLike, windows: int | None = None) -> dict[str, Any]:
    """`windows` are the file's, if it has more than those that were counted."""
    counts, size = dict(tally.counts), Path(path).stat().st_size
    in_frames = counts.pop("bytes")
    return counts | {
        "bytes_a_frame": in_frames / counts["frames"],
        "file_bytes": size,
        "file_bytes_a_window": size / (windows or counts["windows"]),
    }
