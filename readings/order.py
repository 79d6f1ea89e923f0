"""Rows sorted by series and time, which is the order that every later step relies on."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from meterpress.base.arrays import Longs
from meterpress.readings.ids import categories_of


def times_of(rows: pl.DataFrame) -> Longs:
    return rows["time"].to_physical().to_numpy()


def series_columns(rows: pl.DataFrame) -> list[str]:
    """The columns that tell series apart, while each tariff register is still one of its own."""
    return [name for name in ("meter", "register") if name in rows.columns]


def series_starts(rows: pl.DataFrame) -> Longs:
    """The first row of each series in sorted rows, and then the number of rows."""
    codes = rows["meter"].to_physical().to_numpy()
    changes = np.flatnonzero(codes[1:] != codes[:-1]) + 1
    return np.concatenate([[0], changes, [len(rows)]]) if len(rows) else np.zeros(1, np.int64)


def id_ranks(meters: pl.Series) -> np.ndarray:
    """For each row of a categorical column, the place of its id among all ids in sorted order."""
    ranks = categories_of(meters).rank("ordinal").to_numpy() - 1
    # NumPy sorts integers of up to 16 bits by radix, which is several times as fast.
    return ranks.astype(np.min_scalar_type(len(ranks))).take(meters.to_physical().to_numpy())


def in_order(rows: pl.DataFrame, within: Sequence[str] = ()) -> tuple[pl.DataFrame, bool]:
    """Sorted by id, time and then the columns `within`; and whether any stamp repeats.

    The sort is stable. Most files are in order already, or are once their meters are apart.
    """
    ranks = id_ranks(rows["meter"])
    if (ranks[1:] < ranks[:-1]).any():
        order = np.argsort(ranks, kind="stable")
        rows, ranks = rows[order], ranks[order]
    times = times_of(rows)
    late = np.flatnonzero(times[1:] <= times[:-1])
    if (ranks[late] != ranks[late + 1]).all():
        return rows, False
    rows = rows.with_columns(rank=ranks).sort("rank", "time", *within, maintain_order=True)
    times = times_of(rows)
    repeats = (times[1:] == times[:-1]) & (ranks[1:] == ranks[:-1])
    return rows.drop("rank"), bool(repeats.any())
