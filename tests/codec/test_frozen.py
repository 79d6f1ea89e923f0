"""Files of each released format version, made from synthetic readings. Never write them again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import meterpress
from meterpress.codec.archive.file import ArchiveFile
from meterpress.codec.packets.blob import blob_of

FROZEN = Path(__file__).parents[1] / "frozen"
FIRST, SECOND, THIRD = (FROZEN / name for name in "123")
MODELS = sorted(FIRST.glob("*.safetensors"))
assert MODELS


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_models_frames_and_archives_give_what_they_gave(model, tmp_path):
    archive, decoded, classes = (
        model.with_name(f"{model.stem}-{part}.parquet")
        for part in ("archive", "decoded", "classes")
    )
    kind = pl.col("kind").cast(pl.String)
    restored, expected = meterpress.decompress(archive), pl.read_parquet(decoded)
    assert_frame_equal(restored.with_columns(kind), expected.with_columns(kind), check_exact=True)
    # Windows that are mostly missing have a label in the stored table, and get none.
    labels = meterpress.classify(archive, model)
    labelled = labels["label"].is_not_null()
    assert labelled.mean() > 0.8
    expected = pl.read_parquet(classes).filter(labelled)
    assert_frame_equal(labels.filter(labelled), expected, check_exact=True)
    # One meter lacks every second reading, which could also be a longer interval.
    given = model.with_name("readings.parquet"), model, tmp_path / "new"
    meterpress.compress(*given, sketch=True, interval="15min")
    assert_frame_equal(pl.read_parquet(tmp_path / "new"), pl.read_parquet(archive))


@pytest.mark.parametrize("name", ["exact", "bounded", "sections"])
def test_archives_of_version_2_decode_as_they_did(name):
    archive, decoded = (SECOND / f"{name}-{part}.parquet" for part in ("archive", "decoded"))
    assert_frame_equal(meterpress.decompress(archive), pl.read_parquet(decoded), check_exact=True)


def test_sketches_of_version_2_encode_as_they_did(tmp_path):
    given = SECOND / "readings.parquet", SECOND / "fs-ae.safetensors", tmp_path / "new"
    meterpress.compress(*given, timezone="Europe/Paris", sketch=True)
    expected = pl.read_parquet(SECOND / "sections-archive.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "new"), expected)


@pytest.mark.parametrize(
    ("name", "model"),
    [("1/default", "1/default"), ("2/exact", "2/sae"), ("2/bounded", None), ("2/marks", None)],
)
def test_an_old_archive_can_be_added_to(name, model, tmp_path):
    archive = Path(shutil.copy(FROZEN / f"{name}-archive.parquet", tmp_path))
    model = model and FROZEN / f"{model}.safetensors"
    before = meterpress.decompress(archive)
    last = before.drop_nulls("value").filter(meter=before["meter"][-1])
    end = last["time"].max()
    series = [each for each in ("meter", "channel") if each in last.columns]
    new = last[-1:].select(series)[[0] * 200]
    steps = ArchiveFile(archive).grid.interval * pl.int_range(1, 201)
    new = new.with_columns(time=end + pl.duration(microseconds=steps), value=np.arange(200) % 7 / 4)
    meterpress.compress(new, model, archive, append=True)
    after = meterpress.decompress(archive, model)
    added = (pl.col("meter") == last["meter"][0]) & (pl.col("time") > end)
    assert_frame_equal(after.filter(added)[new.columns], new, check_exact=True)
    assert after.filter(~added)[before.columns].rows() == before.rows()


@pytest.mark.parametrize("unit", ["kWh", "Wh"])
def test_a_host_model_gives_an_archive_the_classes_of_its_readings(unit, tmp_path):
    model = meterpress.load_model(SECOND / "bigru.safetensors")
    model = replace(model, grid=replace(model.grid, unit="kWh"))
    readings = pl.read_parquet(SECOND / "readings.parquet").drop("quality")
    coder = meterpress.load_model(SECOND / "sae.safetensors")
    meterpress.compress(readings, coder, tmp_path / "archive", to=unit)
    expected = meterpress.classify(readings, model, to=unit)
    assert expected["label"].count()
    assert_frame_equal(meterpress.classify(tmp_path / "archive", model), expected)


def test_an_exact_only_model_and_its_marks_open_as_they_did(tmp_path):
    model = meterpress.load_model(SECOND / "exact-only.safetensors")
    assert model.sketch is None
    archive = SECOND / "marks-archive.parquet"
    restored = meterpress.decompress(archive, model)
    assert_frame_equal(
        restored, pl.read_parquet(SECOND / "marks-decoded.parquet"), check_exact=True
    )
    assert restored["estimated"].sum() == 5
    assert restored.drop_nulls("gap_total")["duration_s", "gap_total"].rows() == [(7200, 1.234)]
    meterpress.compress(SECOND / "marks-readings.csv", model, tmp_path / "new")
    assert_frame_equal(meterpress.decompress(tmp_path / "new"), restored, check_exact=True)


@pytest.mark.parametrize("name", ["sae", "bigru", "ensemble"])
def test_models_of_version_2_classify_as_they_did(name):
    classes = meterpress.classify(SECOND / "readings.parquet", SECOND / f"{name}.safetensors")
    assert_frame_equal(classes, pl.read_parquet(SECOND / f"{name}-classes.parquet"), abs_tol=1e-4)


@pytest.mark.parametrize("name", ["exact", "bounded", "totals", "fitted"])
def test_archives_of_version_3_decode_as_they_did(name):
    """The first two only name the built-in predictor, so it can never change."""
    archive, decoded = (THIRD / f"{name}-{part}.parquet" for part in ("archive", "decoded"))
    assert_frame_equal(meterpress.decompress(archive), pl.read_parquet(decoded), check_exact=True)


def test_a_frame_of_version_3_decodes_with_its_context():
    model = meterpress.load_model(THIRD / "small.safetensors")
    values = pl.read_parquet(THIRD / "readings.parquet").filter(meter="plant")["value"].to_numpy()
    counts = np.rint(values / model.grid.resolution).astype(int)[None]
    frame = bytes.fromhex("b1e17ac8188209cd52db701a345c0634801f4af85bbf4663ada17727f4b9")
    decoded, _ = meterpress.decode(model, meterpress.Frames.of([frame]), counts[:, :192])
    assert np.array_equal(decoded, counts[:, 192:216])


def test_packets_decode_as_they_did():
    """They have context, bounds, a wrap, a net register, gaps, and 11 bytes or 51."""
    model = meterpress.load_model(THIRD / "small.safetensors")
    assert blob_of(model) == (THIRD / "small.bin").read_bytes()
    decoded = meterpress.decompress(THIRD / "packets.csv", model)
    expected = pl.read_parquet(THIRD / "packets-decoded.parquet")
    assert_frame_equal(decoded, expected, check_exact=True)
