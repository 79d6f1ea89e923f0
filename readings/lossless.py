"""The grid that holds readings without loss, from a look at each partition of them."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numba
import numpy as np

from meterpress.base.arrays import Floats
from meterpress.base.counts import MOST_DECIMALS, as_ratio, is_whole
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.stamps import DAY
from meterpress.readings.gridding import usual_window
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import first_of

_FINEST, _COARSEST = 9, 9
_SHORTEST_WINDOW, _WEEK = 4, 7 * DAY
# In order of preference. Those above 1 are for readings too large for 32 bits.
RESOLUTIONS = [float(f"1e{n}") for n in (*range(0, -_FINEST - 1, -1), *range(1, _COARSEST + 1))]
_ROUNDING = [each for each in sorted(RESOLUTIONS) if each >= 10**-MOST_DECIMALS]


def finer_resolutions(resolution: float) -> list[float]:
    """The resolution, a tenth of it, and so on."""
    tenths = (float(Decimal(repr(resolution)).scaleb(-n)) for n in range(1, len(RESOLUTIONS)))
    return [resolution, *(each for each in tenths if each >= min(RESOLUTIONS))]


def look_at(table: Table, resolutions: Sequence[float]) -> dict[str, Any]:
    """What the functions below need to know of a partition, as plain JSON."""
    values, lengths = table.values, [(table.interval, table.rows["value"].count())]
    if table.interval is None and "length" in table.rows.columns:
        lengths = table.present["length"].value_counts().rows()
    finer = []
    for resolution in resolutions:
        numerator, denominator = as_ratio(resolution)
        row = _first_finer(values, denominator / numerator, resolution if resolution > 1 else 0)
        finer.append(None if row < 0 else f"{values[row]} of {first_of(table.rows[row])}")
    return {
        "source": table.source,
        "unit": table.unit,
        "lengths": [each for each in lengths if each[0]],
        "largest": float(np.abs(values).max(initial=0, where=np.isfinite(values))),
        "finer": finer,
    }


def lossless_grid(looks: Sequence[dict[str, Any]], resolution: float) -> Grid:
    """The commonest length is the interval. A window is a week where a day has too few readings."""
    lengths = Counter[int]()
    for each in looks:
        lengths.update(dict(each["lengths"]))
    if not lengths:
        raise MeterpressError(
            f"{looks[0]['source']}: no meter has two readings; give their length with --interval"
        )
    interval = max(sorted(lengths), key=lengths.__getitem__)
    if (window := usual_window(interval)) < _SHORTEST_WINDOW:
        window = _WEEK // interval
    return Grid(interval, window, resolution, looks[0]["unit"])


def lossless_resolution(
    looks: Sequence[dict[str, Any]], resolutions: Sequence[float], rounding: bool
) -> float:
    """The first of the `resolutions` that were looked at in which every reading is a 32-bit count.

    If there is none, `rounding` allows the finest that fits, down to a millionth.
    """
    largest = max(each["largest"] for each in looks)

    def fits(resolution: float) -> bool:
        return round(largest / resolution) <= np.iinfo(np.int32).max

    unheld = {}
    for number, resolution in enumerate(resolutions):
        examples = [each["finer"][number] for each in looks if each["finer"][number]]
        # Readings that are all far below one count would pass for zeros with float noise.
        if fits(resolution) and not examples and not min(RESOLUTIONS) <= largest < resolution / 2:
            return resolution
        if fits(resolution) and examples:
            unheld[resolution] = examples[0]
    if not unheld:
        raise MeterpressError(
            f"{looks[0]['source']}: a reading of size {largest:g} does not fit 32-bit counts; if "
            "it stands for a missing one, name it with --missing"
        )
    if rounding:
        return next(filter(fits, _ROUNDING))
    raise MeterpressError(
        f"{looks[0]['source']}: the reading {unheld[min(unheld)]} has more digits than 32-bit "
        f"counts hold beside one of size {largest:g}; pass --round to round it"
    )


@numba.njit(cache=True, nogil=True)
def _first_finer(values: Floats, scale: float, divisor: float) -> int:
    """A step above 1 must be an exact `divisor`, or small readings would pass for float noise."""
    for row, value in enumerate(values):
        if np.isfinite(value) and (not is_whole(value * scale) or (divisor and value % divisor)):
            return row
    return -1
