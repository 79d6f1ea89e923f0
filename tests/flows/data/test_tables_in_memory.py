"""pandas frames, lazy frames and masked arrays through the public functions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import predicting_model, tidy

import meterpress
from meterpress.flows.data.loading import read_windows
from meterpress.readings.labels import read_labels

MODEL = predicting_model()
READINGS = pl.concat(
    tidy((np.arange(48) ** 2 + n) % 301 / 1000, meter) for n, meter in enumerate(("007", "m2"))
)
ZONE = "Europe/Paris"


def wide(long):
    return long.pivot(index="time", columns="meter", values="value")


SHAPES = {
    "lazy": lambda long: pl.from_pandas(long).lazy(),
    "times in the index": lambda long: long.set_index("time"),
    "an index without a name": lambda long: long.set_index("time").rename_axis(None),
    "meter and time in the index": lambda long: long.set_index(["meter", "time"]),
    "a series by time and meter": lambda long: long.set_index(["time", "meter"])["value"],
    "a series without a name": lambda long: long.set_index(["meter", "time"])["value"].rename(None),
    "a column a meter": wide,
    "levels without names": lambda long: wide(long).stack().rename_axis([None, None]),
    "stacked": lambda long: wide(long).stack(),
}
PERIODS = {
    "in the index": lambda long: wide(long).to_period("15min"),
    "beside the meter": lambda long: wide(long).to_period("15min").stack(),
    "in a column": lambda long: long.assign(time=long["time"].dt.to_period("15min")),
}


def round_trip(data, folder, **options):
    meterpress.compress(data, MODEL, folder / "archive", **options)
    return meterpress.decompress(folder / "archive", MODEL)["meter", "time", "value"]


@pytest.mark.parametrize("zone", [None, ZONE])
@pytest.mark.parametrize("shape", SHAPES)
def test_readings_keep_their_meters_times_and_zone(shape, zone, tmp_path):
    expected = READINGS.with_columns(pl.col("time").dt.replace_time_zone(zone))
    assert_frame_equal(round_trip(SHAPES[shape](expected.to_pandas()), tmp_path), expected)


@pytest.mark.parametrize("shape", PERIODS)
def test_a_period_is_read_as_its_start(shape, tmp_path):
    assert_frame_equal(round_trip(PERIODS[shape](READINGS.to_pandas()), tmp_path), READINGS)


@pytest.mark.parametrize("name", [None, 0, "value", "kWh", "007"])
def test_a_series_is_one_meter_and_is_left_as_it_was(name, tmp_path):
    own = READINGS.filter(meter="007")
    series = pd.Series(own["value"].to_numpy(), own["time"].to_numpy(), name=name)
    before = series.copy()
    assert_frame_equal(round_trip(series, tmp_path, meter_id="007"), own)
    pd.testing.assert_series_equal(series, before)


def test_labels_by_meter_and_by_window():
    keys = read_windows(READINGS, MODEL.grid).keys
    by_meter = pd.Series({"007": "shop", "m2": "home"}, name="use")
    for labels in (by_meter, by_meter.rename_axis("meter").to_frame()):
        classes, codes = read_labels(labels, "use", keys)
        assert (classes, codes.tolist()) == (["home", "shop"], [1, 1, 0, 0])
    by_window = keys.with_columns(use=pl.Series(["a", "b", "b", "a"]))
    indexed = by_window.to_pandas().set_index(["meter", "start"])
    periods = indexed["use"].unstack("meter").to_period("h").stack().rename("use")
    unnamed = by_window.to_pandas().set_index("start").rename_axis(None)
    for labels in (by_window.lazy(), indexed, indexed["use"], periods, unnamed):
        assert read_labels(labels, "use", keys)[1].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("zone", [None, ZONE])
def test_packets(zone, tmp_path):
    expected = READINGS.with_columns(pl.col("time").dt.replace_time_zone(zone))
    round_trip(expected, tmp_path, span="window")
    packets = pl.read_parquet(tmp_path / "archive")
    frame = packets.to_pandas()
    for table in (
        packets.lazy(),
        frame.set_index("start"),
        frame.set_index("start").rename_axis(None),
        frame.set_index(["meter", "start"])["payload"].map(bytes.hex),
    ):
        assert_frame_equal(meterpress.decompress(table, MODEL)["meter", "time", "value"], expected)


def test_a_mask_marks_missing_readings():
    counts = np.ma.masked_greater(np.arange(48).reshape(2, 24) % 30, 25)
    also = np.arange(48).reshape(2, 24) == 3
    for given, expected in ((None, counts.mask), (also, counts.mask | also)):
        restored, missing = meterpress.decode(MODEL, meterpress.encode(MODEL, counts, given))
        assert (missing == expected).all()
        assert (restored[~missing] == counts.data[~missing]).all()
    assert (counts.mask.sum(), also.sum()) == (4, 1)
    unmasked = meterpress.encode(MODEL, np.ma.array(counts.data))
    assert list(unmasked) == list(meterpress.encode(MODEL, counts.data))
