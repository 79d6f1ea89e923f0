"""Between an archive's rows and the readings that they hold, with every reading's marks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from meterpress.base.account import Total
from meterpress.base.arrays import Integers
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.stamps import zone_of
from meterpress.base.units import unit_named
from meterpress.codec.archive.file import Archive
from meterpress.codec.coding import decode_all, encode, explain
from meterpress.codec.frames import NO_BOUND, BadFrame, Frames
from meterpress.quant.model import Model
from meterpress.readings.gridding import to_windows
from meterpress.readings.ids import new_categories
from meterpress.readings.options import OnConflict, ReadOptions
from meterpress.readings.provenance import KINDS
from meterpress.readings.raw import Metadata, RawRows
from meterpress.readings.runs import flags_of, gaps_of, marks_of, runs_of
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import first_of
from meterpress.readings.tidy.steps import to_table
from meterpress.readings.windows import Windows
from meterpress.readings.zones import in_zone, standard_offset


def encode_windows(model: Model, windows: Windows, source: str, **kind: Any) -> Frames:
    try:
        return encode(model, windows.counts, windows.missing, **kind)
    except BadFrame as bad:
        raise bad.at(windows.keys, source) from None


def archive_of(model: Model, table: Table, windows: Windows, frames: Frames) -> Archive:
    rows = windows.keys.with_columns(frames.to_series(), *runs_of(table, windows.grid))
    return Archive(model, rows, windows.grid.unit, table.meta.channels)


@dataclass(frozen=True)
class Restored:
    """Decoded windows in one table, which is compact enough to pass between machines.

    Beside the archive's keys and runs, `rows` has `counts`, `missing` as packed bits, the frame's
    `bound` in counts, and the true `total` in counts where the frame carries it.
    """

    grid: Grid
    rows: pl.DataFrame

    @classmethod
    def of(cls, archive: Archive, source: str) -> Self:
        decoded = decode_all(archive.model, frames := archive.frames)
        for row in decoded.faults.nonzero()[0][:1].tolist():
            reason = explain(archive.model, frames[row], decoded.faults[row])
            raise BadFrame(row, reason).at(archive.keys, source)
        narrow = decoded.counts.astype(np.int32)
        rows = archive.rows.drop("payload").with_columns(
            counts=narrow if np.array_equal(narrow, decoded.counts) else decoded.counts,
            missing=np.packbits(decoded.missing, axis=1),
            bound=decoded.bounds,
            total=pl.Series(decoded.totals).set(pl.Series(~decoded.has_total), None),
        )
        return cls(archive.grid, rows)

    @property
    def windows(self) -> Windows:
        bits = np.unpackbits(self.rows["missing"].to_numpy(), axis=1, count=self.grid.length)
        counts = self.rows["counts"].to_numpy()
        return Windows(self.grid, self.rows["meter", "start"], counts, bits.view(bool))

    def readings(self, channels: bool = False, **by_window: pl.Series) -> pl.DataFrame:
        """The readings that are present, with `kind`, `max_error` and maybe `quality`."""
        windows, bounds = self.windows, self.rows["bound"].to_numpy()
        errors = pl.Series(to_values(bounds, self.grid.resolution))
        rows = windows.to_table(
            channels,
            kind=pl.Series(["sketch", "exact", "bounded"], dtype=KINDS).gather(np.sign(bounds) + 1),
            max_error=errors.set(self.rows["bound"] == NO_BOUND, None),
            **by_window,
        )
        if "quality" in self.rows.columns:
            rows = rows.with_columns(flags_of(self.rows["quality"], windows.missing))
        if "marks" in self.rows.columns:
            kinds, errors = marks_of(self.rows["marks"], windows.missing)
            rows = rows.with_columns(
                kind=pl.when(pl.col("kind") > kinds).then("kind").otherwise(kinds),
                max_error=(pl.col("max_error") + errors).round_sig_figs(14),
            )
        return rows

    def gaps(self) -> pl.DataFrame | None:
        return stored_gaps(self.rows, self.grid)

    def sums(self) -> Integers:
        """Each window's total in counts: the true one where its frame has it."""
        decoded = pl.Series(self.rows["counts"].to_numpy().sum(axis=1))
        return self.rows["total"].fill_null(decoded).to_numpy()


def stored_gaps(rows: pl.DataFrame, grid: Grid) -> pl.DataFrame | None:
    """The gaps whose total an archive's rows hold, if there are any."""
    if "marks" not in rows.columns:
        return None
    gaps = gaps_of(rows["marks"], rows["meter", "start"], grid.interval)
    return gaps if len(gaps) else None


