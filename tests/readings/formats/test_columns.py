"""Which columns and rows of a sheet are read, and as what."""

from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
from raw_rows import MINUTE, named, read, totals
from support import tidy

from meterpress import MeterpressError
from meterpress.base.units import unit_in
from meterpress.readings.raw import END


def sheet(header, *cells, stamps=("2024-01-31 13:00", "2024-01-31 13:15")):
    return "\n".join([header, *(",".join(map(str, [stamp, *cells])) for stamp in stamps), ""])


@pytest.mark.parametrize(
    ("header", "expected", "unread"),
    [
        ("kWh,Gas (m3),Outdoor temperature", {"in": 2}, 2),
        ("Usage,Cost (EUR),mystery", {"in": 2}, 2),
        ("Consumption,Generation,Net", {"in/Consumption": 2, "in/Generation": 4}, 1),
        ("T1,T2,Total", {"in/import": 6}, 1),
        ("Peak kWh,Off-peak kWh,Solar export kWh", {"in/import": 6, "in/export": 8}, 0),
        ("Tariff 1,Tariff 2,temp1", {"in/import": 6}, 1),
        ("1.8.1,1.8.2,2.8.0", {"in/import": 6, "in/export": 8}, 0),
        ("Import,Import day,Import night", {"in/import": 2}, 2),
        ("Import kWh,Import W,Import kvarh", {"in/import": 2}, 2),
        ("L1 W,L2 W,L3 W", {"in/L1": 2, "in/L2": 4, "in/L3": 8}, 0),
        ("MT_001,MT_002,temperature", {"MT_001": 2, "MT_002": 4}, 1),
        ("House 1 (kWh),House 2 (kWh),Total (kWh)", {"House 1": 2, "House 2": 4}, 1),
        ("T3,T4,T5", {"T3": 2, "T4": 4, "T5": 8}, 0),
        ("a,b,W_12", {"a": 2, "b": 4, "W_12": 8}, 0),
    ],
)
def test_only_ids_become_meters_and_the_rest_is_named(tmp_path, header, expected, unread):
    raw = read(tmp_path, sheet(f"time,{header}", 1, 2, 4))
    assert totals(raw) == expected
    assert len(named(raw, "columns not read")) == unread


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (sheet("time,Kitchen,Garage", 1, 2), {"wide": True}, {"Kitchen": 2, "Garage": 4}),
        (sheet("time,m1,m2,office", 1, 2, 4), {"wide": True}, {"m1": 2, "m2": 4, "office": 8}),
        (sheet("time,Usage,Usage", 1, 2), {"column": {"value": "#3"}}, {"in": 4}),
        (sheet("time,temperature", 1), {"column": {"value": 2}}, {"in": 2}),
        (sheet("", 1).lstrip(), {"header_row": 0}, {"in": 2}),
        ("title\n" * 70 + sheet("time,kWh", 1), {"header_row": 71}, {"in": 2}),
        (sheet("time,kWh", 1) + "2024-01-31 13:30,Off\n", {"missing": "off"}, {"in": 2}),
        (sheet("time,kWh", 1) + ",7\n", {"skip_undated": True}, {"in": 2}),
        (sheet("time,power_mw", 1), {"unit": "mW"}, {"in": 2}),
        (
            sheet("date,period,kWh", 3, 1, stamps=["2024-01-31"]),
            {"interval": "30min", "stamps": "end"},
            {"in": 1},
        ),
    ],
)
def test_a_refusal_names_the_option_that_reads_the_file(tmp_path, text, options, expected):
    with pytest.raises(MeterpressError, match="--" + next(iter(options)).replace("_", "-")):
        read(tmp_path, text)
    assert totals(read(tmp_path, text, **options)) == expected


def test_words_and_numbers_mark_missing_readings(tmp_path):
    cells = ["1", "n.v.", "-999.0", "2"]
    text = "time,kWh\n" + "".join(f"2024-01-01 0{n}:00,{cell}\n" for n, cell in enumerate(cells))
    raw = read(tmp_path, text, missing=["n.v.", -999])
    assert raw.rows["value"].to_list() == [1, None, None, 2]
    assert raw.meta.notes["values marked as missing"]["count"] == 2


def test_titles_totals_and_footers_are_counted(tmp_path):
    text = "Export\n" + sheet("time,use\n,[Wh]", 1) + "Total 2024,2\nMade on 2024-02-01,\n"
    raw = read(tmp_path, text)
    assert (totals(raw), raw.meta.units) == ({"in": 2}, ["Wh"])
    assert named(raw, "title lines skipped") == ["Export", "[Wh]"]
    assert named(raw, "rows without a time skipped") == ["Total 2024 2.0", "Made on 2024-02-01"]


UNITS = {
    "power (mW)": "mW", "P [MW]": "MW", "MWH": "MWh", "GWh": "GWh", "kW\u00b7h": "kWh",
    "kW h": "kWh", "KW-HR": "kWh", "kVArh": "kvarh", "kVA": "kVA", "UsageKwh": "kWh",
    "usagekWh": "kWh", "kilowatt-hours": "kWh", "milliwatts": "mW", "kWh/h": "kW",
    "KWH/hh": "kWh", "kW high": "kW", "Gas (m3)": "m3",
    "EUR/kWh": None, "W/m2": None, "kWp": None, "kW/h": "kW/h", "Wann": None,
}  # fmt: skip


