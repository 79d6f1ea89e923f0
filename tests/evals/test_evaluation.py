import numpy as np
import polars as pl
import pytest

import meterpress
from meterpress import MeterpressError
from meterpress.evals.peers.transforms import KSvd, Wavelets, haar
from meterpress.readings import sample


@pytest.fixture(scope="module")
def spring(files):
    return pl.read_parquet(files / "train.parquet").filter(pl.col("time").dt.month().is_in([4, 5]))


def test_readings_like_those_of_training_need_no_new_model(spring, trained):
    result = meterpress.evaluate(spring, trained, labels=sample.LABELS, label=sample.LABEL)
    assert [row["month"] for row in result["months"]][-2:] == ["2016-04", "2016-05"]
    assert result["months"][-1]["windows"] == 18 * 31
    assert [each["retrain"] for each in result["checks"][1:]] == [False, False]
    assert result["checks"][0]["now"] == pytest.approx(result["checks"][0]["against"], rel=0.05)


def test_a_new_kind_of_load_and_swapped_labels_call_for_one(spring, trained):
    cycling = spring.with_columns(value=np.resize([0.013, 0.901, 0.377, 0.5, 0.24], len(spring)))
    labels = pl.read_csv(sample.LABELS).with_columns(pl.lit("household").alias(sample.LABEL))
    assert meterpress.evaluate(cycling, trained)["checks"][0]["retrain"]
    result = meterpress.evaluate(spring[:9000], trained, labels=labels, label=sample.LABEL)
    assert (result["retrain"], result["advice"][-12:]) == (True, "in accuracy.")


def test_too_few_windows_give_no_verdict(spring, trained):
    assert meterpress.evaluate(spring[:500], trained)["retrain"] is None


def test_few_labelled_meters_give_no_verdict_on_accuracy(spring, trained):
    labels = {"labels": sample.LABELS, "label": sample.LABEL}
    result = meterpress.evaluate(spring[:500], trained, **labels)
    assert (result["retrain"], result["checks"][0]["retrain"]) == (None, None)
    assert result["advice"].startswith("Too little data to judge: coding takes 200 windows")
    assert result["too_little_data"][1].endswith("labelled meters, and it has 1")


def test_fs_ae_says_what_it_needs(tmp_path):
    with pytest.raises(MeterpressError, match=r"high-rate readings.*REFIT"):
        meterpress.reproduce("fs-ae", tmp_path)


def test_the_linear_peers_recover_what_they_can_hold():
    basis, random = haar(12), np.random.default_rng(0)
    assert np.allclose(basis @ basis.T, np.eye(12))
    rows = basis[random.integers(12, size=400)] * random.uniform(1, 2, (400, 1))
    rows = np.vstack([rows, -rows])
    for coder in (Wavelets(rows, 2), KSvd(rows, 4)):
        assert np.abs(coder.inverse_transform(coder.transform(rows)) - rows).mean() < 0.01
