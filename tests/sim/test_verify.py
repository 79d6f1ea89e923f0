import re
from dataclasses import replace

import numpy as np
import pytest
from support import random_model

import meterpress
from meterpress import Mismatch
from meterpress.sim.compare import NOTHING, Feed, first_difference
from meterpress.sim.stimulus import tie_windows


@pytest.mark.parametrize("target", ["rtl", "qonnx", "brevitas"])
def test_the_trained_model_is_equal_on_every_back_end(trained, unseen, target):
    result = meterpress.verify(trained, target=target, data=unseen)
    assert result["frames"] > result["frames_from_data"] == 4 * 366
    assert "classifier layer 2 outputs" in result["stages"]
    assert ("frame bytes" in result["stages"]) == (target == "rtl")


@pytest.mark.parametrize("activation", ["relu", "prelu", "sigmoid"])
@pytest.mark.parametrize("target", ["qonnx", "brevitas"])
def test_every_activation_is_equal_in_brevitas_and_qonnx(target, activation):
    model = random_model(hidden=(9, 8), activation=activation, weight_bits=3, bits=6)
    assert "encoder layer 3 outputs" in meterpress.verify(model, target=target)["stages"]


def test_one_flipped_weight_bit_fails(trained, tmp_path):
    meterpress.generate(trained, tmp_path)
    source = tmp_path / "meterpress_core.v"

    def flip(word):
        return f"{word[1]}{int(word[2], 16) ^ 1:x}"

    text, flipped = re.subn(r"(\bweights\[30\] = \d+'h)(\w+)", flip, source.read_text())
    assert flipped == 1
    source.write_text(text)
    with pytest.raises(
        Mismatch, match=r"frame \d+ .*encoder layer 1 accumulators, value 1: expected"
    ):
        meterpress.verify(trained, design=tmp_path)


def test_a_qonnx_file_of_another_model_fails(tmp_path):
    meterpress.generate(random_model(seed=1), tmp_path, target="qonnx")
    with pytest.raises(Mismatch, match="encoder layer 1 outputs"):
        meterpress.verify(random_model(), target="qonnx", design=tmp_path)


def test_a_design_that_differs_only_in_its_tag_fails_with_a_waveform(tmp_path):
    model = random_model()
    meterpress.generate(replace(model, tag=model.tag ^ 1), tmp_path, rom=True)
    with pytest.raises(Mismatch, match=r"frame 0 .*frame bytes, value 0"):
        meterpress.verify(model, design=tmp_path, waveform=tmp_path / "wave.vcd")
    assert "frame_data" in (tmp_path / "wave.vcd").read_text()


def test_a_missing_compiler_is_no_pass(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(meterpress.MeterpressError, match=r"install a C\+\+ compiler"):
        meterpress.verify(random_model())


def test_missing_and_extra_frames_are_differences():
    expected = {"stage": np.array([[1, 2], [3, 4]])}
    assert first_difference(expected, expected) is None
    short = first_difference(expected, {"stage": np.array([[1, 2]])})
    assert (short.frame, short.got) == (1, NOTHING)
    extra = first_difference(expected, {"stage": np.array([[1, 2], [3, 4], [0, 0]])})
    assert (extra.frame, extra.expected) == (2, NOTHING)


def test_the_hard_cases_hold_ties_for_the_encoder(trained):
    counts = tie_windows(trained, np.random.default_rng(0))
    [layer] = trained.sketch.encoder.layers
    sums = layer.accumulate(Feed.of(trained, counts, np.zeros(counts.shape, bool)).shapes)
    assert (sums % (2 * layer.half) == layer.half).any(axis=1).sum() >= 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "c", "lanes": 2}, "--lanes does not apply to c"),
        ({"target": "rtl", "reuse": 2}, "--reuse does not apply to rtl"),
        ({"target": "hls4ml", "reuse": 0}, "--reuse must be at least 1"),
        ({"target": "c", "simulator": "icarus"}, "one of native, cortex-m4"),
        ({"target": "finn", "design": ".", "cycles": 99}, "leave --cycles out"),
        ({"target": "hls4ml", "design": "nowhere"}, "holds no stream.cpp"),
    ],
)
def test_options_that_do_not_fit_the_target_are_refused(options, cause):
    with pytest.raises(meterpress.MeterpressError, match=cause):
        meterpress.verify(random_model(), **options)
