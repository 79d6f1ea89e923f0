"""New frames added to an archive, whose own frames stay unless they overlap or can be extended."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from meterpress.base.account import book
from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import zone_of
from meterpress.codec.archive.file import ArchiveFile
from meterpress.codec.archive.merging import joined, merged, refined
from meterpress.codec.archive.rows import Archive, clock_offset
from meterpress.readings.options import OnConflict
from meterpress.readings.runs import RUNS
from meterpress.readings.table import Table
from meterpress.readings.tidy.steps import in_unit


def like_archive(table: Table, archive: Archive) -> Table:
    """The readings in the archive's zone and unit, with days that start when its own do."""
    zone = zone_of(archive.rows["start"])
    if (zone is None) != (table.meta.zone is None):
        raise MeterpressError(
            f"{table.source} has {table.meta.zone or 'no time zone'}, but the archive has "
            f"{zone or 'none'}; read it with the --timezone that the archive was made with"
        )
    if archive.channels != table.meta.channels:
        has = "the archive" if archive.channels else table.source
        lacks = table.source if archive.channels else "the archive"
        raise MeterpressError(f"{has} has channels, but {lacks} has none; write a second archive")
    if table.meta.units != [""] and archive.unit:
        table = in_unit(table, archive.unit)
    elif table.unit and archive.model.grid.unit not in (None, table.unit):
        table = in_unit(table, archive.model.grid.unit)
    units, offset = [archive.unit or ""], clock_offset(archive.rows, archive.grid)
    meta = replace(table.meta, zone=zone, standard_offset=offset, units=units)
    rows = table.rows.with_columns(pl.col("time").cast(archive.rows["start"].dtype))
    return replace(table, rows=rows, meta=meta)


def appended(
    file: ArchiveFile, new: Iterable[Archive], on_conflict: OnConflict, span: int, join: bool
) -> Iterator[Archive]:
    """Both are sorted and on one grid, so they are merged a few series at a time.

    The new parts hold whole series. Their model is the file's, or the built-in one at a finer
    resolution. With `join`, their exact frames may join others, up to `span` windows.
    """
    source, first = str(file.path), next(new := iter(new))

    def old(number: int) -> Archive:
        archive = file.read([number])
        if archive.model.grid != first.model.grid:
            return refined(archive, first.model, source, span)
        return archive

    groups = (old(number).rows.with_columns(fresh=False) for number in range(len(file.groups)))
    for rows in _in_step(_whole_series(groups), (each.rows for each in chain([first], new))):
        both = replace(first, rows=rows, unit=file.empty.unit)
        [archive], table = merged([both], source, on_conflict, span)
        book(notes=table.notes if table else None)
        archive = replace(archive, rows=archive.rows.sort("meter", "start"))
        if join and "fresh" in archive.rows.columns:
            fresh = archive.rows["fresh"].fill_null(True).to_numpy()
            archive = joined(archive, fresh, source, span)
        yield archive.with_runs(archive.rows.columns)


def _whole_series(groups: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same sorted rows, cut only between series."""
    waiting: list[pl.DataFrame] = []
    for group in groups:
        rows = pl.concat([*waiting, group], how="diagonal")
        last = pl.col("meter") == rows["meter"][-1]
        if len(done := rows.filter(~last)):
            yield done
        waiting = [rows.filter(last)]
    yield from waiting


def _in_step(*streams: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Cut sorted streams after the same series, and yield each range's rows, stream by stream."""
    heads = [next(stream, None) for stream in streams]
    while live := [each for each in heads if each is not None]:
        due = pl.col("meter") <= min(each["meter"][-1] for each in live)
        rows = pl.concat((each.filter(due) for each in live), how="diagonal")
        yield rows.with_columns(pl.col(name).fill_null([]) for name in RUNS if name in rows)
        rests = [None if each is None else each.filter(~due) for each in heads]
        heads = [
            rest if rest is not None and len(rest) else next(stream, None)
            for rest, stream in zip(rests, streams, strict=True)
        ]
