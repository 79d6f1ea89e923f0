"""A whole streamed core with both paths. test_cores.py has those with a sketch alone."""

from dataclasses import replace

import numpy as np
from support import random_model

import meterpress
from meterpress.base import tools
from meterpress.codec.frames import Frames
from meterpress.sim.backends import rtl
from meterpress.sim.compare import padded
from meterpress.sim.harness.bench import Step, exact_steps, reading_steps, step
from meterpress.sim.harness.rtl_run import frames_of, run_exact
from meterpress.sim.harness.simulators import Verilator
from meterpress.sim.stimulus import hard_windows


def test_it_is_equal_in_budget_and_in_order(trained, unseen, tmp_path, monkeypatch):
    small = random_model(length=96, levels=(4,) * 6, size=10, head=())
    model = replace(small, grid=trained.grid, predictor=trained.predictor)
    meterpress.generate(model, design := tmp_path / "design", cycles=128)
    lint = tools.run("verilator", "--lint-only", "meterpress_core.v", folder=design)
    assert "%Warning" not in lint
    # Compiling takes most of the time, so `verify` and the mixed run below share one program.
    simulator = Verilator((design / "meterpress_core.v").read_text(), tmp_path)
    monkeypatch.setitem(rtl.SIMULATORS, "verilator", lambda *_: simulator)
    result = meterpress.verify(model, design=design, data=unseen[:600])
    assert 96 <= result["cycles_a_frame"] <= 128
    assert 10 <= result["cycles_an_exact_reading"] <= 16

    (counts, missing), random = hard_windows(model), np.random.default_rng(0)
    missing[::7] = True
    begun = [
        exact_steps(counts[1:4], missing[1:4], np.zeros(3)),
        reading_steps(counts, missing)[:130],
    ]
    steps, expected = [*begun, step(Step.RESET)], []
    for row in range(150):
        window, is_exact = (counts[[row]], missing[[row]]), random.random() < 0.3
        steps.append(exact_steps(*window, np.array([row])) if is_exact else reading_steps(*window))
        if not missing[row].all():
            kind = {"max_error": row} if is_exact else {"sketch": True}
            expected += meterpress.encode(model, *window, **kind)
    frames = Frames.of(expected)
    got = frames_of(run_exact(simulator, model, np.concatenate(steps), stall_seed=9))
    assert np.array_equal(got, padded(frames.data, frames.sizes))
