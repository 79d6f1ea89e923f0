"""The mode word with which a meter is asked for a frame: its bound, plus maybe `WITH_TOTAL`."""

import numpy as np

from meterpress.base.arrays import Integers, Longs, Mask
from meterpress.codec.exact.coding import encode_runs, predictor_of
from meterpress.codec.exact.encoder import Asked, Runs
from meterpress.codec.exact.fitting import fitting_bounds
from meterpress.codec.exact.header import LARGEST_BOUND
from meterpress.codec.exact.prediction import Context
from meterpress.codec.frames import Frames
from meterpress.quant.model import Model

WITH_TOTAL = 1 << 31


def encode_in_modes(
    model: Model, counts: Integers, missing: Mask, modes: Integers, context: Context | None = None
) -> Frames:
    """One frame for each window."""
    totals, bounds = np.divmod(modes.astype(np.int64), WITH_TOTAL)
    runs = Runs.of_rows(np.array(counts, np.int32, order="C"), np.array(missing, order="C"))
    depth = predictor_of(model).spec.depth(model.grid.length)
    earlier = context.latest(depth) if context else Context.none(len(counts))
    asked = Asked(bounds.clip(max=LARGEST_BOUND), totals > 0, earlier)
    return encode_runs(model, runs, asked, np.empty(len(counts), np.int64))


def fitted_bounds(
    model: Model, counts: Integers, missing: Mask, modes: Integers, context: Context | None = None
) -> Longs:
    """Here each mode holds a size in bytes. A window that fits at no bound gets -1."""
    totals, limits = np.divmod(modes.astype(np.int64), WITH_TOTAL)
    earlier = context or Context.none(len(counts))

    def encode(rows: Longs, bounds: Longs) -> Frames:
        own = bounds | totals[rows] * WITH_TOTAL
        return encode_in_modes(model, counts[rows], missing[rows], own, earlier.of(rows))

    return fitting_bounds(encode, counts.astype(np.int32), missing, limits)[0]
