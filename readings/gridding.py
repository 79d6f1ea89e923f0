"""Cutting a tidy table into windows, and refusing rows that fit no slot."""

import numba
import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.readings.counts import as_ratio, infer_resolution, is_whole
from meterpress.readings.errors import MeterpressError, some, two_readings
from meterpress.readings.stamps import DAY, SECOND, spell, spell_interval, to_stamps
from meterpress.readings.table import Table
from meterpress.readings.windows import Grid, Windows

HIGH_RATE_WINDOW, HIGH_RATE_BELOW = 256, 60 * SECOND
_RESAMPLE = "for irregular polling, pass --resample INTERVAL"
# A meter is polled irregularly if a gap follows this share of at least so many readings.
_BROKEN_SHARE, _ENOUGH_POLLS = 0.25, 64
MOST_SLOTS_A_ROW, _ALWAYS_SLOTS = 50, 20_000_000
_INTERVAL_SAMPLE = 1 << 18
# A meter with this many readings and a common step above the interval is on another grid.
_ENOUGH_TO_TELL = 8
_OFF_GRID, _OUT_OF_RANGE, _CONFLICT = 1, 2, 3


def infer_interval(table: Table) -> int | None:
    """The commonest step between a meter's stamps, if any meter has two."""
    if table.interval:
        return table.interval
    for rows in (table.rows.head(_INTERVAL_SAMPLE), table.rows):
        step = pl.col("time").to_physical().sort().diff().over("meter")
        steps = rows.select(step).filter(pl.col("time") > 0)["time"]
        if len(steps) > rows.height // 2 or (len(steps) and rows is table.rows):
            return int(steps.mode().to_numpy().min())
    return None


def infer_grid(table: Table, window: int | None = None, resolution: float | None = None) -> Grid:
    interval = infer_interval(table)
    if interval is None:
        raise MeterpressError(f"{table.source}: no meter has two readings, so there is no interval")
    if window is None:
        daily = interval >= HIGH_RATE_BELOW and DAY % interval == 0
        window = DAY // interval if daily else HIGH_RATE_WINDOW
    resolution = infer_resolution(table) if resolution is None else resolution
    return Grid(interval, window, resolution, table.unit)


def to_windows(table: Table, grid: Grid, *, round_values: bool = False) -> Windows:
    """Windows sorted by meter and start. One with no readings is left out."""
    meters, grid = table.meters, grid.in_unit(table.unit, table.source)
    span = grid.interval * grid.length
    offset = table.facts.standard_offset
    latest = np.full((len(meters), 2), np.iinfo(np.int64).min)
    visits = np.concatenate([_visit(*part, offset, span, latest) for part in table.parts()])
    if not len(visits):
        raise MeterpressError(f"{table.source} holds no readings, only missing values")
    keys = pl.DataFrame(
        {"meter": pl.Series(meters).gather(visits[:, 0]), "start": visits[:, 1]}
    ).with_columns(row=pl.struct("meter", "start").rank("dense") - 1)
    row_of_visit = keys["row"].to_numpy().astype(np.int64)
    keys = keys.unique("row").sort("row")

    if keys.height * grid.length > max(MOST_SLOTS_A_ROW * len(table.rows), _ALWAYS_SLOTS):
        raise MeterpressError(
            f"{table.source}: fewer than 1 in {MOST_SLOTS_A_ROW} slots in its windows has a row, "
            f"so its interval cannot be {spell_interval(grid.interval)}"
        )
    counts = np.zeros((keys.height, grid.length), np.int32)
    missing = np.ones(counts.shape, np.bool_)
    finer = np.zeros(len(meters), np.bool_)
    numerator, denominator = as_ratio(grid.resolution)
    latest[:] = np.iinfo(np.int64).min
    visited = 0
    for meter, time, value in table.parts():
        visited, fault, row = _scatter(
            meter, time, value, offset, grid.interval, denominator / numerator,
            latest, row_of_visit, visited, counts, missing, finer,
        )  # fmt: skip
        if fault:
            reading = f"meter {meters[meter[row]]!r} at {spell(time[row], table.zone)}"
            polled = fault != _OUT_OF_RANGE and grid.interval < HIGH_RATE_BELOW
            hint = f"; {_RESAMPLE}" if polled else ""
            raise MeterpressError(f"{table.source}: {_explain(fault, reading, table, grid)}{hint}")
    starts = to_stamps(keys["start"], table.zone, "start")
    windows = Windows(grid, keys.select("meter", start=starts), counts, missing)
    _refuse_other_interval(table, windows)
    _refuse_irregular(table, windows)
    if finer.any() and not round_values:
        named = some([meters[code] for code in np.flatnonzero(finer)])
        raise MeterpressError(
            f"{table.source}: meter {named} has readings finer than the resolution "
            f"{grid.resolution:g}; pass --round to round them, or train with a finer --resolution"
        )
    return windows


