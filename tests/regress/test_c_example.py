"""The packet example's log, through the server's commands, against the totals that it prints."""

import re
import subprocess
from dataclasses import replace

import polars as pl
import pytest
from support import exact_only_model, random_model

import meterpress
from meterpress.base import tools
from meterpress.base.grid import Grid
from meterpress.hls.c.folder import write_folder
from meterpress.hls.c.prefix import Prefix

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror")
SECOND = 1_000_000
DAY = 86_400 * SECOND


@pytest.mark.parametrize(
    ("grid", "make"),
    [
        pytest.param(Grid(7 * SECOND, 24, 1), exact_only_model, marks=pytest.mark.thorough),
        (Grid(3600 * SECOND, 24, 0.0078125, "m3"), random_model),
        pytest.param(Grid(DAY, 24, 10, "Wh"), exact_only_model, marks=pytest.mark.thorough),
    ],
    ids=["7 seconds", "hour", "day"],
)
def test_totals_are_exact_across_an_update_to_another_model(grid, make, tmp_path):
    old = replace(make(), grid=grid)
    new = replace(exact_only_model(seed=1), grid=grid)
    for name, model in {"old": old, "new": new}.items():
        (tmp_path / name).mkdir()
        write_folder(model, tmp_path / name, Prefix(name))
    [build] = re.findall(r"  cc (.*)", (tmp_path / "old/packet_example.c").read_text())
    tools.run("cc", *STRICT, *build.split(), folder=tmp_path / "old")
    with (log := tmp_path / "log.csv").open("w") as out:
        command = tmp_path / "old/meter", tmp_path / "new/new_model.bin"
        told = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=True)
    assert re.search(r"refused a blob.*\n.*took a new model", told.stderr)

    completed = meterpress.complete(meterpress.decompress(log, [old, new]), window=grid.length)
    assert completed["estimated"].any()
    totals = dict(completed.group_by("channel").agg(pl.col("value").sum()).rows())
    gains = re.findall(r"channel (\d) gained (\S+)", told.stderr)
    assert totals == pytest.approx({channel: float(gain) for channel, gain in gains}, abs=1e-6)
