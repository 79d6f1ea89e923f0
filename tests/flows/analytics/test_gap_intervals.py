"""Intervals, known totals, outages and the check, on loads whose truth is known."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import tidy

import meterpress
from meterpress import MeterpressWarning
from meterpress.cli import main
from meterpress.flows.analytics import trials
from meterpress.flows.analytics.completion_check import scores

HOUR = timedelta(hours=1)
TRUTH = pl.col("value_right")
COVERED = TRUTH.is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9)


def hourly(values, meter="a", day=1):
    return tidy(values, meter, datetime(2024, 1, day), HOUR)


def homes(meters=16, days=28):
    """Skewed loads that are four times as large, and as noisy, in the evening."""
    random, hours = np.random.default_rng(0), np.arange(24 * days)
    shape = np.where(hours % 24 >= 17, 2, 0.5)
    noise = random.lognormal(0, 0.4, (meters, len(hours)))
    levels = random.lognormal(0, 0.3, (meters, len(hours) // 12)).repeat(12, axis=1)
    loads = (shape * noise * levels).round(3)
    return pl.concat(hourly(own.tolist(), f"m{n:02}") for n, own in enumerate(loads))


def lost(table, length=4):
    """Never a meter's first or last readings."""
    runs = np.random.default_rng(1).random(len(table) // length).repeat(length) < 0.12
    return table["time"].dt.day().is_between(2, 27) & pl.Series(runs)


@pytest.mark.parametrize("method", ["default", "latc", "linear"])
def test_four_in_five_readings_lie_in_their_intervals(method):
    table = homes()
    filled = meterpress.complete(table.filter(~lost(table)), method=method)
    for name in "low", "high":
        assert filled[name].is_not_null().equals(filled["estimated"])
    both = filled.filter("estimated").join(table, ["meter", "time"])
    assert both.select(pl.col("value").is_between("low", "high").all()).item()
    assert both["low"].min() >= 0
    evening = both.group_by(late=pl.col("time").dt.hour() >= 17).agg(COVERED.mean())
    assert both.select(COVERED.mean()).item() == pytest.approx(0.8, abs=0.05)
    assert evening["value_right"].to_list() == pytest.approx([0.8, 0.8], abs=0.1)


def test_a_known_total_narrows_the_intervals_and_keeps_their_coverage():
    table = homes()
    gone = lost(table) | (table["time"] == datetime(2024, 1, 1, 5))
    # A register's value is stamped at the end of the hour that it includes.
    register = table.with_columns(pl.col("time") + HOUR, pl.col("value").cum_sum().over("meter"))
    kept = register.filter(~(gone & gone.shift(-1, fill_value=False)))
    kept = kept.filter(pl.col("time") != datetime(2024, 1, 1, 3)).with_columns(
        pl.col("value").round(3)
    )
    known, unknown = (
        each.filter("estimated").join(table, ["meter", "time"])
        for each in (
            meterpress.complete(kept, cumulative=True),
            meterpress.complete(table.filter(~gone)),
        )
    )
    sums = known.group_by("meter").agg(pl.col("value").sum() - TRUTH.sum())
    assert sums["value"].abs().max() < 1e-9
    assert known.select(pl.col("value").is_between("low", "high").all()).item()
    assert known["low"].min() >= 0
    assert known.select(COVERED.mean()).item() == pytest.approx(0.8, abs=0.05)
    widths = [(each["high"] - each["low"]).mean() for each in (known, unknown)]
    assert widths[0] < 0.95 * widths[1]


def with_total(values, at, hours, total, meter="a"):
    gap = pl.int_range(pl.len()) == at
    rows = hourly(values, meter).with_columns(
        duration_s=pl.when(gap).then(3600 * hours).otherwise(3600),
        gap_total=pl.when(gap).then(total),
    )
    return rows.filter(pl.coalesce("value", "gap_total").is_not_null())


def test_each_meter_meets_its_total_at_its_own_resolution():
    table = pl.concat(
        [
            with_total([0.1, 0.5, None, None, None, 0.2], 2, 3, 1.0, "coarse"),
            with_total([0.123456, 0.5, 0.1, None, 0.3, 0.2], 3, 1, 0.7, "fine"),
            with_total([9, 9, None, None, None, 0], 2, 3, 0.6, "whole"),
        ]
    )
    filled = meterpress.complete(table).filter("estimated")
    assert filled["value"].to_list() == [0.4, 0.3, 0.3, 0.7, 0.3, 0.2, 0.1]
    assert filled.filter(meter="fine")["low", "high"].row(0) == (0.7, 0.7)
    assert filled.filter(meter="whole")["high"].max() <= 0.6


def test_a_total_is_spread_in_the_meters_shape_over_days_that_every_meter_lacks():
    values = homes(1)["value"].to_list()
    total = round(sum(values[240:288]), 3)
    values[240:288] = [None] * 48
    filled = meterpress.complete(with_total(values, 240, 48, total)).filter("estimated")
    assert filled["value"].sum() == pytest.approx(total, abs=1e-9)
    by_hour = filled["value"].to_numpy().reshape(2, 24)
    assert by_hour[:, 17:].mean() > 2 * by_hour[:, :17].mean()


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_completed_table_reads_back_with_its_own_meters_only(extension, tmp_path):
    path = tmp_path / f"filled.{extension}"
    meterpress.complete_to(hourly([1, 2, None, 4, 9]), path)
    assert meterpress.convert(path, tmp_path / "back.parquet")["meters"] == 1
    back = pl.read_parquet(tmp_path / "back.parquet")
    assert back.columns == ["meter", "time", "value", "estimated"]
    assert back["value", "estimated"].rows() == [(n, n == 3) for n in (1, 2, 3, 4, 9)]


@pytest.mark.parametrize("partition", [{}, {"partition": 1000}], ids=["whole", "in parts"])
def test_outages_at_either_end_are_counted_though_not_filled(partition, tmp_path):
    table = pl.concat(
        [hourly([1] * 1200), hourly([2] * 1080, "late", day=6), hourly([3] * 1060, "stopped")]
    )
    with pytest.warns(MeterpressWarning) as caught:
        summary = meterpress.complete_to(table, tmp_path / "a.csv", **partition)
    assert [(row["at"], row["series"], row["missing"]) for row in summary["outages"]] == [
        ("start", 1, 120),
        ("end", 1, 140),
    ]
    assert "140 reading(s) at the end" in str(caught[-1].message)
    notes = {note["count"]: note["examples"] for note in summary["account"]["notes"]}
    assert (notes[120], notes[140]) == (["late"], ["stopped"])


def test_a_short_outage_at_the_end_is_filled_and_counted(tmp_path):
    table = pl.concat([hourly([1] * 48), hourly([2] * 45, "b")])
    assert meterpress.complete_to(table, tmp_path / "a.csv")["outages"] == [
        {"at": "end", "series": 1, "missing": 3, "estimated": 3}
    ]


def test_the_check_scores_many_long_gaps_in_a_gappy_table_and_draws_some(tmp_path, capsys):
    table = homes()
    table.filter(np.random.default_rng(0).random(len(table)) > 0.3).write_parquet(tmp_path / "a.pq")
    line = ["complete", str(tmp_path / "a.pq"), "--check", "--method", "linear"]
    assert main([*line, "-o", str(tmp_path / "b.csv"), "--json"]) == 0
    rows = {row["gap"]: row for row in json.loads(capsys.readouterr().out)["check"]}
    assert list(rows) == ["1 h", "4 h", "12 h", "24 h", "72 h"]
    assert rows["72 h"]["gaps"] >= 20
    assert rows["72 h"]["sum_over_truth_margin"] > rows["1 h"]["sum_over_truth_margin"] > 0
    assert all(row["coverage"] == pytest.approx(0.8, abs=0.08) for row in rows.values())
    assert (tmp_path / "b.png").read_bytes().startswith(b"\x89PNG")


def test_a_length_with_few_gaps_gets_no_figures(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(trials, "_MOST_TRIALS", 2)
    homes(2).write_parquet(tmp_path / "a.pq")
    assert main(["complete", str(tmp_path / "a.pq"), "--check", "--method", "linear"]) == 0
    printed = capsys.readouterr().out
    assert "+-" in printed
    assert printed.count("72 h") == 1
    assert "12 h; 24 h; 72 h" in printed.split("too few gaps")[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["-o", "b.csv", "--plot", "b.png"], "--check"), (["--check", "--plot", "b.txt"], ".svg")],
)
def test_a_plot_that_cannot_be_drawn_is_refused(options, cause, capsys):
    assert main(["complete", "a.csv", *options]) != 0
    assert cause in capsys.readouterr().err


def test_a_margin_counts_gaps_not_readings():
    """Gaps of 50 readings of 1, whose estimates are all off by the same amount."""
    random = np.random.default_rng(0)
    sums = np.full((100, 9), 50.0)
    sums[:, 2] *= 1 + (off := random.normal(0, 0.2, 100))
    assert scores(sums, random)["sum_over_truth_margin"] == pytest.approx(
        2 * off.std() / 10, rel=0.15
    )