def _explain(fault: int, reading: str, table: Table, grid: Grid) -> str:
    if fault == _OUT_OF_RANGE:
        return (
            f"the reading of {reading} does not fit 32-bit counts of {grid.resolution:g}; "
            "if it is right, train with a coarser --resolution"
        )
    if fault == _CONFLICT:
        return two_readings(reading, table.zone)
    found = infer_interval(table)
    if found and found != grid.interval:
        return _other_interval("the readings are", found, grid)
    return f"the stamp of {reading} is off the {spell_interval(grid.interval)} grid from midnight"


def _other_interval(subject: str, found: int, grid: Grid) -> str:
    return (
        f"{subject} {spell_interval(found)} apart, but the model's interval is "
        f"{spell_interval(grid.interval)}; each interval needs a model of its own"
    )


def _refuse_other_interval(table: Table, windows: Windows) -> None:
    """Half-hourly readings fit a quarter-hourly grid, but are not quarter hours with gaps."""
    if table.interval not in (None, windows.grid.interval):
        found = _other_interval("the resampled readings are", table.interval or 0, windows.grid)
        raise MeterpressError(f"{table.source}: {found}")
    gappy = windows.missing.sum(axis=1) >= windows.grid.length // 2
    by_meter = windows.keys.with_columns(gappy=gappy).group_by("meter").agg(pl.col("gappy").all())
    if table.interval or not (sparse := by_meter.filter("gappy")["meter"].to_list()):
        return
    stamps = table.rows.filter(pl.col("meter").is_in(sparse))
    steps = stamps.group_by("meter").agg(pl.col("time").to_physical().unique().sort().diff())
    for meter, between in steps.sort("meter").iter_rows():
        step = int(np.gcd.reduce(between[1:])) if len(between) >= _ENOUGH_TO_TELL else 0
        if step > windows.grid.interval:
            subject = f"the readings of meter {meter!r} are"
            raise MeterpressError(f"{table.source}: {_other_interval(subject, step, windows.grid)}")


def _refuse_irregular(table: Table, windows: Windows) -> None:
    """Stamps in whole seconds fit a grid of seconds however irregular they are."""
    missing = windows.missing
    if table.interval or windows.grid.interval >= HIGH_RATE_BELOW or not missing.any():
        return
    meters = windows.keys.with_columns(
        read=np.count_nonzero(~missing, axis=1),
        gaps=np.count_nonzero(missing[:, 1:] > missing[:, :-1], axis=1),
    ).group_by("meter", maintain_order=True)
    read, gaps = pl.col("read"), pl.col("gaps")
    broken = meters.agg(read.sum(), gaps.sum()).filter(
        read >= _ENOUGH_POLLS, gaps > _BROKEN_SHARE * read
    )
    if not broken.is_empty():
        raise MeterpressError(
            f"{table.source}: the readings of meter {some(broken['meter'].to_list())} seldom "
            f"come {spell_interval(windows.grid.interval)} apart; {_RESAMPLE}"
        )


@numba.njit(cache=True, nogil=True)
def _visit(
    meter: NDArray[np.uint32],
    time: NDArray[np.int64],
    value: NDArray[np.floating],
    offset: int,
    span: int,
    latest: NDArray[np.int64],
) -> NDArray[np.int64]:
    """(meter, start) each time that a meter's rows enter another window."""
    visits = np.empty((len(time), 2), np.int64)
    count = 0
    for row in range(len(time)):
        start = latest[meter[row], 0]
        if not np.isnan(value[row]) and not start <= time[row] < start + span:
            start = time[row] - (time[row] + offset) % span
            latest[meter[row], 0] = start
            visits[count, 0] = meter[row]
            visits[count, 1] = start
            count += 1
    return visits[:count].copy()


@numba.njit(cache=True, nogil=True)
def _scatter(
    meter: NDArray[np.uint32],
    time: NDArray[np.int64],
    value: NDArray[np.floating],
    offset: int,
    interval: int,
    counts_a_unit: float,
    latest: NDArray[np.int64],
    row_of_visit: NDArray[np.int64],
    visited: int,
    counts: NDArray[np.int32],
    missing: NDArray[np.bool_],
    finer: NDArray[np.bool_],
) -> tuple[int, int, int]:
    """Retrace the visits and fill the slots. Returns the visits made, a fault and its row."""
    span = interval * counts.shape[1]
    rate = 1 / interval
    for row in range(len(time)):
        if np.isnan(value[row]):
            continue
        code = meter[row]
        if not latest[code, 0] <= time[row] < latest[code, 0] + span:
            latest[code, 0] = time[row] - (time[row] + offset) % span
            latest[code, 1] = row_of_visit[visited]
            visited += 1
        elapsed, window = time[row] - latest[code, 0], latest[code, 1]
        slot = int(elapsed * rate + 0.5)
        if slot * interval != elapsed:
            return visited, _OFF_GRID, row
        exact = value[row] * counts_a_unit
        count = np.rint(exact)
        if not -(2.0**31) <= count < 2.0**31:
            return visited, _OUT_OF_RANGE, row
        if not is_whole(exact):
            finer[code] = True
        if not missing[window, slot] and counts[window, slot] != count:
            return visited, _CONFLICT, row
        counts[window, slot] = count
        missing[window, slot] = False
    return visited, 0, 0
