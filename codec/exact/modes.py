"""The word that asks the meter for a window's frame: its bound, and above that `WITH_TOTAL`."""

import numpy as np

from meterpress.base.arrays import Integers, Mask
from meterpress.codec.exact.encoder import encode_exact
from meterpress.codec.frames import Frames
from meterpress.quant.model import Model

WITH_TOTAL = 1 << 31


def encode_in_modes(model: Model, counts: Integers, missing: Mask, modes: Integers) -> Frames:
    frames, (totals, bounds) = [b""] * len(counts), np.divmod(modes.astype(np.int64), WITH_TOTAL)
    for total in (False, True):
        rows = np.flatnonzero(totals == total)
        made = encode_exact(
            model, counts[rows].astype(np.int32), missing[rows], bounds[rows], total
        )
        for row, frame in zip(rows, made, strict=True):
            frames[row] = frame
    return Frames.of(frames)
