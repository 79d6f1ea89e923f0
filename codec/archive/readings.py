"""Between an archive's rows and the readings that they hold, with their flags and kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from meterpress.base.account import Total
from meterpress.base.arrays import Integers, Mask
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.stamps import zone_of
from meterpress.base.units import unit_named
from meterpress.codec.archive.file import Archive
from meterpress.codec.coding import decode_checked, encode
from meterpress.codec.frames import NO_BOUND, BadFrame, Frames
from meterpress.quant.model import Model
from meterpress.readings.gridding import place, to_counts
from meterpress.readings.ids import new_categories
from meterpress.readings.options import OnConflict, ReadOptions
from meterpress.readings.provenance import KINDS
from meterpress.readings.raw import Metadata, RawRows
from meterpress.readings.runs import flags_of, gaps_of, marks_of, runs_of
from meterpress.readings.table import Table, channel_totals
from meterpress.readings.tidy.report import first_of
from meterpress.readings.tidy.steps import to_table
from meterpress.readings.windows import Windows
from meterpress.readings.zones import in_zone, standard_offset

Encoder = Callable[[Model, Integers, Mask], Frames]


def encode_table(
    model: Model, table: Table, encoder: Encoder = encode, round_values: bool = False
) -> tuple[Archive, Windows]:
    """The table's archive, and the windows that its frames were made from."""
    grid = model.grid.in_unit(table.unit, table.source)
    keys, cells = place(table, grid)
    windows = to_counts(table, grid, keys, cells, round_values)
    try:
        frames = encoder(model, windows.counts, windows.missing)
    except BadFrame as bad:
        raise bad.at(keys, table.source) from None
    rows = keys.with_columns(frames.to_series(), *runs_of(table, grid, keys, cells))
    return Archive(model, rows, grid.unit, table.meta.channels), windows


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
        try:
            decoded = decode_checked(archive.model, archive.frames)
        except BadFrame as bad:
            raise bad.at(archive.keys, source) from None
        narrow = decoded.counts.astype(np.int32)
        rows = archive.rows.drop("payload").with_columns(
            counts=narrow if np.array_equal(narrow, decoded.counts) else decoded.counts,
            missing=np.packbits(decoded.missing, axis=1),
            bound=decoded.bounds,
            total=pl.Series(decoded.totals).set(pl.Series(~decoded.has_total), None),
        )
        return cls(archive.grid, rows)

    @cached_property
    def windows(self) -> Windows:
        bits = np.unpackbits(self.rows["missing"].to_numpy(), axis=1, count=self.grid.length)
        counts = self.rows["counts"].to_numpy()
        return Windows(self.grid, self.rows["meter", "start"], counts, bits.view(bool))

    def readings(self, channels: bool = False, **by_window: pl.Series) -> pl.DataFrame:
        """The readings that are present, with `kind`, `max_error` and maybe `quality`."""
        bounds = self.rows["bound"].to_numpy()
        errors = pl.Series(to_values(bounds, self.grid.resolution))
        rows = self.windows.to_table(
            channels,
            kind=pl.Series(["sketch", "exact", "bounded"], dtype=KINDS).gather(np.sign(bounds) + 1),
            max_error=errors.set(self.rows["bound"] == NO_BOUND, None),
            **by_window,
        )
        if "quality" in self.rows.columns:
            rows = rows.with_columns(flags_of(self.rows["quality"], self.windows.missing))
        if "marks" in self.rows.columns:
            kinds, errors = marks_of(self.rows["marks"], self.windows.missing)
            rows = rows.with_columns(
                kind=pl.when(pl.col("kind") > kinds).then("kind").otherwise(kinds),
                max_error=(pl.col("max_error") + errors).round_sig_figs(14),
            )
        return rows

    def true_sums(self) -> Integers:
        """Each window's total in counts: the measured one where its frame carries it."""
        return self.rows["total"].fill_null(pl.Series(self.windows.counts.sum(axis=1))).to_numpy()


def window_totals(rows: pl.DataFrame, grid: Grid, sums: Integers, *sides: str) -> list[Total]:
    """Totals for the account, from each window's sum in counts and the gaps stored with it."""
    amounts = rows.select("meter", value=to_values(sums, grid.resolution))
    if (gaps := gaps_of(rows, grid.interval)) is not None:
        amounts = pl.concat([amounts, gaps["meter", "gap_total"]], how="diagonal")
    return [total for side in sides for total in channel_totals(amounts, grid, side)]


def raw_of(archive: Archive, source: str, reading: ReadOptions | None = None) -> RawRows:
    """Its readings, as a reader of any other file would give them.

    `reading.timezone` converts time stamps that have a zone. `reading.unit` names a missing unit.
    """
    grid, offset = archive.grid, archive.offset
    rows = Restored.of(archive, source).readings()
    rows = rows.with_columns(length=pl.lit(grid.interval, pl.Int64))
    if (gaps := gaps_of(archive.rows, grid.interval)) is not None:
        rows = pl.concat([rows, gaps], how="diagonal")
    rows = rows.cast({"meter": new_categories()})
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
    meta = Metadata(source, zone_of(rows["time"]), offset, [unit or ""], archive.channels)
    meta = replace(meta, quality="quality" in rows.columns, layouts=["a meterpress archive"])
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

    Windows that overlap are decoded and merged reading by reading. The model with the finest
    resolution then encodes them exactly, and the `marks` column keeps each reading's kind.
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
    target = archives[finest]
    raw = RawRows.gathered(raws, source)
    rows = raw.rows
    meta = replace(raw.meta, standard_offset=target.only(clashes[finest]).offset)
    if len({unit for unit in meta.units if unit}) == 1:
        # Where one of two units is not stated, they are taken to agree.
        rows = rows.drop("unit", strict=False)
        meta = replace(meta, units=meta.units[-1:])
    to = target.unit if len(meta.units) > 1 else None
    table = to_table(RawRows(rows, meta), ReadOptions(on_conflict=on_conflict, to=to))
    joined, _ = encode_table(target.model, table)
    rest = [each.only(~clash) for each, clash in zip(archives, clashes, strict=True)]
    rows = pl.concat([rest[finest].rows, joined.rows], how="diagonal").sort("meter", "start")
    rest[finest] = replace(target, rows=rows).with_runs(rows.columns)
    return rest, table
