import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import meterpress
from meterpress import MeterpressError
from meterpress.cli import main
from meterpress.flows.analytics.own_days import fill_from_own_days
from meterpress.flows.data.loading import read_table
from meterpress.flows.train.class_scores import class_report
from meterpress.readings import sample
from meterpress.readings.gridding import float_grid, to_float_windows

QUICK = {"kind": "bigru", "steps": 40}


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
    assert (held["meters"], report["labelled_training_meters"]) == (4, 22)
    assert report["unlabelled_windows"] > 100
    assert {row["member"] for row in held["members"]} == report["votes"].keys()
    assert held["accuracy"] > 0.9
    assert sum(row["windows"] for row in held["classes"]) == held["windows"]
    assert len(report["rows_made"]) == 3
    assert main(["inspect", str(folder / "model")]) == 0
    assert "as class 3" in capsys.readouterr().out


def test_it_classifies_readings_with_gaps(folder):
    assert agreement(folder, meterpress.classify(folder / "gappy.parquet", folder / "model")) > 0.95
    meters = meterpress.classify(folder / "gappy.parquet", folder / "model", per_meter=True)
    assert meters["days"].to_list() == [41] * 22


def test_a_days_label_does_not_depend_on_the_other_meters(folder):
    slot = pl.int_range(pl.len()).over("meter")
    data = pl.read_parquet(folder / "gappy.parquet").filter(slot % 400 > 30)
    one = data.filter(meter="H0-A").filter(pl.col("time").dt.month() > 2)
    among = meterpress.classify(
        one.vstack(data.filter(pl.col("meter") != "H0-A")), folder / "model"
    )
    alone = meterpress.classify(one, folder / "model")
    assert_frame_equal(alone, among.filter(meter="H0-A"), abs_tol=2e-6, rel_tol=0)


def test_a_long_gap_is_copied_from_the_meters_most_similar_day(folder):
    table = read_table(pl.read_parquet(folder / "whole.parquet").filter(meter="H0-A")[: 96 * 4])
    days = to_float_windows(table, float_grid(table))
    values = days.values.copy()
    values[3] = values[1]
    values[3, 40:60] = values[3, 70:72] = np.nan
    filled = fill_from_own_days(days.with_values(values), copy_long_gaps=True)
    assert np.array_equal(filled[3, :70], values[1, :70])
    assert np.allclose(filled[3, 69:73], np.linspace(values[3, 69], values[3, 72], 4))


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
        ({"kind": "sae", "fill": "linear"}, "--fill does not apply to --kind sae"),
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
