"""Frames from archives or from tables of frames, partition by partition."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from meterpress.base.account import book, open_account
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.notes import Notes, note
from meterpress.base.outputs import PathLike
from meterpress.base.stamps import zone_of
from meterpress.codec.archive.file import ArchiveFile
from meterpress.codec.archive.merging import merged
from meterpress.codec.archive.readings import Restored
from meterpress.codec.archive.rows import Archive
from meterpress.codec.packets.tables import (
    claimed_readings,
    models_by_tag,
    read_frame_table,
    sort_frames,
)
from meterpress.flows.data.sources import Group, groups_of, is_archive
from meterpress.flows.fleet.job import Job, Task, TaskResult, job_for
from meterpress.flows.fleet.shuffle import WEIGHT, Loader, Reader, batched, by_series
from meterpress.flows.options import Spread
from meterpress.quant.model import Model
from meterpress.quant.storage import model_hash
from meterpress.readings.formats import files
from meterpress.readings.formats.dates import parse_stamps
from meterpress.readings.formats.files import Piece, Source, name_of
from meterpress.readings.ids import meter_of, new_categories
from meterpress.readings.options import OnConflict
from meterpress.readings.raw import Metadata, RawRows
from meterpress.readings.zones import in_zone

Work = Callable[[list[Archive], str], TaskResult]
"""Takes one archive for each model, and the name of their source."""


@dataclass(frozen=True)
class Selection:
    """Which readings to decode: those of `meters`, from `since` up to but excluding `until`."""

    meters: tuple[str, ...] = ()
    since: Any = None
    until: Any = None
    on_conflict: OnConflict = None

    def span(self, zone: str | None) -> tuple[int, int]:
        """In microseconds. A stamp without a zone is on the readings' clock."""

        def instant(stamp: Any, option: str, default: int) -> int:
            if stamp is None:
                return default
            times = parse_stamps(pl.Series("time", [str(stamp)]), None, option)[0].alias("time")
            if zone is None and zone_of(times):
                raise MeterpressError(f"{option} has a UTC offset, but the readings have no zone")
            return int(in_zone(times.to_frame(), zone, option)["time"].to_physical()[0])

        return instant(self.since, "--since", -(2**62)), instant(self.until, "--until", 2**62)

    def touches(self, group: dict[str, Any], grid: Grid, span: tuple[int, int]) -> bool:
        if "meters" not in group:
            return True
        (least, greatest), (first, last) = group["meters"], group["starts"]
        named = not self.meters or any(least <= each <= greatest for each in self.meters)
        return named and first < span[1] and last + grid.interval * grid.length > span[0]

    def of[Part: (Archive, Restored)](self, part: Part) -> Part:
        """Its frames, or its windows, that may hold a chosen reading."""
        if not self.meters and self.since is None and self.until is None:
            return part
        rows, (since, until) = part.extents, self.span(zone_of(part.rows["start"]))
        chosen = (rows["start"] < until) & (rows["end"] > since)
        if self.meters:
            chosen &= meter_of(rows["meter"]).is_in(self.meters)
        return part.only(chosen)


def holds_archives(source: Source) -> bool:
    """Whether it is an archive, or a folder whose data files are all archives."""
    paths = files.files_of(source) if isinstance(source, str | Path) else []
    return bool(paths) and all(map(is_archive, paths))


def open_archives(source: Source, models: Sequence[Model]) -> Iterator[ArchiveFile]:
    """A file, or a folder of them. Each must be of one of the `models`, if there are any."""
    paths = files.files_of(source) if isinstance(source, str | Path) else []
    if not paths or not all(map(files.is_parquet, paths)):
        raise MeterpressError(f"{name_of(source)} is not an archive; anything else needs --model")
    for file in map(ArchiveFile, paths):
        if models and file.model_hash not in map(model_hash, models):
            raise MeterpressError(
                f"{file.path} was made with another model, which it holds; leave --model out to "
                "use that"
            )
        yield file