def window_totals(rows: pl.DataFrame, grid: Grid, sums: Integers, *sides: str) -> list[Total]:
    """For the account, from each window's sum in counts and the gaps stored with it."""
    amounts = rows.select("meter", value=to_values(sums, grid.resolution))
    if (gaps := stored_gaps(rows, grid)) is not None:
        amounts = pl.concat([amounts, gaps["meter", "gap_total"]], how="diagonal")
    meta = Metadata("", None, units=[grid.unit or ""])
    table = Table(amounts.cast({"meter": new_categories()}), meta, grid.interval)
    return [total for side in sides for total in table.totals(side)]


def raw_of(archive: Archive, source: str, reading: ReadOptions | None = None) -> RawRows:
    """Its readings, as a reader of any other file would give them.

    Of the options, a zone moves stamps that have one, and a unit names one that is not stated.
    """
    restored, grid = Restored.of(archive, source), archive.grid
    rows = restored.readings().with_columns(length=pl.lit(grid.interval, pl.Int64))
    if (gaps := restored.gaps()) is not None:
        rows = pl.concat([rows, gaps], how="diagonal")
    rows, offset = rows.with_columns(pl.col("meter").cast(new_categories())), archive.offset
    if reading and reading.timezone and reading.timezone != zone_of(rows["time"]):
        if not zone_of(rows["time"]):
            raise MeterpressError(f"{source} was stored with no time zone; leave --timezone out")
        rows = in_zone(rows, reading.timezone, source)
        offset = standard_offset(rows["time"])
    unit = unit_named(reading.unit) if reading and reading.unit else grid.unit
    if grid.unit not in (None, unit):
        raise MeterpressError(
            f"{source} is in {grid.unit}, not --unit {unit}; to convert, pass --to"
        )
    meta = Metadata(
        source,
        zone_of(rows["time"]),
        offset,
        [unit or ""],
        archive.channels,
        "quality" in rows.columns,
        ["a meterpress archive"],
    )
    return RawRows(rows, meta)


def overlapping(archives: Sequence[Archive]) -> list[pl.Series]:
    """For each archive, which of its windows share any time with another window of any."""
    start = pl.col("start").to_physical()
    spans = pl.concat(
        each.rows.select("meter", start, end=start + each.grid.interval * each.grid.length, of=n)
        for n, each in enumerate(archives)
    )
    clash = (start < pl.col("end").cum_max().shift()) | (pl.col("end") > start.shift(-1))
    spans = spans.with_columns(clash=clash.over("meter", order_by="start").fill_null(False))
    return [spans.filter(of=number)["clash"] for number in range(len(archives))]


def merged(
    archives: Sequence[Archive], source: str, on_conflict: OnConflict = None
) -> tuple[list[Archive], Table | None]:
    """The archives with each reading once, and the table of the readings that were merged.

    Windows that overlap are decoded and merged slot by slot. They are then encoded exactly, with
    marks that keep each reading's kind, by the model with the finest resolution.
    """
    clashes = overlapping(archives)
    if not (shared := [n for n, clash in enumerate(clashes) if clash.any()]):
        return list(archives), None
    raws = [raw_of(archives[n].only(clashes[n]), source) for n in shared]
    finest = min(reversed(shared), key=lambda n: archives[n].grid.resolution)
    if len({archives[n].grid.interval for n in shared}) > 1:
        raise MeterpressError(
            f"{source}: the readings of {first_of(raws[0].rows)} are stored at two intervals; "
            "`convert` reads them all, and keeps one of each"
        )
    target, raw = archives[finest], RawRows.gathered(raws, source)
    if len({unit for unit in raw.meta.units if unit}) == 1:
        # Where one of two units is not stated, they are taken to agree.
        raw = RawRows(
            raw.rows.drop("unit", strict=False), replace(raw.meta, units=raw.meta.units[-1:])
        )
    to = target.unit if len(raw.meta.units) > 1 else None
    raw = replace(raw, meta=replace(raw.meta, standard_offset=target.only(clashes[finest]).offset))
    table = to_table(raw, ReadOptions(on_conflict=on_conflict, to=to))
    windows = to_windows(table, target.model.grid)
    joined = archive_of(target.model, table, windows, encode_windows(target.model, windows, source))
    rest = [each.only(~clash) for each, clash in zip(archives, clashes, strict=True)]
    rows = pl.concat([rest[finest].rows, joined.rows], how="diagonal").sort("meter", "start")
    rest[finest] = replace(target, rows=rows).with_runs(rows.columns)
    return rest, table
