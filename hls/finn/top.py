"""The top level that joins FINN's layers, in place of the block design that Vivado would stitch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import ClockSignal, Instance, Module, Mux, ResetSignal, Signal
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.layers import Network
from meterpress.rtl.streams import moves, shape_of, stream_of


@dataclass(frozen=True)
class _Link:
    """An AXI stream with `bits` bits of data, which FINN pads to whole bytes."""

    bits: int
    port: Any

    @classmethod
    def of(cls, bits: int, name: str) -> _Link:
        return cls(bits, stream.Signature(-(-bits // 8) * 8).create(path=(name,)))

    def pins(self, prefix: str, *, driven: bool) -> list[tuple[str, str, Any]]:
        ahead, back = "oi" if driven else "io"
        names = ("DATA", "VALID", "READY") if prefix[-1] == "T" else ("data", "valid", "ready")
        signals = self.port.payload, self.port.valid, self.port.ready
        return list(zip((ahead, ahead, back), (prefix + n for n in names), signals, strict=True))


class Top(wiring.Component):
    """One value per beat, in and out. On the `last` beat, `label` is the outputs' argmax.

    `layers` are the entries of layers.json, which worker.py writes.
    """

    def __init__(self, network: Network, layers: Sequence[dict[str, Any]], labels: bool) -> None:
        self._network, self._layers, self._labels = network, layers, labels
        outputs = stream_of(data=8, last=1, label=8)
        super().__init__({"inputs": In(stream_of(data=8)), "outputs": Out(outputs)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        link = _Link(self._network.input.bits, stream.Signature(8).create(path=("first",)))
        m.d.comb += [
            link.port.payload.eq(self.inputs.payload.data),
            link.port.valid.eq(self.inputs.valid),
            self.inputs.ready.eq(link.port.ready),
        ]
        slowest = max(layer["cycles"] for layer in self._layers)
        for layer in self._layers:
            resized = _resized(m, link, layer["input_bits"], layer["name"])
            if layer["weight_bits"] and (resized is not link or layer is not self._layers[0]):
                resized = _queued(m, resized, layer, slowest)
            link = _add_layer(m, layer, resized)
        last = _resized(m, link, self._network.output.bits, "outputs").port

        value = Signal(shape_of(self._network.output))
        place = Signal(range(max(self._network.sizes[-1], 2)))
        result = self.outputs.payload
        m.d.comb += [
            value.eq(last.payload),
            result.data.eq(value),
            result.last.eq(place == self._network.sizes[-1] - 1),
            self.outputs.valid.eq(last.valid),
            last.ready.eq(self.outputs.ready),
        ]
        with m.If(moves(self.outputs)):
            m.d.sync += place.eq(Mux(result.last, 0, place + 1))
        if self._labels:
            largest, label = Signal.like(value), Signal.like(place)
            leads = (place == 0) | (value > largest)
            m.d.comb += result.label.eq(Mux(leads, place, label))
            with m.If(moves(self.outputs) & leads):
                m.d.sync += [largest.eq(value), label.eq(place)]
        return m


def _instance(m: Module, module: str, name: str, *pins: tuple[str, str, Any]) -> None:
    m.submodules[name] = Instance(module, *pins, i_ap_clk=ClockSignal(), i_ap_rst_n=~ResetSignal())


def _resized(m: Module, link: _Link, bits: int, name: str) -> _Link:
    if link.bits == bits:
        return link
    resized = _Link.of(bits, f"{name}_resized")
    _instance(
        *(m, "dwc_axi", f"{name}_resizer", ("p", "IBITS", link.bits), ("p", "OBITS", bits)),
        *link.pins("s_axis_t", driven=False),
        *resized.pins("m_axis_t", driven=True),
    )
    return resized


def _queued(m: Module, link: _Link, layer: dict[str, Any], slowest: int) -> _Link:
    """Adds a FIFO for the inputs that arrive while a layer is busy and its own buffer is full."""
    beats = layer["input_beats"]
    depth = -(-beats * layer["cycles"] // slowest) - ((1 << (beats - 1).bit_length()) - beats)
    if depth <= 0:
        return link
    queued, name = _Link.of(link.bits, f"{layer['name']}_queued"), f"{layer['name']}_queue"
    m.submodules[name] = queue = fifo.SyncFIFO(width=len(link.port.payload), depth=depth)
    wiring.connect(m, link.port, queue.w_stream)
    wiring.connect(m, queue.r_stream, wiring.flipped(queued.port))
    return queued


def _add_layer(m: Module, layer: dict[str, Any], inputs: _Link) -> _Link:
    name = layer["name"]
    outputs = _Link.of(layer["output_bits"], f"{name}_outputs")
    pins = [*inputs.pins("in0_V_T", driven=False), *outputs.pins("out0_V_T", driven=True)]
    # The ports that would rewrite weights and thresholds stay idle.
    idle = [("i", f"s_axilite_{each}VALID", 0) for each in ("AW", "W", "AR")]
    if layer["weight_bits"]:
        weights = _Link.of(layer["weight_bits"], f"{name}_weights")
        memory = *idle, ("i", "s_axis_0_tvalid", 0), *weights.pins("m_axis_0_t", driven=True)
        _instance(m, f"{name}_memstream_wrapper", f"{name}_memory", *memory)
        pins += weights.pins("in1_V_T", driven=False)
    else:
        pins += [*idle, ("i", "in1_V_TVALID", 0)]
    _instance(m, name, f"{name}_layer", *pins)
    return outputs
