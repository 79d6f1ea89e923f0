"""The days on which clocks change, in each of the ways that exports write them."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from raw_rows import read

from meterpress import MeterpressError

ZONE = "Europe/Berlin"
SPRING, AUTUMN = datetime(2025, 3, 30), datetime(2025, 10, 26)
STAMP = "%Y-%m-%d %H:%M"


def day(midnight, minutes):
    """Readings of 1, 2, 3 and so on. `old_end` and `old_start` are by the clock of just before."""
    step, tick = timedelta(minutes=minutes), timedelta(seconds=1)
    start = pl.datetime_range(
        midnight, midnight + timedelta(days=1), step, closed="left", time_zone=ZONE
    )
    rows = pl.select(start=start).with_row_index("kWh", 1).with_columns(end=pl.col("start") + step)
    old = (pl.col("start", "end") - tick).dt.replace_time_zone(None) + tick
    return rows.with_columns(old.name.prefix("old_"))


FORMS = {
    "starts": {"start": "start"},
    "ends": {"end": "end"},
    "ends by the old clock": {"end": "old_end"},
    "both": {"start": "start", "end": "end"},
    "both, ends by the old clock": {"start": "start", "end": "old_end"},
    "both, starts by the old clock": {"start": "old_start", "end": "end"},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("minutes", [15, 60])
@pytest.mark.parametrize("midnight", [SPRING, AUTUMN], ids=["spring", "autumn"])
def test_every_reading_keeps_its_instant(tmp_path, midnight, minutes, form):
    truth = day(midnight, minutes)
    written = truth.select(
        "kWh", **{n: pl.col(at).dt.strftime(STAMP) for n, at in FORMS[form].items()}
    )
    for order in (written, written.reverse()):
        rows = read(tmp_path, order.write_csv(), timezone=ZONE).rows.sort("value")
        assert rows["time"].to_list() == truth[next(iter(FORMS[form]))].to_list()
        if form.startswith("both"):
            assert set(rows["length"]) == {minutes * 60_000_000}


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("minutes", [30, 60])
def test_numbered_intervals_count_the_time_that_passed(tmp_path, minutes, across):
    days = [day(midnight, minutes) for midnight in (SPRING, datetime(2025, 6, 1), AUTUMN)]
    truth = pl.concat(days)
    written = truth.select("kWh", date=pl.col("start").dt.date(), period="kWh")
    if across:
        written = written.pivot("period", index="date")
    rows = read(tmp_path, written.write_csv(), timezone=ZONE).rows.drop_nulls("value").sort("time")
    assert rows["time", "value"].rows() == truth["start", "kWh"].rows()
    with pytest.raises(MeterpressError, match="25th hour, so pass --timezone"):
        read(tmp_path, written.write_csv())


def test_numbered_hours_that_skip_one_in_spring_follow_the_clock(tmp_path):
    truth = day(SPRING, 60)
    written = truth.select(
        "kWh", date=pl.col("start").dt.date(), hour=pl.col("start").dt.hour() + 1
    )
    rows = read(tmp_path, written.write_csv(), timezone=ZONE).rows
    assert rows["time"].to_list() == truth["start"].to_list()


def test_an_hour_given_once_is_not_doubled_by_a_second_copy_of_the_file(tmp_path):
    once = day(AUTUMN, 60).select("kWh", pl.col("start").dt.strftime(STAMP))
    once = once.unique("start", keep="first", maintain_order=True)
    rows = read(tmp_path, pl.concat([once, once]).write_csv(), timezone=ZONE).rows
    assert rows["time"].n_unique() == 24


def test_a_reading_in_the_hour_that_spring_skips_is_refused(tmp_path):
    text = "start,kWh\n2025-03-30 01:00,1\n2025-03-30 02:00,2\n"
    with pytest.raises(MeterpressError, match=r"does not exist.*Etc/GMT-1"):
        read(tmp_path, text, timezone=ZONE)
    assert len(read(tmp_path, text, timezone="Etc/GMT-1").rows) == 2
