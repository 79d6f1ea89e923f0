"""Jobs in partitions: the same results, after a kill or a full disk, and on Dask."""

import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import by_day

import meterpress
from benchmarks.cluster import dask_cluster
from meterpress import MeterpressError
from meterpress.codec.archive import file as archives
from meterpress.flows.data import compression as coding
from meterpress.readings import sample

SMALL = {"partition": 5000}


@pytest.fixture(scope="module")
def readings():
    """Three weeks around autumn's clock change, with gaps."""
    rows = pl.read_parquet(sample.READINGS, columns=["meter", "time", "value"]).filter(
        pl.col("time").dt.ordinal_day().is_between(291, 310)
    )
    kept = np.random.default_rng(0).random(len(rows)) > 0.02
    return rows.filter(pl.Series(kept) | (rows["time"].dt.hour() == 2)).sort("meter", "time")


@pytest.fixture(scope="module")
def folder(readings, tmp_path_factory):
    """One file a day, on the wall clock, in both formats."""
    folder = tmp_path_factory.mktemp("days")
    local = readings.sort("time", "meter").with_columns(pl.col("time").dt.replace_time_zone(None))
    for number, day in enumerate(by_day(local)):
        day.write_csv(folder / f"{number:02}.csv") if number % 2 else day.write_parquet(
            folder / f"{number:02}.parquet"
        )
    return folder


def compress(folder, model, output, **options):
    return meterpress.compress(folder, model, output, timezone="Europe/Berlin", **SMALL, **options)


@pytest.fixture(scope="module")
def archive(folder, trained, tmp_path_factory):
    compress(folder, trained, path := tmp_path_factory.mktemp("archive") / "archive.parquet")
    return path


def test_a_file_a_day_gives_what_one_table_does(readings, archive, trained, tmp_path):
    whole = meterpress.compress(readings, trained, tmp_path / "whole.parquet")
    assert archive.read_bytes() == (tmp_path / "whole.parquet").read_bytes()
    assert meterpress.inspect(archive)["meters"] == whole["meters"] == 22
    assert_frame_equal(meterpress.decompress(archive, **SMALL)[:, :3], readings, check_exact=True)
    assert [path.name for path in archive.parent.iterdir()] == [archive.name]


def test_one_large_csv_is_read_in_pieces(readings, tmp_path):
    (tmp_path / "in.csv").write_text("A title\n" + readings.write_csv(separator=";"))
    meterpress.convert(
        tmp_path / "in.csv", tmp_path / "out.parquet", timezone="Europe/Berlin", **SMALL
    )
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), readings, check_exact=True)


@pytest.mark.parametrize("per_meter", [False, True])
def test_classes_do_not_depend_on_the_partitions(readings, folder, archive, trained, per_meter):
    whole = meterpress.classify(readings, trained, per_meter=per_meter)
    options = SMALL | {"per_meter": per_meter}
    assert_frame_equal(
        meterpress.classify(folder, trained, timezone="Europe/Berlin", **options), whole
    )
    assert_frame_equal(meterpress.classify(archive, **options), whole)


def test_gaps_are_filled_across_files(readings, folder):
    filled = meterpress.complete(folder, method="linear", timezone="Europe/Berlin", **SMALL)
    whole = meterpress.complete(readings, method="linear")
    # Each partition learns its own intervals.
    assert_frame_equal(filled.drop("low", "high"), whole.drop("low", "high"))
    assert filled["estimated"].sum() > 500


def test_packets_in_a_file_a_day(archive, trained, tmp_path):
    meterpress.compress(archive, trained, days := tmp_path / "days", span="window")
    packets = pl.read_parquet(days).with_columns(pl.col("payload").bin.encode("hex"))
    days.unlink()
    for number, day in enumerate(packets.partition_by("start")):
        day.write_csv(tmp_path / f"{number}.csv")
    expected = meterpress.decompress(archive).with_columns(
        pl.col("time").dt.convert_time_zone("UTC")
    )
    decoded = meterpress.decompress(tmp_path, model=trained, partition=2000)
    assert_frame_equal(decoded.drop("unit"), expected)


def test_chosen_meters_and_dates_read_only_their_groups(readings, trained, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "GROUP_READINGS", 5000)
    meterpress.compress(readings, trained, archive := tmp_path / "archive")
    read, original = [], archives.ArchiveFile.read
    monkeypatch.setattr(
        archives.ArchiveFile,
        "read",
        lambda file, groups: read.extend(groups) or original(file, groups),
    )
    chosen = meterpress.decompress(archive, meter="H0-A", since="2016-10-30", until="2016-10-31")
    that_day = pl.col("time").dt.date() == datetime(2016, 10, 30).date()
    assert_frame_equal(chosen[:, :3], readings.filter(that_day, meter="H0-A"))
    assert len(read) == 1 < len(archives.ArchiveFile(archive).groups)
    with pytest.raises(MeterpressError, match="no readings in that time"):
        meterpress.decompress(archive, since="2020-01-01")
    assert len(read) == 1
    with pytest.raises(MeterpressError, match="no readings of meter 'H0'"):
        meterpress.decompress(archive, meter=["H0", "H0-A"])


