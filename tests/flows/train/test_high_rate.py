from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import power, sectioned_model, tidy

import meterpress
from meterpress import MeterpressError
from meterpress.codec.sketch.coding import sketch_fields
from meterpress.quant.sketch.gate import roughness
from meterpress.quant.sketch.normaliser import normalise
from meterpress.quant.storage import from_bytes, model_hash, to_bytes
from meterpress.sim.stimulus import hard_windows

START, STEP = datetime(2024, 1, 1, 0, 1, 4), timedelta(seconds=8)
OPTIONS = {"kind": "fs-ae", "window": 64, "sketch_bytes": 20}


def stream(values):
    return tidy(values, start=START, step=STEP)


@pytest.fixture(scope="module")
def model():
    return meterpress.train(stream(power()), steps=300, **OPTIONS)


def test_it_beats_the_means_that_it_sends(model):
    counts = power(64 * 200, seed=1).reshape(-1, 64)
    frames = meterpress.encode(model, counts, sketch=True)
    assert set(frames.sizes) == {20}
    restored, _ = meterpress.decode(model, frames)
    means = counts.reshape(-1, 16, 4).mean(axis=2).repeat(4, axis=1)
    assert np.abs(restored - counts).mean() < 0.7 * np.abs(means - counts).mean()
    assert model.training["held_out"]["gate_agrees_with_spectrum"] > 0.6


def test_a_stream_that_stops_and_resumes_loses_no_reading_and_invents_none(model, tmp_path):
    slots = np.arange(1000)
    readings = stream(power(1000, seed=2)).filter((slots < 150) | (slots > 500) & (slots != 700))
    meterpress.compress(readings, model, tmp_path / "a.parquet", sketch=True)
    restored = meterpress.decompress(tmp_path / "a.parquet")
    assert restored["time"].equals(readings["time"])
    assert restored["value"].sum() == readings["value"].sum()


@pytest.mark.parametrize("variant", ["vanilla", "variational", "convolutional"])
def test_a_published_variant_goes_through_quantization_to_c(variant):
    model = meterpress.train(stream(power()), variant=variant, steps=150, **OPTIONS)
    windows = power()[: 150 * model.grid.length].reshape(150, -1)
    of_the_mean = np.sqrt(np.mean((windows.std(axis=1) / np.ptp(windows, axis=1)) ** 2))
    # The convolutional one starts from random weights, and has hardly begun to learn.
    limit = of_the_mean if variant == "convolutional" else 0.3
    assert model.training["held_out"]["relative_rmse"] < limit
    assert model_hash(from_bytes(to_bytes(model), "")) == model_hash(model)
    assert "frame bytes" in meterpress.verify(model, target="c", simulator="native")["stages"]


def test_the_hard_cases_stand_on_both_sides_of_each_threshold():
    model = sectioned_model()
    counts, missing = hard_windows(model)
    assert {29_999, 30_000, 59_999, 60_000} <= set(roughness(normalise(counts, missing)[0]))
    assert set(sketch_fields(model, counts, missing).section) == {0, 1, 2}


def test_a_section_that_the_model_lacks_is_refused():
    model = sectioned_model()
    [frame] = meterpress.encode(model, [np.arange(40)], sketch=True)
    with pytest.raises(Exception, match="damaged"):
        meterpress.decode(
            model, meterpress.Frames.of([bytes([frame[0], frame[1] | 0xC0, *frame[2:]])])
        )


def polled(seconds, values):
    times = [datetime(2024, 1, 1) + timedelta(seconds=int(each)) for each in seconds]
    return pl.DataFrame({"meter": "plug", "time": times, "value": values})


@pytest.mark.parametrize("steps", [[1, 1, 2], [2, 2, 3], [0, 1, 1, 1]], ids=str)
def test_irregular_polling_is_refused_without_resampling(steps):
    readings = polled(np.cumsum(steps * 100), power(100 * len(steps)))
    with pytest.raises(MeterpressError, match="pass --resample"):
        meterpress.train(readings)
    assert "pass --resample" in meterpress.inspect(readings)["problems"][0]
    assert meterpress.inspect(readings, resample="4s")["interval"] == "4 s"


def test_resampling_takes_means_and_leaves_markers_and_empty_intervals_out():
    readings = polled([0, 1, 1, 3, 4, 6, 13], [10, 20, 20, -1, 7, 9, 5])
    filled = meterpress.complete(readings, resample="4s", missing=-1)
    assert filled.filter(~pl.col("estimated"))["value"].to_list() == [15, 8, 5]
    assert filled["estimated"].to_list() == [False, False, True, False]


@pytest.mark.parametrize(
    ("interval", "readings", "cause"),
    [("soon", stream([1, 2]), "such as 8s"), ("1h", tidy([1, 2, 3]), "may be energy")],
)
def test_resampling_that_could_change_a_meaning_is_refused(interval, readings, cause):
    with pytest.raises(MeterpressError, match=cause):
        meterpress.inspect(readings, resample=interval)
