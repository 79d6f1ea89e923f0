"""Files shaped like utilities' exports, with invented readings."""

import csv
import gzip
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from support import predicting_model, tidy

import meterpress
from meterpress import MeterpressError, MeterpressWarning
from meterpress.cli import main

EXPORTS = Path(__file__).with_name("exports")
EXPECTED = list(csv.DictReader((EXPORTS / "expected.csv").read_text().splitlines()))


@pytest.fixture
def convert(tmp_path):
    def convert(data, name="in.csv", **options):
        if isinstance(data, str):
            (tmp_path / name).write_text(data)
            data = tmp_path / name
        meterpress.convert(data, tmp_path / "tidy.parquet", **options)
        return pl.read_parquet(tmp_path / "tidy.parquet")

    return convert


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])
def test_each_export_has_its_total_and_survives_an_archive(case, tmp_path):
    given = EXPORTS / case["file"], *case["options"].split()
    run("convert", *given, "--to", "kWh", "-o", tmp_path / "kwh.parquet")
    rows = pl.read_parquet(tmp_path / "kwh.parquet")
    assert len(rows) == int(case["readings"])
    assert rows["value"].sum() == pytest.approx(float(case["total_kwh"]), abs=1e-9)
    assert f"{rows['time'].min():%Y-%m-%d %H:%M}" == case["first_interval_starts"]

    model, archive, back = (tmp_path / name for name in ("model", "a.parquet", "back.parquet"))
    meterpress.train(rows, model, steps=10, holdout=0)
    run("convert", *given, "-o", tmp_path / "own.parquet")
    run("compress", *given, "--model", model, "-o", archive)
    run("decompress", archive, "-o", back)
    own = pl.read_parquet(tmp_path / "own.parquet")
    assert_frame_equal(pl.read_parquet(back).drop("kind", "max_error"), own, check_exact=True)

    run("decompress", archive, "-o", tmp_path / "back.csv")
    zone = ["--timezone", own["time"].dtype.time_zone] if own["time"].dtype.time_zone else []
    run("convert", tmp_path / "back.csv", *zone, "-o", back)
    assert_frame_equal(pl.read_parquet(back), own, check_exact=True)


def test_day_and_night_are_one_channel_and_import_and_export_are_two(convert):
    rows = convert(EXPORTS / "two-registers-autumn-change.csv", timezone="Europe/Brussels")
    assert rows["meter", "channel"].unique(maintain_order=True).rows() == [
        ("000000000000000001", "export"),
        ("000000000000000001", "import"),
    ]
    repeated = rows.filter(pl.col("time").dt.strftime("%d %H:%M") == "26 02:00", channel="import")
    assert repeated["value"].to_list() == [0.022, 0.532]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("two-registers-autumn-change.csv", {}, "channel 'export' at .* pass --timezone"),
        ("cumulative-registers.csv", {}, "--cumulative"),
        ("meter-per-column.txt", {"unit": "kW"}, "--stamps end"),
        ("day-per-row.csv", {"to": "kWh"}, "--unit"),
        ("null-and-duplicate.csv", {"unit": "Wh"}, "states its unit as kWh"),
    ],
)
def test_what_would_change_a_value_or_a_time_is_never_guessed(convert, name, options, cause):
    with pytest.raises(MeterpressError, match=cause):
        convert(EXPORTS / name, **options)


def test_an_end_stamp_of_midnight_belongs_to_the_day_before(convert):
    rows = convert("end,kWh\n2024-01-31 23:30,1\n2024-01-31 24:00,2\n2024-02-01 00:30,3\n")
    assert rows.filter(value=2)["time"].item() == datetime(2024, 1, 31, 23, 30)


def test_power_and_energy_are_never_mixed_silently(convert, tmp_path):
    (folder := tmp_path / "both").mkdir()
    tidy([400, 800], "a").rename({"value": "Power (W)"}).write_csv(folder / "1.csv")
    tidy([1, 2], "b").rename({"value": "Energy (kWh)"}).write_csv(folder / "2.csv")
    with pytest.raises(MeterpressError, match=r"mixes the units 'W', 'kWh'.*--to"):
        meterpress.compress(folder, predicting_model(), tmp_path / "a.parquet")
    assert convert(folder)["unit"].to_list() == ["W", "W", "kWh", "kWh"]
    assert convert(folder, to="kWh")["value"].to_list() == [0.1, 0.2, 1, 2]


