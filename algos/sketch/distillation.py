"""Knowledge distillation: soft labels for every window, from a forest that sees the full readings.

Labelled meters are few, and a small classifier overfits them. It does better when it also learns
the forest's probabilities for many unlabelled windows.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from meterpress.algos.classes.groups import group_means, keeps_class
from meterpress.algos.classes.summaries import outline_statistics
from meterpress.base.arrays import Floats, Integers


def soft_labels(readings: Floats, meters: Integers, labels: Integers, seed: int) -> Floats:
    """Class probabilities for each row. A negative label is none; a missing reading is NaN."""
    features, known = outline_statistics(readings), labels >= 0
    forest = ExtraTreesClassifier(60, min_samples_leaf=10, random_state=seed)
    soft = forest.fit(features[known], labels[known]).predict_proba(features)
    if keeps_class(labels[known], meters[known]):
        # All of a meter's windows vote, and the vote is sharpened.
        soft = group_means(soft, meters)[meters] ** 2
        soft /= soft.sum(axis=1, keepdims=True)
    soft[known] = (soft[known] + 2 * np.eye(soft.shape[1])[labels[known]]) / 3
    return soft.astype(np.float32)
