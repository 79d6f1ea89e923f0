"""Extremely randomised trees, fitted by scikit-learn and kept as plain arrays."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from meterpress.base.arrays import Floats, Integers, Longs

Arrays = dict[str, NDArray[Any]]

_MOST_LEAVES, _MOST_ROWS_A_TREE = 1000, 3000
_FEATURES_A_SPLIT = 0.05


def fit_forest(features: Floats, labels: Longs, trees: int, seed: int) -> Arrays:
    """`next` has a node's two children or, at a leaf, its row of `leaves`."""
    rows, count = features.shape
    sampled = rows > _MOST_ROWS_A_TREE
    forest = ExtraTreesClassifier(
        trees,
        criterion="entropy",
        min_samples_leaf=int(np.clip(rows // 800, 1, 3)),
        max_features=int(max(count**0.5, _FEATURES_A_SPLIT * count)),
        max_leaf_nodes=_MOST_LEAVES,
        bootstrap=sampled,
        max_samples=_MOST_ROWS_A_TREE if sampled else None,
        random_state=seed,
    )
    # A split reads one feature of many rows.
    grown = [each.tree_ for each in forest.fit(np.asfortranarray(features), labels).estimators_]
    sizes = [tree.node_count for tree in grown]
    roots = np.cumsum([0, *sizes[:-1]])
    feature = np.concatenate([tree.feature for tree in grown])
    children = np.vstack([np.column_stack([n.children_left, n.children_right]) for n in grown])
    children += roots.repeat(sizes)[:, None]
    children[feature < 0] = np.arange((feature < 0).sum())[:, None]
    values = np.concatenate([tree.value[:, 0] for tree in grown])
    return {
        "roots": roots,
        "feature": feature.astype(np.int16),
        "threshold": np.concatenate([tree.threshold for tree in grown]).astype(np.float32),
        "next": children.astype(np.int32),
        "leaves": values[feature < 0].astype(np.float16),
    }


def forest_probabilities(forest: Arrays, features: Floats) -> Floats:
    rows, leaves = np.ascontiguousarray(features), forest["leaves"].astype(float)
    roots, feature, threshold = forest["roots"], forest["feature"], forest["threshold"]
    return _vote(rows, roots, feature, threshold, forest["next"], leaves)


@numba.njit(cache=True, nogil=True, boundscheck=True)
def _vote(
    rows: Floats,
    roots: Integers,
    feature: Integers,
    threshold: Floats,
    following: Integers,
    leaves: Floats,
) -> Floats:
    sums = np.zeros((len(rows), leaves.shape[1]))
    for row in range(len(rows)):
        for node in roots:
            while feature[node] >= 0:
                node = following[node, int(rows[row, feature[node]] > threshold[node])]
            for label in range(leaves.shape[1]):
                sums[row, label] += leaves[following[node, 0], label]
    return sums / len(roots)
