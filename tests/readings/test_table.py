from datetime import UTC, datetime

import polars as pl
import pytest
from support import tidy

from meterpress import MeterpressError
from meterpress.flows.data.loading import read_table
from meterpress.readings.options import ReadOptions
from meterpress.readings.writer import write_table

CLEAN = "meter,time,value\n007,2024-01-31 13:00,0.5\n007,2024-01-31 13:15,-1.25\n"
ROWS = [("007", datetime(2024, 1, 31, 13), 0.5), ("007", datetime(2024, 1, 31, 13, 15), -1.25)]


def read(tmp_path, text, **options):
    (path := tmp_path / "readings.csv").write_bytes(text.encode())
    return read_table(path, ReadOptions(**options)).rows.rows()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace("meter,time,value", "Meter,TIME, Value"),
        "Export of one meter\n\n" + CLEAN,
        CLEAN.replace("0.5\n", "0.5\n\n,,\n"),
        CLEAN.replace("2024-01-31", "31.01.2024"),
        CLEAN.replace("2024-01-31", "31/01/2024"),
        CLEAN.replace("2024-01-31", "31.01.24"),
        CLEAN.replace("2024-01-31", '"Jan 31, 2024')
        .replace(":00,", ':00",')
        .replace(":15,", ':15",'),
        CLEAN.replace("2024-01-31 13:", "2024013113"),
        CLEAN.replace("time", "date,time").replace("31 13", "31,13"),
        CLEAN.replace("meter,time,value", "Meter ID,Timestamp,Consumption"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("5\n", "5,\n"),
        CLEAN.replace("value\n", "value\n-,local,kWh\n"),
        CLEAN + CLEAN[:17] + "Total,,-0.75\n",
        CLEAN.replace("2024-01-31 13:00", "1/31/2024 1:00 PM").replace(
            "2024-01-31 13:15", "1/31/2024 1:15 PM"
        ),
        CLEAN.replace("31 13:00", "31T13:00:00.000").replace("31 13:15", "31T13:15:00"),
    ],
)
def test_files_as_people_save_them_give_the_same_rows(tmp_path, text):
    assert read(tmp_path, text) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("2024-01-31", "01/02/2024"), "day or the month first"),
        (CLEAN.replace("2024-01-31", "31-01-24"), "--dates dmy"),
        (CLEAN.replace("13:15", "noon"), "2024-01-31 noon"),
        (CLEAN.replace("13:15", "13:15Z"), "no UTC offset"),
        (CLEAN.replace("0.5", "0.5 kWh"), "'0.5 kWh' of meter '007'"),
        (CLEAN.replace("0.5", '"1,234"').replace("-1.25", "7"), "decimals or thousands"),
        (CLEAN.replace("value", "a,b").replace("5\n", "5,1\n"), "--column value=NAME"),
        (CLEAN.replace("0.5", "0,5"), "more cells than the header"),
        (CLEAN.replace("007", "5.41449E+17"), "lost digits"),
        (CLEAN.replace("007,2024-01-31 13:15", ",2024-01-31 13:15"), "has no meter"),
        ("meter,time,value\n", "no readings"),
        ("", "no header"),
    ],
)
def test_what_is_unclear_is_refused_by_its_cause(tmp_path, text, cause):
    with pytest.raises(MeterpressError, match=cause):
        read(tmp_path, text)


def test_offsets_give_instants(tmp_path):
    text = CLEAN.replace("13:00", "13:00+05:30").replace("13:15", "13:15:00-0100")
    times = [time for _, time, _ in read(tmp_path, text)]
    assert times == [
        datetime(2024, 1, 31, 7, 30, tzinfo=UTC),
        datetime(2024, 1, 31, 14, 15, tzinfo=UTC),
    ]


def test_a_folder_is_one_table(tmp_path):
    tidy([1, 2], "a").write_parquet(tmp_path / "1.parquet")
    tidy([3], "b").write_csv(tmp_path / "2.csv")
    assert read_table(tmp_path).rows["meter", "value"].rows() == [("a", 1), ("a", 2), ("b", 3)]


def test_ids_stay_text_in_a_spreadsheet_and_read_back(tmp_path):
    ids = ["=1+1", "'=quoted", "-5", "@x", "007", "541448820000000001", "a,b"]
    write_table([pl.concat(tidy([-1], meter) for meter in ids)], tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert not any(line[0] in "=+-@" for line in lines)
    rows = read_table(tmp_path / "out.csv").rows
    assert rows["meter"].to_list() == sorted(ids)
    assert set(rows["value"]) == {-1}
