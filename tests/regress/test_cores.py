"""The emitted Verilog over shapes, widths, activations and lanes, in each simulator."""

import re
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from mutations import edit
from support import power, predicting_model, random_model, thorough, tidy
from virtual_boards import ice40_cells

import meterpress
from meterpress.base import tools
from meterpress.boards.toolchains.families import ICE40
from meterpress.rtl.contents import Options
from meterpress.rtl.design import core_verilog
from meterpress.rtl.folding import most_cycles
from meterpress.rtl.layout import Layout, core_contents
from meterpress.rtl.store import load_image
from meterpress.sim.compare import first_difference, reference_stages
from meterpress.sim.harness import compilers
from meterpress.sim.harness.bench import Channel, Step, image_steps, reading_steps, step
from meterpress.sim.harness.rtl_run import run_windows, stages_of
from meterpress.sim.harness.simulators import Cxxrtl, Icarus, Verilator, Waveform
from meterpress.sim.stimulus import hard_windows

WAVEFORMS = Path("build/regress")
CASES = {
    "smallest": (
        {"length": 4, "levels": (2,), "size": 8, "classes": 0, "weight_bits": 2},
        Options(1, True),
    ),
    "reference": (
        {"length": 96, "hidden": (48, 24), "levels": (256,) * 12, "size": 16, "classes": 0},
        Options(6, True),
    ),
    "prelu": (
        {"length": 17, "hidden": (9, 5), "activation": "prelu", "weight_bits": 6, "bits": 5},
        Options(3),
    ),
    "prelu-rom": (
        {"hidden": (8,), "activation": "prelu", "weight_bits": 3, "classes": 2},
        Options(2, True),
    ),
    "sigmoid": (
        {"hidden": (12, 7), "activation": "sigmoid", "weight_bits": 8, "levels": (16,) * 9},
        Options(5),
    ),
    "more-lanes-than-inputs": (
        {"length": 10, "hidden": (1,), "bits": 2, "head": (), "classes": 10},
        Options(32),
    ),
    "mixed-levels": (
        {"length": 48, "levels": (3,) * 7 + (11, 11, 6, 200, 7) + (2,) * 30, "size": 12},
        Options(7),
    ),
    "long": (
        {"length": 256, "levels": (4,) * 9, "size": 58, "classes": 64, "framing": (26, 15)},
        Options(8),
    ),
    "streamed": (
        {"length": 17, "hidden": (5,), "levels": (5,) * 9, "size": 9, "activation": "prelu"},
        Options(cycles=24),
    ),
}


def check(simulator, model, counts, missing, name, **options):
    """On a difference, leave the waveform of the run up to it."""
    run = run_windows(simulator, model, counts, missing, **options)
    difference = first_difference(reference_stages(model, counts, missing), stages_of(run, model))
    if isinstance(simulator, Verilator):
        # Only a netlist runs there, and CXXRTL has no models of its cells for a waveform.
        assert difference is None, f"frame {difference.frame}, {difference}"
    if difference is not None:
        WAVEFORMS.mkdir(parents=True, exist_ok=True)
        (folder := simulator.folder / "waveform").mkdir()
        rows = slice(max(difference.frame - 2, 0), difference.frame + 1)
        slow = Waveform((simulator.folder / "core.v").read_text(), folder)
        run_windows(slow, model, counts[rows], missing[rows], **options)
        (path := WAVEFORMS / f"{name}.vcd").write_bytes((folder / "bench.vcd").read_bytes())
        pytest.fail(f"frame {difference.frame}, {difference}; see {path}")


ALWAYS = [
    *product(["smallest", "prelu", "mixed-levels", "streamed"], [Cxxrtl]),
    *product(["prelu-rom", "sigmoid"], [Icarus]),
]


