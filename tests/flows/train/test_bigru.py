import numpy as np
import polars as pl
import pytest

import meterpress
from meterpress import MeterpressError
from meterpress.cli import main
from meterpress.flows.train.bigru import class_report
from meterpress.readings import sample

QUICK = {"kind": "bigru", "fill": "linear", "steps": 40}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every ninth day with a tenth of its readings lost, their labels, and a model."""
    folder = tmp_path_factory.mktemp("host")
    readings = pl.read_parquet(sample.READINGS).filter(
        pl.int_range(pl.len()).over("meter") // 96 % 9 == 0
    )
    readings.write_parquet(folder / "whole.parquet")
    kept = np.random.default_rng(0).random(len(readings)) > 0.1
    readings.filter(kept).write_parquet(folder / "gappy.parquet")
    meterpress.cluster(folder / "whole.parquet", folder / "labels.csv", k=3)
    labels = {"labels": folder / "labels.csv", "label": "label"}
    meterpress.train(folder / "gappy.parquet", folder / "model", **labels, **QUICK)
    return folder


def agreement(folder, table):
    labels = pl.read_csv(folder / "labels.csv", try_parse_dates=True)
    both = table.with_columns(pl.col("start").dt.convert_time_zone("UTC")).join(
        labels, ["meter", "start"]
    )
    assert len(both) == len(labels)
    return (both["label"] == both["label_right"]).mean()


def test_cluster_keeps_most_days_and_plots_the_centres(folder):
    assert len(pl.read_csv(folder / "labels.csv")) == pytest.approx(0.8 * 22 * 41, abs=6)
    assert (folder / "labels.png").read_bytes().startswith(b"\x89PNG")


def test_training_reports_each_class_on_unseen_meters(folder, capsys):
    report = meterpress.inspect(folder / "model")
    held = report["held_out"]
    assert held["meters"] + report["labelled_training_meters"] == 22
    assert held["accuracy"] > 0.9
    assert sum(row["windows"] for row in held["classes"]) == held["windows"]
    assert len(report["rows_made"]) == 3
    assert main(["inspect", str(folder / "model")]) == 0
    assert "as class 3" in capsys.readouterr().out


def test_it_classifies_readings_with_gaps(folder):
    assert agreement(folder, meterpress.classify(folder / "gappy.parquet", folder / "model")) > 0.95
    assert (
        len(meterpress.classify(folder / "gappy.parquet", folder / "model", per_meter=True)) == 22
    )


def test_it_classifies_an_archive_of_another_model(folder, trained):
    meterpress.compress(folder / "gappy.parquet", trained, folder / "archive.parquet", sketch=True)
    assert (
        agreement(folder, meterpress.classify(folder / "archive.parquet", folder / "model")) > 0.85
    )


def test_the_report_on_a_case_worked_out_on_paper():
    report = class_report(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1]), ["a", "b", "c"])
    assert report["classes"][1] == {
        "label": "b",
        "windows": 1,
        "precision": 0.5,
        "recall": 1,
        "f1": pytest.approx(2 / 3),
    }
    assert report["classes"][2]["f1"] is None
    assert report["confusion"][0] == {"label": "a", "as a": 2, "as b": 1, "as c": 0}
    assert report["macro_f1"] == pytest.approx((0.8 + 2 / 3) / 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sketch_bytes": 11}, "--sketch-bytes does not apply to --kind bigru"),
        ({"kind": "sae"}, "--fill does not apply to --kind sae"),
        ({"device": "abacus"}, "--device abacus cannot be used"),
        ({"labels": None, "label": None}, "needs --labels"),
    ],
)
def test_options_that_cannot_work_are_refused(folder, options, cause):
    labels = {"labels": folder / "labels.csv", "label": "label"}
    with pytest.raises(MeterpressError, match=cause):
        meterpress.train(folder / "gappy.parquet", **labels | QUICK | options)


def test_it_has_no_meter_side(folder):
    with pytest.raises(MeterpressError, match="only classifies on the host"):
        meterpress.generate(folder / "model", folder / "design")
