"""The PYNQ project with hls4ml's networks. Vitis cannot run here, so our own cores stand in."""

import re

import pytest
from amaranth import Cat, ClockDomain, Module, Signal
from amaranth.back import rtlil
from amaranth.lib import wiring
from support import exact_only_model, load_driver, pynq_project, random_model, thorough
from virtual_boards import AXI_MAIN, VirtualMmio

import meterpress
from meterpress.boards.bus import axi_top
from meterpress.rtl.contents import Options, engine_contents, main_networks
from meterpress.rtl.engine import Engine
from meterpress.rtl.hls_networks import hls_ports
from meterpress.rtl.layout import core_contents
from meterpress.rtl.sketch.softmax import Softmax
from meterpress.rtl.store import Store
from meterpress.sim.harness.compilers import compile_cxxrtl


def stand_in(model, name):
    """A module with the ports and the words of the project's top level."""
    pins = {port: Signal(bits, name=port) for port, (_, bits) in hls_ports(name).items()}
    m = Module()
    m.domains.sync = sync = ClockDomain()
    networks, options = [main_networks(model)[name]], Options(rom=True)
    m.submodules.engine = engine = Engine(networks, Store(engine_contents(networks, options)))
    outputs, word = engine.out0, engine.out0.payload.data
    if name == "classifier":
        m.submodules.softmax = softmax = Softmax(3, Store(core_contents(model, options)))
        wiring.connect(m, engine.out0, softmax.logits)
        outputs = softmax.results
        word = Cat(Signal(8), outputs.payload.probability, outputs.payload.label)
    m.d.comb += [
        sync.clk.eq(pins["ap_clk"]),
        sync.rst.eq(~pins["ap_rst_n"]),
        engine.in0.payload.data.eq(pins["inputs_TDATA"]),
        engine.in0.payload.last.eq(pins["inputs_TLAST"]),
        engine.in0.valid.eq(pins["inputs_TVALID"]),
        pins["inputs_TREADY"].eq(engine.in0.ready),
        Cat(pins["outputs_TKEEP"], pins["outputs_TSTRB"]).eq(-1),
        pins["outputs_TDATA"].eq(word),
        pins["outputs_TLAST"].eq(outputs.payload.last),
        pins["outputs_TVALID"].eq(outputs.valid),
        outputs.ready.eq(pins["outputs_TREADY"]),
    ]
    return rtlil.convert(m, name=f"meterpress_{name}", ports=list(pins.values()))


@pytest.mark.parametrize(
    ("model", "vectors"),
    [(random_model(hidden=(10,)), 100), thorough(exact_only_model(length=6), 9)],
)
def test_the_driver_passes_its_self_test_through_the_same_bridge(model, vectors, tmp_path):
    names = list(main_networks(model))
    missing = pynq_project(model, tmp_path, backend="hls4ml")
    assert missing.result["vitis_hls"] == "not run"
    assert f"cd {names[-1]} && vitis-run" in str(missing)
    assert f"foreach network {{{' '.join(names)}}}" in (tmp_path / "build.tcl").read_text()
    assert not re.search(r"weights\[", (tmp_path / "meterpress_core.v").read_text())
    for name in names:
        assert f"set_top meterpress_{name}" in (tmp_path / name / "build_prj.tcl").read_text()
        (tmp_path / f"{name}.il").write_text(stand_in(model, name))
    stages = meterpress.verify(model, target="hls4ml", design=tmp_path)["stages"]
    assert f"{names[-1]} layer 2 outputs" in stages
    reads = "read_verilog meterpress_core.v meterpress_axi.v; read_rtlil *.il"
    compile_cxxrtl(reads, axi_top.NAME, AXI_MAIN, tmp_path)
    driver = load_driver(tmp_path)
    with VirtualMmio(tmp_path / "main") as mmio:
        driver.time = mmio
        link = driver.DmaLink(mmio, mmio.memory.allocate)
        assert driver.Encoder(link).self_test() == vectors
