"""A forest, a linear model and a ridge on kernels, fitted by scikit-learn and kept as arrays."""

import warnings
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from meterpress.algos.classes.kernel_counts import kernel_counts
from meterpress.algos.classes.summaries import all_statistics
from meterpress.base.arrays import Floats, Integers, Longs

Arrays = dict[str, NDArray[Any]]

_TREES, _MOST_LEAVES, _MOST_ROWS = 60, 1000, 12_000


def fit_shallow(series: Floats, labels: Longs, kernels: NDArray[np.float32], seed: int) -> Arrays:
    """`labels` count from 0, and each is present."""
    some = np.random.default_rng(seed).permutation(len(series))[:_MOST_ROWS]
    rows = np.union1d(some, np.unique(labels, return_index=True)[1])
    series, labels = series[rows], labels[rows]
    ridge = _fit_ridge(kernel_counts(series, kernels), labels)
    return _fit_forest(series, labels, seed) | _fit_linear(series, labels) | ridge


def shallow_probabilities(members: list[Arrays], kernels: NDArray[Any], series: Floats) -> Floats:
    """Averaged over the members, and indexed by model (forest, linear, ridge), row and class."""
    statistics, values = all_statistics(series).astype(np.float32), _values_and_shape(series)
    counts, by_member = kernel_counts(series, kernels), []
    for each in members:
        leaves = _descend(statistics, *(each[n] for n in ("roots", "feature", "threshold", "next")))
        forest = sum(each["leaves"][tree].astype(float) for tree in leaves) / len(leaves)
        linear = softmax(values @ each["weights"] + each["bias"], axis=1)
        by_member.append([forest, linear, softmax(counts @ each["ridge"] + each["offset"], axis=1)])
    return np.mean(by_member, axis=0)


def _fit_forest(series: Floats, labels: Longs, seed: int) -> Arrays:
    """`next` has a node's two children or, at a leaf, its row of `leaves`."""
    smallest = int(np.clip(len(series) // 500, 1, 5))
    forest = ExtraTreesClassifier(
        _TREES, min_samples_leaf=smallest, max_leaf_nodes=_MOST_LEAVES, random_state=seed
    )
    trees = [each.tree_ for each in forest.fit(all_statistics(series), labels).estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature = np.concatenate([tree.feature for tree in trees])
    children = np.vstack([np.column_stack([n.children_left, n.children_right]) for n in trees])
    children += roots.repeat(sizes)[:, None]
    children[feature < 0] = np.arange((feature < 0).sum())[:, None]
    values = np.concatenate([tree.value[:, 0] for tree in trees])
    return {
        "roots": roots,
        "feature": feature.astype(np.int16),
        "threshold": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        "next": children.astype(np.int32),
        "leaves": values[feature < 0].astype(np.float16),
    }


@numba.njit(cache=True, nogil=True, boundscheck=True)
def _descend(
    rows: Floats, roots: Integers, feature: Integers, threshold: Floats, following: Integers
) -> NDArray[np.int32]:
    leaves = np.empty((len(roots), len(rows)), np.int32)
    for tree in range(len(roots)):
        for row in range(len(rows)):
            node = roots[tree]
            while feature[node] >= 0:
                node = following[node, int(rows[row, feature[node]] > threshold[node])]
            leaves[tree, row] = following[node, 0]
    return leaves


def _fit_linear(series: Floats, labels: NDArray[np.integer]) -> Arrays:
    inputs = _values_and_shape(series)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = LogisticRegression(C=10, max_iter=150).fit((inputs - mean) / spread, labels)
    weights, bias = fit.coef_ / spread, fit.intercept_
    if len(weights) == 1:
        weights, bias = np.vstack([0 * weights, weights]), np.append(0, bias)
    return {"weights": np.ascontiguousarray(weights.T), "bias": bias - weights @ mean}


def _fit_ridge(counts: Floats, labels: NDArray[np.integer]) -> Arrays:
    """Least squares to 1 for a row's own class and 0 for the others, scaled to serve as logits."""
    mean, spread = counts.mean(axis=0), counts.std(axis=0)
    spread += 0.05 * spread.mean() + 1e-6
    fit = Ridge(counts.shape[1]).fit((counts - mean) / spread, np.eye(labels.max() + 1)[labels])
    sharpness = 2.5 + np.log(len(fit.coef_))
    weights = sharpness * fit.coef_ / spread
    return {"ridge": weights.T.copy(), "offset": sharpness * fit.intercept_ - weights @ mean}


def _values_and_shape(series: Floats) -> Floats:
    return np.hstack([series, series / np.abs(series).max(axis=1, keepdims=True).clip(min=1e-9)])
