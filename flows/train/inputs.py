"""Reading what a model is trained on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.flows.data.loading import read_sample
from meterpress.quant.sketch.softmax import MOST_CLASSES
from meterpress.readings.formats.files import Source
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.labels import UNLABELLED, labelled_meters, read_labels
from meterpress.readings.options import ReadOptions
from meterpress.readings.table import Table
from meterpress.readings.windows import Windows


@dataclass(frozen=True)
class Inputs:
    """Readings and their labels, as the user named them."""

    data: Source
    reading: ReadOptions
    window: int | None
    labels: Source | None
    label: str | None

    def table(self) -> Table:
        """A sample, if there is too much, in which labelled meters come first."""
        return read_sample(self.data, self.reading, labelled_meters(self.labels, self.label))

    def windows(self, resolution: float | None, like: Grid | None = None) -> Windows:
        table, window = self.table(), self.window
        if like is not None:
            own = like.in_unit(table.unit, table.source)
            window, resolution = window or own.length, resolution or own.resolution
        grid = infer_grid(table, window, resolution)
        return to_windows(table, grid, round_values=self.reading.round)

    def classes(self, keys: pl.DataFrame, missing: Mask | None = None) -> tuple[list[str], Longs]:
        """The classes' names, and the number of each window's class."""
        if self.labels is None or self.label is None:
            return [], np.full(len(keys), UNLABELLED)
        classes, codes = read_labels(self.labels, self.label, keys, self.reading.dates, missing)
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise MeterpressError(
                f"a classifier needs 2 to {MOST_CLASSES} classes, and these meters have "
                f"{len(classes)}: {some(classes)}"
            )
        return classes, codes
