from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import tidy

from meterpress import MeterpressError
from meterpress.base.grid import Grid
from meterpress.flows.data.loading import read_table
from meterpress.readings import sample
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.labels import read_labels
from meterpress.readings.options import ReadOptions

DAILY = Grid(900_000_000, 96, 0.001)


def cut(rows, timezone=None, **options):
    return to_windows(read_table(rows, ReadOptions(timezone=timezone)), DAILY, **options)


def test_gaps_nan_and_partial_days_are_missing_and_zero_is_not():
    rows = tidy([0, None, float("nan"), 0.004, -2], start=datetime(2024, 1, 1, 23))
    windows = cut(rows)
    assert windows.keys["start"].to_list() == [datetime(2024, 1, 1), datetime(2024, 1, 2)]
    assert np.argwhere(~windows.missing).tolist() == [[0, 92], [0, 95], [1, 0]]
    assert windows.counts[~windows.missing].tolist() == [0, 4, -2000]


def test_row_order_and_identical_repeats_do_not_matter():
    values = np.random.default_rng(0).integers(5000, size=(3, 500)) / 1000
    rows = pl.concat(tidy(each, meter) for meter, each in zip("abc", values, strict=True))
    shuffled = pl.concat([rows, rows[:99]]).sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(cut(shuffled).to_table(), rows, check_exact=True)


def test_a_stray_stamp_costs_one_window():
    assert len(cut(pl.concat([tidy([1] * 96), tidy([1], start=datetime(1970, 1, 1))]))) == 2


@pytest.mark.parametrize("newest_first", [False, True])
def test_local_stamps_across_both_clock_changes_give_whole_standard_days(newest_first):
    zoned = pl.read_parquet(sample.READINGS).filter(meter="H0-A").drop("unit")
    zoned = zoned.with_columns(value=np.arange(len(zoned)) % 7 / 1000)
    local = zoned.with_columns(pl.col("time").dt.replace_time_zone(None))
    windows = cut(local.reverse() if newest_first else local, "Europe/Berlin")
    assert windows.counts.shape == (366, 96)
    assert not windows.missing.any()
    assert set(windows.keys["start"].dt.convert_time_zone("UTC").dt.hour()) == {23}
    assert_frame_equal(windows.to_table(), zoned, check_exact=True)
    with pytest.raises(MeterpressError, match=r"2016-10-30 02:00:00.*--timezone"):
        cut(local)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (tidy([1] * 48, step=timedelta(minutes=30)), "30 min apart.*15 min"),
        (tidy([1] * 48, step=timedelta(minutes=5)), "5 min apart.*15 min"),
        (
            pl.concat([tidy([1] * 96), tidy([1] * 24, "b", step=timedelta(hours=1))]),
            "'b' at .* are 1 h apart",
        ),
        (
            pl.concat([tidy([1] * 96), tidy([1], start=datetime(2024, 1, 2, 0, 7))]),
            "00:07:00 is off",
        ),
        (pl.concat([tidy([1, 2]), tidy([3])]), "two different readings of meter 'a'"),
        (tidy([1, 3e6]), "does not fit 32-bit"),
        (tidy([1, float("inf")]), "does not fit 32-bit"),
        (tidy([None, None]), "no readings"),
    ],
)
def test_rows_that_fit_no_slot_are_refused(rows, cause):
    with pytest.raises(MeterpressError, match=cause):
        cut(rows)


def test_one_finer_meter_is_named_and_does_not_set_the_resolution():
    rows = pl.concat(
        [*(tidy([6.6999998, 0.01], f"m{n}") for n in range(200)), tidy([0.123456, 1], "fine")]
    )
    table = read_table(rows)
    grid = infer_grid(table)
    assert grid == Grid(900_000_000, 96, 0.01)
    with pytest.raises(MeterpressError, match=r"meter 'fine' has readings finer.*--round"):
        to_windows(table, grid)
    assert to_windows(table, grid, round_values=True).counts[:2, 0].tolist() == [12, 670]


def test_high_rate_data_gets_windows_of_256():
    assert infer_grid(read_table(tidy([100] * 9, step=timedelta(seconds=8)))) == Grid(
        8_000_000, 256, 1
    )


def test_labels_by_meter_and_by_local_day():
    summer = datetime(2024, 7, 1, 1)
    keys = cut(
        pl.concat([tidy([1] * 192, start=summer), tidy([1] * 96, "b", summer)]), "Europe/Zurich"
    ).keys
    by_meter = pl.DataFrame({"meter": ["a", "z"], "kind": ["x", "y"]})
    classes, codes = read_labels(by_meter, "Kind", keys)
    assert (classes, codes.tolist()) == (["x"], [0, 0, -1])
    by_day = pl.DataFrame(
        {"meter": ["a", "b"], "start": ["2024-07-02", "2024-07-01"], "kind": ["y", "x"]}
    )
    assert read_labels(by_day, "kind", keys)[1].tolist() == [-1, 1, 0]
    with pytest.raises(MeterpressError, match="'a' has two different labels"):
        read_labels(by_meter.with_columns(meter=pl.lit("a")), "kind", keys)


def test_the_sample_is_small_and_carries_its_notice():
    assert sample.READINGS.stat().st_size <= 2_000_000
    assert "Open Database License" in sample.READINGS.with_name("NOTICE").read_text()
