"""`compress` with the built-in model, on a grid that the readings decide."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import tidy

import meterpress
from meterpress import MeterpressError
from meterpress.cli import main

COUNTS = np.arange(200) ** 2 % 301
LATER = datetime(2024, 1, 3, 2)


def restored(archive):
    return meterpress.decompress(archive)["meter", "time", "value"]


@pytest.mark.parametrize(
    ("values", "step", "grid"),
    [
        (COUNTS / 1000, timedelta(minutes=15), ("15 min", 96, 0.001)),
        (COUNTS - 150, timedelta(seconds=8), ("8 s", 256, 1)),
        (COUNTS / 10, timedelta(days=1), ("24 h", 7, 0.1)),
        (COUNTS / 1e9, timedelta(hours=1), ("1 h", 24, 1e-9)),
        (COUNTS * 1e8, timedelta(hours=1), ("1 h", 24, 100)),
    ],
)
def test_any_scale_and_interval_comes_back_exactly(values, step, grid, tmp_path):
    meterpress.compress(rows := tidy(values, step=step), output=tmp_path / "a")
    assert_frame_equal(restored(tmp_path / "a"), rows, check_exact=True)
    model = meterpress.inspect(tmp_path / "a")["model"]
    assert (model["interval"], model["window"], model["resolution"]) == grid


def test_one_fine_meter_in_the_last_partition_sets_the_resolution(tmp_path):
    meters = [tidy(COUNTS / 10, f"{n:03}") for n in range(20)]
    rows = pl.concat([*meters, tidy(COUNTS / 10_000, "fine")])
    rows.write_csv(data := tmp_path / "in.csv")
    assert main(["compress", str(data), "-o", str(tmp_path / "a"), "--partition", "1000"]) == 0
    meterpress.compress(data, None, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert_frame_equal(restored(tmp_path / "a"), rows, check_exact=True)


@pytest.mark.parametrize("max_error", [None, 2])
def test_finer_readings_can_be_added_later(max_error, tmp_path):
    meterpress.compress(tidy(COUNTS), None, archive := tmp_path / "a", max_error=max_error)
    before = meterpress.decompress(archive)["time", "value", "max_error"]
    meterpress.compress(new := tidy(COUNTS / 100, start=LATER), None, archive, append=True)
    assert_frame_equal(meterpress.decompress(archive)[:200][before.columns], before)
    assert_frame_equal(restored(archive)[200:], new, check_exact=True)


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        ([1 / 3, 5, 2 / 7], {}, r"0\.333.* of meter 'a' at 2024-01-01 00:00.* pass --round"),
        ([0.25, 9_999_999_999, 1], {}, "32-bit counts"),
        ([1], {}, "--interval"),
        ([1, 2], {"sketch": True}, "--sketch needs --model"),
        ([1, 2], {"max_error": 1, "max_bytes": 20}, "only one"),
        ([1, 2], {"output": None}, "name the archive"),
    ],
)
def test_what_would_be_lost_or_cannot_be_known_is_refused(values, options, cause, tmp_path):
    with pytest.raises(MeterpressError, match=cause):
        meterpress.compress(tidy(values), **{"output": tmp_path / "a"} | options)


@pytest.mark.parametrize(("resolution", "third"), [(None, 0.333333), (0.01, 0.33)])
def test_rounding_on_request(resolution, third, tmp_path):
    rows = tidy([1 / 3, 5])
    meterpress.compress(rows, None, tmp_path / "a", round=True, resolution=resolution)
    assert restored(tmp_path / "a")["value"].to_list() == [third, 5]
