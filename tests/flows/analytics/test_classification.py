"""Which readings a classifier refuses, and which windows it leaves without a label."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import meterpress
from meterpress import MeterpressError, MeterpressWarning
from meterpress.cli import main
from meterpress.readings import sample
from meterpress.readings.labels import UNLABELLED, read_labels

LABELS = {"labels": sample.LABELS, "label": sample.LABEL}
VALUE, SLOT = pl.col("value"), pl.int_range(pl.len()).over("meter")


@pytest.fixture(scope="module")
def week():
    return pl.read_parquet(sample.READINGS).filter(SLOT < 7 * 96)


@pytest.fixture(scope="module")
def host(week):
    quick = {"recipe": "paper", "fill": "linear", "steps": 10, "holdout": 0}
    gappy = week.filter(SLOT >= 49)
    return meterpress.train(gappy, kind="bigru", **LABELS, **quick)


@pytest.fixture(params=["trained", "host"])
def model(request):
    return request.getfixturevalue(request.param)


def times(rows, factor, unit=None):
    scaled = rows.with_columns((VALUE * factor).round(3), unit=pl.lit(unit))
    return scaled if unit else scaled.drop("unit")


def test_a_stated_unit_is_converted_or_refused(week, model):
    assert model.grid.unit == "kWh"
    expected = meterpress.classify(week, model)
    assert expected["label"].null_count() == 0
    for same in (times(week, 1), times(week, 1000, "Wh"), times(week, 4, "kW")):
        assert_frame_equal(meterpress.classify(same, model), expected, abs_tol=1e-4)
    with pytest.raises(MeterpressError, match="does not convert"):
        meterpress.classify(times(week, 1, "m3"), model)


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("unit", [None, "kWh"])
def test_watt_hours_taken_for_kilowatt_hours_are_refused(week, model, unit, recorded):
    if not recorded:
        model = replace(model, training={n: v for n, v in model.training.items() if n != "scale"})
        assert meterpress.classify(times(week, 1, unit), model)["label"].null_count() == 0
    with pytest.raises(MeterpressError, match="far off the classifier's scale"):
        meterpress.classify(times(week, 1000, unit), model)
    forced = meterpress.classify(times(week, 1000, unit), model, any_scale=True)
    assert forced["label"].null_count() == 0


def test_readings_far_below_the_scale_are_refused(week, model):
    with pytest.raises(MeterpressError, match="name it with --unit"):
        meterpress.classify(times(week, 0.001), model)


@pytest.mark.parametrize("sketch", [True, False])
def test_an_archive_off_the_scale_is_refused(week, trained, host, tmp_path, capsys, sketch):
    meterpress.compress(times(week, 1000), trained, archive := tmp_path / "a", sketch=sketch)
    with pytest.raises(MeterpressError, match="far off"):
        meterpress.classify(archive, host)
    command = ["classify", str(archive), "-o", str(tmp_path / "out.parquet")]
    assert main(command) == 1
    assert "far off" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [archive]
    assert main([*command, "--any-scale"]) == 0


def test_evaluate_does_not_blame_the_model_for_a_unit(week, host):
    with pytest.raises(MeterpressError, match="far off"):
        meterpress.evaluate(times(week, 1000), host, **LABELS)


@pytest.mark.parametrize(("factor", "unit"), [(0, None), (0.03, None), (15, None), (80, "kWh")])
def test_one_large_or_small_meter_is_labelled(week, model, factor, unit):
    one = times(week.filter(meter="G0-A"), factor, unit)
    assert meterpress.classify(one, model)["label"].count() == 7


def test_one_meter_in_another_unit_gets_no_label(week, model, tmp_path):
    odd = pl.col("meter") == "H0-A"
    mixed = times(week, pl.when(odd).then(1000).otherwise(1))
    with pytest.warns(MeterpressWarning, match="7 window.* 'H0-A'"):
        summary = meterpress.classify_to(mixed, tmp_path / "out.csv", model=model, per_meter=True)
    assert (summary["windows_off_scale"], sum(summary["labels"].values())) == (7, 21)
    assert pl.read_csv(tmp_path / "out.csv").filter(odd)["label"].to_list() == [None]


@pytest.mark.parametrize("kind", [None, {}, {"sketch": True}], ids=["table", "exact", "sketch"])
def test_a_mostly_missing_window_has_no_label_and_no_vote(week, model, trained, tmp_path, kind):
    # One meter has half a day and six days just short of that; another has only such days.
    half = (pl.col("meter") == "G0-A") & (SLOT == 47)
    data = week.filter((SLOT % 96 < 47) | half).filter(pl.col("meter").is_in(["G0-A", "H0-A"]))
    if kind is not None:
        meterpress.compress(data, trained, data := tmp_path / "archive", **kind)
    summary = meterpress.classify_to(data, tmp_path / "out.parquet", model=model)
    assert (summary["rows"], summary["windows_mostly_missing"]) == (14, 13)
    windows = pl.read_parquet(tmp_path / "out.parquet")
    assert windows["label"].is_not_null().arg_true().to_list() == [0]
    meters = meterpress.classify(data, model, per_meter=True)
    assert_frame_equal(meters[:, :3], windows[[0, 7], :3])
    assert meters["days"].to_list() == [1, 0]
    assert meters["probability"].is_null().to_list() == [False, True]


def test_a_meters_probability_follows_the_models_calibration(week, model):
    def sureness(power):
        calibration = {"calibration": {"one_day": power, "many_days": power}}
        own = replace(model, training=model.training | calibration)
        return meterpress.classify(week, own, per_meter=True)

    timid, bold = sureness(0.5), sureness(2)
    assert_frame_equal(timid.drop("probability"), bold.drop("probability"))
    assert (timid["probability"] < bold["probability"]).all()


def test_the_classifier_is_scored_and_then_learns_every_label(week):
    model = meterpress.train(week, **LABELS, holdout=0.3, steps=20)
    assert model.training["held_out"]["labelled_meters"] == 7
    assert model.training["labelled_meters"] == 22
    assert model.training["calibration"].keys() == {"one_day", "many_days"}


def test_a_mostly_missing_window_teaches_no_label(week, host):
    assert host.training["windows"] == 22 * 6
    keys = pl.DataFrame({"meter": ["G0-A", "H0-A", "L0-A"], "start": week["time"][:3]})
    missing = np.arange(4) < np.array([[2], [3], [0]])
    classes, codes = read_labels(sample.LABELS, sample.LABEL, keys, missing=missing)
    assert (classes, codes.tolist()) == (["business", "farm"], [0, UNLABELLED, 1])
    with pytest.raises(MeterpressError, match="is mostly missing"):
        meterpress.train(week.filter(SLOT % 96 < 40), **LABELS)
