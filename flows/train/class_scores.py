"""How right a classifier is on windows that it did not learn from: by class, meter and member."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from meterpress.algos.classes.groups import commonest_classes, group_means
from meterpress.algos.classes.votes import Votes
from meterpress.base.arrays import Floats, Longs


def class_report(truth: Longs, guesses: Longs, classes: list[str]) -> dict[str, Any]:
    """A class that is neither present nor guessed has no scores, and no part in the macro F1."""
    every = np.arange(len(classes))
    *scores, sizes = precision_recall_fscore_support(
        truth, guesses, labels=every, zero_division=np.nan
    )
    counts = confusion_matrix(truth, guesses, labels=every).tolist()
    by_class, confusion = [], []
    for name, size, own, row in zip(classes, sizes, np.transpose(scores), counts, strict=True):
        precision, recall, f1 = (None if np.isnan(each) else float(each) for each in own)
        figures = {"precision": precision, "recall": recall, "f1": f1}
        by_class.append({"label": name, "windows": int(size), **figures})
        confusion.append({"label": name} | {f"as {n}": row[at] for at, n in enumerate(classes)})
    overall = {
        "accuracy": float(np.mean(truth == guesses)),
        "macro_f1": float(np.nanmean(scores[2])),
    }
    return overall | {"classes": by_class, "confusion": confusion}


def meter_accuracy(shares: Floats, truth: Longs, meters: Longs) -> float:
    """The share of meters whose likeliest class is their commonest."""
    meters = np.unique(meters, return_inverse=True)[1]
    return _accuracy(group_means(shares, meters), commonest_classes(truth, meters))


def member_report(votes: Votes, truth: Longs) -> list[dict[str, Any]]:
    """Each member's share of the vote, its accuracy alone, and that of the others without it."""
    return [
        {
            "member": kind,
            "vote": share,
            "alone": _accuracy(votes.probabilities[kind], truth),
            "without": _accuracy(votes.mixed(without=kind), truth),
        }
        for kind, share in votes.shares.items()
        if len(votes.shares) > 1
    ]


def _accuracy(shares: Floats, truth: Longs) -> float:
    return float(np.mean(shares.argmax(axis=1) == truth))
