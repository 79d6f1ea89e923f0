import numpy as np
import polars as pl
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from meterpress import algos
from meterpress.algos.sketch.distillation import soft_labels
from meterpress.algos.sketch.radix import Groups
from meterpress.readings import sample


@pytest.fixture(scope="module")
def days():
    """Scaled days of a business and a household: rows to fit, rows to test, and their labels."""
    readings = pl.read_parquet(sample.READINGS).filter(pl.col("meter").is_in(["G0-A", "H0-B"]))
    rows = algos.ProfileScaler().fit_transform(readings["value"].to_numpy().reshape(-1, 96))
    return rows[::2], rows[1::2], np.repeat(["business", "household"], 183)


def rmse(coder, rows):
    return np.sqrt(np.mean((coder.inverse_transform(coder.transform(rows)) - rows) ** 2))


def test_min_max_scaling_keeps_gaps_and_survives_flat_rows():
    scaled = algos.ProfileScaler().fit_transform([[-1, np.nan, 3, 0], [7, 7, 7, 7]])
    np.testing.assert_array_equal(scaled, [[0, np.nan, 1, 0.25], [0, 0, 0, 0]])


def test_the_representative_is_chosen_again_after_mending():
    rows = [[0, 0.2], [0, 0.4], [0, 0.9], [np.nan, 0.6], [1, 0.7], [1, 1], [np.nan, 1]]
    fitted = algos.RepresentativeProfiles(threshold=0.8).fit(rows, list("aaaaabc"))
    assert fitted.meters_.tolist() == ["a", "b"]
    # The first choice is [0, 0.4]. Its 0 fills the gap and replaces the outlier.
    assert fitted.profiles_.tolist() == [[0, 0.6], [1, 1]]


def test_the_sparse_cost_is_the_published_one():
    coder = algos.SparseAutoEncoder(1, max_iter=1).fit(np.eye(2))
    coder.encoder_.assign(0, [[1.0, 1.0]], [-1.0])
    coder.decoder_.assign(0, [[2.0], [2.0]], [-1.0, -1.0])
    # Every activation is 1/2.
    divergence = 0.1 * np.log(0.1 / 0.5) + 0.9 * np.log(0.9 / 0.5)
    assert coder.cost(torch.eye(2)).item() == pytest.approx(0.25 + 0.003 / 2 * 10 + 3 * divergence)


def test_the_sparse_auto_encoder_learns_sparse_features(days):
    fit, test, _ = days
    coder = algos.SparseAutoEncoder(20, max_iter=150, random_state=0).fit(fit)
    assert coder.transform(test).mean() == pytest.approx(0.1, abs=0.02)
    assert rmse(coder, test) < 0.75 * np.sqrt(test.var(axis=0).mean())


def test_softmax_agrees_with_logistic_regression():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=300)
    rows = random.normal(size=(300, 4)) + np.eye(4)[labels]
    ours = algos.SoftmaxClassifier(weight_decay=0.01, random_state=0).fit(rows, labels)
    theirs = LogisticRegression(C=1 / (0.01 * 300), tol=1e-8).fit(rows, labels)
    np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=2e-3)


def test_a_deep_greedy_stack_does_not_collapse(days):
    fit, test, _ = days
    stack = algos.StackedAutoEncoder((48, 24, 12), max_iter=200, random_state=0).fit(fit)
    assert rmse(stack, test) < 0.8 * np.sqrt(test.var(axis=0).mean())


def test_fine_tuning_classifies_and_does_not_spoil_reconstruction(days):
    fit, test, labels = days
    stack = algos.StackedAutoEncoder((24, 6), max_iter=120, random_state=0).fit(fit)
    greedy = rmse(stack, test)
    stack.fine_tune(fit[::5], labels[::5], unlabelled=fit)
    assert rmse(stack, test) <= greedy
    assert (stack.predict(test) == labels).mean() > 0.95


@pytest.mark.parametrize(
    "estimator",
    [
        algos.SparseAutoEncoder(4, max_iter=5, random_state=1),
        algos.StackedAutoEncoder((6, 3), max_iter=5, random_state=1),
        algos.SoftmaxClassifier(max_iter=5, random_state=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimators_clone_repeat_and_leave_their_inputs_alone(estimator, days):
    fit, test, labels = days
    verb = "predict_proba" if hasattr(estimator, "predict_proba") else "transform"
    with pytest.raises(NotFittedError):
        getattr(estimator, verb)(test)
    rows, state = fit.copy(), torch.get_rng_state()
    first, second = (getattr(clone(estimator).fit(rows, labels), verb)(test) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(rows, fit)
    assert torch.equal(state, torch.get_rng_state())


def test_distillation_labels_meters_that_have_no_label(days):
    fit, test, names = days
    truth = (names == "household").astype(int)
    labels = np.concatenate([truth, np.full(len(test), -1)])
    soft = soft_labels(1000 * np.vstack([fit, test]), np.concatenate([truth, truth + 2]), labels, 0)
    assert soft.argmax(axis=1).tolist() == [*truth, *truth]
    np.testing.assert_allclose(soft.sum(axis=1), 1, rtol=1e-5)


def test_latents_share_bits_in_groups():
    groups = Groups.of([5, 5, 5, 5, 2, 4, 256, 2, 3])
    assert groups.opens.tolist() == [1, 0, 0, 1, 0, 0, 1, 1, 1]
    assert groups.end.tolist() == [3, 5, 7, 10, 11, 13, 21, 22, 24]
    assert groups.fitting([2, 3, 12, 99]).tolist() == [0, 1, 5, 9]
