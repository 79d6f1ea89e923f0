"""A window's header, latents and mask to the bytes of its frame."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.sketch.header import (
    FORM_BITS,
    KIND_BITS,
    LONG_BITS,
    LONG_FORM,
    SHORT_BITS,
    mask_bytes,
    widest_total,
)
from meterpress.quant.model import MAGNITUDE_BITS, Model
from meterpress.rtl import streams
from meterpress.rtl.sketch.arithmetic import capped, is_short, short_form
from meterpress.rtl.store import Store
from meterpress.rtl.streams import moves


class Packer(wiring.Component):
    """Writes a frame at one bit per cycle, and takes about 3 more cycles per latent.

    `features` carries the classifier's inputs from the frame: the exponent, the total's width, and
    each latent as it was sent or filled.
    """

    def __init__(self, model: Model, store: Store) -> None:
        self._store, self._count = store, len(model.required_sketch.levels)
        self._section_bits = model.framing.section_bits
        latent = model.required_sketch.encoder.output
        super().__init__(
            {
                "header": In(streams.header(model.grid.length, self._section_bits)),
                "latents": In(streams.vector(latent)),
                "mask": In(streams.MASK),
                "idle": Out(1),
                "frame": Out(streams.BYTES),
                "features": Out(streams.stream_of(data=max(latent.bits, MAGNITUDE_BITS), last=1)),
            }
        )

    @staticmethod
    def cycles(model: Model) -> int:
        """The most that a window takes. A byte takes 9, and a latent with its own group 4."""
        length, latents = model.grid.length, len(model.required_sketch.levels)
        frame_bytes = model.framing.size + mask_bytes(length)
        return widest_total(length) + 9 * frame_bytes + 4 * latents + 10

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        store, header, frame, features = self._store, self.header.payload, self.frame, self.features

        # Bits go out highest first. `left` counts the sketch's remaining bits.
        left = Signal(len(store.setting("size")) + 3, reset_less=True)
        bit = Signal()
        put = Signal()
        closes = Signal()
        free = ~frame.valid
        with m.If(frame.ready):
            m.d.sync += frame.valid.eq(0)
        with m.If(put & free):
            m.d.sync += [frame.payload.data.eq(Cat(bit, frame.payload.data)), left.eq(left - 1)]
            m.d.sync += [frame.valid.eq(left[:3] == 1), frame.payload.last.eq(closes)]

        index = Signal(MAGNITUDE_BITS, reset_less=True)
        field_ends = free & (index == 0)
        with m.If(put & free):
            m.d.sync += index.eq(index - 1)
        total_bit = header.total.as_unsigned().bit_select(index, 1)
        total_bits = Signal(MAGNITUDE_BITS, reset_less=True)
        short = Signal(reset_less=True)
        gaps = Signal(reset_less=True)
        form, short_total = short_form(header.exponent, store)
        prefix = Cat(
            total_bits,
            header.exponent,
            header.negative,
            header.gain,
            Mux(short, form[:FORM_BITS], LONG_FORM),
            header.section[: self._section_bits],
            store.setting("tag"),
            header.gaps,
            Const(0, KIND_BITS - 1),
        )

        position = Signal(range(self._count + 1), reset_less=True)
        section = Signal.like(header.section, reset_less=True)
        entry = store.in_bank(section).read(m, "latents", position)
        number = Signal(8, reset_less=True)
        pending = Signal(4, reset_less=True)
        full = Signal(reset_less=True)
        ended = Signal(reset_less=True)
        fits = (left[4:] != 0) | (entry.width <= left[:4])
        latent = Signal.like(entry.top, name="latent", reset_less=True)
        m.d.comb += closes.eq(~gaps & (left == 1))

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.idle.eq(free)
                m.d.sync += [index.eq(len(header.total) - 1), left.eq(store.setting("size") << 3)]
                m.d.sync += [position.eq(0), number.eq(0), pending.eq(0), full.eq(0), ended.eq(0)]
                with m.If(self.header.valid):
                    m.next = "MEASURE"
            with m.State("MEASURE"):
                # Walk down the total to its highest bit that differs from the sign.
                m.d.sync += [index.eq(index - 1), total_bits.eq(index + 2), gaps.eq(header.gaps)]
                with m.If(total_bit != header.total[-1]):
                    m.next = "FORM"
                with m.Elif(index == 0):
                    m.d.sync += total_bits.eq(1)
                    m.next = "FORM"
            with m.State("FORM"):
                m.d.sync += index.eq(LONG_BITS + self._section_bits - 1)
                m.d.sync += section.eq(header.section)
                m.d.sync += short.eq(is_short(header.negative, total_bits, form, short_total))
                m.next = "PREFIX"
            with m.State("PREFIX"):
                m.d.comb += [put.eq(1), bit.eq(prefix.bit_select(index[:5], 1))]
                with m.If(field_ends | (free & short & (index == LONG_BITS - SHORT_BITS))):
                    m.d.sync += index.eq(Mux(short, short_total, total_bits) - 1)
                    m.next = "TOTAL"
            with m.State("TOTAL"):
                m.d.comb += [put.eq(1), bit.eq(total_bit)]
                with m.If(field_ends):
                    m.next = "EXPONENT"
            with m.State("EXPONENT"):
                m.d.comb += [features.valid.eq(1), features.payload.data.eq(header.exponent)]
                m.d.comb += self.header.ready.eq(features.ready)
                with m.If(features.ready):
                    m.next = "WIDTH"
            with m.State("WIDTH"):
                m.d.comb += [features.valid.eq(1), features.payload.data.eq(total_bits)]
                with m.If(features.ready):
                    m.next = "LATENT"
            with m.State("LATENT"):
                with m.If((pending != 0) & (ended | entry.opens | ~fits)):
                    m.d.sync += [index.eq(pending - 1), full.eq(~entry.opens)]
                    m.next = "GROUP"
                with m.Elif(ended):
                    m.next = "PAD"
                with m.Else():
                    m.d.comb += self.latents.ready.eq(1)
                    m.d.sync += full.eq(full | ~fits)
                    offered = capped(self.latents.payload.data, entry.top)
                    m.d.sync += latent.eq(Mux(full | ~fits, entry.fill, offered))
                    with m.If(self.latents.valid):
                        m.d.sync += ended.eq(self.latents.payload.last)
                        m.next = "APPEND"
            with m.State("APPEND"):
                m.d.comb += [features.valid.eq(1), features.payload.data.eq(latent)]
                m.d.comb += features.payload.last.eq(ended)
                with m.If(features.ready):
                    with m.If(~full):
                        # A latent of over 85 levels opens its group, so `number` is then 0.
                        m.d.sync += number.eq(number[:7] * (entry.top + 1)[:7] + latent)
                        m.d.sync += pending.eq(entry.width)
                    with m.If(~ended):
                        m.d.sync += position.eq(position + 1)
                    m.next = "FETCH"
            with m.State("FETCH"):
                m.next = "LATENT"
            with m.State("GROUP"):
                m.d.comb += [put.eq(1), bit.eq(number.bit_select(index[:3], 1))]
                with m.If(field_ends):
                    m.d.sync += [number.eq(0), pending.eq(0)]
                    m.next = "LATENT"
            with m.State("PAD"):
                m.d.comb += put.eq(left != 0)
                with m.If((left == 0) & gaps):
                    m.next = "MASK"
                with m.Elif(left == 0):
                    m.next = "IDLE"
            with m.State("MASK"):
                m.d.comb += [put.eq(self.mask.valid), self.mask.ready.eq(free)]
                m.d.comb += [bit.eq(self.mask.payload.missing), closes.eq(self.mask.payload.last)]
                with m.If(moves(self.mask) & self.mask.payload.last):
                    m.next = "ALIGN"
            with m.State("ALIGN"):
                m.d.comb += [put.eq(left[:3] != 0), closes.eq(1)]
                with m.If(left[:3] == 0):
                    m.next = "IDLE"
        return m
