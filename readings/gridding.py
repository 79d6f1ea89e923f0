"""Cutting a tidy table into windows, and refusing rows that fit no slot."""

import numba
import numpy as np
import polars as pl

from meterpress.base.arrays import Floats, Integers, Longs, Mask
from meterpress.base.counts import as_ratio, infer_resolution, is_whole
from meterpress.base.errors import MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.base.intervals import ALWAYS_SLOTS, HIGH_RATE_BELOW, MOST_SLOTS_A_ROW
from meterpress.base.stamps import DAY, spell_interval
from meterpress.readings.order import times_of
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import first_of
from meterpress.readings.windows import Windows

HIGH_RATE_WINDOW = 256


def infer_grid(table: Table, window: int | None = None, resolution: float | None = None) -> Grid:
    """The commonest length is the interval, and a window is a day unless the rate is high."""
    interval = table.interval
    if interval is None and "length" in table.rows.columns:
        interval = int(table.present["length"].mode().to_numpy().min(initial=2**62))
    if interval is None:
        raise MeterpressError(
            f"{table.source}: no meter has two readings; give their length with --interval"
        )
    if window is None:
        window = usual_window(interval)
    if resolution is None:
        resolution = infer_resolution(table.values, table.starts)
    return Grid(interval, window, resolution, table.unit)


def usual_window(interval: int) -> int:
    daily = interval >= HIGH_RATE_BELOW and DAY % interval == 0
    return DAY // interval if daily else HIGH_RATE_WINDOW


def float_grid(table: Table, window: int | None = None) -> Grid:
    """A grid for `to_float_windows`, on which a count is simply the readings' unit."""
    return infer_grid(table, window, resolution=1)


def to_float_windows(table: Table, grid: Grid) -> Windows:
    """As `to_windows`, but the readings are converted to the grid's unit and are not rounded."""
    if len(infinite := table.rows.filter(pl.col("value").is_infinite())):
        raise MeterpressError(f"{table.source}: the reading of {first_of(infinite)} is infinite")
    keys, cells = place(table, grid)
    counts = np.zeros((len(keys), grid.length))
    missing = np.ones(counts.shape, np.bool_)
    present = cells >= 0 if cells.min() < 0 else slice(None)
    resolution = grid.in_unit(table.unit, table.source).resolution
    counts.ravel()[cells[present]] = table.values[present] / resolution
    missing.ravel()[cells[present]] = False
    return Windows(grid, keys, counts, missing)


def to_windows(table: Table, grid: Grid, *, round_values: bool = False) -> Windows:
    """Windows of integer counts, sorted by meter and start. One with no readings is left out."""
    grid = grid.in_unit(table.unit, table.source)
    return to_counts(table, grid, *place(table, grid), round_values)


def to_counts(
    table: Table, grid: Grid, keys: pl.DataFrame, cells: Longs, round_values: bool
) -> Windows:
    """Fill the windows that `place` found. The grid is in the table's unit."""
    counts = np.zeros((len(keys), grid.length), np.int32)
    missing = np.ones(counts.shape, np.bool_)
    finer = np.zeros(len(cells), np.bool_)
    numerator, denominator = as_ratio(grid.resolution)
    scale = denominator / numerator
    row = _count(table.values, cells, scale, counts.ravel(), missing.ravel(), finer)
    if row >= 0:
        raise MeterpressError(
            f"{table.source}: the reading of {first_of(table.rows[row])} does not fit 32-bit "
            f"counts of {grid.resolution:g}; if it is right, train with a coarser --resolution"
        )
    if not round_values and finer.any():
        named = some(table.rows["meter"].filter(finer).unique(maintain_order=True).to_list())
        raise MeterpressError(
            f"{table.source}: meter {named} has readings finer than the resolution "
            f"{grid.resolution:g}; pass --round to round them, or train with a finer --resolution"
        )
    return Windows(grid, keys, counts, missing)


