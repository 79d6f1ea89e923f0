import json
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from meterpress.cli import main


@pytest.fixture
def run(capsys, files, tmp_path, monkeypatch):
    """Run a command line in a folder that holds the test meters and the model."""
    shutil.copy(files / "test.parquet", tmp_path)
    shutil.copy(files / "model.safetensors", tmp_path / "model")
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in line else printed.out + printed.err

    return run


def test_readings_round_trip_with_their_stamps_and_daily_totals(run):
    summary = run("compress test.parquet --model model --sketch -o a.parquet --json")
    assert (summary["frames"], summary["bytes_a_frame"], summary["frames_with_gap_mask"]) == (
        1464,
        16,
        0,
    )
    run("decompress a.parquet -o back.parquet")
    original, back = pl.read_parquet("test.parquet"), pl.read_parquet("back.parquet")
    assert_frame_equal(back["meter", "time"], original["meter", "time"])
    assert set(back["kind"]) == {"sketch"}
    totals = [
        (rows["value"] * 1000).round().to_numpy().reshape(-1, 96).sum(axis=1)
        for rows in (original, back)
    ]
    assert totals[0].tolist() == totals[1].tolist()


def test_csv_output_reads_back_into_the_same_windows(run):
    run("compress test.parquet --model model --sketch -o a.parquet")
    run("decompress a.parquet -o back.csv")
    run("compress back.csv --model model --sketch -o b.parquet")
    starts = [
        pl.read_parquet(name)["start"].dt.epoch().to_list() for name in ("a.parquet", "b.parquet")
    ]
    assert starts[0] == starts[1]


def test_an_archive_classifies_as_its_readings_do(run):
    run("compress test.parquet --model model --sketch -o a.parquet")
    run("classify test.parquet --model model -o 1.parquet")
    run("classify a.parquet -o 2.parquet")
    assert_frame_equal(pl.read_parquet("1.parquet"), pl.read_parquet("2.parquet"))
    assert run("classify a.parquet --per-meter -o 3.csv --json")["rows"] == 4
    voted = pl.read_csv("3.csv")
    assert voted.columns == ["meter", "start", "label", "probability", "days"]
    assert voted.filter(meter="H0-C")["label"].item() == "household"


def test_train_and_inspect(run):
    trained = run(
        "train test.parquet -o new --sketch-bytes 11 --steps 20 --tag 5 --hidden 12 --json"
    )
    assert (trained["tag"], trained["sketch_bytes"], len(trained["encoder"])) == (5, 11, 2)
    assert run("inspect new --json")["hash"] == trained["hash"]
    run("compress test.parquet --model new --sketch -o a.parquet")
    assert run("inspect a.parquet --json")["model"]["hash"] == trained["hash"]
    assert "15 min" in run("inspect test.parquet")
    assert "no classifier" in run("classify a.parquet -o c.csv", 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compress test.parquet --model model --sketch --max-error 1 -o out.parquet", "only one"),
        ("compress test.parquet --model cut --sketch -o out.parquet", "cut is damaged"),
        ("compress hourly.parquet --model model --sketch -o out.parquet", "1 h apart"),
        ("compress absent.csv --model model --sketch -o out.parquet", "absent.csv: No such file"),
        ("compress test.parquet --model model --sketch -o test.parquet", "is an input"),
        ("decompress test.parquet -o out.csv", "not a meterpress archive"),
        ("decompress test.parquet -o out.xlsx", ".csv or .parquet"),
        ("classify test.parquet -o out.csv", "--model"),
        ("inspect cut", "cut is damaged"),
        ("generate model --lanes 0 -o out", "--lanes must be"),
        ("verify model --design .", "holds no manifest-rtl.json"),
        ("bitstream model --board de10 -o out", "icebreaker"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(run, tmp_path, line, cause):
    (tmp_path / "cut").write_bytes((tmp_path / "model").read_bytes()[:-9])
    pl.read_parquet("test.parquet").gather_every(4).write_parquet("hourly.parquet")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in run(line, 1)
    assert cause in run(f"{line} --json", 1)["error"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
