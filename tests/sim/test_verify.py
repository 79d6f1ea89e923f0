import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mutations import spoil_each_file
from support import exact_only_model, predicting_model, random_model

import meterpress
from meterpress import Mismatch
from meterpress.sim.backends.base import Backend
from meterpress.sim.compare import NOTHING, NetworkInputs, first_difference
from meterpress.sim.stimulus import batches_for, tie_windows
from meterpress.sim.tasks import EXACT, EXACT_FRAME
from meterpress.sim.verification import compare_stages

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.mark.parametrize("target", ["qonnx", "brevitas"])
def test_the_trained_model_is_equal_in_brevitas_and_qonnx(trained, unseen, target):
    result = meterpress.verify(trained, target=target, data=unseen)
    assert result["frames"] > result["frames_from_data"] == 4 * 366
    assert "classifier layer 2 outputs" in result["stages"]
    assert "frame bytes" not in result["stages"]


@pytest.mark.parametrize("activation", ["relu", "prelu", "sigmoid"])
@pytest.mark.parametrize("target", ["qonnx", "brevitas"])
def test_every_activation_is_equal_in_brevitas_and_qonnx(target, activation):
    model = random_model(hidden=(9, 8), activation=activation, weight_bits=3, bits=6)
    assert "encoder layer 3 outputs" in meterpress.verify(model, target=target)["stages"]


def test_one_flipped_weight_bit_fails(tmp_path):
    meterpress.generate(model := random_model(), tmp_path, prefix="meter")
    source = tmp_path / "meter_core.v"

    def flip(word):
        return f"{word[1]}{int(word[2], 16) ^ 1:x}"

    text, flipped = re.subn(r"(\bweights\[30\] = \d+'h)(\w+)", flip, source.read_text())
    assert flipped == 1
    source.write_text(text)
    with pytest.raises(
        Mismatch, match=r"frame \d+ .*layer 1 accumulators, value 5: .*\n.*: meter_core.v"
    ):
        meterpress.verify(model, design=tmp_path)


def test_a_qonnx_file_of_another_model_fails(tmp_path):
    meterpress.generate(random_model(seed=1), tmp_path, target="qonnx")
    with pytest.raises(Mismatch, match="encoder layer 1 outputs"):
        meterpress.verify(random_model(), target="qonnx", design=tmp_path)


@pytest.mark.parametrize("target", ["rtl", "qonnx"])
def test_a_file_that_is_missing_or_junk_fails_by_name(target, tmp_path):
    meterpress.generate(model := predicting_model(), tmp_path, target=target)
    assert len(spoil_each_file(model, tmp_path, target)) == {"rtl": 8, "qonnx": 3}[target]


def test_a_file_cannot_be_struck_off_the_manifest(tmp_path):
    meterpress.generate(model := random_model(), tmp_path, target="c")
    manifest = json.loads((path := tmp_path / "manifest-c.json").read_text())
    del manifest["files"]["example.c"]
    (tmp_path / "example.c").unlink()
    for content in (manifest, manifest | {"files": {}}, {}, []):
        path.write_text(json.dumps(content))
        with pytest.raises(Mismatch, match=r"manifest-c\.json is damaged"):
            meterpress.verify(model, target="c", design=tmp_path)


def test_a_design_of_another_model_fails_even_where_its_stages_are_equal(tmp_path):
    meterpress.generate(model := random_model(), tmp_path, target="qonnx")
    with pytest.raises(Mismatch, match="written for another model"):
        meterpress.verify(replace(model, tag=model.tag ^ 1), target="qonnx", design=tmp_path)


def compare_stand_in(model, declared, given, exact_readings=200):
    """A back end that gives the reference's exact frames under the names `given`."""

    class StandIn(Backend):
        generate = None

        def stages(self, variant):
            return declared

        def run(self, task, batch, variant):
            return dict.fromkeys(given, EXACT.reference(model, batch)[EXACT_FRAME])

    StandIn.exact_readings = exact_readings
    return compare_stages(StandIn(model, None, None, None), "it", batches_for(model, None))


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (exact_only_model(), {"sketch_only": True}, "--sketch-only design needs a model with"),
        (predicting_model(), {"sketch_only": True, "exact_only": True}, "give one of them"),
        (random_model(), {"exact_only": True}, "train it again"),
        (FROZEN / "2" / "exact-only.safetensors", {}, "train it again"),
    ],
)
def test_a_core_with_nothing_to_do_is_refused(model, options, cause, tmp_path):
    with pytest.raises(meterpress.MeterpressError, match=cause):
        meterpress.generate(model, tmp_path, **options)
    with pytest.raises(meterpress.MeterpressError, match=cause):
        meterpress.bitstream(model, tmp_path, board="icebreaker", **options)


def test_a_model_without_a_sketch_is_compared_at_its_predictor_in_qonnx(tmp_path):
    meterpress.generate(model := exact_only_model(), tmp_path, target="qonnx")
    result = meterpress.verify(model, target="qonnx", design=tmp_path)
    assert result["stages"] == ["predictor layer 2 outputs"]
    assert result["not_compared"] == [EXACT_FRAME]
    with pytest.raises(Mismatch, match="predictor layer 2 outputs"):
        meterpress.verify(exact_only_model(seed=1), target="qonnx", design=tmp_path)


@pytest.mark.parametrize(
    ("declared", "given", "readings", "cause"),
    [
        ([EXACT_FRAME, "checksum"], [EXACT_FRAME], 200, "the reference lacks: checksum"),
        ([EXACT_FRAME], [EXACT_FRAME, "checksum"], 200, "does not declare: checksum"),
        ([EXACT_FRAME], [], 200, "did not give a stage that it declares: exact frame"),
        ([EXACT_FRAME], [EXACT_FRAME], 0, "not compared at exact frame"),
        ([], [], 200, "not compared at all"),
    ],
)
def test_a_stage_that_is_unknown_or_left_out_fails(declared, given, readings, cause):
    with pytest.raises(Mismatch, match=cause):
        compare_stand_in(predicting_model(), declared, given, readings)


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
    sums = layer.accumulate(
        NetworkInputs.of(trained, counts, np.zeros(counts.shape, bool)).inputs["encoder"]
    )
    assert (sums % (2 * layer.half) == layer.half).any(axis=1).sum() >= 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "c", "lanes": 2}, "--lanes does not apply to c"),
        ({"target": "rtl", "reuse": 2}, "--reuse does not apply to rtl"),
        ({"target": "hls4ml", "reuse": 0}, "--reuse must be at least 1"),
        ({"target": "c", "simulator": "icarus"}, "one of native, cortex-m4"),
        ({"target": "finn", "design": ".", "cycles": 99}, "leave --cycles out"),
        ({"target": "hls4ml", "design": "nowhere"}, "holds no manifest-hls4ml.json"),
        ({"exact_frames": -1}, "--exact-frames must be 0 or more"),
    ],
)
def test_options_that_do_not_fit_the_target_are_refused(options, cause):
    with pytest.raises(meterpress.MeterpressError, match=cause):
        meterpress.verify(random_model(), **options)
