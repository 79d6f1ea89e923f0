"""Soft labels for every window, from a forest that sees the full readings.

Labelled meters are few, and a small classifier overfits them. It does better when it learns from
the forest's opinion of many more.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from meterpress.algos.linear_codes import even_edges, segment_means

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

_QUANTILES = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
_LAGS = (1, 2, 3, 4, 6, 8)


def soft_labels(readings: Floats, meters: Integers, labels: Integers, seed: int) -> Floats:
    """Class probabilities for each row. A negative label is none; a missing reading is NaN."""
    features, known = _features(readings), labels >= 0
    forest = ExtraTreesClassifier(60, min_samples_leaf=10, random_state=seed)
    opinion = forest.fit(features[known], labels[known]).predict_proba(features)
    labelled_meters = np.unique(meters[known])
    if len(np.unique(np.stack([meters, labels])[:, known], axis=1).T) == len(labelled_meters):
        # No meter changes class, so all its windows vote, and the vote is sharpened.
        sums = np.zeros((meters.max() + 1, opinion.shape[1]))
        np.add.at(sums, meters, opinion)
        opinion = sums[meters] ** 2
        opinion /= opinion.sum(axis=1, keepdims=True)
    opinion[known] = (opinion[known] + 2 * np.eye(opinion.shape[1])[labels[known]]) / 3
    return opinion.astype(np.float32)


def _features(readings: Floats) -> Floats:
    """Levels, shape by time of day, and how sharply the load switches."""
    filled = np.where(np.isnan(readings), np.nanmean(readings, axis=1, keepdims=True), readings)
    length = filled.shape[1]
    level = np.arcsinh(filled)
    shape = (filled - filled.min(axis=1, keepdims=True)) / (
        np.ptp(filled, axis=1, keepdims=True) + 1
    )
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