@pytest.mark.parametrize(
    ("case", "kind"),
    [each if each in ALWAYS else thorough(*each) for each in product(CASES, [Cxxrtl, Icarus])],
)
def test_stalls_resets_and_reloads(case, kind, tmp_path, monkeypatch):
    if case == "streamed":
        # As a streamed core of the usual size is compiled.
        monkeypatch.setattr(compilers, "_LARGEST_INLINED", 0)
    (shape, options), name = CASES[case], f"{case}-{kind.__name__}"
    model, other = random_model(**shape), random_model(**shape, seed=1)
    simulator = kind(core_verilog(model, options), tmp_path)
    frames, resets = (None, 40) if kind is Cxxrtl else (2000 // (model.grid.length + 40), 3)
    counts, missing = (each[:frames] for each in hard_windows(model))
    check(simulator, model, counts, missing, name)
    check(simulator, model, counts, missing, name, stall_seed=0xC0FFEE)

    random, length = np.random.default_rng(0), model.grid.length
    a_frame = run_windows(simulator, model, counts[:1], missing[:1]).cycles
    if kind is Cxxrtl and not options.cycles:
        gappy = run_windows(simulator, model, counts[:40], np.indices((40, length))[1] == 2)
        assert gappy.cycles <= 40 * most_cycles(Layout.of(model, options)) + a_frame
    for _ in range(resets):
        begun = reading_steps(counts[-2:], missing[-2:])[
            : random.choice([length // 2, length, 2 * length])
        ]
        before = np.concatenate(
            [begun, step(Step.WAIT, random.integers(a_frame)), step(Step.RESET)]
        )
        check(simulator, model, counts[:2], missing[:2], name, before=before)

    if not options.rom:
        image = load_image(core_contents(other, options))
        before = np.concatenate([image_steps(image[:50]), image_steps(image)])
        check(simulator, other, counts[:20], missing[:20], name, before=before, stall_seed=7)
        half = np.concatenate([image_steps(image[:-3]), step(Step.RESET)])
        silent = run_windows(simulator, other, counts[:1], missing[:1], before=half)
        assert not len(silent.events[Channel.FRAME]) + len(silent.events[Channel.RESULT])


@pytest.mark.parametrize("extreme", [-8, thorough(7)])
def test_a_loadable_core_holds_any_weights_of_its_width(extreme, tmp_path):
    model = random_model(length=127, levels=(256,) * 3, classes=0)
    [layer] = model.sketch.encoder.layers
    widest = replace(
        layer,
        weights=np.full_like(layer.weights, extreme),
        bias=np.array([-(2**18), 2**18 - 1, 0], np.int32),
        weight=replace(layer.weight, frac=7),
    )
    other = replace(
        model, sketch=replace(model.sketch, encoder=type(model.sketch.encoder)((widest,)))
    )
    before = image_steps(load_image(core_contents(other, Options())))
    simulator = Cxxrtl(core_verilog(model, Options()), tmp_path)
    check(simulator, other, *hard_windows(other), "widest", before=before)


@pytest.mark.parametrize("case", CASES)
def test_verilator_lint_is_clean(case, tmp_path):
    shape, options = CASES[case]
    (tmp_path / "core.v").write_text(verilog := core_verilog(random_model(**shape), options))
    assert not re.search(r"\\\S+\[\d+\]", verilog), "Yosys takes such a name for a bit of another"
    assert "%Warning" not in tools.run("verilator", "--lint-only", "core.v", folder=tmp_path)


@pytest.mark.parametrize("simulator", ["cxxrtl", thorough("verilator")])
def test_the_trained_model_is_equal(trained, unseen, simulator):
    cycles = {"cxxrtl": 3000, "verilator": 10_000}[simulator]
    result = meterpress.verify(trained, data=unseen, simulator=simulator, cycles=cycles)
    assert cycles / 3 < result["cycles_a_frame"] <= cycles
    assert result["frames"] > result["frames_from_data"] == len(unseen)
    assert {"classifier layer 2 outputs", "frame bytes"} <= set(result["stages"])


@pytest.mark.thorough
def test_the_synthesized_netlist(tmp_path):
    (tmp_path / "source.v").write_text(core_verilog(model := random_model(), Options()))
    synthesize = ICE40.synthesize.format(top="meterpress_core")
    script = f"read_verilog source.v; {synthesize}; splitnets; opt_clean -purge"
    tools.yosys(f"{script}; write_verilog -noattr netlist.v", tmp_path)
    netlist = (tmp_path / "netlist.v").read_text()
    assert "SB_RAM40_4K" in netlist
    simulator = Verilator(netlist, tmp_path, ice40_cells(tmp_path))
    check(simulator, model, *hard_windows(model), "netlist", stall_seed=5)


def test_a_design_that_differs_only_in_its_tag_fails_with_a_waveform(tmp_path):
    model = random_model()
    meterpress.generate(replace(model, tag=model.tag ^ 1), tmp_path, rom=True)
    with pytest.raises(meterpress.Mismatch, match=r"frame 0 .*frame bytes, value 0"):
        meterpress.verify(model, design=tmp_path, waveform=tmp_path / "wave.vcd")
    assert "frame_data" in (tmp_path / "wave.vcd").read_text()


@pytest.mark.thorough
def test_a_failure_leaves_a_waveform(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = random_model()
    simulator = Icarus(core_verilog(random_model(seed=1), Options()), tmp_path)
    with pytest.raises(pytest.fail.Exception, match="frame 0, normaliser"):
        check(
            simulator, model, np.arange(24, dtype=np.int32)[None], np.zeros((1, 24), bool), "wrong"
        )
    assert "reading_value" in (WAVEFORMS / "wrong.vcd").read_text()


@pytest.mark.parametrize(
    ("port", "stage"),
    [
        ("model_id", "model_id"),
        thorough("build_id", "build_id"),
        thorough("exact_size", "exact_size"),
        ("image_ready", "after loading another model"),
    ],
)
def test_a_port_that_is_stuck_at_zero_fails(port, stage, tmp_path):
    model = predicting_model(length=5, levels=(2, 3), size=8)
    meterpress.generate(model, tmp_path, sketch_only=port != "exact_size")
    core = tmp_path / "meterpress_core.v"
    # The port is driven by an assignment or by an instance's output.
    edit(core, rf"assign {port} = .*;|(\.\w+\(){port}(\))", r"\1\2")
    edit(core, rf"(output [^;]*\b{port};\s+wire [^;]*;)", rf"\1 assign {port} = 0;")
    with pytest.raises(meterpress.Mismatch, match=stage):
        meterpress.verify(model, design=tmp_path, exact_frames=2)


@pytest.mark.thorough
def test_a_trained_high_rate_model_is_equal():
    def stream(values):
        return tidy(values, step=timedelta(seconds=8))

    model = meterpress.train(stream(power()), kind="fs-ae", window=64, sketch_bytes=20, steps=300)
    assert "frame bytes" in meterpress.verify(model, data=stream(power(seed=3)))["stages"]