def test_units_are_read_whole():
    assert {name: unit_in(name) for name in UNITS} == UNITS


def test_a_unit_after_each_number_is_read(tmp_path):
    raw = read(tmp_path, sheet("time,value", "0.5 kWh"))
    assert (totals(raw), raw.meta.units) == ({"in": 1}, ["kWh"])


@pytest.mark.parametrize(
    ("name", "hour"), [("Time (UTC)", 13), ("timestampUTC", 13), ("Date GMT+01:00", 12)]
)
def test_utc_in_a_header_is_believed(tmp_path, name, hour):
    rows = read(tmp_path, sheet(f"{name},kWh", 1), timezone="Asia/Tokyo").rows
    assert rows["time"][0] == datetime(2024, 1, 31, hour, tzinfo=UTC)


@pytest.mark.parametrize("name", ["Interval End (local)", "ReadingEndTime", "Period ending"])
@pytest.mark.parametrize("chosen", [False, True])
def test_end_in_a_header_is_believed(tmp_path, name, chosen):
    rows = read(tmp_path, sheet(f"{name},kWh", 1), column={"time": name} if chosen else {}).rows
    assert set(rows["edge"]) == {END}


@pytest.mark.parametrize(
    "text",
    [
        "From,To,kWh\n2024-01-31 23:00,2024-01-31 23:30,1\n2024-01-31 23:30,2024-02-01 00:30,1",
        "Date,Start Time,End Time,kWh\n2024-01-31,23:00,23:29,1\n2024-01-31,23:30,00:29,1",
        "Date,Start,End,kWh\n2024-01-31,23:00,23:29:59,1\n2024-01-31,23:30,00:29:59,1",
        "Date,Interval,kWh\n2024-01-31,23:00-23:30,1\n2024-01-31,23:30-00:30,1",
        "Period,kWh\n2024-01-31T23:00/2024-01-31T23:30,1\n2024-01-31T23:30/2024-02-01T00:30,1",
        "Period,kWh\n31.01.2024 23:00 - 23:30,1\n31.01.2024 23:30 - 00:30,1",
        "time,kWh,Pas\n2024-01-31 23:00,1,PT30M\n2024-01-31 23:30,1,PT1H",
        "time,kWh,Duration\n2024-01-31 23:00,1,1800\n2024-01-31 23:30,1,3600",
        "time,kWh,Duration\n2024-01-31 23:00,1,00:30:00\n2024-01-31 23:30,1,01:00:00",
        "time,kWh,Duration (min)\n2024-01-31 23:00,1,30\n2024-01-31 23:30,1,60",
    ],
)
def test_a_stated_length_is_kept(tmp_path, text):
    assert read(tmp_path, text).rows["time", "length"].rows() == [
        (datetime(2024, 1, 31, 23), 30 * MINUTE),
        (datetime(2024, 1, 31, 23, 30), 60 * MINUTE),
    ]


@pytest.mark.parametrize("as_text", [False, True])
def test_its_own_columns_are_read_back(tmp_path, as_text):
    table = tidy([1, None, 3, 4]).with_columns(
        duration_s=pl.Series([900.0, 900.5, 900.0, 900.0]),
        gap_total=pl.Series([None, 2.5, None, None]),
        max_error=pl.Series([0.5, None, None, None]),
        kind=pl.Series(["bounded", None, "sketch", "exact"]),
        estimated=pl.Series([False, False, False, True]),
    )
    raw = read(tmp_path, table.write_csv() if as_text else table)
    assert raw.rows["value", "length", "gap_total", "max_error", "kind"].rows() == [
        (1, 900_000_000, None, 0.5, "bounded"),
        (None, 900_500_000, 2.5, None, None),
        (3, 900_000_000, None, None, "sketch"),
        (4, 900_000_000, None, None, "estimated"),
    ]
    assert not raw.meta.notes


def test_columns_that_only_share_a_name_are_not_read(tmp_path):
    raw = read(tmp_path, tidy([1, 2]).with_columns(kind=pl.lit("flat"), interval=pl.Series([7, 8])))
    assert raw.rows.columns == ["meter", "time", "value"]
    assert named(raw, "columns not read") == ["kind", "interval"]


def test_frames_of_pandas_and_lazy_frames(tmp_path):
    table = pl.concat([tidy([1, 2], "m1"), tidy([3, 4], "m2")])
    long = table.to_pandas()
    wide = long.pivot(index="time", columns="meter")
    frames = [
        table.lazy(),
        long.set_axis([7, 5, 3, 1]),
        long.set_index("time"),
        long.set_index("time").rename_axis(None),
        long.set_index(["meter", "time"])["value"],
        wide,
        wide["value"].rename_axis(None),
        wide["value"].to_period("15min"),
    ]
    for frame in frames:
        assert read(tmp_path, frame).rows["meter", "time", "value"].rows() == table.rows()
    zoned = pd.Series([1.0, 2.0], pd.date_range("2024-01-01", periods=2, tz="Europe/Paris"))
    assert read(tmp_path, zoned, meter_id="a").meta.zone == "Europe/Paris"
