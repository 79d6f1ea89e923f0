"""Which windows share a frame. A frame's span is the number of windows that it covers."""

import numba
import numpy as np
import polars as pl

from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.intervals import parse_interval
from meterpress.base.stamps import spell_interval
from meterpress.codec.exact.header import LONGEST_FRAME

DEFAULT_SLOTS = 8192
# Empty windows inside a frame cost few bytes, but as much memory and time as full ones.
LONGEST_ABSENCE = 3


def default_span(grid: Grid) -> int:
    return DEFAULT_SLOTS // grid.length


def parse_span(text: str, grid: Grid) -> int:
    """The whole windows in a `--span`."""
    if text == "window":
        return 1
    try:
        duration = parse_interval(text, "--span") or 0
    except MeterpressError:
        raise MeterpressError(
            f"--span takes the word window or a duration such as 30d or 12h, not {text!r}"
        ) from None
    window, most = grid.interval * grid.length, LONGEST_FRAME // grid.length
    if not 1 <= duration // window <= most:
        raise MeterpressError(
            f"--span must be from 1 to {most} windows of {spell_interval(window)}, not {text!r}"
        )
    return duration // window


def frame_numbers(keys: pl.DataFrame, spans: Longs, apart: Mask, grid: Grid, most: int) -> Longs:
    """The frame that each row goes into, if frames take as many rows as fit in `most` windows.

    `keys` has the rows' sorted `meter` and `start`. A row that is `apart` opens a frame.
    """
    meter = pl.col("meter")
    opens = apart | keys.select(meter.ne_missing(meter.shift())).to_series().to_numpy()
    starts = keys["start"].to_physical().to_numpy()
    return _frame_numbers(starts, spans, opens, grid.interval * grid.length, most)


@numba.njit(cache=True, nogil=True)
def _frame_numbers(starts: Longs, spans: Longs, opens: Mask, window: int, most: int) -> Longs:
    numbers, frame, first, used = np.empty(len(starts), np.int64), -1, 0, 0
    for row in range(len(starts)):
        offset, misaligned = divmod(starts[row] - first, window)
        fits = 0 <= offset - used <= LONGEST_ABSENCE and offset + spans[row] <= most
        if opens[row] or misaligned or not fits:
            frame, first, offset = frame + 1, starts[row], 0
        numbers[row], used = frame, offset + spans[row]
    return numbers
