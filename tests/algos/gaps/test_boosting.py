import numpy as np

from meterpress.algos.gaps.boosting import Poisson, Quantile, Shape, Trees
from meterpress.algos.gaps.trees import bin_edges, binned


def examples():
    """More of them than the kernels take at once."""
    features = np.random.default_rng(0).random((3, 9001), np.float32)
    features[1, ::5] = np.nan
    return features, binned(features, bin_edges(features))


def test_a_bin_counts_the_edges_below_its_value():
    features, bins = examples()
    assert np.array_equal(bins, (features[..., None] > bin_edges(features)[:, None]).sum(axis=2))
    assert np.array_equal(bins == 0, np.isnan(features))


def test_one_tree_finds_factors_that_depend_on_two_features():
    features, bins = examples()
    truth = np.where(bins[0] > 40, 5, 1) * np.where(np.isnan(features[1]), 0.5, 2)
    loss, random = Poisson(truth, np.ones(len(truth))), np.random.default_rng(0)
    trees = Trees.fit(bins, loss, Shape(trees=1, depth=7, rate=1, leaf=2), random)
    assert np.allclose(np.exp(trees.predict(bins)), truth)


def test_quantile_trees_follow_the_spread():
    _, bins = examples()
    spread, random = np.where(bins[2] > 31, 10, 1), np.random.default_rng(1)
    loss = Quantile(spread * random.random(len(spread)), 0.9)
    trees = Trees.fit(bins, loss, Shape(trees=20, depth=2, rate=0.4, leaf=200), random)
    assert np.median(np.abs(trees.predict(bins) / spread - 0.9)) < 0.03
