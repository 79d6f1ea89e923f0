"""Segments of meters."""

import numpy as np
import polars as pl
import pytest

import meterpress
from meterpress import MeterpressError
from meterpress.flows.analytics import profiles
from meterpress.flows.options import Spread
from meterpress.readings.labels import read_labels


@pytest.fixture(scope="module")
def fleet():
    """Twelve meters that peak at 19:00 and eight at 03:00, of many sizes, with a fifth lost."""
    random, hours = np.random.default_rng(0), np.arange(24 * 10)
    peaks = np.where(np.arange(20) < 12, 19, 3)[:, None]
    values = (random.random((20, 240)) + 5 * (hours % 24 == peaks)) * np.arange(1, 21)[:, None]
    times = np.datetime64("2024-01-01T00", "us") + hours * np.timedelta64(1, "h")
    meters = np.repeat([f"m{n:02}" for n in range(20)], 240)
    rows = pl.DataFrame({"meter": meters, "time": np.tile(times, 20), "value": values.ravel()})
    return rows.sample(fraction=0.8, seed=0).sort("meter", "time")


def test_every_meter_gets_the_segment_of_its_mean_day(fleet, tmp_path):
    summary = meterpress.cluster(fleet, tmp_path / "segments.csv", per_meter=True)
    assert [(n["meters"], n["peak_at"]) for n in summary["classes"]] == [
        (12, "19:00"),
        (8, "03:00"),
    ]
    table = pl.read_csv(tmp_path / "segments.csv")
    assert table.rows() == [(f"m{n:02}", 10, f"class {1 + (n >= 12)}") for n in range(20)]
    assert (tmp_path / "segments.png").read_bytes().startswith(b"\x89PNG")
    keys = fleet.select("meter", start="time")[[0, -1]]
    assert read_labels(tmp_path / "segments.csv", "label", keys)[1].tolist() == [0, 1]


def test_a_fleet_of_many_partitions_gets_the_same_segments(fleet, tmp_path, monkeypatch):
    (folder := tmp_path / "days").mkdir()
    for (day,), rows in fleet.group_by(pl.col("time").dt.day()):
        rows.write_parquet(folder / f"{day}.parquet")
    meterpress.cluster(fleet, tmp_path / "whole.csv", per_meter=True, k=2)
    monkeypatch.setattr(profiles, "Spread", lambda: Spread(partition=1000))
    meterpress.cluster(folder, tmp_path / "parts.csv", per_meter=True, k=2)
    assert (tmp_path / "parts.csv").read_text() == (tmp_path / "whole.csv").read_text()


def test_a_meter_that_is_never_read_for_most_of_the_day_gets_none(fleet, tmp_path):
    mornings = fleet.filter((pl.col("meter") != "m00") | (pl.col("time").dt.hour() < 8))
    summary = meterpress.cluster(mornings, tmp_path / "segments.csv", per_meter=True, k=2)
    assert summary["meters_too_gappy"] == 1
    assert "m00" not in (tmp_path / "segments.csv").read_text()
    with pytest.raises(MeterpressError, match="too few different meters"):
        meterpress.cluster(fleet.filter(meter="m00"), tmp_path / "one.csv", per_meter=True)
