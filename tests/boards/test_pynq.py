"""The PYNQ project, and its driver and notebook against the simulated AXI design."""

import configparser
import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from mutations import spoil_each_file
from support import load_driver, no_synthesis, predicting_model, pynq_project
from virtual_boards import VirtualMmio, compile_axi

import meterpress
from meterpress.boards.bus.protocol import AXI_CLOCK_MHZ, FIFO_DEPTH, REGISTERS
from meterpress.sim.manifest import Manifest

MODEL = predicting_model(hidden=(10,), activation="prelu")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pynq")
    (folder / "meterpress.bit").write_bytes(b"from another model")
    with no_synthesis():
        missing = pynq_project(MODEL, folder)
    meterpress.weights(
        predicting_model(hidden=(10,), activation="prelu", seed=2),
        folder / "other.npz",
        design=folder,
    )
    return folder, missing, compile_axi(folder, tmp_path_factory.mktemp("sim"))


@pytest.fixture
def driver(project, mmio):
    """Its time-outs count the simulation's cycles."""
    driver = load_driver(project[0])
    driver.time = mmio
    return driver


@pytest.fixture
def mmio(project):
    with VirtualMmio(project[2]) as mmio:
        yield mmio


def test_without_vivado_the_project_is_complete_and_has_no_bitstream(project):
    folder, missing, _ = project
    assert len(str(missing).splitlines()) == 3
    assert missing.result["luts_available"] == 53_200
    assert not list(folder.glob("*.bit"))
    apio = configparser.ConfigParser()
    apio.read(folder / "apio.ini")
    assert (folder / apio["env:default"]["constraint-file"]).is_file()
    assert "-nodsp" in apio["env:default"]["yosys-extra-options"]
    assert not any(
        re.search("@[a-z]", path.read_text()) for path in folder.glob("*.[tix][cnd][lic]")
    )


def test_every_axi_signal_of_the_ps7_reaches_the_slave_port_of_its_name(project):
    top = (project[0] / "meterpress_top.v").read_text()
    processor = {port.lower(): wire for port, wire in re.findall(r"\.MAXIGP0(\w+)\((\w+)\)", top)}
    slave = dict(re.findall(r"\.axi_(\w+)\((?:\{1'b0, )?(\w+)", top))
    ports = re.findall(
        r"(?:input|output) (?:\[.*\] )?axi_([a-z]+);", (project[0] / "meterpress_axi.v").read_text()
    )
    assert processor == {"aclk": "clk"} | slave
    assert slave == {port: port for port in ports}


def test_the_notebook_runs_with_a_stand_in_for_pynq(project, driver, mmio, monkeypatch, capsys):
    calls = []

    def bitstream(name):
        assert type(name) is str
        return SimpleNamespace(
            download=lambda: calls.append((Path(name).name, pynq.Clocks.fclk0_mhz))
        )

    def write(offset, value):
        assert type(offset) is type(value) is int
        mmio.write(offset, value)

    def map_memory(base, length):
        calls.append((base, length))
        return SimpleNamespace(read=mmio.read, write=write)

    pynq = SimpleNamespace(Bitstream=bitstream, Clocks=SimpleNamespace(), MMIO=map_memory)
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    monkeypatch.setitem(sys.modules, "driver", driver)
    monkeypatch.chdir(project[0])
    cells = json.loads(Path("meterpress.ipynb").read_text())["cells"]
    exec("\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code"), {})
    assert calls == [("meterpress.bit", 50), (0x4000_0000, 0x1000)]
    printed = capsys.readouterr().out
    assert "100 vectors passed" in printed
    assert "105 frames so far" in printed


def test_another_model_loads(project, driver, mmio):
    encoder = driver.Encoder(driver.AxiLink(mmio))
    before = encoder.encode([range(24)])
    encoder.load(project[0] / "other.npz")
    assert encoder.encode([range(24)]) != before
    assert encoder.self_test() == 100
    assert [encoder.link.read(name) for name in ("READINGS", "FRAMES", "DROPPED")] == [2496, 104, 0]


