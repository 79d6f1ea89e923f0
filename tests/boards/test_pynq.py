"""The PYNQ project, and its driver and notebook against the simulated AXI design."""

import ast
import configparser
import gc
import json
import re
import shutil
import sys
import weakref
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
from meterpress.codec.coding import classify
from meterpress.hls.xilinx import CLOCK_PERIOD_NS
from meterpress.sim.manifest import Manifest

MODEL = predicting_model(hidden=(10,), activation="prelu")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pynq")
    (folder / "meterpress.bit").write_bytes(b"from another model")
    with no_synthesis():
        missing = pynq_project(MODEL, folder, lanes=4)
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


@pytest.mark.parametrize(
    ("port", "bus", "wires"), [("MAXIGP0", "axi", ""), ("SAXIHP0", "memory", "hp_")]
)
def test_every_axi_signal_of_the_ps7_reaches_the_port_of_its_name(project, port, bus, wires):
    top, bridge = ((project[0] / f"meterpress_{name}.v").read_text() for name in ("top", "axi"))
    processor = {
        name.lower(): wire for name, wire in re.findall(rf"\.{port}(\w+)\(([a-z]\w*)", top)
    }
    ours = dict(re.findall(rf"\.{bus}_(\w+)\((?:\{{1'b0, )?(\w+)", top))
    ports = re.findall(rf"(?:input|output) (?:\[.*\] )?{bus}_([a-z]+);", bridge)
    assert processor == {"aclk": "clk"} | ours
    assert ours == {name: wires + name for name in ports}


def test_the_notebook_runs_with_a_stand_in_for_pynq(project, driver, mmio, monkeypatch, capsys):
    calls, port = [], {0x00: 0x001, 0x14: 0xF01}

    def bitstream(name):
        assert type(name) is str
        return SimpleNamespace(
            download=lambda: calls.append((Path(name).name, pynq.Clocks.fclk0_mhz))
        )

    def write(offset, value):
        assert type(offset) is type(value) is int
        mmio.write(offset, value)

    def map_memory(base, length):
        return {
            0x4000_0000: SimpleNamespace(read=mmio.read, write=write),
            0xF800_8000: SimpleNamespace(read=port.get, write=port.__setitem__),
        }[base]

    pynq = SimpleNamespace(
        Bitstream=bitstream,
        Clocks=SimpleNamespace(),
        MMIO=map_memory,
        allocate=mmio.memory.allocate,
    )
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    monkeypatch.setitem(sys.modules, "driver", driver)
    monkeypatch.chdir(project[0])
    cells = json.loads(Path("meterpress.ipynb").read_text())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    exec(code.replace("WINDOWS = 10_000", "WINDOWS = 5"), names := {})
    assert calls == [("meterpress.bit", 1000 / int(CLOCK_PERIOD_NS))]
    assert port == {0x00: 0x000, 0x14: 0xF00}
    printed = capsys.readouterr().out
    for line in ("100 vectors passed on the board", "100 vectors passed on the processor"):
        assert line in printed
    assert "5 sketches are equal" in printed
    assert "5 exact frames are equal" in printed
    assert "12 frames so far" in printed
    bars = [[bar.get_width() for bar in axes.patches] for axes in names["figure"].axes]
    assert bars == [list(each.values()) for each in names["rates"].values()]
    assert np.shape(bars) == (2, 4)
    names["plt"].close(names["figure"])
    assert list(names["reference"]) == list(
        meterpress.encode(MODEL, names["counts"], names["missing"])
    )


def test_the_driver_is_one_file_for_python_3_8(project):
    tree = ast.parse((project[0] / "driver.py").read_text(), feature_version=(3, 8))
    names = [each.name for each in tree.body if isinstance(each, ast.ClassDef | ast.FunctionDef)]
    assert len(names) == len(set(names))


def test_an_array_goes_through_the_dma_in_one_call_and_several_runs(driver, mmio):
    mmio.memory.largest = 4096
    encoder = driver.Encoder(driver.DmaLink(mmio, mmio.memory.allocate))
    random = np.random.default_rng(0)
    counts = random.integers(-(2**31), 2**31, (70, 24)) >> random.integers(32, size=(70, 1))
    missing = random.random(counts.shape) < random.choice([0, 0.3], (70, 1))
    missing[[0, 30, 31, 69]] = True
    present = ~missing.all(axis=1)
    frames = meterpress.encode(MODEL, counts[present], missing[present], sketch=True)
    labels, shares = classify(MODEL, frames)

    replies = encoder.encode(np.ma.array(counts, mask=missing))
    assert replies.frames.tobytes() == frames.data.tobytes()
    assert replies.frames.sizes[present].tolist() == frames.sizes.tolist()
    assert replies.labels[present].tolist() == labels.tolist()
    assert (replies.probabilities[present] * 256 == shares).all()
    assert replies[30:32] == [(b"", None, {})] * 2
    assert replies[-2][:2] == (frames[len(frames) - 1], f"class {labels[-1]}")
    assert 70 * 24 < encoder.link.cycles < mmio.cycles

    bounded = meterpress.encode(MODEL, counts[1:4], missing[1:4], max_error=9, exact_totals=True)
    assert encoder.exact(counts[:4], missing[:4], 9, exact_total=True) == [b"", *bounded]
    assert encoder.exact(counts[:1], missing[:1]) == [b""]
    assert encoder.encode(counts[:0]) == []
    assert driver.Encoder(driver.AxiLink(mmio)).encode(counts[:2], missing[:2]) == replies[:2]
    assert mmio.memory.guards_are_intact()


def test_a_run_that_is_interrupted_or_stands_still_is_stopped(driver, mmio, monkeypatch):
    link = driver.DmaLink(mmio, mmio.memory.allocate, timeout=3000 / (AXI_CLOCK_MHZ * 1e6))
    encoder, counts = driver.Encoder(link), np.arange(20 * 24).reshape(20, 24)
    right = list(meterpress.encode(MODEL, counts, sketch=True))

    def interrupt():
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(mmio, "monotonic", interrupt)
    with pytest.raises(KeyboardInterrupt):
        encoder.encode(counts)
    assert link.read("RUN") == 1 << 6

    mmio.freeze_memory(True)
    for _ in range(2):
        with pytest.raises(driver.BoardError, match="its buffer stays allocated"):
            encoder.encode(counts)
    buffer = weakref.ref(link._buffer)
    del encoder, link
    gc.collect()
    assert buffer() is not None

    mmio.freeze_memory(False)
    link = driver.DmaLink(mmio, mmio.memory.allocate)
    assert link._buffer is buffer()
    encoder = driver.Encoder(link)
    assert encoder.encode(counts).frames == right
    link.load(encoder.package.image[:100])
    with pytest.raises(driver.BoardError, match="no whole model"):
        encoder.encode(counts)
    assert mmio.memory.guards_are_intact()


def test_without_contiguous_memory_the_driver_says_so(driver, mmio):
    mmio.memory.largest = 0
    with pytest.raises(driver.BoardError, match="no contiguous memory"):
        driver.DmaLink(mmio, mmio.memory.allocate)


def test_another_model_loads(project, driver, mmio):
    encoder = driver.Encoder(driver.DmaLink(mmio, mmio.memory.allocate))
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
    # Two more words wait between the FIFO and the core.
    for _ in range(FIFO_DEPTH + 2 + 7):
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
    link, original = driver.DmaLink(mmio, mmio.memory.allocate), dict(np.load(driver.PACKAGE))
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
