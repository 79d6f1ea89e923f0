"""The tidy table: one row a reading, with its series, the start of its interval and its value."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.readings.errors import MeterpressError, some
from meterpress.readings.ids import categories_of
from meterpress.readings.raw import Facts


@dataclass(frozen=True)
class Table:
    """Rows of `meter` (categorical), `time` and `value` (NaN or null where missing).

    They have `quality` if the facts say so, and `unit` if those name several.
    """

    rows: pl.DataFrame
    facts: Facts
    interval: int | None = None
    """Set where the rows were resampled to it."""

    @property
    def source(self) -> str:
        return self.facts.source

    @property
    def zone(self) -> str | None:
        return self.facts.zone

    @property
    def unit(self) -> str | None:
        if len(units := self.facts.units) > 1:
            raise MeterpressError(
                f"{self.source} mixes the units {some([each or 'none' for each in units])}; name "
                "any that is not stated with --unit, convert with --to, or pick a --channel"
            )
        return units[0] or None

    @property
    def meters(self) -> list[str]:
        """The ids, by their code in `parts`."""
        return categories_of(self.rows["meter"]).to_list()

    @property
    def present(self) -> pl.DataFrame:
        return self.rows.filter(pl.col("value").is_not_nan())

    def parts(self) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.floating]]]:
        """Meter codes, microseconds and values, a million rows at a time."""
        for part in self.rows.iter_slices(1 << 20):
            meter, time, value = (part[name].to_physical() for name in ("meter", "time", "value"))
            yield meter.to_numpy(), time.to_numpy(), value.to_numpy()
