"""The small arrangement of the core, in which every network runs on one layer engine."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib.wiring import connect, flipped

from meterpress.rtl import streams
from meterpress.rtl.contents import main_networks
from meterpress.rtl.core import Core
from meterpress.rtl.engine import PROBE, Engine
from meterpress.rtl.exact.encoder import ExactEncoder
from meterpress.rtl.exact.window import WindowBuffer
from meterpress.rtl.hls_networks import HlsNetworks
from meterpress.rtl.layout import Layout
from meterpress.rtl.sketch.normaliser import Normaliser
from meterpress.rtl.sketch.packer import Packer
from meterpress.rtl.sketch.softmax import Softmax


class SharedCore(Core):
    """Sketches and exact frames also share one window's memory.

    With `hls`, which needs ROM, the hls4ml projects' modules stand in for the layer engine and
    the softmax.
    """

    def __init__(self, layout: Layout, hls: bool = False) -> None:
        self._hls = hls
        super().__init__(layout)

    def _add_datapath(self, m: Module, gated: Any) -> None:
        model, store = self._model, self._store
        networks = list(main_networks(model).values())
        if store.contents.side_network and model.predictor:
            networks.append(model.predictor.network)
        front = gated((Normaliser if model.sketch else WindowBuffer)(model.grid.length, store))
        engine = gated(HlsNetworks(model) if self._hls else Engine(networks, store))
        m.submodules["normaliser" if model.sketch else "window"] = front
        m.submodules.engine = engine
        connect(m, flipped(self.reading), front.readings)
        packer = self._add_sketch(m, gated, front, engine) if model.sketch else None
        if model.predictor:
            exact = gated(ExactEncoder(model.predictor.spec, model.grid.length, store))
            m.submodules.exact = exact
            connect(m, flipped(self.mode), front.mode)
            connect(m, front.window, exact.window)
            connect(m, exact.features, getattr(engine, f"in{len(networks) - 1}"))
            connect(m, getattr(engine, f"out{len(networks) - 1}"), exact.outputs)
            m.d.comb += self.exact_size.eq(exact.size)
        if packer and store.contents.exact:
            # An exact frame waits for the sketch before it. No sketch starts while it is made.
            m.d.comb += [
                self.frame.valid.eq(Mux(packer.idle, exact.frame.valid, packer.frame.valid)),
                self.frame.payload.eq(Mux(packer.idle, exact.frame.payload, packer.frame.payload)),
                packer.frame.ready.eq(self.frame.ready),
                exact.frame.ready.eq(self.frame.ready & packer.idle),
            ]
        else:
            connect(m, (packer or exact).frame, flipped(self.frame))
        m.d.comb += self.probe.input_valid.eq(streams.moves(engine.in0))
        m.d.comb += self.probe.input.eq(engine.in0.payload.data)
        if not self._hls:
            m.d.comb += [getattr(self.probe, n).eq(getattr(engine.probe, n)) for n in PROBE.members]

    def _add_sketch(self, m: Module, gated: Any, normaliser: Any, engine: Any) -> Any:
        """Adds the packer and the softmax, and returns the packer."""
        model, store = self._model, self._store
        m.submodules.packer = packer = gated(Packer(model, store))
        connect(m, normaliser.shape, engine.in0)
        if not self._hls:
            m.d.comb += engine.section.eq(normaliser.header.payload.section)
        connect(m, normaliser.header, packer.header)
        connect(m, normaliser.mask, packer.mask)
        connect(m, engine.out0, packer.latents)
        if model.classifier is None:
            m.d.comb += packer.features.ready.eq(1)
        elif self._hls:
            connect(m, packer.features, engine.in1)
            connect(m, engine.results, flipped(self.result))
        else:
            m.submodules.softmax = softmax = gated(Softmax(len(model.classifier.classes), store))
            connect(m, packer.features, engine.in1)
            connect(m, engine.out1, softmax.logits)
            connect(m, softmax.results, flipped(self.result))
        return packer
