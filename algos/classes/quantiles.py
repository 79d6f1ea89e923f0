"""Quantiles of nested intervals, after Dempster, Schmidt and Webb's QUANT.

Stored classifiers depend on these features as they are.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from meterpress.base.arrays import Floats

_DEPTH, _READINGS_A_QUANTILE, _MOST_QUANTILES = 6, 4, 64
_SMOOTHED_OVER = 5


def interval_quantiles(series: Floats) -> NDArray[np.float32]:
    """Of the readings, their smoothed steps, their second differences and their spectrum."""
    steps = np.diff(series)
    smoothed = uniform_filter1d(steps, _SMOOTHED_OVER, mode="nearest")
    views = series, smoothed, np.diff(steps), np.abs(np.fft.rfft(series))
    parts = [
        _quantiles(view[:, first:last])
        for view in (each.astype(np.float32) for each in views)
        for first, last in _intervals(view.shape[1])
    ]
    return np.hstack(parts)


def _intervals(length: int) -> Iterator[tuple[int, int]]:
    """The whole, its halves, its quarters and so on, and each of those moved by half its width."""
    for level in range(min(_DEPTH, length.bit_length())):
        edges = [length * number >> level for number in range((1 << level) + 1)]
        yield from pairwise(edges)
        if half := length >> level + 1:
            yield from pairwise(edge + half for edge in edges[:-1])


def _quantiles(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Every second one is taken from the mean, so that both level and spread can be split on."""
    width = rows.shape[1]
    count = min(-(-width // _READINGS_A_QUANTILE), _MOST_QUANTILES)
    places = np.arange(count) * (width - 1) // (count - 1) if count > 1 else [width // 2]
    quantiles = np.sort(rows)[:, places]
    quantiles[:, 1::2] -= rows.mean(axis=1, keepdims=True)
    return quantiles
