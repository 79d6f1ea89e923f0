"""The members that vote beside the network: two forests, a ridge on kernels and a linear model."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from meterpress.algos.classes.forests import Arrays, fit_forest, forest_probabilities
from meterpress.algos.classes.kernel_counts import kernel_counts
from meterpress.algos.classes.quantiles import interval_quantiles
from meterpress.algos.classes.summaries import all_statistics
from meterpress.base.arrays import Floats, Longs
from meterpress.base.parallel import on_cores

Features = dict[str, NDArray[np.float32]]
"""For each kind of member, what it sees of each row."""

_READINGS_A_BLOCK = 1 << 17
_PENALTY = 0.15


def features_of(series: Floats, kernels: NDArray[np.float32], kinds: Iterable[str]) -> Features:
    makers: dict[str, Callable[[Floats], Floats]] = {
        "statistics": all_statistics,
        "quantiles": interval_quantiles,
        "kernels": lambda rows: kernel_counts(rows, kernels),
        "linear": _values_and_shape,
    }
    blocks = np.array_split(series, min(series.size // _READINGS_A_BLOCK + 1, len(series)))
    return {kind: np.vstack(on_cores(makers[kind], blocks), dtype=np.float32) for kind in kinds}


def fit_shallow(
    kind: str, features: Floats, labels: Longs, *, trees: int, rows_a_case: float, seed: int
) -> Arrays:
    """`labels` count from 0, and each is present. So many `rows_a_case` tell about the same."""
    if kind == "kernels":
        return _fit_ridge(features, labels, _PENALTY * rows_a_case**0.5)
    if kind == "linear":
        return _fit_linear(features, labels)
    return fit_forest(features, labels, trees, seed)


def shallow_probabilities(member: Arrays, features: Floats) -> Floats:
    if "roots" in member:
        return forest_probabilities(member, features)
    return softmax(features @ member["weights"].astype(float) + member["bias"], axis=1)


def _fit_linear(features: Floats, labels: Longs) -> Arrays:
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    fit = LogisticRegression(C=10, max_iter=150).fit((features - mean) / spread, labels)
    weights, bias = fit.coef_ / spread.astype(float), fit.intercept_
    if len(weights) == 1:
        weights, bias = np.vstack([0 * weights, weights]), np.append(0, bias)
    return {"weights": weights.T.copy(), "bias": bias - weights @ mean}


def _fit_ridge(counts: Floats, labels: Longs, penalty: float) -> Arrays:
    """Least squares to 1 for a row's own class and 0 for the others, scaled to serve as logits."""
    mean, spread = counts.mean(axis=0), counts.std(axis=0)
    spread += 0.05 * spread.mean() + 1e-6
    targets = np.eye(labels.max() + 1)[labels]
    fit = Ridge(penalty * counts.shape[1], copy_X=False).fit((counts - mean) / spread, targets)
    sharpness = 2.5 + np.log(len(fit.coef_))
    weights = sharpness * fit.coef_ / spread
    return {"weights": weights.T.copy(), "bias": sharpness * fit.intercept_ - weights @ mean}


def _values_and_shape(series: Floats) -> Floats:
    return np.hstack([series, series / np.abs(series).max(axis=1, keepdims=True).clip(min=1e-9)])
