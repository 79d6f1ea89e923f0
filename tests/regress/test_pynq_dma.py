"""The DMA on a stand-in core: its rate, its faults under another memory, and a model checker."""

import re
import shutil
from pathlib import Path

import pytest
from support import load_driver
from virtual_boards import VirtualMmio, compile_axi
from virtual_boards.cocotb_board import run_under_icarus
from virtual_boards.stand_in_core import CLASS_DELAY, random_batch, write_stand_in

from meterpress import MeterpressError
from meterpress.base import tools
from meterpress.boards.bus.dma import Dma
from meterpress.rtl.verilog import to_verilog

HERE = Path(__file__).parent
LENGTH = 24


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    write_stand_in(LENGTH, folder := tmp_path_factory.mktemp("stand_in"))
    return folder


@pytest.fixture(scope="module")
def program(project, tmp_path_factory):
    return compile_axi(project, tmp_path_factory.mktemp("sim"))


@pytest.mark.parametrize("latency", [0, 150])
@pytest.mark.parametrize(
    ("mode", "cycles"),
    # A reading a cycle in; and a byte a cycle out, with its size and one cycle between replies.
    [(None, LENGTH), (7, LENGTH + 3)],
)
def test_the_sustained_rate(project, program, latency, mode, cycles):
    driver, windows = load_driver(project), 1000
    batch, replies = random_batch(driver, windows, LENGTH, mode)
    with VirtualMmio(program, latency, memory_bytes=1 << 19) as mmio:
        driver.time = mmio
        link = driver.DmaLink(mmio, mmio.memory.allocate)
        assert link.exchange(batch) == replies
    overhead = 2 * latency + CLASS_DELAY + 150
    assert windows * LENGTH < link.cycles <= windows * cycles + overhead


def test_stalls_and_faults_with_an_independent_memory(project, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(project)
    monkeypatch.syspath_prepend(HERE)
    assert run_under_icarus("cocotb_dma", project, tmp_path) == (10, 0)


@pytest.fixture(scope="module")
def dma_verilog():
    return to_verilog(Dma(LENGTH), "dma", reset=False)


def prove(verilog, folder):
    """The reader's and the packer's outputs are left free: the proof holds whatever they do."""
    (folder / "dma.v").write_text(verilog)
    shutil.copy(HERE / "dma_stays_inside.v", folder)
    return tools.yosys(
        "read_verilog dma.v dma_stays_inside.v; hierarchy -top dma_stays_inside; proc; "
        "cutpoint t:dma_body_reader t:dma_body_packer; flatten; opt_clean; "
        # The registers that the properties name lose their initial values in `flatten`.
        "sat -tempinduct -maxsteps 4 -set-init-zero -set-init dma.body.resting 1 "
        "-prove ok 1 -verify",
        folder,
    )


def test_no_write_ever_leaves_the_target_or_outlasts_its_run(dma_verilog, tmp_path):
    assert "Induction step proven: SUCCESS" in prove(dma_verilog, tmp_path)


def test_the_proof_fails_for_a_master_that_writes_one_block_too_many(dma_verilog, tmp_path):
    spoiled, count = re.subn(r"= block < \\end ", r"= block <= \\end ", dma_verilog)
    assert count == 2
    with pytest.raises(MeterpressError, match="proof did fail"):
        prove(spoiled, tmp_path)
