import os

# Tests run in parallel processes, whose threads would only wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import polars as pl
import pytest

import meterpress
from meterpress.readings import sample

UNSEEN = ["G1-B", "G4-A", "H0-C", "L1-A"]


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The sample, split by meter, with a briefly trained model."""
    folder = tmp_path_factory.mktemp("sample")
    readings = pl.read_parquet(sample.READINGS)
    readings.filter(~pl.col("meter").is_in(UNSEEN)).write_parquet(folder / "train.parquet")
    readings.filter(pl.col("meter").is_in(UNSEEN)).write_parquet(folder / "test.parquet")
    options = {"labels": sample.LABELS, "label": sample.LABEL, "steps": 600, "holdout": 0}
    meterpress.train(folder / "train.parquet", folder / "model.safetensors", **options)
    return folder


@pytest.fixture(scope="session")
def trained(files):
    return meterpress.load_model(files / "model.safetensors")


@pytest.fixture(scope="session")
def unseen(files, trained):
    from meterpress.flows.data.loading import read_windows

    return read_windows(files / "test.parquet", trained.grid)
