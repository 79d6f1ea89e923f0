"""An archive's rows in memory."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from meterpress.base.arrays import Longs, Mask
from meterpress.base.grid import Grid
from meterpress.codec.coding import spans_of
from meterpress.codec.frames import Frames
from meterpress.codec.sketch.header import SKETCH_WITH_GAPS
from meterpress.quant.model import TAG_BITS, Model
from meterpress.readings.runs import RUNS


@dataclass(frozen=True)
class Archive:
    """Frames in memory. `rows` has `meter` (a series' id), `start`, `payload` and any of `RUNS`."""

    model: Model
    rows: pl.DataFrame
    unit: str | None = None
    channels: bool = False

    @classmethod
    def of(cls, model: Model, keys: pl.DataFrame, frames: Frames) -> Self:
        return cls(model, keys.with_columns(payload=frames.to_series()))

    @property
    def keys(self) -> pl.DataFrame:
        return self.rows["meter", "start"]

    @cached_property
    def frames(self) -> Frames:
        return Frames.from_series(self.rows["payload"])

    @cached_property
    def spans(self) -> Longs:
        """How many windows each frame covers."""
        return spans_of(self.model, self.frames)

    @property
    def extents(self) -> pl.DataFrame:
        """Each frame's `meter`, and its `start` and `end` in microseconds."""
        start, grid = pl.col("start").to_physical(), self.model.grid
        lengths = pl.Series(self.spans * grid.interval * grid.length)
        return self.rows.select("meter", start, end=start + lengths)

    @property
    def sketches(self) -> Mask:
        return self.frames.first_bytes >> TAG_BITS <= SKETCH_WITH_GAPS

    @property
    def grid(self) -> Grid:
        return self.model.grid.in_unit(self.unit)

    def only(self, rows: pl.Series | pl.Expr | Mask | slice) -> Self:
        chosen = self.rows[rows] if isinstance(rows, slice) else self.rows.filter(rows)
        return replace(self, rows=chosen)

    def with_runs(self, columns: Collection[str]) -> Self:
        """With just these columns of `RUNS`, and an empty list wherever it had none."""
        runs = {
            name: (pl.col(name) if name in self.rows else pl.lit(None, dtype)).fill_null([])
            for name, dtype in RUNS.items()
            if name in columns
        }
        return replace(self, rows=self.rows.select("meter", "start", "payload", **runs))


def clock_offset(rows: pl.DataFrame, grid: Grid) -> int:
    """The UTC offset, in microseconds, of the clock on which these windows start at midnight."""
    window = grid.interval * grid.length
    return (window // 2 - rows["start"].to_physical()[0]) % window - window // 2
