"""Exports whose energy is easy to lose, with invented readings, to an archive and back."""

import csv
import json
import shlex
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from support import predicting_model

from meterpress.cli import main
from meterpress.flows.data.loading import read_table
from meterpress.quant.storage import save_model
from meterpress.readings.gridding import infer_grid

HARDER = Path(__file__).with_name("exports") / "harder"
CASES = list(csv.DictReader((HARDER / "expected.csv").read_text().splitlines()))
# The answers to the product's questions, each of which must name the option.
ANSWERS = {
    "two-usage-columns-60-and-15-minutes.csv": "--column value=#6",
    "end-stamps-with-offsets.csv": "--stamps end",
    "day-boundary-row-twice.xlsx": "--on-conflict largest",
}
ONE_GRID = {
    "enedis-step-30-60-30.csv": "--resample 30min",
    "nem12-30-then-5-minutes.csv": "--resample 30min",
}


@pytest.fixture
def run(capsys):
    def run(*arguments, answer=None):
        line = [*map(str, arguments), "--json"]
        if answer:
            assert main(line) == 1
            assert answer.split()[0] in json.loads(capsys.readouterr().out)["error"]
            line += answer.split()
        status, result = main(line), json.loads(capsys.readouterr().out)
        assert status == 0, result
        return result

    return run


def total(result, side):
    return sum(each[side] - each.get("in_gaps", 0) for each in result["account"]["channels"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_the_total_is_right_in_the_table_the_archive_and_the_account(case, run, tmp_path):
    name, expected = case["file"], pytest.approx(float(case["total_kwh"]), abs=1e-4)
    given = [HARDER / name, *shlex.split(case["options"])]
    table, model, archive = (tmp_path / each for each in ("t.parquet", "model", "archive"))
    result = run("convert", *given, "--to", "kWh", "-o", table, answer=ANSWERS.get(name))
    rows = pl.read_parquet(table)
    assert rows["value"].sum() == expected
    assert (total(result, "in"), total(result, "out")) == (expected, expected)
    channels = result["account"]["channels"]
    assert sum(each["in"] != 0 for each in channels) <= int(case["channels"]) <= len(channels)
    assert rows["time"].min() == datetime.fromisoformat(case["first_start"])

    given += ANSWERS.get(name, "").split()
    run("convert", *given, *ONE_GRID.get(name, "").split(), "-o", table)
    grid = infer_grid(read_table(table), 24)
    save_model(replace(predicting_model(), grid=grid), model)
    result = run("compress", *given, "--model", model, "-o", archive, answer=ONE_GRID.get(name))
    assert total(result, "out") == expected
    assert total(run("decompress", archive, "-o", tmp_path / "back.csv"), "out") == expected
    run("convert", tmp_path / "back.csv", "--to", "kWh", "-o", table)
    assert pl.read_parquet(table)["value"].sum() == expected