@contextmanager
def over_archives(
    source: Source,
    models: Sequence[Model],
    selection: Selection,
    work: Work,
    output: PathLike | None,
    spread: Spread,
    *identity: object,
) -> Iterator[tuple[Job, Iterator[TaskResult]]]:
    """With `models`, the source may be a table of frames. Then each part also has the table `bad`.

    Frames that overlap, in a table or in a folder of archives, are merged before `work`.
    """
    name, pieces = name_of(source), list[Piece | Group]()
    if tabled := bool(models) and not holds_archives(source):
        # A frame decodes to several times as many readings as its bytes would hold as text.
        quarters = files.pieces_of(source, spread.partition // 4)
        pieces += [replace(each, readings=4 * each.readings) for each in quarters]
        read: Reader = partial(_read_table, by_tag := models_by_tag(models))
        on_raw = partial(_on_table, by_tag, selection, work)
    else:
        kinds, chosen = _chosen_groups(source, models, selection)
        pieces += [group for group, _ in chosen]
        read = partial(_read_frames, {group.path: kind for group, kind in chosen}, selection)
        on_raw = partial(_on_frames, kinds, selection, work)
    hashes = list(map(model_hash, models))
    with job_for(output, spread, pieces, hashes, selection, *identity) as job:
        if all(isinstance(n, Group) and n.path == pieces[0].path for n in pieces):
            runs = batched(pieces, [each.readings for each in pieces], spread.partition)
            tasks: list[Task] = [partial(_on_groups, run, selection, work) for run in runs]
        else:
            loaders = by_series(job, pieces, read, name, sized=not tabled)
            tasks = [partial(on_raw, each) for each in loaders]
        open_account()
        yield job, map(_booked, job.results("decoding", tasks))


def _booked(part: TaskResult) -> TaskResult:
    book(map(tuple, part.facts.get("totals", [])), part.facts.get("notes"))
    return part


def _chosen_groups(
    source: Source, models: Sequence[Model], selection: Selection
) -> tuple[list[Archive], list[tuple[Group, int]]]:
    """An empty archive for each model and unit, and each group with the number of its own."""
    kinds: dict[tuple[str, str | None], Archive] = {}
    chosen, zones = [], {}
    for file in open_archives(source, models):
        span, zones[file.zone] = selection.span(file.zone), file.path
        kinds.setdefault(key := (model_hash(file.model), file.grid.unit), file.empty)
        chosen += [
            (group, list(kinds).index(key))
            for group, extent in zip(groups_of(file), file.groups, strict=True)
            if selection.touches(extent, file.grid, span)
        ]
    if len(zones) > 1:
        one, other, *_ = zones.values()
        raise MeterpressError(f"{one} and {other} differ in time zone; decode them apart")
    return list(kinds.values()), chosen


def _on_groups(groups: Sequence[Any], selection: Selection, work: Work) -> TaskResult:
    """One file has each reading once and in order, so its rows need no shuffle."""
    archive = ArchiveFile(groups[0].path).read([each.number for each in groups])
    return work([selection.of(archive)], groups[0].source)


def _read_frames(kinds: dict[Path, int], selection: Selection, group: Group) -> Iterator[RawRows]:
    archive = selection.of(ArchiveFile(group.path).read([group.number]))
    rows = archive.rows.rename({"start": "time"}).with_columns(
        pl.col("meter").cast(new_categories()),
        pl.Series(WEIGHT, archive.spans * archive.grid.length),
        origin=kinds[group.path],
    )
    yield RawRows(rows, Metadata(group.source, zone_of(rows["time"]), channels=archive.channels))


def _read_table(by_tag: dict[int, Model], piece: Piece) -> Iterator[RawRows]:
    for raw in read_frame_table(piece):
        readings = pl.Series(WEIGHT, claimed_readings(raw.rows["payload"], by_tag))
        yield replace(raw, rows=raw.rows.with_columns(readings))


def _on_frames(kinds: list[Archive], selection: Selection, work: Work, load: Loader) -> TaskResult:
    raw = load()
    rows = raw.rows.rename({"time": "start"}).cast({"meter": pl.String})
    rows = rows.unique(maintain_order=True).sort("meter", "start", maintain_order=True)
    archives = [
        replace(kind, rows=rows.filter(origin=number), channels=raw.meta.channels)
        for number, kind in enumerate(kinds)
    ]
    archives = [each.with_runs(rows.columns) for each in archives]
    notes = note("repeated frames dropped", len(raw.rows) - len(rows))
    return _on_merged(archives, selection, work, raw.meta.source, notes)


def _on_table(
    by_tag: dict[int, Model], selection: Selection, work: Work, load: Loader
) -> TaskResult:
    archives, bad = sort_frames(raw := load(), by_tag)
    repeats = len(raw.rows) - len(bad) - sum(len(each.rows) for each in archives)
    notes = note("repeated frames dropped", repeats) | note("bad frames left out", len(bad))
    chosen = [selection.of(each) for each in archives]
    part = _on_merged(chosen, selection, work, raw.meta.source, notes)
    return replace(part, tables=part.tables | {"bad": bad})


def _on_merged(
    archives: list[Archive], selection: Selection, work: Work, source: str, notes: Notes
) -> TaskResult:
    archives, table = merged(archives, source, selection.on_conflict)
    return work(archives, source).with_facts(notes=notes | (table.notes if table else {}))
