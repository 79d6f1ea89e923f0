"""The mode word with which a meter is asked for a frame: its bound, plus maybe `WITH_TOTAL`."""

import numpy as np

from meterpress.base.arrays import Integers, Mask
from meterpress.codec.exact.encoder import encode_exact
from meterpress.codec.frames import Frames
from meterpress.quant.model import Model

WITH_TOTAL = 1 << 31


def encode_in_modes(model: Model, counts: Integers, missing: Mask, modes: Integers) -> Frames:
    totals, bounds = np.divmod(modes.astype(np.int64), WITH_TOTAL)
    readings = counts.astype(np.int32)
    frames = [b""] * len(counts)
    for total in (False, True):
        rows = np.flatnonzero(totals == total)
        made = encode_exact(model, readings[rows], missing[rows], bounds[rows], total)
        for row, frame in zip(rows, made, strict=True):
            frames[row] = frame
    return Frames.of(frames)
