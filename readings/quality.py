"""Readings' quality flags as runs, one list a window, and back."""

import numpy as np
import polars as pl

from meterpress.readings.table import Table
from meterpress.readings.windows import Windows


def quality_runs(table: Table, windows: Windows) -> pl.Series:
    """Each flag holds from its slot until the next. Of a repeated row's flags, the last counts."""
    interval, time = windows.grid.interval, pl.col("time").to_physical()
    elapsed = (time + table.facts.standard_offset) % (interval * windows.grid.length)
    runs = (
        table.present.select(
            pl.col("meter").cast(pl.String),
            start=(time - elapsed).cast(windows.keys["start"].dtype),
            slot=(elapsed // interval).cast(pl.UInt16),
            flag="quality",
        )
        .unique(["meter", "start", "slot"], keep="last")
        .sort("meter", "start", "slot")
        .filter(pl.struct("meter", "start", "flag").rle_id().diff().fill_null(1) != 0)
        .group_by("meter", "start", maintain_order=True)
        .agg(quality=pl.struct("slot", "flag"))
    )
    return runs["quality"]


def flags_of(runs: pl.Series, missing: np.ndarray) -> pl.Series:
    """The flag of each reading that is present, window by window."""
    starts = runs.to_frame("run").with_row_index("window").explode("run").unnest("run")
    latest = np.zeros(missing.shape, np.uint32)
    latest[starts["window"], starts["slot"]] = np.arange(len(starts))
    return starts["flag"].gather(np.maximum.accumulate(latest, axis=1)[~missing])
