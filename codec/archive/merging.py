"""Frames that are decoded and encoded again: those that overlap, and short ones that can join.

They are always encoded exactly, so no error grows. `marks` keep what was known of each reading.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from meterpress.base.arrays import Mask
from meterpress.base.errors import MeterpressError
from meterpress.codec.archive.readings import Restored, encode_rows, raw_of, windows_of
from meterpress.codec.archive.rows import Archive, clock_offset
from meterpress.codec.archive.spans import default_span, frame_numbers
from meterpress.codec.coding import Kind
from meterpress.codec.exact.lattice import clipped
from meterpress.quant.model import Model
from meterpress.readings.options import OnConflict, ReadOptions
from meterpress.readings.raw import RawRows
from meterpress.readings.runs import RUNS, marks_anew
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import first_of
from meterpress.readings.tidy.steps import to_table
from meterpress.readings.windows import Windows

_COUNTS = np.iinfo(np.int32)


def overlapping(parts: Sequence[Archive | Restored]) -> list[Mask]:
    """For each part, which of its rows share any time with another row of any."""
    start, end = pl.col("start"), pl.col("end")
    extents = pl.concat(each.extents.with_columns(of=n) for n, each in enumerate(parts))
    clash = (start < end.cum_max().shift()) | (end > start.shift(-1))
    extents = extents.with_columns(clash=clash.over("meter", order_by="start").fill_null(False))
    return [extents.filter(of=number)["clash"].to_numpy() for number in range(len(parts))]


def merged(
    archives: Sequence[Archive], source: str, on_conflict: OnConflict, span: int | None = None
) -> tuple[list[Archive], Table | None]:
    """The archives with each reading once, and the table of the readings that were merged.

    Windows that overlap are merged reading by reading, in the order of the archives and their
    rows, and go to the archive with the finest resolution. The other windows of their frames stay.
    """
    clashes = overlapping(archives)
    if not (involved := [n for n, clash in enumerate(clashes) if clash.any()]):
        return list(archives), None
    opened = {n: Restored.of(archives[n].only(clashes[n]), source) for n in involved}
    shared = dict(zip(involved, overlapping(list(opened.values())), strict=True))
    windows, table = {}, None
    for number, restored in opened.items():
        # A frame of one window may lie in another's absence. It stays as it is.
        row = np.flatnonzero(clashes[number])[restored.rows["frame"].to_numpy()]
        stays = ~shared[number] & (archives[number].spans[row] == 1)
        clashes[number] = clashes[number].copy()
        clashes[number][row[stays]] = False
        windows[number] = [_with_marks(restored.only(~shared[number] & ~stays))]
    if sharing := {n: opened[n].only(shared[n]) for n in involved if shared[n].any()}:
        finest = min(reversed(sharing), key=lambda n: archives[n].grid.resolution)
        channels = any(archives[n].channels for n in sharing)
        table = _merged_table(
            list(sharing.values()), sharing[finest], channels, source, on_conflict
        )
        grid = archives[finest].model.grid.in_unit(table.unit, source)
        windows[finest].append(windows_of(table, grid))
    result = list(archives)
    for number, own in windows.items():
        result[number] = _rebuilt(archives[number].only(~clashes[number]), own, source, span)
    return result, table


def _merged_table(
    parts: list[Restored], target: Restored, channels: bool, source: str, on_conflict: OnConflict
) -> Table:
    raws = [raw_of(each, channels, source) for each in parts]
    if len({each.grid.interval for each in parts}) > 1:
        raise MeterpressError(
            f"{source}: the readings of {first_of(raws[0].rows)} are stored at two intervals; "
            "`convert` reads them all, and keeps one of each"
        )
    raw = RawRows.gathered(raws, source)
    rows = raw.rows
    meta = replace(raw.meta, standard_offset=clock_offset(target.rows, target.grid))
    if len({unit for unit in meta.units if unit}) == 1:
        # Where one of two units is not stated, they are taken to agree.
        rows = rows.drop("unit", strict=False)
        meta = replace(meta, units=meta.units[-1:])
    to = target.grid.unit if len(meta.units) > 1 else None
    return to_table(RawRows(rows, meta), ReadOptions(on_conflict=on_conflict, to=to))


def joined(archive: Archive, fresh: Mask, source: str, span: int) -> Archive:
    """The sorted archive, where `fresh` exact frames have joined exact neighbours that had room."""

    def joinable(candidates: Mask) -> Mask:
        apart = ~(candidates & np.roll(candidates, 1))
        frame = frame_numbers(archive.keys, archive.spans, apart, archive.grid, span)
        return np.bincount(frame)[frame] > 1

    if not (near := joinable(fresh | np.roll(fresh, 1) | np.roll(fresh, -1))).any():
        return archive
    restored = Restored.of(archive.only(near), source)
    row = np.flatnonzero(near)[restored.rows["frame"].to_numpy()]
    near[row[restored.rows["bound"].to_numpy() != 0]] = False
    exact = joinable(near)
    return _rebuilt(archive.only(~exact), [_with_marks(restored.only(exact[row]))], source, span)


def refined(archive: Archive, model: Model, source: str, span: int) -> Archive:
    """The archive under a model whose resolution divides that of its own."""
    factor = round(archive.model.grid.resolution / model.grid.resolution)
    windows = _with_marks(Restored.of(archive, source))
    counts = windows.counts.astype(np.int64) * factor
    if (too_large := ((counts < _COUNTS.min) | (counts > _COUNTS.max)).any(axis=1)).any():
        raise MeterpressError(
            f"the new readings need the resolution {model.grid.resolution:g}, at which those of "
            f"meter {windows.keys['meter'][int(too_large.argmax())]!r} in {source} do not fit "
            "32-bit counts; pass --round, or write a second archive in the same folder"
        )
    windows = replace(windows, counts=counts.astype(np.int32))
    return _rebuilt(replace(archive.only(slice(0)), model=model), [windows], source, span)


def _with_marks(restored: Restored) -> Windows:
    """Its windows, with runs in their keys. The marks take over the bounds and known totals."""
    rows = restored.rows.with_row_index("window")
    keys = rows.select("meter", "start", *(name for name in RUNS if name in rows.columns))
    if len((lossy := Restored(restored.grid, rows.filter(pl.col("bound") != 0))).rows):
        readings = lossy.readings(window=lossy.rows["window"])
        readings = readings.with_columns(slot=np.nonzero(~lossy.windows.missing)[1])
        whole = pl.col("total") == pl.Series(lossy.windows.counts.sum(axis=1))
        keys = keys.with_columns(marks_anew(keys, readings, lossy.rows.filter(whole)["window"]))
    # Every true reading fits 32 bits, so clipping only brings a decoded one closer.
    return replace(restored.windows, keys=keys, counts=clipped(restored.windows.counts))


def _rebuilt(rest: Archive, parts: list[Windows], source: str, span: int | None) -> Archive:
    """The archive with exact frames of these windows, none of which reaches over one of its own."""
    keys = pl.concat((each.keys for each in parts), how="diagonal")
    if not len(keys):
        return rest
    numbered = keys["meter", "start"].with_row_index("window")
    in_order = pl.concat([numbered, rest.keys], how="diagonal").sort("meter", "start")["window"]
    order = in_order.drop_nulls().to_numpy()
    apart = in_order.shift().is_null().filter(in_order.is_not_null()).to_numpy()
    counts = np.concatenate([each.counts for each in parts])
    missing = np.concatenate([each.missing for each in parts])
    windows = Windows(rest.grid, keys, counts, missing)[order]
    span = span or default_span(rest.grid)
    rows, _ = encode_rows(rest.model, windows, Kind(), span, source, apart)
    rows = pl.concat([rest.rows, rows], how="diagonal").sort("meter", "start")
    return replace(rest, rows=rows.with_columns(pl.col(n).fill_null([]) for n in RUNS if n in rows))
