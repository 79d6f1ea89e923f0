"""Files of each released format version, made from synthetic readings. Never write them again."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import meterpress

MODELS = sorted((Path(__file__).parents[1] / "frozen").glob("*/*.safetensors"))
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
    assert_frame_equal(
        meterpress.classify(archive, model), pl.read_parquet(classes), check_exact=True
    )
    meterpress.compress(model.with_name("readings.parquet"), model, tmp_path / "new", sketch=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "new"), pl.read_parquet(archive))