def test_a_folder_of_archives(readings, trained, tmp_path):
    early = pl.col("time").dt.month() == 10
    meterpress.compress(readings.filter(early), trained, tmp_path / "1.parquet", unit="kWh")
    meterpress.compress(readings.filter(~early), trained, tmp_path / "2.parquet")
    restored = meterpress.decompress(tmp_path)
    assert_frame_equal(restored[:, :3].sort("meter", "time"), readings)
    assert set(restored["unit"]) == {"kWh", None}


def command(folder, files, output, before=""):
    script = f"{before}\nimport sys, meterpress.cli\nsys.exit(meterpress.cli.main())"
    options = "--timezone", "Europe/Berlin", "--partition", "5000", "--overwrite", "-o", output
    line = sys.executable, "-c", script, "compress", folder, "--model", files / "model.safetensors"
    return subprocess.run([*line, *options], capture_output=True, text=True)


KILLED = """
import itertools, os, signal
from meterpress.flows.data import compression as coding
work, calls = coding._compress, itertools.count()
coding._compress = lambda *given: work(*given) if next(calls) < 5 else os.kill(os.getpid(), 9)
"""
FULL_DISK = """
import resource, signal
from meterpress.flows.data import compression as coding
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
write, fill = coding.write_archive, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
coding.write_archive = lambda *given: fill() or write(*given)
"""


@pytest.mark.parametrize(("fault", "status"), [(KILLED, -9), (FULL_DISK, 1)], ids=["kill", "disk"])
def test_a_stopped_job_keeps_the_old_output_and_then_does_what_is_left(
    folder, files, trained, archive, tmp_path, monkeypatch, fault, status
):
    (output := tmp_path / "out.parquet").write_text("earlier")
    stopped = command(folder, files, output, fault)
    assert (stopped.returncode, "Traceback" in stopped.stderr) == (status, False)
    assert output.read_text() == "earlier"
    assert [path for path in tmp_path.iterdir() if not path.name.startswith(".")] == [output]

    work, calls = coding._compress, []
    monkeypatch.setattr(coding, "_compress", lambda *given: calls.append(1) or work(*given))
    summary = compress(folder, trained, output, overwrite=True)
    assert summary["tasks_already_done"] > 4
    assert len(calls) <= math.ceil(summary["readings"] / SMALL["partition"]) - 4
    assert output.read_bytes() == archive.read_bytes()
    assert list(tmp_path.iterdir()) == [output]


def test_work_of_other_options_is_not_taken_up(folder, files, trained, tmp_path):
    command(folder, files, tmp_path / "out.parquet", KILLED)
    summary = compress(folder, trained, tmp_path / "out.parquet", sketch=True)
    assert "tasks_already_done" not in summary
    assert set(meterpress.decompress(tmp_path / "out.parquet")["kind"]) == {"sketch"}


def test_bad_input_in_a_late_partition_leaves_nothing(readings, trained, tmp_path):
    pl.concat([readings, readings[-1].with_columns(value=123.0)]).write_parquet(tmp_path / "in")
    with pytest.raises(MeterpressError, match="two different readings"):
        meterpress.compress(tmp_path / "in", trained, tmp_path / "out", **SMALL)
    assert list(tmp_path.iterdir()) == [tmp_path / "in"]


def test_dask_gives_the_same_files_though_a_worker_is_killed(folder, trained, archive, tmp_path):
    with dask_cluster(2, tmp_path / "cluster") as (address, workers), ThreadPoolExecutor(1) as pool:
        output = tmp_path / "out.parquet"
        job = pool.submit(compress, folder, trained, output, scheduler=address)
        while not list(tmp_path.glob(".out.parquet.partial/*/reading-*")) and not job.done():
            time.sleep(0.005)
        os.kill(workers[0].pid, signal.SIGKILL)
        assert not job.done()
        job.result()
        assert output.read_bytes() == archive.read_bytes()

        for name, run in {
            "decompress": lambda to, **n: meterpress.decompress_to(archive, to, **n),
            "classify": lambda to, **n: meterpress.classify_to(archive, to, **n),
            "complete": lambda to, **n: meterpress.complete_to(
                folder, to, method="latc", timezone="Europe/Berlin", **n
            ),
        }.items():
            run(here := tmp_path / f"{name}.csv", partition=20_000)
            run(there := tmp_path / f"{name}-dask.csv", partition=20_000, scheduler=address)
            assert here.read_bytes() == there.read_bytes()
        with pytest.raises(MeterpressError, match="pass --timezone"):
            meterpress.compress(folder, trained, output, scheduler=address, overwrite=True)
