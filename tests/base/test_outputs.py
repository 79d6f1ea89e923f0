"""Outputs and their parts: two jobs at once, permissions, a full disk, NFS, and no home."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from support import random_model, tidy

import meterpress
from meterpress import MeterpressError, caches
from meterpress.base.outputs import locked, whole_file
from meterpress.flows.fleet import job as jobs
from meterpress.flows.fleet.job import Spread, TaskResult, job_for
from meterpress.quant.storage import save_model
from meterpress.readings.writer import write_table

READINGS = tidy([number % 7 / 10 for number in range(96)])
WRITERS = {
    "table.csv": lambda path: meterpress.convert(READINGS, path),
    "table.parquet": lambda path: meterpress.convert(READINGS, path),
    "model": lambda path: save_model(random_model(), path),
}


def numbered(number):
    return TaskResult({"rows": pl.DataFrame({"n": [number] * 100})}, {"number": number})


TASKS = [partial(numbered, number) for number in range(3)]


def numbers(job):
    return [part.tables["rows"]["n"][0] for part in job.results("stage", TASKS)]


def test_all_facts_come_ahead_of_the_parts(tmp_path):
    with job_for(tmp_path / "out", Spread()) as job:
        facts, parts = job.finished("stage", TASKS)
        assert facts == [{"number": 0}, {"number": 1}, {"number": 2}]
        assert [part.facts for part in parts] == facts


@pytest.mark.parametrize("name", WRITERS)
def test_a_second_job_is_refused_and_spoils_nothing(tmp_path, name):
    (tmp_path / "link").symlink_to(folder := tmp_path / "folder")
    with job_for(folder / name, Spread()) as job, whole_file(folder / name) as scratch:
        stored = list(job.stored("stage", TASKS))
        scratch.write_text("first")
        with ThreadPoolExecutor(1) as pool, pytest.raises(MeterpressError, match="another job"):
            pool.submit(WRITERS[name], tmp_path / "link" / name).result()
        assert all(each.is_intact() for each in stored)
    assert [path.read_text() for path in folder.iterdir()] == ["first"]


def test_a_killed_job_leaves_no_lock(tmp_path):
    script = "from meterpress.base.outputs import locked\nwith locked('out.csv'): input('held\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(MeterpressError, match="another job"), locked(tmp_path / "out.csv"):
            pass
        holder.kill()
    meterpress.convert(READINGS, tmp_path / "out.csv")
    assert list(tmp_path.iterdir()) == [tmp_path / "out.csv"]


@pytest.mark.parametrize("url", ["s3://bucket/a.csv", Path("https://example.invalid/a.csv")])
def test_a_url_is_refused(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for call in (
        partial(meterpress.convert, READINGS, url),
        partial(meterpress.convert, url, "out.csv"),
        partial(meterpress.load_model, url),
        partial(meterpress.generate, random_model(), url, target="c"),
    ):
        with pytest.raises(MeterpressError, match="is a URL"):
            call()
    assert not list(tmp_path.iterdir())
    meterpress.convert(READINGS, "at 12:30/a:b.csv")


@pytest.mark.parametrize("name", WRITERS)
def test_a_new_output_follows_the_umask_and_a_replaced_one_keeps_its_mode(tmp_path, name):
    path, before = tmp_path / name, os.umask(0o027)
    try:
        WRITERS[name](path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o640
        for mode in (0o600, 0o664, 0o444):
            path.chmod(mode)
            os.utime(path, (0, 0))
            WRITERS[name](path)
            assert stat.S_IMODE(path.stat().st_mode) == mode
            assert path.stat().st_mtime > 0
    finally:
        os.umask(before)


@pytest.mark.parametrize(
    "write",
    [pl.DataFrame.write_csv, pl.DataFrame.write_parquet, pl.DataFrame.write_ipc],
)
def test_a_full_disk_is_named_and_the_old_output_stays(tmp_path, write):
    (path := tmp_path / "out").write_text("earlier")
    with pytest.raises(OSError, match="make room") as caught, whole_file(path):
        with Path("/dev/full").open("wb") as full:
            write(READINGS, full)
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(path))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_refusal_while_a_table_is_written_stays_itself(tmp_path, name):
    def parts():
        yield READINGS
        raise MeterpressError("late")

    with pytest.raises(MeterpressError, match=r"^late$"):
        write_table(parts(), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: os.truncate(part / "rows.arrow", 0),
        lambda part: os.truncate(part / "rows.arrow", 300),
        lambda part: os.truncate(part / "contents.json", 0),
        lambda part: (part / "rows.arrow").unlink(),
    ],
)
def test_a_damaged_part_is_named_and_then_redone(tmp_path, damage):
    with pytest.raises(OSError, match="again to redo it"), job_for(tmp_path / "o", Spread()) as job:
        stored = list(job.stored("stage", TASKS))
        damage(stored[1].folder)
        stored[1].load()
    with job_for(tmp_path / "o", Spread()) as job:
        assert (numbers(job), job.reused) == ([0, 1, 2], 2)


def test_a_part_is_found_where_failed_lookups_are_remembered(tmp_path, monkeypatch):
    """As on NFS, a name that was not found stays so until its folder is opened."""
    absent, exists, iterdir = set(), Path.exists, Path.iterdir

    def remembering(path):
        if path in absent or not exists(path):
            absent.add(path)
        return path not in absent

    def refreshing(folder):
        absent.difference_update([each for each in absent if each.parent == folder])
        return iterdir(folder)

    monkeypatch.setattr(Path, "exists", remembering)
    monkeypatch.setattr(Path, "iterdir", refreshing)
    with job_for(tmp_path / "out", Spread()) as job:
        stored = list(job.stored("stage", TASKS))
        assert not absent & {each.folder for each in stored}
        absent.add(stored[2].folder)
        assert stored[2].facts == {"number": 2}
        assert not absent & {stored[2].folder}
        monkeypatch.setattr(jobs, "_TIMEOUT_S", 0)
        shutil.rmtree(stored[0].folder)
        with pytest.raises(OSError, match="at the same path"):
            stored[0].load()


def test_a_cluster_with_no_workers_at_the_start_or_later(tmp_path, monkeypatch):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **loopback) as cluster:
        job = partial(job_for, tmp_path / "out", Spread(scheduler=cluster.scheduler_address))
        with pytest.raises(OSError, match="has had no workers"), job() as running:
            assert numbers(running) == [0, 1, 2]
            monkeypatch.setattr(jobs, "_TIMEOUT_S", 0.2)
            cluster.scale(0)
            cluster.sync(cluster._correct_state)
            list(running.results("later", TASKS))
        monkeypatch.setattr(jobs, "_TIMEOUT_S", 1)
        with pytest.raises(OSError, match="has had no workers"), job():
            pass
    with job_for(tmp_path / "out", Spread()) as alone:
        assert (numbers(alone), alone.reused) == ([0, 1, 2], 3)


def test_it_runs_from_a_read_only_install_with_no_home():
    root = Path(meterpress.__file__).parents[1]
    script = """