def test_another_unit_than_the_models_is_converted_or_refused(tmp_path):
    model = meterpress.train(tidy(np.arange(500) * 11 % 37 / 1000), unit="kWh", steps=10)
    meterpress.compress(tidy([0, 12, 40, 400]), model, tmp_path / "a", unit="W", max_error=4)
    restored = meterpress.decompress(tmp_path / "a")
    assert set(restored["unit"]) == {"W"}
    assert (restored["value"] - pl.Series([0, 12, 40, 400])).abs().max() <= 4
    with pytest.raises(MeterpressError, match="m3, which does not convert"):
        meterpress.compress(tidy([1, 2]), model, tmp_path / "b", unit="m3")


@pytest.mark.parametrize(
    ("totals", "readings", "gaps"),
    [
        ([70, 71, 0, 0, 0, 76, 78], {0: 1, 1: None, 5: 2}, [(5, 3600)]),
        ([0, 0, 7000, 7001.5, 7002], {2: 1.5, 3: 0.5}, []),
        ([70, 71, 3, 74, 75], {0: 1, 1: None, 3: 1}, [(3, 1800)]),
        ([98, 99, 1, 3, 4], {0: 1, 2: 2, 3: 1}, []),
        ([0, 0, 1, 3], {0: 0, 1: 1, 2: 2}, []),
        ([0, 0, 0], {0: 0, 1: 0}, []),
    ],
)
def test_a_register_that_drops_out_or_starts_again_books_no_spike(convert, totals, readings, gaps):
    rows = convert(tidy(totals), cumulative=True)
    slots = (rows["time"] - datetime(2024, 1, 1)).dt.total_minutes() // 15
    assert dict(zip(slots, rows["value"], strict=True)) == readings
    missing = rows.filter(pl.col("value").is_null()).iter_rows(named=True)
    assert [(row["gap_total"], row["duration_s"]) for row in missing] == gaps


def test_tariff_registers_add_up(convert):
    text = "time,Import T1 kWh,Import T2 kWh,L1 max W\n"
    text += "".join(f"2024-01-01 0{n}:00,{min(n, 1) + 5},{max(n, 1) * 3},9\n" for n in range(3))
    rows = convert(text, cumulative=True)
    assert rows["channel", "value"].rows() == [("import", 1), ("import", 3)]


def test_options_name_the_columns_of_any_other_file(convert, tmp_path):
    text = "Nr;Wann;Wo;A;B\n1;01/02/24 00:00;x;1,500;7\n2;01/02/24 00:15;x;2,500;8\n"
    with pytest.raises(MeterpressError, match="--column value="):
        convert(text)
    with pytest.raises(MeterpressError, match="--dates"):
        convert(text, column={"value": "A"})
    options = "--column meter=wo --column value=A --column value=B --dates dmy --decimal ,"
    run("convert", tmp_path / "in.csv", *options.split(), "-o", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")[1].row(0) == (
        *("x", "A"),
        *(datetime(2024, 2, 1, 0, 15), 2.5),
    )


@pytest.mark.parametrize(
    "header",
    [
        [f"{hour:02}:00" for hour in range(24)],
        [f"{hour}:00" for hour in range(1, 25)],
        [f"H{hour}" for hour in range(1, 25)],
    ],
)
def test_a_day_a_row_by_starts_ends_or_numbers(convert, header):
    cells = ",".join(map(str, range(24)))
    text = f"meter,date,{','.join(header)},Total\n7,2024-03-01,{cells},276\n"
    rows = convert(text, cumulative=False)
    assert rows["value"].to_list() == rows["time"].dt.hour().to_list() == list(range(24))


def nem12(*records, minutes=30):
    opening = ["100,NEM12,202401020000,A,B", f"200,NMI0000001,E1Q1,1,E1,N1,S1,kWh,{minutes},"]
    return "\n".join([*opening, *records, "900\n"])


def day(values, flag="A"):
    return f"300,20240101,{','.join(map(str, values))},{flag},,,20240102000000,"


def test_nem12_flags_survive_and_a_flagged_zero_is_missing(convert, tmp_path):
    text = nem12(day([0] * 47 + [2.5], "V"), "400,1,10,A,,", "400,11,40,N,,", "400,41,48,E52,,")
    rows = convert(text)
    assert rows["value", "quality"].rows() == [(0, "A")] * 10 + [(2.5, "E52")]
    model = predicting_model(length=48)
    model = replace(model, grid=replace(model.grid, interval=1_800_000_000))
    meterpress.compress(tmp_path / "in.csv", model, tmp_path / "a.parquet")
    assert_frame_equal(meterpress.decompress(tmp_path / "a.parquet")[:, :6], rows)
    summer = convert(text, timezone="Australia/Sydney")["time"][0]
    assert summer.astimezone(UTC) == datetime(2023, 12, 31, 14, tzinfo=UTC)


