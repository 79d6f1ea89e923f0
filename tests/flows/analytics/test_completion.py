import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import tidy

import meterpress
from meterpress import MeterpressError, MeterpressWarning
from meterpress.cli import main
from meterpress.flows.analytics import blocks, trials
from meterpress.flows.data.loading import read_table
from meterpress.readings import sample
from meterpress.readings.gridding import float_grid, to_float_windows

HOUR = timedelta(hours=1)


@pytest.fixture(scope="module")
def readings():
    table = pl.read_parquet(sample.READINGS).with_columns(pl.col("time").dt.cast_time_unit("us"))
    first = table["meter"].unique().sort()[:6].to_list()
    return table.filter(
        pl.col("meter").is_in(first), pl.int_range(pl.len()).over("meter") < 96 * 21
    )


def hourly(values, meter="a", day=1):
    return tidy(values, meter, datetime(2024, 1, day), HOUR)


@pytest.mark.parametrize("method", ["default", "latc"])
def test_readings_are_kept_and_gaps_are_flagged_across_blocks(readings, method, monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_DAYS", 11)
    monkeypatch.setattr(blocks, "_MOST_METERS", 4)
    lost = np.random.default_rng(0).random(len(readings) // 24).repeat(24) < 0.1
    filled = meterpress.complete(
        readings.filter(~lost).sample(fraction=1, shuffle=True), method=method
    )
    assert filled.select("meter", "time").equals(readings.select("meter", "time"))
    assert np.array_equal(filled["estimated"], lost)
    assert filled["value"].filter(~lost).equals(readings["value"].filter(~lost))
    assert filled["value"].min() >= 0
    linear = meterpress.complete(readings.filter(~lost), method="linear")
    ours, lines = ((each["value"] - readings["value"]).abs().sum() for each in (filled, linear))
    assert ours < (0.8 if method == "default" else 1) * lines


def test_zero_is_a_reading_unless_it_is_named_as_missing():
    table = hourly([4, 0, 2, 1 / 3])
    assert meterpress.complete(table)["value"].to_list() == [4, 0, 2, 1 / 3]
    assert meterpress.complete(table, missing=0)["value"].to_list() == [4, 3, 2, 1 / 3]


def test_two_hours_of_one_meter_fall_back_to_lines_and_say_so(tmp_path):
    summary = meterpress.complete_to(
        tidy([1, None, 3, 4, None, None, -2, None]), tmp_path / "a.csv"
    )
    assert (summary["method"], summary["estimated"]) == ("linear", 4)
    assert pl.read_csv(tmp_path / "a.csv")["value"].to_list() == [1, 2, 3, 4, 2, 0, -2, -2]


def test_one_meter_with_half_missing(readings):
    one = readings.head(96 * 21)
    filled = meterpress.complete(one.filter(np.random.default_rng(0).random(len(one)) < 0.5))
    both = filled.join(one, ["meter", "time"])
    assert len(both) > len(one) - 20
    assert np.corrcoef(both.filter("estimated")["value", "value_right"].to_numpy().T)[0, 1] > 0.8


def test_a_meter_without_readings_stays_missing_with_a_warning(tmp_path, capsys):
    pl.concat([hourly([1, None, 3]), hourly([None] * 3, "b")]).write_csv(tmp_path / "in.csv")
    assert main(["complete", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    assert "meter 'b' has no readings at all" in capsys.readouterr().err
    assert pl.read_csv(tmp_path / "out.csv")["meter"].to_list() == ["a"] * 3


def test_a_day_that_every_meter_lacks_is_filled_only_if_asked():
    table = pl.concat([hourly([1] * 24), hourly([2] * 24, day=3)])
    with pytest.warns(MeterpressWarning, match=r"1 day\(s\), the first from 2024-01-02"):
        assert len(meterpress.complete(table)) == 48
    assert meterpress.complete(table, empty_days=True)["estimated"].sum() == 24


def test_a_meter_that_came_later_gets_no_past():
    with pytest.warns(MeterpressWarning, match=r"192 reading\(s\) at the start .* meter 'b'"):
        filled = meterpress.complete(pl.concat([hourly([1] * 240), hourly([2] * 44, "b", day=9)]))
    assert filled.filter("estimated")["time"].min() == datetime(2024, 1, 10, 20)
    assert filled["estimated"].sum() == 4


def test_one_stray_stamp_adds_no_decades():
    table = pl.concat([tidy([5], start=datetime(1970, 1, 1)), hourly([1, 2, None, 4] * 6)])
    with pytest.warns(MeterpressWarning):
        assert len(meterpress.complete(table, empty_days=True)) < 24 * 200


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (hourly([1, float("inf"), 2]), "infinite"),
        (pl.concat([hourly([1, 2, 3]), hourly([1 + 1e-12])]), "two different readings"),
    ],
)
def test_readings_that_cannot_be_right_are_named(table, cause):
    with pytest.raises(MeterpressError, match=cause):
        meterpress.complete(table)


def test_the_check_reports_each_length_of_gap(readings, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(trials, "_MOST_TRIALS", 2)
    readings.write_parquet(tmp_path / "in.parquet")
    assert main(["complete", str(tmp_path / "in.parquet"), "--check", "--json"]) == 0
    rows = {row["gap"]: row for row in json.loads(capsys.readouterr().out)["check"]}
    assert {"15 min", "1 h", "4 h", "12 h"} <= rows.keys()
    assert 0 < rows["12 h"]["mae"] < rows["12 h"]["linear"]
    for row in meterpress.check_completion(readings, method="linear")["check"]:
        assert row["mae"] == pytest.approx(row["linear"])


def test_few_meters_get_longer_blocks_than_many(monkeypatch):
    table = read_table(hourly(np.ones(24 * 180)))
    calendar = blocks.Calendar(to_float_windows(table, float_grid(table)))
    assert [len(days) for _, days in calendar.plan()] == [90, 90]
    monkeypatch.setattr(blocks, "_MOST_CELLS", 24 * 50)
    assert [len(days) for _, days in calendar.plan()] == [45, 45, 45, 45]