def test_a_predictor_with_another_specification_is_refused(project, tmp_path):
    spec = replace(MODEL.predictor.spec, centres=MODEL.predictor.spec.centres[::-1])
    other = replace(MODEL, predictor=replace(MODEL.predictor, spec=spec))
    with pytest.raises(meterpress.MeterpressError, match=r"has a predictor's specif.*--like"):
        meterpress.weights(other, tmp_path / "other.npz", design=project[0])


def test_a_design_from_another_release_is_refused(project, tmp_path):
    settings = json.loads((project[0] / "design.json").read_text())
    del settings["revision"]
    (tmp_path / "design.json").write_text(json.dumps(settings))
    with pytest.raises(meterpress.MeterpressError, match=r"another release.*build it again"):
        meterpress.weights(MODEL, tmp_path / "other.npz", design=tmp_path)


def test_exact_frames_take_turns_with_sketches(driver, mmio):
    encoder, counts = driver.Encoder(driver.AxiLink(mmio)), np.arange(48).reshape(2, 24) ** 2 - 9
    bounded = meterpress.encode(MODEL, counts, max_error=40, exact_totals=True)
    assert encoder.exact(counts, max_error=40, exact_total=True) == list(bounded)
    assert encoder.encode(counts)[1].frame == meterpress.encode(MODEL, counts, sketch=True)[1]
    assert encoder.exact(counts) == list(meterpress.encode(MODEL, counts))


def test_a_half_loaded_model_times_out_and_the_bus_still_answers(driver, mmio):
    encoder = driver.Encoder(link := driver.AxiLink(mmio, timeout=20_000 / (AXI_CLOCK_MHZ * 1e6)))
    link.load(encoder.package.image[:100])
    started = mmio.cycles
    with pytest.raises(driver.BoardError, match="did not have a reply"):
        encoder.encode([range(24)])
    assert 20_000 < mmio.cycles - started < 21_000
    for _ in range(FIFO_DEPTH + 7):
        link.write("READING", 1)
    assert [link.read(name) for name in ("READINGS", "FRAMES", "DROPPED", "STATUS")] == [0, 0, 7, 0]
    assert mmio.read(0xFFC) == 0
    assert driver.Encoder(driver.AxiLink(mmio), load=True).self_test() == 100


def test_a_bitstream_built_elsewhere_is_not_vouched_for_and_junk_fails(project, tmp_path):
    folder = shutil.copytree(project[0], tmp_path / "project")
    (folder / "meterpress.bit").write_bytes(b"junk")
    with pytest.raises(meterpress.Mismatch, match=r"meterpress\.bit was not built"):
        meterpress.verify(MODEL, design=folder)
    (folder / "meterpress.bit").write_bytes(bytes.fromhex("ffffffffaa995566"))
    assert Manifest.read("rtl", folder).built_elsewhere(folder) == ["meterpress.bit"]


def test_every_file_of_the_project_is_checked(project, tmp_path):
    spoil_each_file(MODEL, shutil.copytree(project[0], tmp_path / "project"), but=["other.npz"])


def test_the_identity_check_and_the_self_test_can_fail(project, driver, mmio, tmp_path):
    link, original = driver.AxiLink(mmio), dict(np.load(driver.PACKAGE))
    np.savez(tmp_path / "build.npz", **original | {"build_id": 1})
    with pytest.raises(driver.BoardError, match="package is for 00000001"):
        driver.Encoder(link, tmp_path / "build.npz", load=True)
    np.savez(tmp_path / "vectors.npz", **original | {"replies": original["replies"] ^ 1})
    with pytest.raises(driver.BoardError, match="vector 0 gave"):
        driver.Encoder(link, tmp_path / "vectors.npz").self_test()


def test_the_docs_show_the_register_map():
    rows = [
        f"| `0x{each.offset:02X}` | `{name}` | {each.access} | {each.meaning} |"
        for name, each in REGISTERS.items()
    ]
    table = "\n".join(rows)
    assert table in (Path(__file__).parents[2] / "docs/boards.md").read_text(), (
        f"it should be:\n{table}"
    )
