"""Frames of many windows: what they hold, how they grow, and how small the file is."""

import lzma
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import by_day, predicting_model, tidy

import meterpress
from meterpress import BadPackets, MeterpressError
from meterpress.codec.archive import file
from meterpress.codec.packets import tables

# Its windows are 6 hours long.
MODEL = predicting_model()
RANDOM = np.random.default_rng(0)
READINGS = pl.concat(tidy(RANDOM.integers(300, size=480) / 1000, meter) for meter in ("007", "b"))
DAY, HOUR = pl.col("time").dt.day(), pl.col("time").dt.hour()


def compress(rows, path, model=MODEL, **options):
    meterpress.compress(rows, model, path, **options)
    return path


def totals_of(archive, **options):
    table, totals = (archive.with_name(f"{name}.parquet") for name in ("table", "totals"))
    meterpress.decompress_to(archive, table, totals=totals, **options)
    return pl.read_parquet(totals)


@pytest.fixture(scope="module")
def marked():
    """Flags, estimates and gaps of known total, around absences of 1 and of 5 windows."""
    absent = ((DAY == 2) & (HOUR < 7)) | (DAY == 3) | ((DAY == 4) & (HOUR < 6))
    rows = READINGS.filter(~absent).with_columns(
        quality=pl.when(HOUR < 15).then(pl.lit("A")).when(DAY < 5).then(pl.lit("S")),
        estimated=HOUR.is_between(11, 12),
        duration_s=900,
    )
    gaps = pl.DataFrame(
        {
            "meter": ["007", "007", "b"],
            "time": [datetime(2023, 12, 31, 23), datetime(2024, 1, 2), datetime(2024, 1, 3)],
            "duration_s": [3600, 7 * 3600, 30 * 3600],
            "gap_total": [0.25, 1.5, 7.0],
        }
    )
    return pl.concat([rows, gaps], how="diagonal_relaxed").sort("meter", "time")


@pytest.mark.parametrize(("span", "frames"), [(None, 4), ("1d", 8), ("14h", 16)])
def test_the_span_changes_nothing_but_the_frames(marked, span, frames, tmp_path):
    short = compress(marked, tmp_path / "short", span="window")
    long = compress(marked, tmp_path / "long", span=span)
    assert (len(pl.read_parquet(short)), len(pl.read_parquet(long))) == (28, frames)
    whole = meterpress.decompress(long)
    assert (whole["gap_total"].sum(), whole["estimated"].sum()) == (8.75, 64)
    assert_frame_equal(whole["quality", "value"], marked["quality", "value"])
    for picked in ({}, {"meter": "b", "since": "2024-01-01 13:00", "until": "2024-01-04 07:00"}):
        restored = (meterpress.decompress(each, **picked) for each in (long, short))
        assert_frame_equal(*restored, check_exact=True)
        assert_frame_equal(totals_of(long, **picked), totals_of(short, **picked))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"span": "1h"}, "from 1 to 43690 windows of 6 h"),
        ({"span": "99999d"}, "from 1 to 43690 windows"),
        ({"span": "month"}, "the word window or a duration"),
        ({"span": "2d", "sketch": True}, "--sketch makes one frame a window"),
        ({"span": "2d", "max_bytes": 20}, "--max-bytes makes one frame a window"),
        ({"resolution": 0.1}, "leave --resolution out"),
    ],
)
def test_a_bad_option_is_refused_before_the_data_is_read(options, cause, tmp_path):
    with pytest.raises(MeterpressError, match=cause):
        compress(tmp_path / "absent.csv", tmp_path / "a", **options)


@pytest.mark.parametrize("span", [None, "2d", "window"])
def test_a_day_at_a_time_gives_the_file_of_all_at_once(span, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "GROUP_READINGS", 300)
    rows = READINGS.with_columns(quality=pl.when(HOUR < 15).then(pl.lit("A")))
    first, *later = by_day(rows)
    archive = compress(first, tmp_path / "grown", span=span)
    for day in later:
        compress(day, archive, None, append=True)
    assert archive.read_bytes() == compress(rows, tmp_path / "whole", span=span).read_bytes()


