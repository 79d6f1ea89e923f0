"""Frames from archives or from tables of packets, partition by partition."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from meterpress.codec.archive import Archive, ArchiveFile, is_archive
from meterpress.codec.packets import models_by_tag, read_packets, sort_packets
from meterpress.flows.fleet.job import Job, Part, Spread, job_for
from meterpress.flows.fleet.shuffle import batched, by_series
from meterpress.quant.model import Model
from meterpress.quant.storage import model_hash
from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.dates import parse_stamps
from meterpress.readings.formats.files import Source, files_of, is_parquet, name_of, pieces_of
from meterpress.readings.ids import meter_of
from meterpress.readings.output import PathLike
from meterpress.readings.raw import Raw
from meterpress.readings.stamps import zone_of
from meterpress.readings.windows import Grid
from meterpress.readings.zones import in_zone

Work = Callable[[list[Archive], str], Part]
"""On one archive for each model, and the name of their source."""


@dataclass(frozen=True)
class Selection:
    """Some meters, from `since` up to but not including `until`."""

    meters: tuple[str, ...] = ()
    since: Any = None
    until: Any = None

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

    def windows(self, archive: Archive) -> Archive:
        rows, grid = archive.rows, archive.model.grid
        (since, until), starts = self.span(zone_of(rows["start"])), rows["start"].to_physical()
        chosen = (starts < until) & (starts + grid.interval * grid.length > since)
        if self.meters:
            chosen &= meter_of(rows["meter"]).is_in(self.meters)
        return replace(archive, rows=rows.filter(chosen))


def holds_archives(source: Source) -> bool:
    return isinstance(source, str | Path) and any(map(is_archive, files_of(source)[:1]))


def open_archives(source: Source, models: Sequence[Model]) -> Iterator[ArchiveFile]:
    """A file, or a folder of them. Each must be of one of the `models`, if there are any."""
    paths = files_of(source) if isinstance(source, str | Path) else []
    if not paths or not all(map(is_parquet, paths)):
        raise MeterpressError(f"{name_of(source)} is not an archive; anything else needs --model")
    for file in map(ArchiveFile, paths):
        if models and model_hash(file.model) not in map(model_hash, models):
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
) -> Iterator[tuple[Job, Iterator[Part]]]:
    """With `models`, the source may be packets. Then each part also has the table `bad`."""
    if models and not holds_archives(source):
        by_tag, pieces = models_by_tag(models), pieces_of(source, spread.partition // 4)
        pieces = [replace(each, readings=4 * each.readings) for each in pieces]
        on_raw = partial(_on_packets, by_tag, selection, work)
        most = spread.partition // max(model.grid.length for model in models)
        hashes = list(map(model_hash, models))
        with job_for(output, spread, pieces, hashes, selection, *identity) as job:
            yield job, by_series(job, pieces, read_packets, on_raw, name_of(source), most + 1)
        return
    tasks, zones, stamps = [], {}, []
    for file in open_archives(source, models):
        span, zones[file.zone] = selection.span(file.zone), file.path
        chosen = [
            n for n, each in enumerate(file.groups) if selection.touches(each, file.grid, span)
        ]
        sizes = [file.groups[n]["frames"] * file.grid.length for n in chosen]
        path = Path(file.path).resolve()
        stamps.append((path, path.stat().st_size, path.stat().st_mtime_ns))
        tasks += [
            partial(_on_groups, path, groups, selection, work)
            for groups in batched(chosen, sizes, spread.partition)
        ]
    if len(zones) > 1:
        one, other, *_ = zones.values()
        raise MeterpressError(f"{one} and {other} differ in time zone; decode them apart")
    with job_for(output, spread, stamps, selection, *identity) as job:
        yield job, job.results("decoding", tasks)


def _on_groups(path: Path, groups: list[int], selection: Selection, work: Work) -> Part:
    return work([selection.windows(ArchiveFile(path).read(groups))], str(path))


def _on_packets(by_tag: dict[int, Model], selection: Selection, work: Work, raw: Raw) -> Part:
    archives, bad = sort_packets(raw, by_tag)
    part = work(list(map(selection.windows, archives)), raw.facts.source)
    return Part(part.tables | {"bad": bad}, part.facts)
