import numpy as np
import polars as pl
import pytest
from support import tidy

import meterpress
from meterpress import MeterpressError
from meterpress.evals.peers.sketches import SketchPeers
from meterpress.flows.data.loading import read_windows
from meterpress.flows.train.scoring import hold_out, score
from meterpress.flows.train.settings import Settings
from meterpress.readings import sample
from meterpress.readings.labels import read_labels
from meterpress.rtl.contents import Options
from meterpress.rtl.layout import core_contents

LABELS = {"labels": sample.LABELS, "label": sample.LABEL}


@pytest.fixture(scope="module")
def january():
    return pl.read_parquet(sample.READINGS).filter(pl.col("time").dt.month() == 1)


def test_a_briefly_trained_model_is_near_pca_and_classifies(files, trained, unseen):
    peers = SketchPeers(read_windows(files / "train.parquet", trained.grid)).errors(
        unseen, trained.sketch.framing
    )
    figures = score(trained, unseen, read_labels(sample.LABELS, sample.LABEL, unseen.keys)[1])
    assert figures["bytes_a_frame"] == 16
    assert figures["relative_rmse"] < min(1.05 * peers["pca"], peers["plain"])
    assert figures["accuracy"] > 0.65


@pytest.mark.parametrize(
    ("settings", "activations", "weight_bits"),
    [
        ({"recipe": "paper"}, ["sigmoid"] * 3, 5),
        (
            {"hidden": (32, 16), "activation": "prelu", "latent_bits": 4},
            ["prelu", "prelu", "relu"],
            5,
        ),
        ({"hidden": (20,), "activation": "sigmoid", "weight_bits": 8}, ["sigmoid", "relu"], 8),
        (
            {"hidden": (20,), "weight_bits": 3, "activation_bits": 4, "latent_bits": 1},
            ["relu", "relu"],
            3,
        ),
    ],
)
def test_each_recipe_and_width_learns_and_equals_brevitas(
    january, settings, activations, weight_bits
):
    model = meterpress.train(january, steps=150, **LABELS, **settings)
    layers = model.sketch.encoder.layers
    assert [layer.activation for layer in layers] == activations
    assert {layer.weight.bits for layer in layers} == {weight_bits}
    if "latent_bits" in settings:
        assert set(model.sketch.levels) == {2 ** settings["latent_bits"]}
    # Each day's mean alone gives 0.26.
    assert model.training["held_out"]["relative_rmse"] < 0.2
    assert meterpress.verify(model, target="brevitas")["frames"] > 500


def test_like_gives_a_model_for_the_same_hardware(trained, january):
    other = meterpress.train(january, like=trained, steps=20, tag=9, **LABELS)
    assert other.tag == 9
    assert core_contents(other, Options()).build_id == core_contents(trained, Options()).build_id


def test_one_meter_and_one_day_are_enough():
    rows = tidy(np.random.default_rng(0).integers(900, size=96))
    model = meterpress.train(rows, steps=20)
    assert meterpress.decode(model, meterpress.encode(model, [range(96)], sketch=True))[
        0
    ].sum() == sum(range(96))


def test_held_out_meters_are_whole_and_leave_every_class(january, trained):
    windows = read_windows(january, trained.grid)
    _, labels = read_labels(sample.LABELS, sample.LABEL, windows.keys)
    held = hold_out(windows.keys, labels, Settings(holdout=0.25))
    assert not set(windows[held].keys["meter"]) & set(windows[~held].keys["meter"])
    assert set(labels[held]) == set(labels[~held]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sketch_bytes": 8}, "--sketch-bytes must be from 9"),
        ({"weight_bits": 9}, "--weight-bits"),
        ({"window": 100_000}, "4 to 2048"),
        ({"labels": sample.LABELS}, "give both"),
        ({"labels": sample.LABELS, "label": "tariff"}, "no column 'tariff'"),
        (
            {"labels": pl.DataFrame({"meter": ["H0-A"], "kind": ["x"]}), "label": "kind"},
            "2 to 64 classes",
        ),
        ({"labels": pl.DataFrame({"meter": ["7"], "kind": ["x"]}), "label": "kind"}, "labels none"),
    ],
)
def test_bad_settings_are_refused(january, options, cause):
    with pytest.raises(MeterpressError, match=cause):
        meterpress.train(january, **options)


def test_constant_readings_are_refused():
    with pytest.raises(MeterpressError, match="constant"):
        meterpress.train(tidy([1] * 200))
