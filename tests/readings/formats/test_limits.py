"""Input past a stated limit is refused under a memory cap."""

import gzip
import subprocess
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support import by_day, tidy

from meterpress.flows.data.loading import read_sample

PEAK = """
import sys
from meterpress.cli import main
main(sys.argv[1:])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def packed_zeros(path):
    path.write_bytes(gzip.compress(b"0" * (1 << 22)) * 800)


def a_far_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "meter")
        sheet.write("XFD1048576", 1)


def one_row_repeated(path):
    rows = pa.table(
        {name: pa.repeat(value, 1 << 22) for name, value in tidy([1]).row(0, named=True).items()}
    )
    with pq.ParquetWriter(path, rows.schema, compression="zstd") as writer:
        for _ in range(5):
            writer.write_table(rows, 1 << 22)


def lone_readings(path):
    rows = pl.concat([tidy([1, 2] * 50_000, step=timedelta(days=1)), tidy([1], "b")])
    rows.write_parquet(path)


@pytest.mark.parametrize(
    ("make", "options", "cause"),
    [
        (packed_zeros, "", "unpacks to more than"),
        (a_far_cell, "", "spans over 20,000,000 cells"),
        (one_row_repeated, "", "cells for each of its bytes"),
        (lone_readings, "--window 2049", "4 to 2048"),
        (lone_readings, "--hidden 100000", "from 1 to 1024"),
    ],
)
def test_it_is_refused_in_little_memory(make, options, cause, tmp_path):
    make(tmp_path / "in")
    line = [sys.executable, "-c", PEAK, "train", "in", "-o", "model", *options.split()]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert cause in done.stderr
    assert int(done.stdout) < 1 << 20


def test_a_sample_is_bounded_whole_across_files_and_keeps_labelled_meters(tmp_path):
    meters = [f"m{number}" for number in range(300)]
    rows = pl.concat(tidy(np.arange(192) % 5, meter) for meter in meters)
    for number, part in enumerate(by_day(rows)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    sample = read_sample(tmp_path, favoured=meters[:5], most=5000)
    sizes = dict(sample.rows.group_by("meter").len().rows())
    assert 4000 < len(sample.rows) < 5500
    assert set(sizes.values()) == {192}
    assert set(meters[:5]) <= set(sizes)
