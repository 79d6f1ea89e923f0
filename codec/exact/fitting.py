"""The tightest bound at which each window's frame fits a packet."""

import numpy as np

from meterpress.base.arrays import Longs, Mask
from meterpress.codec.exact.encoder import encode_exact
from meterpress.codec.exact.plan import LARGEST_BOUND, Counts, mask_sizes
from meterpress.codec.frames import Frames
from meterpress.quant.model import Model

SMALLEST_PACKET = 8


def encode_fitting(model: Model, counts: Counts, missing: Mask, limit: int, totals: bool) -> Frames:
    """If a window with gaps fits at no bound, its gap mask does not count against the limit."""
    limits = np.full(len(counts), limit)
    bounds, fits = _tightest(model, counts, missing, limits, totals)
    if (rows := ~fits & missing.any(axis=1)).any():
        wider = limit + mask_sizes(missing[rows])
        bounds[rows] = _tightest(model, counts[rows], missing[rows], wider, totals)[0]
    return encode_exact(model, counts, missing, bounds, totals)


def _tightest(
    model: Model, counts: Counts, missing: Mask, limits: Longs, totals: bool
) -> tuple[Longs, Mask]:
    """Tries 0, 1, 3, 7 and so on, then bisects: the bound fits, and the one below it does not."""
    too_tight, bounds = np.full(len(counts), -1), np.full(len(counts), LARGEST_BOUND)
    fits = np.zeros(len(counts), np.bool_)
    while len(rows := np.flatnonzero(bounds - too_tight > fits)):
        tried = np.where(fits, (too_tight + bounds) // 2, (2 * too_tight + 1).clip(min=0))[rows]
        frames = encode_exact(model, counts[rows], missing[rows], tried, totals)
        small = frames.sizes <= limits[rows]
        bounds[rows[small]] = tried[small]
        fits[rows[small]] = True
        too_tight[rows[~small]] = tried[~small]
    return bounds, fits
