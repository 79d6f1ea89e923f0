"""The docs' commands, as written but with short training, in a folder laid out like a clone."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import meterpress
from meterpress.readings import sample

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def clone(tmp_path, monkeypatch):
    for name in ("readings", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def run_commands(page, pattern=r".*"):
    for line in re.findall(rf"^    ({pattern})$", (ROOT / page).read_text(), re.MULTILINE):
        short = line.replace("meterpress train", "meterpress train --steps 50")
        done = subprocess.run(short, shell=True, capture_output=True, text=True)
        assert done.returncode == 0 or "Vivado is not on the PATH" in done.stderr, done.stderr
        assert done.returncode or all(
            line.startswith("meterpress: ") for line in done.stderr.splitlines()
        ), done.stderr


def test_the_fpga_engineers():
    run_commands("docs/fpga.md")
    assert Path("new.npz").exists()


def test_the_firmware_engineers():
    run_commands("docs/firmware.md")
    truth = Path("truth.txt").read_text()
    assert re.search(r"\b[1-9]\d* of \d+ packets were lost", truth)
    gains = {int(n): float(gain) for n, gain in re.findall(r"channel (\d) gained (\S+)", truth)}
    completed = pl.read_csv("completed.csv", infer_schema_length=None)
    totals = dict(completed.group_by("channel").agg(pl.col("value").sum()).rows())
    assert totals == pytest.approx(gains, abs=1e-6)
    assert len(gains) == 2


def test_the_analysts(monkeypatch):
    monkeypatch.setattr(meterpress, "train", partial(meterpress.train, steps=30), raising=False)
    names, page = {}, (ROOT / "docs/analyst.md").read_text()
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    assert "--timezone" in names["found"]["problems"][0]
    assert (len(names["filled"]), len(names["classes"])) == (len(names["month"]), 22)


def test_the_readmes():
    month = pl.read_parquet(sample.READINGS).filter(pl.col("time").dt.month() == 2)
    month.write_csv("readings.csv")
    pl.read_csv(sample.LABELS).rename({sample.LABEL: "heating"}).write_csv("labels.csv")
    run_commands("README.md", r"meterpress (?!bitstream|verify).*")
    assert pl.read_csv("restored.csv")["value"].to_list() == month["value"].to_list()
    assert pl.read_csv("classes.csv").height == 22
