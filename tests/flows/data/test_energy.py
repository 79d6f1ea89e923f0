"""Totals and marks through one command after another, and archives that grow."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import predicting_model, tidy

import meterpress
from meterpress import MeterpressError
from meterpress.cli import main

MODEL = predicting_model()
READINGS = pl.concat(tidy(np.arange(192) ** 2 % 301 / 1000, meter) for meter in ("007", "b"))
EARLY = pl.col("time") < datetime(2024, 1, 1, 20)


def compress(rows, path, model=MODEL, **options):
    return meterpress.compress(rows, model, path, **options)


def plain(rows):
    return rows["meter", "time", "value"]


def test_what_a_register_gained_across_a_gap_is_what_complete_fills(tmp_path):
    own = READINGS.filter(meter="b")
    register = own.with_columns(value=500 + pl.col("value").cum_sum().round(3))
    register = register.filter(~pl.col("time").dt.hour().is_between(2, 8))
    gained = pytest.approx(register["value"][-1] - 500, abs=1e-9)
    [channel] = compress(register, tmp_path / "a", cumulative=True)["account"]["channels"]
    assert (channel["in"], channel["out"]) == (gained, gained)
    meterpress.decompress_to(tmp_path / "a", tmp_path / "back.csv")
    for data in (tmp_path / "a", tmp_path / "back.csv"):
        filled = meterpress.complete(data, method="linear")
        assert (len(filled), filled["estimated"].sum()) == (191, 58)
        assert filled["value"].sum() == gained
        assert filled["value"].min() >= 0


def test_an_estimate_stays_marked_through_every_later_command(tmp_path):
    gappy = READINGS.filter(pl.col("time").dt.hour() != 3)
    meterpress.complete_to(gappy, tmp_path / "filled.csv", method="linear")
    summary = compress(tmp_path / "filled.csv", tmp_path / "a", round=True)
    meterpress.convert(tmp_path / "a", tmp_path / "tidy.parquet")
    later = (
        meterpress.decompress(tmp_path / "a"),
        pl.read_parquet(tmp_path / "tidy.parquet"),
        meterpress.complete(tmp_path / "tidy.parquet"),
    )
    for rows in later:
        assert (rows["estimated"] == (rows["time"].dt.hour() == 3)).all()
    estimates = later[0].filter("estimated")["value"].sum()
    assert summary["account"]["channels"][0]["estimated"] == pytest.approx(estimates, abs=0.01)


@pytest.mark.parametrize("lossy", [{"model": None, "max_error": 0.02}, {"sketch": True}])
def test_a_lossy_value_never_becomes_exact(lossy, tmp_path):
    [channel] = compress(READINGS, tmp_path / "a", **lossy)["account"]["channels"]
    first = meterpress.decompress(tmp_path / "a")
    assert (channel["in"], channel["out"]) == pytest.approx(
        (READINGS["value"].sum(), first["value"].sum())
    )
    first.write_csv(tmp_path / "first.csv")
    compress(tmp_path / "first.csv", tmp_path / "b")
    again = meterpress.decompress(tmp_path / "b")
    assert (first["kind"] != "exact").any()
    assert again[first.columns].rows() == first.rows()


def test_an_archive_is_replaced_or_added_to_only_on_request(tmp_path):
    compress(READINGS.filter(EARLY), archive := tmp_path / "a", append=True)
    before = archive.read_bytes()
    with pytest.raises(MeterpressError, match=r"--append.*--overwrite"):
        compress(READINGS.filter(~EARLY), archive)
    with pytest.raises(MeterpressError, match="another model"):
        compress(READINGS.filter(~EARLY), archive, predicting_model(seed=1), append=True)
    with pytest.raises(MeterpressError, match="two different readings"):
        compress(READINGS.with_columns(value=1.0), archive, append=True)
    assert archive.read_bytes() == before
    compress(READINGS.filter(~EARLY | (pl.col("time").dt.hour() == 19)), archive, append=True)
    compress(READINGS, whole := tmp_path / "whole")
    assert_frame_equal(pl.read_parquet(archive), pl.read_parquet(whole))
    compress(READINGS.with_columns(value=1.0)[:2], archive, append=True, on_conflict="last")
    assert meterpress.decompress(archive)["value"][:3].to_list() == [1, 1, 0.004]
    compress(READINGS[:30], archive, overwrite=True)
    assert_frame_equal(plain(meterpress.decompress(archive)), READINGS[:30])


def test_a_folder_of_archives_has_each_reading_once_and_the_tighter_one(tmp_path):
    compress(READINGS, tmp_path / "1.parquet", max_error=0.05)
    compress(READINGS.filter(EARLY), tmp_path / "2.parquet")
    other = replace(predicting_model(seed=1), tag=MODEL.tag ^ 1)
    compress(READINGS.filter(~EARLY), tmp_path / "3.parquet", other)
    assert_frame_equal(plain(meterpress.decompress(tmp_path)), READINGS)
    assert meterpress.inspect(tmp_path)["readings"] == len(READINGS)


def test_a_year_that_is_split_in_summer_gets_the_same_labels(files, trained, tmp_path):
    rows = pl.read_parquet(files / "test.parquet").filter(meter="H0-C")
    compress(rows, tmp_path / "whole", trained)
    for (first,), half in rows.group_by(pl.col("time").dt.month() < 7):
        compress(half, tmp_path / "halves" / f"{first}.parquet", trained)
    whole, halves = (meterpress.classify(tmp_path / name) for name in ("whole", "halves"))
    assert_frame_equal(halves, whole)


def test_a_command_ends_with_its_account(tmp_path, capsys):
    rows = pl.concat([tidy([1234.567, 0.001]), tidy([1234.567])]).rename({"value": "kWh"})
    rows.with_columns(remark=pl.lit("x")).write_csv(tmp_path / "in.csv")
    assert main(["convert", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]) == 0
    assert capsys.readouterr().out.split("account\n")[1].splitlines() == [
        "  unit  in        out",
        "  kWh   1234.568  1234.568",
        "  1 columns not read: remark",
        "  1 repeated rows dropped: a at 2024-01-01 00:00:00",
    ]


def test_inspect_gives_each_meters_condition(tmp_path):
    values = np.arange(400) % 7 / 10 + 0.1
    odd = np.select([np.arange(400) == 5, np.arange(400) == 9], [90, -1], values)
    rows = pl.concat([tidy(values)[:100], tidy(values)[200:], tidy(odd, "b"), tidy([2] * 99, "c")])
    meterpress.inspect(rows, tmp_path / "meters.csv", per_meter=True, unit="kWh")
    meters = pl.read_csv(tmp_path / "meters.csv")
    assert meters["meter", "interval_s", "share_missing", "spikes", "negative", "stuck"].rows() == [
        ("a", 900, 0.25, 0, 0, 0),
        ("b", 900, 0, 1, 1, 0),
        ("c", 900, 0, 0, 0, 99),
    ]
    assert meters["total"].sum() == pytest.approx(rows["value"].sum())
    assert meters["end"][0] == "2024-01-05T04:00:00"
