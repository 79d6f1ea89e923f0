"""aeon's MiniRocket, as the peer of the biGRU. `make bench` installs aeon."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler

Array = NDArray[Any]

_KERNELS = 10_000


def minirocket_scores(series: Array, labels: Array, groups: Array | None, unseen: Array) -> Array:
    """A score for each unseen row and class.

    It gets plain or logarithmic readings and a ridge penalty, whichever cross-validate best.
    """
    from aeon.transformations.collection.convolution_based import MiniRocket

    unit, fits = np.abs(series).mean() / 10, []
    kernels = _KERNELS if len(series) < 2000 else _KERNELS // 5
    for scale in (np.asarray, np.arcsinh):
        given, asked = (scale(each / unit)[:, None] for each in (series, unseen))
        rocket = MiniRocket(kernels, n_jobs=-1, random_state=0).fit(given)
        scaler = StandardScaler().fit(features := rocket.transform(given))
        folds = (
            StratifiedKFold(3, shuffle=True, random_state=0) if groups is None else GroupKFold(3)
        )
        search = GridSearchCV(RidgeClassifier(), {"alpha": np.logspace(1, 5, 5)}, cv=folds)
        search.fit(
            scaler.transform(features), labels, **({} if groups is None else {"groups": groups})
        )
        fits.append(
            (
                search.best_score_,
                search.decision_function(scaler.transform(rocket.transform(asked))),
            )
        )
    scores = max(fits, key=lambda fit: fit[0])[1]
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
