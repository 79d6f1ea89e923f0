"""The streamed core's sketch path: readings in, a frame and its class out."""

from typing import Any

from amaranth import Cat, Module, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.codec.sketch.header import mask_bytes
from meterpress.quant.model import Model
from meterpress.rtl import streams
from meterpress.rtl.dataflow.network import Dataflow
from meterpress.rtl.ports import PROBE_BITS, layer_probes
from meterpress.rtl.sketch.fast.normaliser import FastNormaliser
from meterpress.rtl.sketch.fast.packer import FastPacker
from meterpress.rtl.sketch.fast.pipeline import queued
from meterpress.rtl.sketch.fast.softmax import FastSoftmax
from meterpress.rtl.sketch.normaliser import Normaliser
from meterpress.rtl.sketch.packer import Packer
from meterpress.rtl.sketch.plan import SketchPlan, least_cycles, plan_sketch
from meterpress.rtl.sketch.softmax import Softmax
from meterpress.rtl.store import Store

__all__ = ["SketchPath", "SketchPlan", "least_cycles", "plan_sketch"]


class SketchPath(wiring.Component):
    """Takes a window every `plan.cycles` cycles. One that is all missing gives nothing.

    `frame` and `result` stall independently. The rate holds for a reader that takes a window's
    frame, then its results, and only then the next frame.
    """

    def __init__(self, model: Model, plan: SketchPlan, store: Store) -> None:
        self._model, self._plan, self._store = model, plan, store
        inputs = {"input_valid": Out(1), "input": Out(signed(PROBE_BITS))}
        super().__init__(
            {
                "readings": In(streams.READINGS),
                "frame": Out(streams.BYTES),
                "result": Out(streams.RESULTS),
                "probe": Out(wiring.Signature({**inputs, **layer_probes(plan.probes).members})),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        model, plan, store = self._model, self._plan, self._store
        normaliser: Any
        if "normaliser" in plan.serial:
            normaliser = Normaliser(model.grid.length, store, lends=False)
            section = normaliser.header.payload.section
        else:
            normaliser = FastNormaliser(model.grid.length, store)
            section = normaliser.section
        m.submodules.normaliser = normaliser
        m.submodules.encoder = encoder = Dataflow(plan.encoder, store)
        connect(m, flipped(self.readings), normaliser.readings)
        connect(m, normaliser.shape, encoder.inputs)
        m.d.comb += encoder.section.eq(section)
        features = self._add_packer(m, normaliser.header, encoder.outputs, normaliser.mask)

        networks = [encoder]
        if model.classifier and plan.classifier:
            kind = Softmax if "softmax" in plan.serial else FastSoftmax
            m.submodules.classifier = classifier = Dataflow(plan.classifier, store)
            m.submodules.softmax = softmax = kind(len(model.classifier.classes), store)
            connect(m, features, classifier.inputs)
            connect(m, classifier.outputs, softmax.logits)
            connect(m, softmax.results, flipped(self.result))
            networks.append(classifier)
        else:
            m.d.comb += features.ready.eq(1)

        m.d.comb += self.probe.input_valid.eq(streams.moves(encoder.inputs))
        m.d.comb += self.probe.input.eq(encoder.inputs.payload.data)
        for name in layer_probes(plan.probes).members:
            lanes = Cat(getattr(each.probe, name) for each in networks)
            m.d.comb += getattr(self.probe, name).eq(lanes)
        return m

    def _add_packer(self, m: Module, header: Any, latents: Any, mask: Any) -> Any:
        """Packs the frames, and returns the stream of the classifier's inputs."""
        model, plan, length = self._model, self._plan, self._model.grid.length
        packer: Any
        if "packer" in plan.serial:
            # It works on one part of a frame at a time, so the others wait in queues.
            packer = Packer(model, self._store)
            header = queued(m, "headers", header, plan.early)
            latents = queued(m, "latents", latents, len(model.required_sketch.levels))
            mask = queued(m, "masks", mask, (plan.early + 1) * length)
            frame_bytes = model.framing.size + mask_bytes(length)
            frame = queued(m, "frames", packer.frame, plan.late * frame_bytes)
        else:
            packer = FastPacker(model, self._store, plan.early, plan.late)
            frame = packer.frame
        m.submodules.packer = packer
        connect(m, header, packer.header)
        connect(m, latents, packer.latents)
        connect(m, mask, packer.mask)
        connect(m, frame, flipped(self.frame))
        return packer.features
