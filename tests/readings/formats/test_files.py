"""Files are known by their content, and meters by more than the end of a path or link."""

import gzip
import io
import zipfile
from pathlib import Path

import pytest
import xlsxwriter
from raw_rows import MINUTE, named, read, totals
from support import tidy

from meterpress import MeterpressError

TEXT = b"time,kWh\n2024-01-01 00:00,1\n2024-01-01 00:15,2\n"
SKIPPED = "files and sheets skipped"


def save(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as packed:
        for name, data in files.items():
            packed.writestr(name, data)
    return buffer.getvalue()


def parquet(meter):
    tidy([1, 2], meter).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(*sheets, top=0):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet("About").write(0, 0, "Read me")
        for sheet in map(book.add_worksheet, sheets):
            for number, line in enumerate(TEXT.decode().splitlines(), top):
                sheet.write_row(number, 0, line.split(","))
    return buffer.getvalue()


def test_data_is_read_under_any_name_and_all_else_is_named(tmp_path):
    data = {
        "000001_0": TEXT,
        "a.pq": parquet("a"),
        "b.xls": TEXT.replace(b",", b"\t"),
        "c.csv.1": TEXT,
        "d.csv": gzip.compress(TEXT),
        "e.bin": zipped({"f.zip": zipped({"f.V01": parquet("f")}), "logo.png": b"\x89PNG\0"}),
        "g.xls": workbook("Data"),
    }
    others = {
        "_temporary/0/part-0": parquet("a"),
        "_SUCCESS": b"",
        "README": b"Readings of January 3, 2024.\nAsk the grid operator.\n",
        "labels.csv": b"meter,label\na,home\n",
        "bill.pdf": b"%PDF-1.4 1,2",
        "style.xslt": b"<xsl/>",
        "meta.json": b'{"rows": [1,2]}',
    }
    save(folder := tmp_path / "in", data | others)
    save(tmp_path, {"elsewhere/h.csv": TEXT})
    (folder / "linked").symlink_to(tmp_path / "elsewhere")
    (folder / "loop").symlink_to(folder)
    raw = read(folder)
    assert totals(raw) == dict.fromkeys(["000001_0", *"abcdfgh"], 3)
    skipped = {Path(each).name for each in named(raw, SKIPPED)}
    inner = {"loop", "logo.png", "g.xls, sheet 'About'"}
    assert skipped == {name.split("/")[0] for name in others} | inner


@pytest.mark.parametrize(
    ("names", "meters"),
    [
        ("m1/data.csv m2/data.csv", "m1/data m2/data"),
        ("1002/data.csv 2011/data.csv", "1002/data 2011/data"),
        ("m1/2024-01.csv m1/2024-02.csv m2/2024-01.csv", "m1 m2"),
        ("2024-01/a.csv 2024-02/a.csv 2024-02/b.csv", "a b"),
        ("2024/01/a.csv 2024/02/a.csv", "a"),
        ("export-jan/a.csv export-feb/a.csv", "a"),
        ("north/a.csv south/b.csv", "a b"),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_folders_tell_meters_apart_but_not_months(tmp_path, names, meters, packed):
    files = dict.fromkeys(names.split(), TEXT)
    save(tmp_path, {"all.zip": zipped(files)} if packed else files)
    raw = read(tmp_path / "all.zip" if packed else tmp_path)
    assert sorted(totals(raw)) == meters.split()


def test_zips_and_sheets_tell_meters_apart(tmp_path):
    inner = zipped({"data.csv": TEXT})
    books = {"a.xlsx": workbook("Jan", "Feb"), "b.xlsx": workbook("1", "2")}
    save(tmp_path, {"m1.zip": inner, "m2.zip": inner} | books)
    assert totals(read(tmp_path)) == {"m1/data": 3, "m2/data": 3, "a": 6, "b 1": 3, "b 2": 3}


def test_a_header_row_is_the_row_that_a_spreadsheet_shows(tmp_path):
    assert totals(read(tmp_path, workbook("Data", top=3), header_row=4)) == {"in": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_saved_on_windows(tmp_path, encoding):
    text = "Z\u00e4hlpunkt;Zeit;Wert\r\nK\u00f6ln \u20ac;31.01.2024 00:00;0,5\r\n"
    assert totals(read(tmp_path, text.encode(encoding))) == {"K\u00f6ln \u20ac": 0.5}


def test_what_is_no_data_is_refused_where_it_was_named(tmp_path):
    with pytest.raises(MeterpressError, match="is not CSV, Parquet"):
        read(tmp_path, b"%PDF-1.4")
    with pytest.raises(MeterpressError, match="is a URL"):
        read(Path("s3://bucket/readings"))


def feed(point, *blocks, entry_id=""):
    """Each block is its accumulationBehaviour, its readings' seconds and their values."""

    def entry(name, body, more="", **links):
        refs = "".join(f'<link rel="{rel}" href="{href}"/>' for rel, href in links.items())
        return f"<entry>{more}{refs}<content><{name}>{body}</{name}></content></entry>"

    entries = [entry("UsagePoint", "", f"<id>{entry_id}</id>", self=point)]
    for number, (behaviour, seconds, values) in enumerate(blocks):
        reading = f"{point}/MeterReading/{number}"
        kind = f"<accumulationBehaviour>{behaviour}</accumulationBehaviour><uom>72</uom>"
        readings = "".join(
            f"<IntervalReading><timePeriod><duration>{seconds}</duration>"
            f"<start>{seconds * n}</start></timePeriod><value>{value}</value></IntervalReading>"
            for n, value in enumerate(values)
        )
        updated = "<updated>1970-01-02T00:00:00Z</updated>"
        entries += [
            entry("MeterReading", "", self=reading, related=f"/ReadingType/{number}"),
            entry("ReadingType", kind, self=f"/ReadingType/{number}"),
            entry("IntervalBlock", readings, updated, self=f"{reading}/IntervalBlock/1"),
        ]
    return f"<feed>{''.join(entries)}</feed>".encode()


def test_green_button_counts_energy_once_and_each_block_by_its_own_kind(tmp_path):
    data = feed("/UsagePoint/007", (1, 900, [700, 701, 703]), (4, 1800, [3]), (4, 900, [1, 2]))
    raw = read(tmp_path, data)
    assert totals(raw) == {"007/import": 3}
    stated = raw.rows["length", "cumulative", "delivery"].unique()
    assert stated.rows() == [(15 * MINUTE, False, 24 * 60 * MINUTE)]
    assert [note["examples"] for note in raw.meta.notes.values()] == [["import 0", "import 1"]]
    assert read(tmp_path, data, channel="import 0").rows["cumulative"].to_list() == [True] * 3


def test_green_button_customers_stay_apart(tmp_path):
    block = 4, 900, [1, 2]
    files = {
        "a.xml": feed("/RetailCustomer/8/UsagePoint/1", block),
        "b.xml": feed("/RetailCustomer/9/UsagePoint/1", block),
        "b2.xml": feed("/RetailCustomer/9/UsagePoint/1", block),
        "c.xml": feed("/UsagePoint/1", block, entry_id="urn:uuid:c0"),
        "d.xml": feed("/UsagePoint/1", block),
    }
    save(tmp_path, files)
    expected = {"8/1/import": 3, "9/1/import": 6, "c0/1/import": 3, "d/1/import": 3}
    assert totals(read(tmp_path)) == expected
