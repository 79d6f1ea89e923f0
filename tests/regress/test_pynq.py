"""The AXI slave under another master and a model checker, and the Tcl under a stand-in Vivado."""

import os
import re
import shutil
from pathlib import Path

import pytest
from support import no_synthesis, pynq_project, random_model
from virtual_boards.cocotb_board import run_under_icarus

import meterpress
from meterpress import MeterpressError
from meterpress.base import tools
from meterpress.boards.toolchains import vivado

HERE = Path(__file__).parent
MODEL = random_model()


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pynq")
    with no_synthesis():
        pynq_project(MODEL, folder, lanes=4)
    meterpress.weights(random_model(seed=1), folder / "other.npz", design=folder)
    return folder


@pytest.fixture
def project(written, tmp_path):
    return shutil.copytree(written, tmp_path / "a project")


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    program = tmp_path / "vivado"
    program.write_text(
        f'#!/bin/sh\nexec {tools.require("tclsh")} "{HERE}/vivado_stand_in.tcl" "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    for name, value in {"SETUP": "1.5", "HOLD": "0.03", "BITSTREAM": "ffffffffaa995566"}.items():
        monkeypatch.setenv(name, value)


def test_an_independent_master_with_stalls(written, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(written)
    monkeypatch.syspath_prepend(HERE)
    assert run_under_icarus("cocotb_axi", written, tmp_path) == (1, 0)


def prove(project):
    shutil.copy(HERE / "axi_always_answers.v", project)
    return tools.yosys(
        "read_verilog -lib meterpress_core.v; read_verilog meterpress_axi.v axi_always_answers.v; "
        "prep -flatten -top axi_always_answers; cutpoint t:meterpress_core; memory; opt_clean; "
        "sat -seq 40 -set-init-zero -prove ok 1 -verify",
        project,
    )


def test_the_slave_always_answers(project):
    assert "SUCCESS" in prove(project)


def test_the_model_checker_catches_a_slave_that_leaves_some_writes_unanswered(project):
    source = project / "meterpress_axi.v"
    text, count = re.subn(r"(responding <= \w+);", r"\1 & ~aw_offset[4];", source.read_text())
    assert count == 1
    source.write_text(text)
    with pytest.raises(MeterpressError, match="proof did fail"):
        prove(project)


def test_the_whole_project_passes_lint(project):
    shutil.copy(tools.yosys_share() / "xilinx/cells_xtra.v", project)
    (project / "bufg.v").write_text("module BUFG(input I, output O); assign O = I; endmodule\n")
    # Only the processor's unused pins may stay open.
    waiver = '`verilator_config\nlint_off -rule PINMISSING -file "*_top.v"\n'
    (project / "ps7.vlt").write_text(waiver + 'lint_off -file "cells_xtra.v"\n')
    arguments = "--lint-only", "--top-module", "meterpress_top", "ps7.vlt", "bufg.v", "cells_xtra.v"
    assert "%Warning" not in tools.run("verilator", *arguments, *vivado.SOURCES, folder=project)


def test_with_vivado_the_flow_ends_in_a_bitstream(stand_in, tmp_path):
    report = meterpress.bitstream(MODEL, tmp_path / "new", board="pynq", lanes=4)
    assert Path(report["bitstream"]).is_file()
    assert 300 < report["luts"] < 8000
    calls = (tmp_path / "new/calls.txt").read_text().splitlines()
    assert "synth_design -top meterpress_top -part xc7z020clg400-1" in calls
    assert "create_clock -name fclk0 -period 14.000 {ps7/FCLKCLK[0]}" in calls
    steps = [call.split()[0] for call in calls if "_design" in call or "bitstream" in call]
    assert steps == [
        "synth_design",
        "opt_design",
        "place_design",
        "route_design",
        "write_bitstream",
    ]
    assert meterpress.verify(MODEL, design=tmp_path / "new")["not_compared"] == []
    Path(report["bitstream"]).write_bytes(bytes.fromhex("ffffffffaa99556600"))
    with pytest.raises(MeterpressError, match=r"meterpress\.bit is not simulated"):
        meterpress.verify(MODEL, design=tmp_path / "new")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("SETUP", "-0.2", "setup timing is missed"),
        ("HOLD", "-0.01", "hold timing is missed"),
        ("SETUP", "", "no path is timed"),
        ("BITSTREAM", "00", "wrote no bitstream"),
    ],
)
def test_missed_timing_or_a_false_bitstream_fails(
    stand_in, project, monkeypatch, name, value, cause
):
    (project / vivado.BITSTREAM).write_bytes(b"earlier")
    monkeypatch.setenv(name, value)
    with pytest.raises(MeterpressError, match=cause):
        vivado.run_vivado(project)
    assert not (project / vivado.BITSTREAM).exists()
