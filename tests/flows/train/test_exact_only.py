"""`train --exact-only`: a model with a predictor and no sketch."""

import numpy as np
import polars as pl
import pytest
from support import tidy

import meterpress
from meterpress import MeterpressError
from meterpress.cli import main
from meterpress.quant.storage import model_hash
from meterpress.readings import sample

QUICK = {"exact_only": True, "steps": 20}
LABELS = {"labels": sample.LABELS, "label": sample.LABEL}


@pytest.fixture(scope="module")
def week():
    """With a gap in every meter's readings."""
    position = pl.int_range(pl.len()).over("meter")
    return pl.read_parquet(sample.READINGS).filter(position < 7 * 96, position % 200 != 50)


@pytest.fixture(scope="module")
def path(week, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exact")
    week.write_parquet(data := folder / "week.parquet")
    path = folder / "model.safetensors"
    assert main(["train", str(data), "-o", str(path), "--exact-only", "--steps", "20"]) == 0
    return path


def test_the_file_has_the_predictor_of_a_default_model_and_no_sketch(week, path):
    model = meterpress.load_model(path)
    assert model.sketch is None
    assert model_hash(model) == model_hash(meterpress.train(week, **QUICK))
    default = meterpress.train(week, steps=20).predictor.network
    for ours, theirs in zip(model.predictor.network.layers, default.layers, strict=True):
        np.testing.assert_array_equal(ours.weights, theirs.weights)


@pytest.mark.parametrize("max_error", [0, 0.05])
def test_archives_keep_every_reading_within_the_bound(week, path, tmp_path, max_error):
    meterpress.compress(week, path, tmp_path / "a.parquet", max_error=max_error)
    restored = meterpress.decompress(tmp_path / "a.parquet").sort("meter", "time")
    given = week.sort("meter", "time")
    assert restored["time"].dt.epoch().equals(given["time"].dt.epoch())
    assert max_error / 2 <= (restored["value"] - given["value"]).abs().max() <= max_error + 1e-9


def test_inspect_reports_exact_frames_alone(path):
    held_out = meterpress.inspect(path)["held_out"]
    assert held_out.keys() == {"meters", "windows", "bytes_of_exact_frames"}
    assert 0 < held_out["bytes_of_exact_frames"] < 2 * 96
    assert main(["inspect", str(path)]) == 0


def test_evaluate_checks_the_bytes_alone(path, tmp_path, monkeypatch):
    monkeypatch.setattr("meterpress.flows.train.settings.Settings.steps", 40)
    readings = pl.read_parquet(sample.READINGS).filter(pl.col("time").dt.month() == 2)
    result = meterpress.evaluate(readings, path, tmp_path / "report.html")
    assert [each["check"] for each in result["checks"]] == ["bytes of exact frames"]
    assert result["advice"] in (tmp_path / "report.html").read_text()


def test_like_takes_the_other_models_grid(week):
    first = meterpress.train(week, window=48, resolution=0.0005, **QUICK)
    assert meterpress.train(week, like=first, **QUICK).grid == first.grid
    with pytest.raises(MeterpressError, match="pass --exact-only too"):
        meterpress.train(week, like=first)


def test_constant_readings_are_enough():
    model = meterpress.train(tidy([7] * 200), **QUICK)
    counts = np.arange(model.grid.length)[None]
    assert (meterpress.decode(model, meterpress.encode(model, counts))[0] == counts).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (LABELS, "--labels does not apply to --exact-only"),
        ({"sketch_bytes": 16}, "--sketch-bytes does not apply to --exact-only"),
        ({"kind": "fs-ae"}, "leave --kind fs-ae out"),
    ],
)
def test_options_of_a_sketch_are_refused(week, options, cause):
    with pytest.raises(MeterpressError, match=cause):
        meterpress.train(week, **QUICK, **options)


def test_jobs_that_need_a_sketch_are_refused(week, path, tmp_path):
    with pytest.raises(MeterpressError, match="trained without --exact-only"):
        meterpress.compress(week, path, tmp_path / "a.parquet", sketch=True)
    assert not (tmp_path / "a.parquet").exists()
    with pytest.raises(MeterpressError, match="no classifier"):
        meterpress.classify(week, path)
    with pytest.raises(MeterpressError, match=r"no (sketch|classifier)"):
        meterpress.evaluate(week, path, **LABELS)
