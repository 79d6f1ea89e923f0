"""The tightest bound at which each window's frame fits a packet."""

import numpy as np

from meterpress.codec.exact.encoder import Counts, Integers, encode_exact
from meterpress.codec.exact.plan import LARGEST_BOUND, Mask
from meterpress.codec.frames import Frames
from meterpress.codec.header import mask_bytes
from meterpress.quant.model import Model

SMALLEST_PACKET = 8


def encode_fitting(model: Model, counts: Counts, missing: Mask, limit: int, totals: bool) -> Frames:
    """A window with gaps that fits at no bound may take a mask's bytes more."""
    bounds, fits = _tightest(model, counts, missing, limit, totals)
    if (rows := ~fits & missing.any(axis=1)).any():
        wider = limit + mask_bytes(model.grid.length)
        bounds[rows] = _tightest(model, counts[rows], missing[rows], wider, totals)[0]
    return encode_exact(model, counts, missing, bounds, totals)


def _tightest(
    model: Model, counts: Counts, missing: Mask, limit: int, totals: bool
) -> tuple[Integers, Mask]:
    """Tries 0, 1, 3, 7 and so on, then bisects. So the bound fits, and the one below it does not."""
    too_tight, bounds = np.full(len(counts), -1), np.full(len(counts), LARGEST_BOUND)
    fits = np.zeros(len(counts), np.bool_)
    while len(rows := np.flatnonzero(bounds - too_tight > fits)):
        tried = np.where(fits, (too_tight + bounds) // 2, (2 * too_tight + 1).clip(min=0))[rows]
        small = encode_exact(model, counts[rows], missing[rows], tried, totals).sizes <= limit
        bounds[rows[small]], fits[rows[small]], too_tight[rows[~small]] = (
            tried[small],
            True,
            tried[~small],
        )
    return bounds, fits
