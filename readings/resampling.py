"""Irregularly polled power, as the mean of each interval."""

import re
from dataclasses import replace

import polars as pl

from meterpress.readings.counts import infer_resolution
from meterpress.readings.errors import MeterpressError
from meterpress.readings.gridding import HIGH_RATE_BELOW, infer_interval
from meterpress.readings.stamps import SECOND, spell_interval
from meterpress.readings.table import Table

_UNITS = {"ms": SECOND // 1000, "s": SECOND, "": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND}


def resample(table: Table, interval: str) -> Table:
    """An interval with no reading stays missing. Means keep the readings' own resolution."""
    step = _microseconds(interval)
    if (found := infer_interval(table) or 0) >= HIGH_RATE_BELOW:
        raise MeterpressError(
            f"{table.source}: --resample takes means, which suits sampled power; readings "
            f"{spell_interval(found)} apart may be energy, which would have to be summed"
        )
    time, counts = pl.col("time"), round(1 / infer_resolution(table))
    start = time.to_physical() - (time.to_physical() + table.facts.standard_offset) % step
    kept = [name for name in ("unit", "quality") if name in table.rows.columns]
    rows = (
        table.rows.unique()
        .group_by("meter", start.cast(table.rows["time"].dtype))
        .agg((pl.col("value").fill_nan(None).mean() * counts).round() / counts, pl.col(kept).max())
        .sort(pl.col("meter").to_physical(), "time")
    )
    return replace(table, rows=rows, interval=step)


def _microseconds(interval: str) -> int:
    parts = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]*)", str(interval).lower())
    if (
        not parts
        or parts[2] not in _UNITS
        or not (step := round(float(parts[1]) * _UNITS[parts[2]]))
    ):
        raise MeterpressError(f"--resample takes an interval such as 8s or 1min, not {interval!r}")
    return step
