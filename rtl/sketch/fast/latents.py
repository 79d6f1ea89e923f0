"""The encoder's outputs to the frame's groups of latents, and to the classifier's inputs."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.model import MAGNITUDE_BITS, Model
from meterpress.rtl import streams
from meterpress.rtl.sketch.arithmetic import capped
from meterpress.rtl.sketch.fast.bits import FIELDS
from meterpress.rtl.sketch.fast.header import briefs
from meterpress.rtl.sketch.fast.pipeline import Pipeline, Stage
from meterpress.rtl.store import Store
from meterpress.rtl.streams import moves, no_reset


class LatentWriter(wiring.Component):
    """Takes two cycles for a window's `brief`, and one for each latent.

    `fields` starts with as many zeros as the header has in its last byte. `features` carries the
    exponent, the total's width, and each latent as it was sent or filled.
    """

    def __init__(self, model: Model, store: Store) -> None:
        self._store, self._count = store, len(model.required_sketch.levels)
        latent = model.required_sketch.encoder.output
        super().__init__(
            {
                "brief": In(briefs(model.framing.section_bits)),
                "latents": In(streams.vector(latent)),
                "fields": Out(FIELDS),
                "features": Out(streams.stream_of(data=max(latent.bits, MAGNITUDE_BITS), last=1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pipeline = Pipeline(m)
        stage = self._take(m, pipeline)

        # A latent costs the bits that it adds to its group. It is sent if the room lasts.
        width = no_reset("width_so_far", stage.width.shape())
        with m.If(pipeline.advance & stage.valid):
            m.d.sync += width.eq(stage.width)
        cost = (stage.width - Mux(stage.opens, 0, width))[: len(width)]
        stage = stage.then(latent=capped(stage.output, stage.top), cost=cost)
        left = no_reset("left", signed(len(stage.room) + 1))
        sent = ~left[-1]
        with m.If(pipeline.advance & stage.valid):
            with m.If(~stage.is_latent):
                m.d.sync += left.eq(stage.room)
            with m.Elif(sent):
                m.d.sync += left.eq(left - stage.cost)
        stage = stage.then()
        feature = Mux(stage.is_latent, Mux(sent, stage.latent, stage.fill), stage.magnitude)
        pipeline.give(self.features, stage.valid, data=feature, last=stage.last)

        # Whatever is not sent counts as a group of no bits, and the header as a group of zeros.
        counts = stage.is_latent & sent
        joins = counts & ~stage.opens
        stage = stage.then(
            digit=Mux(counts, stage.latent, 0),
            # A latent of over 85 levels opens its group.
            radix=Mux(joins, stage.top + 1, 0)[:7],
            width=Mux(stage.is_latent, Mux(sent, stage.width, 0), (-left)[:3]),
            closes=stage.is_latent & ~joins,
        )
        self._group(m, pipeline, stage)
        return m

    def _take(self, m: Module, pipeline: Pipeline) -> Stage:
        """Two items for the brief and one for each latent, with the latter's row of the table."""
        brief, latents = self.brief.payload, self.latents.payload
        at_width, at_latents = Signal(), Signal()
        position = Signal(range(self._count))
        section = no_reset("section", brief.section.shape())
        m.d.comb += [
            self.brief.ready.eq(pipeline.advance & at_width),
            self.latents.ready.eq(pipeline.advance & at_latents),
        ]
        with m.If(pipeline.advance & self.brief.valid & ~at_latents):
            m.d.sync += [at_width.eq(~at_width), at_latents.eq(at_width), section.eq(brief.section)]
        with m.If(moves(self.latents)):
            m.d.sync += position.eq(position + 1)
            with m.If(latents.last):
                m.d.sync += [position.eq(0), at_latents.eq(0)]
        row = self._store.in_bank(section).read(m, "latents", position, pipeline.advance)
        stage = pipeline.start(
            Mux(at_latents, self.latents.valid, self.brief.valid),
            is_latent=at_latents,
            last=at_latents & latents.last,
            output=latents.data,
            magnitude=Mux(at_width, brief.total_bits, brief.exponent),
            room=brief.room,
        )
        return stage.then().then(top=row.top, fill=row.fill, opens=row.opens, width=row.width)

    def _group(self, m: Module, pipeline: Pipeline, stage: Stage) -> None:
        """A group leaves when the next one opens, or else in the cycle after the last latent."""
        number, width = no_reset("number", 8), no_reset("group_width", 4)
        with m.If(pipeline.advance & stage.valid):
            m.d.sync += [number.eq(number[:7] * stage.radix + stage.digit), width.eq(stage.width)]
        after = stage.then()
        last = after.valid & after.last
        leaves = last | stage.valid & stage.closes
        pipeline.give(self.fields, leaves, value=number, width=width, last=last)
