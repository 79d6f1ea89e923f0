"""New frames added to an archive, whose own frames stay as they are unless a window is shared."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from meterpress.base.account import book
from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import zone_of
from meterpress.codec.archive.file import GROUP_READINGS, Archive, ArchiveFile
from meterpress.codec.archive.readings import merged
from meterpress.readings.options import OnConflict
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
    units = [archive.unit or ""]
    meta = replace(table.meta, zone=zone, standard_offset=archive.offset, units=units)
    rows = table.rows.with_columns(pl.col("time").cast(archive.rows["start"].dtype))
    return replace(table, rows=rows, meta=meta)


def appended(
    file: ArchiveFile, new: Iterable[Archive], on_conflict: OnConflict
) -> Iterator[Archive]:
    """Both are sorted and on one grid, so they are merged a row group at a time."""
    old = (file.read([number]) for number in range(len(file.groups)))
    waiting: list[pl.DataFrame] = []
    for pair in _in_step(old, iter(new)):
        archives, table = merged(pair, str(file.path), on_conflict)
        book(notes=table.notes if table else None)
        waiting += [each.rows for each in archives]
        # Small row groups would make the file larger with every day that is added.
        if sum(map(len, waiting)) * file.grid.length >= GROUP_READINGS:
            yield replace(pair[0], rows=pl.concat(waiting, how="diagonal").sort("meter", "start"))
            waiting = []
    if waiting:
        yield replace(pair[0], rows=pl.concat(waiting, how="diagonal").sort("meter", "start"))


def _in_step(*streams: Iterator[Archive]) -> Iterator[list[Archive]]:
    """Cut sorted streams at the same keys, and yield the pieces that cover each range of keys."""
    meter, start = pl.col("meter"), pl.col("start").to_physical()
    heads = [next(stream, None) for stream in streams]
    while any(heads):
        last, latest = min(each.rows.select(meter, start).row(-1) for each in heads if each)
        due = (meter < last) | (meter == last) & (start <= latest)
        yield [each.only(due) for each in heads if each]
        rests = [each and each.only(~due) for each in heads]
        heads = [
            rest if rest and len(rest.rows) else next(stream, None)
            for rest, stream in zip(rests, streams, strict=True)
        ]
