"""A stream of readings to overlapping windows, and back."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d

from meterpress.base.arrays import Floats


def smoothed(readings: ArrayLike, width: int) -> Floats:
    """A centred moving average along the last axis."""
    return uniform_filter1d(np.asarray(readings, float), width, mode="nearest")


def cut(stream: ArrayLike, window: int, overlap: int = 0) -> Floats:
    """Each window shares `overlap` readings with the next. The last repeats its final reading."""
    if not 0 <= overlap < window:
        raise ValueError(f"the overlap must be from 0 to {window - 1}")
    readings, hop = np.asarray(stream, float), window - overlap
    short = max(window - len(readings), -(len(readings) - window) % hop)
    return sliding_window_view(np.pad(readings, (0, short), mode="edge"), window)[::hop]


def join(windows: Floats, length: int, overlap: int = 0) -> Floats:
    """The stream of `length` readings. Where windows overlap, each counts most at its middle."""
    count, window = windows.shape
    places = (np.arange(count)[:, None] * (window - overlap) + np.arange(window)).ravel()
    weights = np.tile(np.bartlett(window + 2)[1:-1], count)
    return (np.bincount(places, windows.ravel() * weights) / np.bincount(places, weights))[:length]


def charged(size: float, window: int, overlap: int) -> float:
    """What a frame of `size` costs for each `window` readings of the stream."""
    return size * window / (window - overlap)
