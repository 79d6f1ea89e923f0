"""A model without a sketch through every job that takes readings or frames."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import random_model, tidy

import meterpress
from meterpress import BadPackets, MeterpressError

MODEL = Path(__file__).parents[2] / "frozen/2/exact-only.safetensors"
READINGS = pl.concat(tidy(np.arange(192) ** 2 % 301 / 1000, meter) for meter in ("007", "b"))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("exact-only") / "archive.parquet"
    early = pl.col("time") < datetime(2024, 1, 1, 20)
    meterpress.compress(READINGS.filter(early), MODEL, path, span="window")
    meterpress.compress(READINGS.filter(~early), MODEL, path, append=True)
    return path


def test_an_archive_that_was_added_to_decodes_and_is_described(archive):
    assert_frame_equal(meterpress.decompress(archive)["meter", "time", "value"], READINGS)
    found = meterpress.inspect(archive)
    assert (found["frames"], found["model"]["sketch_bytes"]) == (4, None)
    assert found["model"] == meterpress.inspect(MODEL)


def test_a_stray_sketch_is_a_named_bad_packet(archive):
    other = replace(random_model(length=96), tag=meterpress.load_model(MODEL).tag)
    [sketch] = meterpress.encode(other, np.arange(96)[None], sketch=True)
    packets = pl.read_parquet(archive)
    stray = packets[0].with_columns(meter=pl.lit("c"), payload=sketch)
    with pytest.raises(BadPackets, match=r"meter 'c' at 2024-01-01 .* is a sketch") as raised:
        meterpress.decompress(pl.concat([packets, stray]), MODEL)
    assert_frame_equal(raised.value.readings["meter", "time", "value"], READINGS)


def test_it_is_evaluated_by_its_bytes(archive, tmp_path):
    [month] = meterpress.evaluate(READINGS, MODEL, tmp_path / "report.html")["months"]
    sizes = [size for name, size in month.items() if name.startswith("bytes_of")]
    assert sizes == [pytest.approx(meterpress.inspect(archive)["bytes_a_frame"], abs=0.1)]


def test_what_needs_a_sketch_says_so(archive, tmp_path):
    labels = pl.DataFrame({"meter": ["007", "b"], "use": ["home", "shop"]})
    for job in (
        lambda: meterpress.classify(archive),
        lambda: meterpress.classify(READINGS, MODEL),
        lambda: meterpress.evaluate(READINGS, MODEL, labels=labels, label="use"),
        lambda: meterpress.compress(READINGS, MODEL, tmp_path / "a", sketch=True),
    ):
        with pytest.raises(MeterpressError, match="without --exact-only"):
            job()
