"""Every public estimator against scikit-learn's checks, and against this project's own rules."""

import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.utils import estimator_checks, get_tags

from meterpress import algos
from meterpress.algos.exact.predictor import Symbols
from meterpress.flows.train.examples import as_examples
from meterpress.quant.model import Framing

PAGE = Path(__file__).parents[2] / "docs/estimators.md"
HIGH_RATE = algos.HighRateAutoEncoder(2, steps=2, random_state=0)
ON_ARRAYS = [
    algos.Balancer(),
    algos.BiGRUClassifier(hidden=2, members=1, max_steps=1),
    algos.DecoderSelector(),
    algos.FrequencySelectiveAutoEncoder(HIGH_RATE),
    algos.FrequencySelector(),
    algos.GapFiller(2),
    HIGH_RATE,
    algos.KMeansLabeller(3),
    algos.LATCImputer(2, max_iter=2),
    algos.ProfileScaler(),
    algos.RepresentativeProfiles(),
    algos.SoftmaxClassifier(max_iter=8),
    algos.SparseAutoEncoder(2, max_iter=2),
    algos.SpatialCompressor(),
    algos.StackedAutoEncoder((3, 2), max_iter=2),
]
ON_RECORDS = [algos.ReadingPredictor(2, steps=2), algos.SketchAutoEncoder(levels=(2, 4), steps=2)]
EXPECTED_FAILURES = {
    "LATCImputer": {"check_transformer_n_iter": "it iterates in transform, so fit has no n_iter_"},
}

RANDOM = np.random.default_rng(0)
ROWS, LABELS = RANDOM.integers(100, size=(24, 8)), np.arange(24) % 2
MASKED = np.ma.masked_array(np.where(np.eye(24, 8), 10**6, ROWS), np.eye(24, 8))


@pytest.fixture(autouse=True)
def small_ensembles(monkeypatch):
    monkeypatch.setattr("meterpress.algos.classes.ensemble_training._MOST_TREES", 3)
    monkeypatch.setattr("meterpress.algos.classes.ensemble_training._FOLDS", 2)


def name_of(estimator):
    return type(estimator).__name__


def seeded(estimator):
    fresh = clone(estimator)
    return fresh.set_params(random_state=0) if hasattr(fresh, "random_state") else fresh


def test_every_public_estimator_is_in_this_suite():
    assert sorted(map(name_of, ON_ARRAYS + ON_RECORDS)) == sorted(algos.__all__)


@pytest.mark.parametrize("estimator", ON_ARRAYS, ids=name_of)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(estimator):
    expected = EXPECTED_FAILURES.get(name_of(estimator), {})
    results = estimator_checks.check_estimator(
        estimator, expected_failed_checks=expected, on_fail=None
    )
    assert len(results) > 35
    assert {n["check_name"]: n["exception"] for n in results if n["status"] == "failed"} == {}
    assert {n["check_name"] for n in results if n["status"] == "xfail"} == set(expected)


@pytest.mark.parametrize("estimator", ON_RECORDS, ids=name_of)
def test_estimators_that_take_no_array_keep_the_rest_of_the_contract(estimator):
    """scikit-learn cannot make their input, so only its checks that need no data run."""
    for check in (
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ):
        check(name_of(estimator), estimator)
    with pytest.raises(TypeError, match="not to MaskedArray"):
        clone(estimator).fit(MASKED)

    given = as_examples(ROWS.astype(np.int32), ROWS < 0, Framing(16, 0, 8))
    if name_of(estimator) == "ReadingPredictor":
        given = Symbols(ROWS.astype(np.uint8), ROWS.astype(np.int16) * (np.arange(8) != 1), 1 / 64)
    before = pickle.dumps(given)
    first = seeded(estimator).fit(given).network_.state_dict()
    second = pickle.loads(pickle.dumps(seeded(estimator).fit(given))).network_.state_dict()
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert pickle.dumps(given) == before


@pytest.mark.parametrize("estimator", ON_ARRAYS, ids=name_of)
@pytest.mark.parametrize("masked", [MASKED, list(MASKED)], ids=["array", "rows"])
def test_masked_values_are_missing_or_refused(estimator, masked):
    if get_tags(estimator).input_tags.allow_nan:

        def result(rows):
            fitted = seeded(estimator).fit(rows, LABELS)
            return fitted.transform(rows) if hasattr(fitted, "transform") else fitted.profiles_

        np.testing.assert_array_equal(result(masked), result(MASKED.astype(float).filled(np.nan)))
        return
    with pytest.raises(ValueError, match="cannot take masked values"):
        clone(estimator).fit(masked, LABELS)
    fitted = clone(estimator).fit(np.ma.masked_array(ROWS), LABELS)
    for verb in ("predict", "predict_proba", "transform", "inverse_transform", "encode"):
        if hasattr(fitted, verb):
            with pytest.raises(ValueError, match="cannot take masked values"):
                getattr(fitted, verb)(masked)


def test_masked_labels_are_refused():
    with pytest.raises(ValueError, match="cannot take masked values"):
        algos.SoftmaxClassifier().fit(ROWS, np.ma.masked_equal(LABELS, 1))


def test_fitting_a_stack_again_drops_its_classifier():
    stack = algos.StackedAutoEncoder((2,), max_iter=2).fit(ROWS).fine_tune(ROWS, LABELS)
    assert len(stack.predict(ROWS)) == len(ROWS)
    assert not hasattr(stack.fit(ROWS), "predict")


@pytest.mark.parametrize("estimator", ON_ARRAYS + ON_RECORDS, ids=name_of)
def test_each_parameter_and_each_exception_is_documented(estimator):
    text, page = inspect.getdoc(estimator), PAGE.read_text()
    documented = set(re.findall(r"^    (\w+): ", text, re.MULTILINE))
    assert documented == estimator.get_params(deep=False).keys() - {"random_state"}
    assert f"{name_of(estimator)}(" in text.split("Example:")[1]
    for name in (name_of(estimator), *EXPECTED_FAILURES.get(name_of(estimator), {})):
        assert f"`{name}`" in page


def test_the_example_in_the_manual_runs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(block, names)
    assert (names["predicted"] == names["is_household"]).mean() > 0.8
    assert np.abs(names["filled"] - names["streams"])[names["lost"]].mean() < names["streams"].std()
