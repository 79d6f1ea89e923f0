"""Checks that train a whole model again."""

import polars as pl

import meterpress
from meterpress.flows.train.scoring import score
from meterpress.quant.storage import model_hash
from meterpress.readings import sample


def test_labels_do_not_spoil_reconstruction(files, trained, unseen):
    unlabelled = meterpress.train(files / "train.parquet", steps=600, holdout=0)
    assert (
        score(trained, unseen)["relative_rmse"] < 1.015 * score(unlabelled, unseen)["relative_rmse"]
    )


def test_the_same_seed_gives_the_same_model():
    january = pl.read_parquet(sample.READINGS).filter(pl.col("time").dt.month() == 1)
    hashes = [model_hash(meterpress.train(january, steps=20, seed=seed)) for seed in (1, 1, 2)]
    assert hashes[0] == hashes[1] != hashes[2]
