"""Between an archive's frames and the windows of readings that they hold, with flags and kinds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.account import Total
from meterpress.base.arrays import Integers, Longs, Mask
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.stamps import zone_of
from meterpress.base.units import unit_named
from meterpress.codec.archive.rows import Archive, clock_offset
from meterpress.codec.archive.spans import frame_numbers
from meterpress.codec.coding import Kind, decode_checked, encode_windows
from meterpress.codec.frames import NO_BOUND, BadFrame
from meterpress.quant.model import Model
from meterpress.readings.gridding import place, to_counts
from meterpress.readings.ids import new_categories
from meterpress.readings.options import ReadOptions
from meterpress.readings.provenance import KINDS
from meterpress.readings.raw import Metadata, RawRows
from meterpress.readings.runs import (
    RUNS,
    flags_of,
    gaps_of,
    marks_of,
    runs_by_frame,
    runs_by_window,
    runs_of,
)
from meterpress.readings.table import Table, channel_totals
from meterpress.readings.windows import Windows
from meterpress.readings.zones import in_zone, standard_offset


def windows_of(table: Table, grid: Grid, round_values: bool = False) -> Windows:
    """The table's windows, whose `keys` also have the columns of `RUNS` that it needs."""
    keys, cells = place(table, grid)
    windows = to_counts(table, grid, keys, cells, round_values)
    return replace(windows, keys=keys.with_columns(*runs_of(table, grid, keys, cells)))


def encode_rows(
    model: Model, windows: Windows, kind: Kind, span: int, source: str, apart: Mask | None = None
) -> tuple[pl.DataFrame, Longs]:
    """An archive's rows with frames of up to `span` windows, and each window's decoded total.

    The windows are sorted. One that is `apart` opens a frame.
    """
    keys, grid, count = windows.keys, model.grid, len(windows)
    apart = np.zeros(count, np.bool_) if apart is None else apart
    frame = frame_numbers(keys, np.ones(count, np.int64), apart, grid, span)
    firsts = np.flatnonzero(np.diff(frame, prepend=-1))
    starts = keys["start"].to_physical().to_numpy()
    offsets = (starts - starts[firsts][frame]) // (grid.interval * grid.length)
    spans = offsets[np.append(firsts[1:], count) - 1] + 1
    places = (np.cumsum(spans) - spans)[frame] + offsets
    counts, missing = windows.counts, windows.missing
    if spans.sum() > count:
        counts, missing = _spread(counts, places, 0), _spread(missing, places, True)
    rows = keys["meter", "start"][firsts]
    try:
        frames, sums = encode_windows(model, counts, missing, spans, kind)
    except BadFrame as bad:
        raise bad.at(rows, source) from None
    runs = [keys[name] for name in RUNS if name in keys.columns]
    if len(firsts) < count:
        runs = [runs_by_frame(each, frame, offsets * grid.length) for each in runs]
    return rows.with_columns(frames.to_series(), *runs), sums[places]


def _spread(rows: NDArray[Any], places: Longs, between: int) -> NDArray[Any]:
    spread = np.full((places[-1] + 1, rows.shape[1]), between, rows.dtype)
    spread[places] = rows
    return spread


@dataclass(frozen=True)
class Restored:
    """The decoded windows that have readings, in a table compact enough to pass between machines.

    `rows` has each window's keys and runs, its `counts`, `missing` as packed bits, its frame's
    number `frame` and `bound` in counts, and its true `total` in counts if the frame carries that.
    """

    grid: Grid
    rows: pl.DataFrame

    @classmethod
    def of(cls, archive: Archive, source: str) -> Self:
        spans, grid = archive.spans, archive.grid
        try:
            decoded = decode_checked(archive.model, archive.frames, spans)
        except BadFrame as bad:
            raise bad.at(archive.keys, source) from None
        frame = np.arange(len(spans)).repeat(spans)
        rows = archive.rows.drop("payload")
        if len(frame) > len(spans):
            slots = (np.arange(len(frame)) - (np.cumsum(spans) - spans)[frame]) * grid.length
            if not (filled := ~decoded.missing.all(axis=1)).all():
                decoded, frame, slots = decoded[filled], frame[filled], slots[filled]
            runs = [runs_by_window(rows[n], frame, slots) for n in RUNS if n in rows.columns]
            rows = rows.drop(*RUNS, strict=False)[frame]
            starts = rows["start"].to_physical() + slots * grid.interval
            rows = rows.with_columns(starts.cast(rows["start"].dtype), *runs)
        narrow = decoded.counts.astype(np.int32)
        rows = rows.with_columns(
            counts=narrow if np.array_equal(narrow, decoded.counts) else decoded.counts,
            missing=np.packbits(decoded.missing, axis=1),
            frame=frame,
            bound=decoded.bounds,
            total=pl.Series(decoded.totals).set(pl.Series(~decoded.has_total), None),
        )
        return cls(grid, rows)

    @cached_property
    def windows(self) -> Windows:
        bits = np.unpackbits(self.rows["missing"].to_numpy(), axis=1, count=self.grid.length)
        counts = self.rows["counts"].to_numpy()
        return Windows(self.grid, self.rows["meter", "start"], counts, bits.view(bool))

    @property
    def extents(self) -> pl.DataFrame:
        """Each window's `meter`, and its `start` and `end` in microseconds."""
        start = pl.col("start").to_physical()
        return self.rows.select("meter", start, end=start + self.grid.interval * self.grid.length)

    def only(self, rows: pl.Series | pl.Expr | Mask) -> Self:
        return replace(self, rows=self.rows.filter(rows))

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


def raw_of(
    restored: Restored, channels: bool, source: str, reading: ReadOptions | None = None
) -> RawRows:
    """Its readings, as a reader of any other file would give them.

    `reading.timezone` converts time stamps that have a zone. `reading.unit` names a missing unit.
    """
    grid, offset = restored.grid, clock_offset(restored.rows, restored.grid)
    rows = restored.readings().with_columns(length=pl.lit(grid.interval, pl.Int64))
    if (gaps := gaps_of(restored.rows, grid.interval)) is not None:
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
    meta = Metadata(source, zone_of(rows["time"]), offset, [unit or ""], channels)
    meta = replace(meta, quality="quality" in rows.columns, layouts=["a meterpress archive"])
    return RawRows(rows, meta)