def test_readings_added_inside_a_bounded_frame_leave_the_others_as_they_were(tmp_path):
    hole = (DAY == 2) & (HOUR >= 3) & (HOUR < 14)
    kind = {"max_error": 0.02, "exact_totals": True}
    archive = compress(READINGS.filter(~hole), tmp_path / "a", None, **kind)
    before, totals = meterpress.decompress(archive), totals_of(archive)
    assert set(before["kind"]) == {"bounded"}
    compress(READINGS.filter(hole), archive, None, append=True)
    after = meterpress.decompress(archive)[before.columns].cast({"kind": before["kind"].dtype})
    assert_frame_equal(after.filter(~hole), before, check_exact=True)
    assert_frame_equal(after.filter(hole)[:, :3], READINGS.filter(hole))
    assert set(after.filter(hole)["kind"]) == {"exact"}
    untouched = pl.col("start").dt.day() != 2
    assert_frame_equal(totals_of(archive).filter(untouched), totals.filter(untouched))


def test_a_sketch_added_in_a_frames_absence_stays_a_sketch(tmp_path):
    hole = (DAY == 2) & (HOUR < 6)
    archive = compress(READINGS.filter(~hole), tmp_path / "a")
    with pytest.raises(MeterpressError, match="--sketch needs --model"):
        compress(READINGS.filter(hole), archive, None, append=True, sketch=True)
    compress(READINGS.filter(hole), archive, append=True, sketch=True)
    restored = meterpress.decompress(archive, MODEL)
    assert_frame_equal(restored.filter(~hole)[:, :3], READINGS.filter(~hole))
    assert set(restored.filter(hole)["kind"]) == {"sketch"}
    assert pl.read_parquet(archive)["payload"].bin.size().to_list()[1::3] == [11, 11]
    options = {"any_scale": True}
    assert_frame_equal(
        meterpress.classify(archive, **options), meterpress.classify(READINGS, MODEL, **options)
    )


@pytest.mark.parametrize("classes", [0, 3])
def test_only_the_part_of_the_model_that_the_rows_need_is_stored(classes, tmp_path):
    model = predicting_model(classes=classes)
    exact = file.ArchiveFile(compress(READINGS, tmp_path / "exact", model)).model
    assert (exact.sketch and exact.sketch.decoder) == (() if classes else None)
    assert bool(exact.classifier) == bool(classes)
    assert (
        meterpress.inspect(tmp_path / "exact")["model"]["hash"] == meterpress.inspect(model)["hash"]
    )
    sketches = compress(READINGS, tmp_path / "sketches", model, sketch=True)
    assert file.ArchiveFile(sketches).model.sketch.decoder


def test_a_year_with_no_model_is_smaller_than_xz_and_nearly_all_frames(tmp_path):
    level = 150 + 100 * np.sin(np.arange(365 * 48) * np.pi / 24)
    counts = np.rint(level * np.random.default_rng(0).lognormal(0, 0.3, len(level)))
    rows = tidy(counts / 1000, "MAC000002", step=timedelta(minutes=30))
    summary = meterpress.compress(rows, output=tmp_path / "a")
    size = (tmp_path / "a").stat().st_size
    assert (summary["file_bytes"], summary["file_bytes_a_window"]) == (size, size / 365)
    assert size - summary["frames"] * summary["bytes_a_frame"] < 1100
    assert size < len(lzma.compress(counts.astype(">u2").tobytes(), preset=9))


def test_long_frames_are_packets_too_up_to_a_limit(tmp_path, monkeypatch):
    packets = pl.read_parquet(compress(READINGS, tmp_path / "a", span="2d"))
    assert_frame_equal(meterpress.decompress(packets, MODEL)[:, :3], READINGS)
    monkeypatch.setattr(tables, "MOST_IN_LONG_FRAMES", 400)
    with pytest.raises(BadPackets, match=r"2024-01-05 .* past 400 readings") as raised:
        meterpress.decompress(packets, MODEL)
    assert_frame_equal(raised.value.readings[:, :3], READINGS.filter(DAY < 5))