import meterpress, numpy as np
from meterpress.quant.sketch.normaliser import normalise
meterpress.compress, meterpress.decompress, meterpress.classify
print(meterpress.__file__, normalise(np.array([[1, 2]]), np.zeros((1, 2), bool))[1].total[0])
"""
    # Nothing is read-only to root until it gives up its capabilities.
    plain = [] if os.getuid() else [shutil.which("setpriv"), "--bounding-set=-all"]
    # This folder, unlike those of pytest, is deleted though it is read-only.
    with tempfile.TemporaryDirectory() as name:
        site, temporary = Path(name, "meterpress"), Path(name, "tmp")
        sources = shutil.ignore_patterns("__pycache__", "*.parquet")
        shutil.copytree(root / "meterpress", site, ignore=sources)
        for folder in ("readings", "algos", "quant", "codec", "flows"):
            shutil.copytree(root / folder, site / folder, ignore=sources)
        temporary.mkdir()
        for path in (Path(name), *Path(name).rglob("*")):
            path.chmod(0o777 if path == temporary else 0o555)
        done = subprocess.run(
            [*plain, sys.executable, "-c", script],
            cwd=name,
            env={"TMPDIR": str(temporary), "HOME": str(site / "nowhere")},
            capture_output=True,
            text=True,
        )
        assert done.stdout.split() == [str(site / "__init__.py"), "3"], done.stderr
        assert list(temporary.rglob("*.nbi"))


def test_a_cache_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    usual = caches._private_folder()
    assert caches._private_folder() == usual
    usual.chmod(0o777)
    assert (other := caches._private_folder()) != usual
    assert stat.S_IMODE(other.stat().st_mode) == 0o700
