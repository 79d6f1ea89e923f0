"""Lengths, registers, conflicts and resampling: each keeps the energy that it was given."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import tidy

from meterpress import Account, MeterpressError
from meterpress.flows.data.loading import read_table
from meterpress.readings.options import ReadOptions

MINUTE, START = timedelta(minutes=1), datetime(2024, 1, 1)


def read(rows, **options):
    return read_table(rows, ReadOptions(**{"unit": "kWh"} | options))


def stamped(steps, values=None):
    """One reading for each step, in minutes."""
    minutes = np.cumsum([0, *steps[:-1]])
    values = np.arange(len(steps)) * 37 % 11 / 10 if values is None else values
    return tidy(values).with_columns(time=pl.Series([START + int(n) * MINUTE for n in minutes]))


def minutes(table):
    return (table.rows.with_columns(length=table.length)["length"] // 60_000_000).to_list()


@pytest.mark.parametrize(
    "steps", [[30] * 48 + [60] * 24 + [30] * 48, [30] * 48 + [15] * 96, [15] * 96 + [1440] * 9]
)
def test_each_reading_keeps_its_length_when_the_interval_changes(steps):
    assert minutes(read(stamped(steps))) == steps
    energy = read(stamped(steps, [2.0] * len(steps)), unit="kW", to="kWh").rows["value"].sum()
    assert energy == 2 * sum(steps) / 60


@pytest.mark.parametrize("lost", [0.02, 0.3, 0.5])
def test_readings_that_are_missing_at_random_stay_gaps(lost):
    rows = stamped([15] * 5000).filter(np.random.default_rng(0).random(5000) > lost)
    assert read(rows).interval == 900_000_000


def test_a_stated_interval_is_believed():
    assert set(minutes(read(stamped([15] * 20 + [60] * 20), interval="15min"))) == {15}


@pytest.mark.parametrize("step", ["8s", "5min", "10min", "45min", "1h", "1d"])
@pytest.mark.parametrize("unit", ["kWh", "W"])
def test_resampling_keeps_the_total(step, unit):
    steps = [30] * 48 + [15] * 96 + [60] * 24
    rows = stamped(steps, np.random.default_rng(0).integers(3000, size=len(steps)))
    with Account() as account:
        table = read(rows, unit=unit, resample=step)
    [channel] = account.summary()["channels"]
    assert len(set(minutes(table))) == 1
    assert channel["out"] == pytest.approx(channel["in"], rel=1e-3 if unit == "W" else 1e-12)


def test_a_reading_that_is_split_is_an_estimate_and_one_that_is_summed_is_not():
    rows = read(stamped([15] * 24 + [60] * 12, [1.0] * 36), resample="30min").rows
    assert rows["value", "kind"].rows() == [(2, "exact")] * 12 + [(0.5, "estimated")] * 24


STEADY = 1000 + np.arange(40) / 2


@pytest.mark.parametrize(
    ("change", "booked", "in_gaps", "noted"),
    [
        (lambda n, v: v * np.where(n == 9, 10, 1), 18.5, 1, "spike"),
        (lambda n, v: v + 5000 * np.isin(n, [9, 10]), 18, 1.5, "spike"),
        (lambda n, v: v * ~np.isin(n, range(9, 20)), 13.5, 6, "drop-out"),
        (lambda n, v: v + 90_000 * (n > 9), 19, 0, "jumps"),
        (lambda n, v: v - 1000 * (n > 9), 19, 0, "falls"),
    ],
)
def test_no_glitch_of_a_register_is_booked(change, booked, in_gaps, noted):
    table = read(tidy(change(np.arange(40), STEADY)), cumulative=True)
    assert (table.rows["value"].sum(), table.gaps["gap_total"].sum()) == (booked, in_gaps)
    assert any(noted in what for what in table.notes)


def test_a_counter_that_wraps_loses_nothing_if_its_size_is_given():
    table = read(tidy(STEADY % 1010), cumulative=True, register_size=1010)
    assert table.rows["value"].to_list() == [0.5] * 39


def test_values_that_only_rise_are_questioned():
    with pytest.raises(MeterpressError, match=r"--cumulative.*--no-cumulative"):
        read(tidy(STEADY))
    assert read(tidy(STEADY), cumulative=False).rows["value"].sum() == STEADY.sum()


def test_a_register_polled_irregularly_is_differenced_onto_the_grid():
    steps = np.random.default_rng(0).integers(1, 9, 500).tolist()
    rows = stamped(steps, 700 + np.cumsum([0, *steps[:-1]]) / 100)
    table = read(rows, cumulative=True, resample="15min")
    assert table.rows["value"][:-1].to_numpy() == pytest.approx(0.15)
    assert table.rows["value"].sum() == pytest.approx(rows["value"][-1] - 700)


@pytest.mark.parametrize(("way", "value"), [("first", 2), ("last", 3), ("largest", 7), ("sum", 12)])
def test_the_user_says_which_of_conflicting_rows_wins(way, value):
    rows = pl.concat([tidy([2, 1]), tidy([7]), tidy([3])])
    with pytest.raises(MeterpressError, match="--on-conflict"):
        read(rows)
    assert read(rows, on_conflict=way).rows["value"].to_list() == [value, 1]


def test_an_hour_that_repeats_is_not_averaged_as_if_it_were_polled_twice():
    hour = tidy([100.0] * 360, start=datetime(2024, 10, 27, 2), step=timedelta(seconds=10))
    rows = pl.concat([hour, hour.with_columns(value=300.0)])
    with pytest.raises(MeterpressError, match="pass --timezone"):
        read(rows, unit="W", resample="1min")
