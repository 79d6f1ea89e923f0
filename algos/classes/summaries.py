"""A window's readings as a few dozen statistics. Stored classifiers depend on them as they are."""

import numpy as np

from meterpress.algos.sketch.linear_codes import even_edges, segment_means
from meterpress.base.arrays import Floats

_QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
_LAGS = (1, 2, 3, 4, 6, 8)
_BANDS, _BINS = 10, 6


def outline_statistics(readings: Floats) -> Floats:
    """Levels, shape by time of day, and how sharply the load switches."""
    filled = np.where(np.isnan(readings), np.nanmean(readings, axis=1, keepdims=True), readings)
    length = filled.shape[1]
    level = np.arcsinh(filled)
    shape = _min_max_scaled(filled, 1)
    periods = segment_means(even_edges(length, min(length, 12))).T
    steps = [np.abs(shape[:, lag:] - shape[:, :-lag]) for lag in _LAGS if lag < length]
    return np.hstack(
        [
            *(np.quantile(each, _QUANTILES, axis=1).T for each in (level, shape)),
            *(each @ periods for each in (level, shape)),
            *(np.quantile(each, _QUANTILES[2:6], axis=1).T for each in steps),
            steps[0] @ segment_means(even_edges(length - 1, min(length - 1, 6))).T,
        ]
    )


def all_statistics(readings: Floats) -> Floats:
    """The outline's statistics, with the spectrum, the sizes of steps and the time at each level.

    Readings must be scaled so that a typical one is about 10.
    """
    shape = _min_max_scaled(readings, 0.02)
    centred, on = shape - shape.mean(axis=1, keepdims=True), shape > 0.5
    power = np.abs(np.fft.rfft(centred)) ** 2
    edges = np.unique(np.geomspace(1, power.shape[1], _BANDS + 1).round().astype(int))
    bands = np.add.reduceat(power, edges[:-1], axis=1)
    return np.column_stack(
        [
            outline_statistics(50 * readings),
            np.sqrt(bands / (bands.sum(axis=1, keepdims=True) + 1e-9)),
            np.quantile(np.abs(np.diff(np.arcsinh(readings))), _QUANTILES[1:], axis=1).T,
            np.arcsinh(np.quantile(np.diff(readings), (0, 0.03, 0.1, 0.9, 0.97, 1), axis=1).T),
            *((shape * _BINS < edge).mean(axis=1) for edge in range(1, _BINS)),
            (on[:, 1:] != on[:, :-1]).mean(axis=1),
            np.arcsinh(50 * readings.mean(axis=1)),
            np.diff(np.sort(shape)).max(axis=1),
            (centred**3).mean(axis=1),
        ]
    )


def _min_max_scaled(rows: Floats, margin: float) -> Floats:
    return (rows - rows.min(axis=1, keepdims=True)) / (np.ptp(rows, axis=1, keepdims=True) + margin)