def place(table: Table, grid: Grid) -> tuple[pl.DataFrame, Longs]:
    """The windows' `meter` and `start`, and each row's index in the flattened windows, or -1."""
    _refuse_other_lengths(table, grid.interval)
    offset = table.meta.standard_offset
    rows = times_of(table.rows), table.values, table.starts
    cells, firsts, stray = _place(*rows, offset, grid.interval, grid.length)
    if stray >= 0:
        raise _off_grid(table, table.rows[stray], grid.interval)
    time = pl.col("time").to_physical()
    misaligned = ((time + offset) % grid.interval != 0) | (pl.col("length") % grid.interval != 0)
    if len(gaps := table.gaps.filter(misaligned)):
        raise _off_grid(table, gaps, grid.interval)
    if not len(firsts):
        raise MeterpressError(f"{table.source} holds no readings, only missing values")
    if len(firsts) * grid.length > max(MOST_SLOTS_A_ROW * len(table.rows), ALWAYS_SLOTS):
        raise MeterpressError(
            f"{table.source}: fewer than 1 in {MOST_SLOTS_A_ROW} slots in its windows has a row, "
            f"so its interval cannot be {spell_interval(grid.interval)}"
        )
    start = time - (time + offset) % (grid.interval * grid.length)
    start = start.cast(table.rows["time"].dtype).alias("start")
    return table.rows["meter", "time"][firsts].select(pl.col("meter").cast(pl.String), start), cells


def _resample_hint(interval: int) -> str:
    return f"pass --resample {spell_interval(interval).replace(' ', '')}"


def _off_grid(table: Table, rows: pl.DataFrame, interval: int) -> MeterpressError:
    return MeterpressError(
        f"{table.source}: the stamp of {first_of(rows)} is off the {spell_interval(interval)} "
        f"grid from midnight; {_resample_hint(interval)}"
    )


def _refuse_other_lengths(table: Table, interval: int) -> None:
    """Half-hourly readings fit a quarter-hourly grid, but are not quarter hours with gaps."""
    if table.interval == interval:
        return
    others = table.present.with_columns(length=table.length).filter(pl.col("length") != interval)
    if not len(others):
        return
    length, wanted = others["length"][0], spell_interval(interval)
    hint = _resample_hint(interval)
    if length % interval == 0:
        hint += f", or --interval {wanted.replace(' ', '')} if the readings between are missing"
    raise MeterpressError(
        f"{table.source}: the readings from {first_of(others)} are {spell_interval(length)} "
        f"apart, but the grid's interval is {wanted}; {hint}"
    )


@numba.njit(cache=True, nogil=True)
def _place(
    times: Longs, values: Floats, starts: Longs, offset: int, interval: int, length: int
) -> tuple[Longs, Longs, int]:
    """Each row's slot, each window's first row, and the first row that is off the grid, or -1."""
    cells, firsts = np.empty(len(times), np.int64), np.empty(len(times), np.int64)
    span, rate, count = interval * length, 1 / interval, 0
    for series in range(len(starts) - 1):
        end = np.iinfo(np.int64).min
        for row in range(starts[series], starts[series + 1]):
            if np.isnan(values[row]):
                cells[row] = -1
                continue
            if times[row] >= end:
                end = times[row] - (times[row] + offset) % span + span
                firsts[count] = row
                count += 1
            left = int((end - times[row]) * rate + 0.5)
            if left * interval != end - times[row]:
                return cells, firsts[:0], row
            cells[row] = count * length - left
    return cells, firsts[:count].copy(), -1


@numba.njit(cache=True, nogil=True)
def _count(
    values: Floats, cells: Longs, scale: float, counts: Integers, missing: Mask, finer: Mask
) -> int:
    """Fills the slots. Returns the first row that does not fit, or -1."""
    for row, cell in enumerate(cells):
        if cell >= 0:
            exact = values[row] * scale
            if not -(2.0**31) <= np.rint(exact) < 2.0**31:
                return row
            counts[cell], missing[cell] = np.rint(exact), False
            if not is_whole(exact):
                finer[row] = True
    return -1