@pytest.mark.parametrize("count", [288, 48])
def test_nem12_rows_that_contradict_their_header_are_refused(convert, count):
    with pytest.raises(MeterpressError, match=f"line 3 holds {count} values"):
        convert(nem12(day([1] * count), minutes=15))


def test_a_nem12_cell_that_is_no_number_is_refused(convert):
    with pytest.raises(MeterpressError, match=r"'1\.2\.3' on line 3"):
        convert(nem12(day(["1.2.3"] + [1] * 47)))


def test_another_quantity_keeps_its_own_unit(convert):
    text = nem12(day([1] * 48), "200,NMI0000001,E1Q1,2,Q1,,S1,VArh,30,", day([5] * 48))
    with pytest.warns(MeterpressWarning, match="other quantities"):
        rows = convert(text, to="Wh")
    assert set(rows["channel", "value", "unit"].rows()) == {("E1", 1000, "Wh"), ("Q1", 5, "varh")}
    assert set(convert(text, channel="E1")["unit"]) == {"kWh"}


def green_button():
    def entry(name, body, **links):
        refs = "".join(f'<link rel="{rel}" href="{href}"/>' for rel, href in links.items())
        return f'<entry>{refs}<content><{name} xmlns="urn:espi">{body}</{name}></content></entry>'

    entries = [entry("UsagePoint", "", self="/UsagePoint/007")]
    for number, (flow, power) in enumerate([(1, -3), (19, 0)]):
        reading = f"/UsagePoint/007/MeterReading/{number}"
        kind = f"<flowDirection>{flow}</flowDirection><uom>72</uom>"
        kind += f"<powerOfTenMultiplier>{power}</powerOfTenMultiplier>"
        values = "".join(
            f"<IntervalReading><timePeriod><start>{1704085200 + 900 * n}</start></timePeriod>"
            f"<value>{1500 + n}</value></IntervalReading>"
            for n in range(2)
        )
        entries += [
            entry("MeterReading", "", self=reading, related=f"/ReadingType/{number}"),
            entry("ReadingType", kind, self=f"/ReadingType/{number}"),
            entry("IntervalBlock", values, self=f"{reading}/IntervalBlock/1"),
        ]
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries)}</feed>'


def test_green_button_channels_have_their_own_multipliers(convert):
    rows = convert(green_button(), "in.xml")
    assert rows.row(0) == ("007", "export", datetime(2024, 1, 1, 5, tzinfo=UTC), 1500, "Wh")
    assert rows["value"].to_list() == [1500, 1501, 1.5, 1.501]
    with pytest.raises(MeterpressError, match="DOCTYPE"):
        convert('<!DOCTYPE a [<!ENTITY b "c">]>' + green_button(), "in.xml")


def test_a_workbook_with_a_title_notes_and_two_sheets(convert, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"default_date_format": "d/m/yy h:mm"}) as book:
        book.add_worksheet().write_row(0, 0, ["Read me", "first"])
        for meter in ("007", "b"):
            sheet = book.add_worksheet()
            sheet.write(0, 0, "Readings of January")
            sheet.write_row(2, 0, ["Meter", "Time", "Value"])
            for number, (_, time, value) in enumerate(tidy([0.125, 3]).rows(), start=3):
                sheet.write_row(number, 0, [meter, time - timedelta(milliseconds=4), value])
    expected = pl.concat(tidy([0.125, 3], meter) for meter in ("007", "b"))
    assert_frame_equal(convert(tmp_path / "in.xlsx"), expected)


def test_packed_files_are_read(convert, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(tidy([1, 2]).write_csv().encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr("inner/a.csv", tidy([1, 2]).write_csv())
    for name in ("a.csv.gz", "a.zip"):
        assert_frame_equal(convert(tmp_path / name), tidy([1, 2]))


def test_inspect_says_what_was_understood():
    found = meterpress.inspect(EXPORTS / "newest-first-kw-with-gaps.csv")
    names = "meters", "interval", "unit", "missing_readings", "repeated_rows", "problems"
    assert [found[name] for name in names] == [1, "30 min", "kW", 3, 0, []]
    assert meterpress.inspect(EXPORTS / "null-and-duplicate.csv")["repeated_rows"] == 1
    assert "--cumulative" in meterpress.inspect(tidy(np.arange(99)))["problems"][0]
