"""The networks as the modules that Vitis HLS makes of the hls4ml projects."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.model import Model
from meterpress.rtl import streams
from meterpress.rtl.contents import main_networks


def hls_ports(network: str) -> dict[str, tuple[str, int]]:
    """The direction and width of each port that Vitis gives the top level."""
    ports = {"ap_clk": ("input", 1), "ap_rst_n": ("input", 1)}
    for name, bits, (ahead, back) in (
        ("inputs", 8, ("input", "output")),
        ("outputs", 32 if network == "classifier" else 8, ("output", "input")),
    ):
        widths = {"DATA": bits, "KEEP": bits // 8, "STRB": bits // 8, "LAST": 1, "VALID": 1}
        ports |= {f"{name}_T{part}": (ahead, width) for part, width in widths.items()}
        ports[f"{name}_TREADY"] = back, 1
    return ports


def black_boxes(networks: Sequence[str]) -> str:
    """Verilog that lets the rest be synthesized before Vitis has run."""
    return "".join(
        f"(* blackbox *) module meterpress_{name} ("
        + ", ".join(f"{way} [{bits - 1}:0] {port}" for port, (way, bits) in hls_ports(name).items())
        + ");\nendmodule\n"
        for name in networks
    )


class HlsNetworks(wiring.Component):
    """Takes the place of the layer engine and the softmax, with the same ports."""

    def __init__(self, model: Model) -> None:
        (self._name, first), *_ = main_networks(model).items()
        self._classifies = model.classifier is not None
        members = {
            "in0": In(streams.vector(first.input)),
            "out0": Out(streams.vector(first.output)),
        }
        if model.classifier:
            features = streams.vector(model.classifier.network.input)
            members |= {"in1": In(features), "results": Out(streams.RESULTS)}
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.out0.payload.data.eq(_add_network(m, self._name, self.in0, self.out0))
        if self._classifies:
            word = _add_network(m, "classifier", self.in1, self.results)
            result = self.results.payload
            m.d.comb += Cat(result.probability, result.label).eq(word[8:])
        return m


def _add_network(m: Module, name: str, inputs: Any, outputs: Any) -> Signal:
    """Returns the word that comes out."""
    ports = hls_ports(name)
    pins = {port: Signal(bits, name=f"{name}_{port}") for port, (_, bits) in ports.items()}
    m.submodules[name] = Instance(
        f"meterpress_{name}", *((way[0], port, pins[port]) for port, (way, _) in ports.items())
    )
    m.d.comb += [
        pins["ap_clk"].eq(ClockSignal()),
        pins["ap_rst_n"].eq(~ResetSignal()),
        pins["inputs_TDATA"].eq(inputs.payload.data),
        pins["inputs_TKEEP"].eq(1),
        pins["inputs_TSTRB"].eq(1),
        pins["inputs_TLAST"].eq(inputs.payload.last),
        pins["inputs_TVALID"].eq(inputs.valid),
        inputs.ready.eq(pins["inputs_TREADY"]),
        outputs.payload.last.eq(pins["outputs_TLAST"]),
        outputs.valid.eq(pins["outputs_TVALID"]),
        pins["outputs_TREADY"].eq(outputs.ready),
    ]
    return pins["outputs_TDATA"]
