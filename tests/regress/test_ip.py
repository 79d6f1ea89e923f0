"""What `generate` writes for another design, under the tools that such a design would use."""

import pickle
import re
import shutil
from pathlib import Path

import pytest
from cocotb_tools.runner import get_results, get_runner
from mutations import edit
from support import exact_only_model, predicting_model, random_model

import meterpress
from meterpress.base import tools

SHAPES = {
    "left": {"length": 5, "levels": (5,) * 6, "size": 9, "classes": 0},
    "right": {"length": 32, "levels": (16,) * 4, "size": 8, "classes": 2, "head": ()},
}
MODELS = {"left": predicting_model, "right": random_model}
OPTIONS = {"left": {}, "right": {"cycles": 32}}


def model_of(name, seed=0):
    return MODELS[name](**SHAPES[name], seed=seed)


@pytest.fixture(scope="module")
def cores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cores")
    for name, options in OPTIONS.items():
        meterpress.generate(model_of(name), folder / name, prefix=name, **options)
    return folder


@pytest.fixture
def right(cores, tmp_path):
    return shutil.copytree(cores / "right", tmp_path / "right")


def run_bench(folder, prefix, *options):
    sources = (f"{prefix}_{part}.v" for part in ("tb", "axis", "core"))
    tools.run("iverilog", "-g2005", *options, "-o", "tb", *sources, folder=folder)
    return tools.run("vvp", "tb", folder=folder)


def test_two_cores_share_a_design_under_cocotbext_axi(cores, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    models = {}
    for name in OPTIONS:
        other, image = model_of(name, seed=1), tmp_path / f"{name}.bin"
        meterpress.weights(other, image, design=cores / name)
        models[name] = model_of(name), other, image.read_bytes()
    (tmp_path / "cores.pickle").write_bytes(pickle.dumps(models))
    (top := tmp_path / "both.v").write_text(
        "module both; left_axis left(); right_axis #(.ID_WIDTH(20)) right(); endmodule\n"
    )
    runner, options = get_runner("icarus"), {"hdl_toplevel": "both", "build_dir": tmp_path}
    sources = [top, *cores.glob("*/*_core.v"), *cores.glob("*/*_axis.v")]
    runner.build(sources=sources, build_args=["-g2005"], timescale=("1ns", "1ns"), **options)
    assert get_results(runner.test("cocotb_streams", test_dir=tmp_path, **options)) == (4, 0)


def test_the_prefix_starts_every_module_and_source(cores):
    for path in (cores / "left").iterdir():
        assert path.name.startswith("left") or path.name in ("design.json", "manifest-rtl.json")
        modules = re.findall(r"^module (\S+)", path.read_text(), re.MULTILINE)
        assert all(name.startswith("left_") for name in modules)
        assert modules or path.suffix != ".v"


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (exact_only_model(3, length=12), {"rom": True, "cycles": 60}),
        (model_of("left"), {"sketch_only": True, "lanes": 1}),
    ],
    ids=["exact-only", "sketch-only"],
)
def test_the_bench_passes_and_the_wrapper_is_clean(model, options, tmp_path):
    meterpress.generate(model, tmp_path, **options)
    assert "PASSED" in run_bench(tmp_path, "meterpress")
    sources = "meterpress_axis.v", "meterpress_core.v"
    assert "%Warning" not in tools.run("verilator", "--lint-only", *sources, folder=tmp_path)


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "cause"),
    [
        ("core.v", r"(\w*weights\w*\[\d+\] = \d+'h)\w", r"\g<1>7", r"frame beat \d+: expected"),
        ("core.v", r"assign image_ready = .*;|(\.\w+\()image_ready(\))", r"\1\2", "unknown"),
        ("axis.v", r"\.in_data\(window_id\)", ".in_data(in_id)", r"class beat \d+: expected"),
        ("axis.v", "loading <= 1", "loading <= 0", "time-out"),
        ("tb.mem", r"f{19}\n", "", "cannot read all of right_tb.mem"),
    ],
    ids=["weight", "undriven", "id", "hang", "vectors"],
)
def test_the_bench_fails_on_a_fault(right, name, pattern, replacement, cause):
    edit(right / f"right_{name}", pattern, replacement)
    with pytest.raises(tools.ToolFailed, match=f"FAILED: .*{cause}"):
        run_bench(right, "right", "-Pright_tb.PATIENCE=500")


def fusesoc(folder, *arguments):
    return tools.run("fusesoc", "--cores-root", ".", "run", *arguments, folder=folder)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """FuseSoC keeps its cache and libraries there."""
    for kind in ("CACHE", "DATA", "CONFIG"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / "home"))


@pytest.mark.usefixtures("home")
def test_fusesoc_lints_and_simulates(right, monkeypatch):
    # The run is short, so Verilator's C++ is not worth optimising.
    monkeypatch.setenv("MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0")
    fusesoc(right, "--target", "lint", "meterpress:ip:right")
    assert "PASSED" in fusesoc(right, "--target", "sim", "meterpress:ip:right")
    verilator = "--target", "sim", "--tool", "verilator", "meterpress:ip:right"
    assert "PASSED" in fusesoc(right, *verilator)
    [vectors] = right.glob("build/*/sim-verilator/right_tb.mem")
    edit(vectors, r"(// m_axis\n0_)ff", r"\g<1>fe")
    with pytest.raises(tools.ToolFailed, match=r"FAILED: .*frame beat"):
        tools.run(str(vectors.with_name("Vright_tb")), folder=vectors.parent)


@pytest.mark.usefixtures("home")
def test_a_fusesoc_design_depends_on_two_cores(cores, tmp_path):
    shutil.copytree(cores, tmp_path / "cores")
    (tmp_path / "top.v").write_text("module top; left_axis a(); right_axis b(); endmodule\n")
    (tmp_path / "top.core").write_text(
        "CAPI=2:\nname: ::top:0\nfilesets:\n  rtl:\n    files: [top.v]\n"
        "    file_type: verilogSource\n    depend: [meterpress:ip:left, meterpress:ip:right]\n"
        "targets:\n  default: {filesets: [rtl], toplevel: top, default_tool: icarus}\n"
    )
    fusesoc(tmp_path, "--build", "::top")
    [listed] = tmp_path.glob("build/*/*/*.scr")
    assert "right_core.v" in listed.read_text()
    assert "_tb" not in listed.read_text()


def test_an_edited_wrapper_fails_verify(right):
    edit(right / "right_axis.v", r"\A", "// A comment.\n")
    with pytest.raises(meterpress.Mismatch, match=r"right_axis\.v is not simulated"):
        meterpress.verify(model_of("right"), design=right)
