"""The top level: raw readings in, frame bytes and class out."""

from typing import Any

from amaranth import Module, Mux, ResetInserter, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.quant.model import Model
from meterpress.rtl import streams
from meterpress.rtl.contents import Options, core_contents
from meterpress.rtl.engine import PROBE, Engine
from meterpress.rtl.exact.encoder import ExactEncoder
from meterpress.rtl.sketch.hls_networks import HlsNetworks
from meterpress.rtl.sketch.normaliser import Normaliser
from meterpress.rtl.sketch.packer import Packer
from meterpress.rtl.sketch.softmax import Softmax
from meterpress.rtl.store import Loader, Store

NAME = "meterpress_core"

# Every core has these ports. Without a classifier `result` is never valid; ROM ignores `image`.
PORTS = wiring.Signature(
    {
        "reading": In(streams.READINGS),
        "frame": Out(streams.BYTES),
        "result": Out(streams.RESULTS),
        "image": In(streams.IMAGE),
        "loaded": Out(1),
        "model_id": Out(32),
        "build_id": Out(32),
        "probe": Out(
            wiring.Signature({"input_valid": Out(1), "input": Out(signed(32)), **PROBE.members})
        ),
    }
)
EXACT_PORTS = wiring.Signature({**PORTS.members, "mode": In(streams.MODE), "exact_size": Out(16)})


def ports(exact: bool) -> wiring.Signature:
    return EXACT_PORTS if exact else PORTS


def makes_exact_frames(verilog: str) -> bool:
    """Of a core's source."""
    return "exact_size" in verilog


class Core(wiring.Component):
    """Normaliser, layer engine, frame packer and softmax. docs/hardware.md describes the ports.

    While `loaded` is low, the datapath is held in reset and takes no readings. With `hls`, which
    needs ROM, the hls4ml projects' modules stand in for the layer engine and the softmax.
    """

    def __init__(self, model: Model, options: Options, hls: bool = False) -> None:
        self._hls = hls
        self._model, self._store = model, Store(core_contents(model, options))
        super().__init__(ports(self._store.contents.predicts))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        store = self._store
        m.d.comb += [
            self.model_id.eq(store.setting("model_id")),
            self.build_id.eq(store.contents.build_id),
        ]
        if store.rom:
            m.d.comb += [self.loaded.eq(1), self.image.ready.eq(1)]
            self._datapath(m, lambda part: part)
        else:
            m.submodules.loader = loader = Loader(store)
            connect(m, flipped(self.image), loader.image)
            m.d.comb += self.loaded.eq(loader.loaded)
            self._datapath(m, ResetInserter(~loader.loaded))
        return m

    def _datapath(self, m: Module, held: Any) -> None:
        model, store = self._model, self._store
        m.submodules.normaliser = normaliser = held(Normaliser(model.grid.length, store))
        networks = list(model.networks.values())
        if store.contents.predicts and model.predictor:
            networks.append(model.predictor.network)
        m.submodules.engine = engine = held(
            HlsNetworks(model) if self._hls else Engine(networks, store)
        )
        m.submodules.packer = packer = held(Packer(model, store))
        connect(m, flipped(self.reading), normaliser.readings)
        connect(m, normaliser.shape, engine.in0)
        if not self._hls:
            m.d.comb += engine.section.eq(normaliser.header.payload.section)
        connect(m, normaliser.header, packer.header)
        connect(m, normaliser.mask, packer.mask)
        connect(m, engine.out0, packer.latents)
        if store.contents.predicts:
            m.submodules.exact = exact = held(ExactEncoder(model.grid.length, store))
            connect(m, flipped(self.mode), normaliser.mode)
            connect(m, normaliser.window, exact.window)
            connect(m, exact.features, getattr(engine, f"in{len(networks) - 1}"))
            connect(m, getattr(engine, f"out{len(networks) - 1}"), exact.outputs)
            # An exact frame waits for the sketch before it. No sketch starts while it is made.
            m.d.comb += [
                self.frame.valid.eq(Mux(packer.idle, exact.frame.valid, packer.frame.valid)),
                self.frame.payload.eq(Mux(packer.idle, exact.frame.payload, packer.frame.payload)),
                packer.frame.ready.eq(self.frame.ready),
                exact.frame.ready.eq(self.frame.ready & packer.idle),
                self.exact_size.eq(exact.size),
            ]
        else:
            connect(m, packer.frame, flipped(self.frame))
        if model.classifier is None:
            m.d.comb += packer.features.ready.eq(1)
        elif self._hls:
            connect(m, packer.features, engine.in1)
            connect(m, engine.results, flipped(self.result))
        else:
            m.submodules.softmax = softmax = held(Softmax(len(model.classifier.classes), store))
            connect(m, packer.features, engine.in1)
            connect(m, engine.out1, softmax.logits)
            connect(m, softmax.results, flipped(self.result))
        m.d.comb += [
            self.probe.input_valid.eq(streams.moves(normaliser.shape)),
            self.probe.input.eq(normaliser.shape.payload.data),
        ]
        for name in () if self._hls else PROBE.members:
            m.d.comb += getattr(self.probe, name).eq(getattr(engine.probe, name))
