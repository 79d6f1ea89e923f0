"""The exact encoder in the emitted Verilog."""

import re
from dataclasses import replace

import numpy as np
import pytest
from specs import model_with, random_spec
from support import exact_only_model, predicting_model, thorough

import meterpress
from meterpress import Mismatch
from meterpress.base import tools
from meterpress.codec.exact.header import PACKED, PREDICTED
from meterpress.codec.exact.modes import WITH_TOTAL, encode_in_modes
from meterpress.codec.frames import Frames
from meterpress.quant.model import TAG_BITS
from meterpress.rtl.contents import Options
from meterpress.rtl.design import core_verilog
from meterpress.rtl.layout import Layout, core_contents
from meterpress.rtl.store import load_image
from meterpress.sim.compare import padded
from meterpress.sim.harness.bench import Step, exact_steps, image_steps, reading_steps, step
from meterpress.sim.harness.rtl_run import frames_of, run_exact
from meterpress.sim.harness.simulators import Cxxrtl, Icarus
from meterpress.sim.stimulus import hard_windows
from meterpress.sim.tasks import EXACT_FRAME, RELOADED

SHORT = {"length": 5, "levels": (2, 3), "size": 8}


@pytest.mark.parametrize(
    ("model", "options", "frames"),
    [
        (predicting_model(**SHORT, classes=0), {"lanes": 1, "rom": True}, 560),
        thorough(
            predicting_model(10, length=17, hidden=(4,), activation="prelu"), {"lanes": 3}, 160
        ),
        (model_with(random_spec(0, 4, centres=1), 4, 2), {"lanes": 5, "rom": True}, 560),
        thorough(model_with(random_spec(1, 64, 16, 40, 3), 64), {"lanes": 4}, 60),
        thorough(exact_only_model(length=2048, preset="large"), {"lanes": 4, "rom": True}, 2),
    ],
    ids=[
        "5",
        "17",
        "4 and any spec",
        "64 and any spec",
        "2048 and large",
    ],
)
def test_frames_are_equal_over_shapes(model, options, frames, tmp_path):
    meterpress.generate(model, tmp_path, **options)
    assert meterpress.verify(model, design=tmp_path, exact_frames=frames)["exact_frames"] == frames
    lint = tools.run("verilator", "--lint-only", "meterpress_core.v", folder=tmp_path)
    assert "%Warning" not in lint


@pytest.mark.parametrize(("kind", "windows"), [(Cxxrtl, 40), (Icarus, 1)])
def test_kinds_take_turns_after_a_reset_and_a_new_model(kind, windows, tmp_path):
    first, model = predicting_model(**SHORT), predicting_model(**SHORT, seed=1, bound=3)
    simulator = kind(core_verilog(first, Options()), tmp_path)
    counts, missing = hard_windows(model)
    begun = exact_steps(counts[:1], missing[:1], np.array([1]))
    steps = [begun, step(Step.WAIT, 2000), step(Step.RESET)]
    steps, expected = [*steps, image_steps(load_image(core_contents(model, Options())))], []
    for row in range(windows):
        window = counts[[row]], missing[[row]]
        steps += [reading_steps(*window), exact_steps(*window, np.array([3]))]
        expected += meterpress.encode(model, *window, sketch=True)
        expected += meterpress.encode(model, *window, max_error=3)
    frames = Frames.of(expected)
    got = frames_of(run_exact(simulator, model, np.concatenate(steps), stall_seed=9))
    assert np.array_equal(got, padded(frames.data, frames.sizes))


@pytest.mark.parametrize(("cycles", "coders", "pairs"), [(50, 2, 6), (2000, 0, 1)])
def test_a_streamed_core_after_a_reset_and_a_new_model(cycles, coders, pairs, tmp_path):
    """Predicted and packed frames take turns. Icarus also finds unknown values."""
    first, model = (model_with(random_spec(0, 5, centres=1), 5, bound) for bound in (1, 3))
    options, random = Options(cycles=cycles), np.random.default_rng(0)
    assert Layout.of(model, options).exact.coders == coders
    simulator = Icarus(core_verilog(first, options), tmp_path)
    counts, missing = hard_windows(model)
    counts, missing = (each[~missing.all(axis=1)] for each in (counts, missing))
    bounds = np.abs(counts.astype(np.int64)).max(axis=1) >> random.integers(1, 12, len(counts))
    modes = bounds | WITH_TOTAL * random.integers(2, size=len(counts))
    kinds = np.array(
        [each[0] >> TAG_BITS for each in encode_in_modes(model, counts, missing, modes)]
    )
    rows = [random.choice(np.flatnonzero(kinds == each)) for each in (PREDICTED, PACKED) * pairs]
    counts, missing, modes = counts[rows], missing[rows], modes[rows]
    begun = exact_steps(counts[:1], missing[:1], modes[:1])
    steps = [begun, step(Step.WAIT, 100), step(Step.RESET)]
    steps += [image_steps(load_image(core_contents(model, options)))]
    steps += [exact_steps(counts, missing, modes)]
    frames = encode_in_modes(model, counts, missing, modes)
    got = frames_of(run_exact(simulator, model, np.concatenate(steps), stall_seed=9))
    assert np.array_equal(got, padded(frames.data, frames.sizes))


@pytest.mark.parametrize("target", [thorough("rtl"), "c"])
def test_a_fault_in_the_exact_encoder_alone_fails(target, tmp_path):
    model = predicting_model(length=12, levels=(2, 3), size=8)
    other = replace(model, predictor=predicting_model(seed=1).predictor)
    meterpress.generate(other, tmp_path, target=target)
    with pytest.raises(Mismatch, match="exact frame bytes"):
        meterpress.verify(model, target=target, design=tmp_path, exact_frames=20)


def test_a_core_without_its_sketch_has_no_sketch_hardware_and_equal_frames(tmp_path):
    meterpress.generate(model := predicting_model(bound=3, length=12), tmp_path, exact_only=True)
    assert not re.search("normaliser|packer|softmax", (tmp_path / "meterpress_core.v").read_text())
    result = meterpress.verify(model, design=tmp_path, exact_frames=60)
    assert {EXACT_FRAME, RELOADED} <= set(result["stages"])
    assert result["frames"] == 60
    assert {"frame bytes", "class"} <= set(result["not_compared"])
    assert 100 < result["cycles_an_exact_reading"] < 800
