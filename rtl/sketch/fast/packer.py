"""A window's header, latents and mask to the bytes of its frame, each at its own pace."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.codec.sketch.header import mask_bytes, smallest_sketch
from meterpress.quant.model import TAG_BITS, Model
from meterpress.rtl import streams
from meterpress.rtl.sketch.fast.bits import BitWriter, MaskWriter
from meterpress.rtl.sketch.fast.header import HEADER_CYCLES, HeaderWriter
from meterpress.rtl.sketch.fast.latents import LatentWriter
from meterpress.rtl.sketch.fast.pipeline import Pipeline, queued
from meterpress.rtl.store import Store
from meterpress.rtl.streams import no_reset


class FastPacker(wiring.Component):
    """Writes the header, the latents and the mask side by side, and joins their bytes.

    Without slowing, headers and masks may come `early` windows before their latents, and frames may
    be read `late` windows after them. `features` carries the classifier's inputs.
    """

    def __init__(self, model: Model, store: Store, early: int, late: int) -> None:
        self._model, self._store, self._early, self._late = model, store, early, late
        self._header = HeaderWriter(model.grid.length, model.framing.section_bits, store)
        self._latents = LatentWriter(model, store)
        super().__init__(
            {
                "header": self._header.signature.members["header"],
                "latents": self._latents.signature.members["latents"],
                "mask": In(streams.MASK),
                "frame": Out(streams.BYTES),
                "features": self._latents.signature.members["features"],
            }
        )

    @staticmethod
    def cycles(model: Model) -> int:
        """The most that a window takes."""
        latents, length = len(model.required_sketch.levels), model.grid.length
        return max(HEADER_CYCLES, latents + 2, length, Joiner.cycles(model))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        framing, length = self._model.framing, self._model.grid.length
        m.submodules.header_writer = header = self._header
        m.submodules.latent_writer = latents = self._latents
        m.submodules.mask_writer = mask = MaskWriter()
        m.submodules.header_bits = header_bits = BitWriter()
        m.submodules.latent_bits = latent_bits = BitWriter()
        m.submodules.joiner = joiner = Joiner(self._store)
        connect(m, flipped(self.header), header.header)
        connect(m, flipped(self.latents), latents.latents)
        connect(m, flipped(self.mask), mask.mask)
        connect(m, queued(m, "briefs", header.brief, self._early), latents.brief)
        connect(m, header.fields, header_bits.fields)
        connect(m, latents.fields, latent_bits.fields)
        connect(m, latents.features, flipped(self.features))

        longest_header, both = (
            smallest_sketch(length, framing.section_bits),
            self._early + self._late,
        )
        for name, writer, depth in (
            ("header", header_bits, both * (longest_header + 1)),
            ("latents", latent_bits, self._late * framing.size),
            ("mask", mask, both * mask_bytes(length)),
        ):
            connect(m, queued(m, f"{name}_bytes", writer.bytes, depth), getattr(joiner, name))
        connect(m, joiner.frame, flipped(self.frame))
        return m


class Joiner(wiring.Component):
    """Gives a byte of the frame each cycle, and pauses for one after the sketch.

    The last byte of `header` and the first of `latents` are the same byte of the frame. Either's
    last byte may lie just past the sketch, with nothing in it; the pause drops that.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        parts = {name: In(streams.BYTES) for name in ("header", "latents", "mask")}
        super().__init__({**parts, "frame": Out(streams.BYTES)})

    @staticmethod
    def cycles(model: Model) -> int:
        return model.framing.size + 1 + mask_bytes(model.grid.length)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        header, latents, mask, size = (
            self.header,
            self.latents,
            self.mask,
            self._store.setting("size"),
        )
        pipeline = Pipeline(m)
        in_header, latents_remain = Signal(init=1), Signal(init=1)
        in_latents = latents_remain & (~in_header | header.payload.last)
        opening, pausing, in_mask = Signal(init=1), Signal(), Signal()
        parts = (header, in_header), (latents, in_latents), (mask, in_mask)

        available, byte = Signal(init=1), 0
        step = pipeline.advance & available
        for port, wanted in parts:
            m.d.comb += port.ready.eq(step & wanted)
            byte |= Mux(wanted, port.payload.data, 0)
            with m.If(wanted & ~port.valid):
                m.d.comb += available.eq(0)

        count, gaps = Signal(len(size), init=1), no_reset("gaps")
        sketch_ends = count == size
        with m.If(step):
            m.d.sync += opening.eq(0)
            with m.If(opening):
                m.d.sync += gaps.eq(header.payload.data[TAG_BITS])
            with m.If(header.payload.last):
                m.d.sync += in_header.eq(0)
            with m.If(in_latents & latents.payload.last):
                m.d.sync += latents_remain.eq(0)
            with m.If(pausing | in_mask):
                m.d.sync += [count.eq(1), pausing.eq(0), in_mask.eq(1)]
                with m.If(Mux(in_mask, mask.payload.last, ~gaps)):
                    m.d.sync += [
                        in_mask.eq(0),
                        opening.eq(1),
                        in_header.eq(1),
                        latents_remain.eq(1),
                    ]
            with m.Else():
                m.d.sync += [count.eq(count + 1), pausing.eq(sketch_ends)]
        last = Mux(in_mask, mask.payload.last, sketch_ends & ~gaps)
        pipeline.give(self.frame, available & ~pausing, data=byte, last=last)
        return m
