"""A sketch's header as fields, and what it leaves for the latents."""

from itertools import pairwise
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.sketch.header import (
    FORM_BITS,
    KIND_BITS,
    LARGEST_SKETCH,
    LONG_BITS,
    LONG_FORM,
    SHORT_BITS,
)
from meterpress.quant.model import MAGNITUDE_BITS
from meterpress.rtl import streams
from meterpress.rtl.sketch.arithmetic import is_short, short_form
from meterpress.rtl.sketch.fast.bits import FIELDS
from meterpress.rtl.sketch.fast.pipeline import Pipeline
from meterpress.rtl.store import Store
from meterpress.rtl.streams import no_reset, register

# Either form's total fits these bytes.
_TOTAL_BYTES = 6
# The registers between a header and its room.
_SETTLING = 6
HEADER_CYCLES = _SETTLING + 6 + _TOTAL_BYTES


def briefs(section_bits: int) -> Any:
    """What the latents need of a header. `room` is the bits that are left for them."""
    magnitudes = {"exponent": MAGNITUDE_BITS, "total_bits": MAGNITUDE_BITS}
    room = range(8 * LARGEST_SKETCH)
    return streams.stream_of(**magnitudes, room=room, section=max(section_bits, 1))


class HeaderWriter(wiring.Component):
    """Gives a header's `brief` and then its `fields`, in at most HEADER_CYCLES."""

    def __init__(self, length: int, section_bits: int, store: Store) -> None:
        self._section_bits, self._store = section_bits, store
        super().__init__(
            {
                "header": In(streams.header(length, section_bits)),
                "brief": Out(briefs(section_bits)),
                "fields": Out(FIELDS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        header, brief, store = self.header.payload, self.brief.payload, self._store

        # The header holds still until its last field, so these registers settle without a stall.
        total_bits = _signed_bits(m, header.total)
        form, short_bits = short_form(header.exponent, store)
        form, short_bits = register(m, form, "form"), register(m, short_bits, "short_bits")
        short = register(m, is_short(header.negative, total_bits, form, short_bits), "short")
        width = register(m, Mux(short, short_bits, total_bits), "width")
        before_total = Mux(short, SHORT_BITS, LONG_BITS) + self._section_bits
        after_prefix = register(m, (store.setting("size") << 3) - before_total, "after_prefix")
        m.d.comb += [
            brief.exponent.eq(header.exponent),
            brief.total_bits.eq(total_bits),
            brief.room.eq(register(m, after_prefix - width, "room")),
            brief.section.eq(header.section),
        ]

        pipeline = Pipeline(m)
        valid, last = Signal(), Signal()
        value, bits = Signal(8), Signal(4)
        pipeline.give(self.fields, valid, value=value, width=bits, last=last)
        prefix = {
            "KIND": Cat(store.setting("tag"), header.gaps, Const(0, KIND_BITS - 1)),
            "SECTION": header.section[: self._section_bits],
            "FORM": Cat(header.gain, Mux(short, form[:FORM_BITS], LONG_FORM)),
            "EXPONENT": Cat(header.exponent, header.negative),
            "WIDTH": total_bits,
        }
        states = [name for name, field in prefix.items() if len(field)] + ["TOTAL"]
        waited = Signal(_SETTLING - 1)
        index, byte_bits = no_reset("index", range(_TOTAL_BYTES)), no_reset("byte_bits", 4)
        total = Signal(8 * _TOTAL_BYTES)
        m.d.comb += total.eq(header.total)
        with m.FSM():
            with m.State("SETTLE"):
                m.d.sync += waited.eq(Cat(self.header.valid, waited))
                with m.If(waited[-1]):
                    m.next = "BRIEF"
            with m.State("BRIEF"):
                m.d.comb += self.brief.valid.eq(1)
                m.d.sync += [waited.eq(0), index.eq(width[3:]), byte_bits.eq(width[:3])]
                with m.If(self.brief.ready):
                    m.next = states[0]
            for state, following in pairwise(states):
                with m.State(state):
                    m.d.comb += [valid.eq(1), value.eq(prefix[state]), bits.eq(len(prefix[state]))]
                    with m.If(pipeline.advance):
                        m.next = following
                        with m.If(short & (state == "FORM")):
                            m.next = "TOTAL"
            with m.State("TOTAL"):
                # The odd bits come first, and whole bytes after them.
                wanted = Cat(byte_bits > bit for bit in range(8))
                m.d.comb += [valid.eq(1), value.eq(total.word_select(index, 8) & wanted)]
                m.d.comb += [bits.eq(byte_bits), last.eq(index == 0)]
                with m.If(pipeline.advance):
                    m.d.sync += [index.eq(index - 1), byte_bits.eq(8)]
                    with m.If(last):
                        m.d.comb += self.header.ready.eq(1)
                        m.next = "SETTLE"
        return m


def _signed_bits(m: Module, total: Value) -> Signal:
    """The fewest bits that hold `total` in two's complement, once it has been still 3 cycles."""
    sign = total[-1]
    # The sign takes one bit more than the others, and the lowest bit here stands in for it.
    digits = Cat(~sign, total[:-1], sign.replicate(-len(total) % 8))
    differs = digits ^ sign.replicate(len(digits))
    bytes_differ = Cat(differs[first : first + 8].any() for first in range(0, len(digits), 8))
    byte = register(m, _highest(m, bytes_differ), "highest_byte")
    leading = register(m, digits.word_select(byte, 8), "leading")
    bit = _highest(m, leading ^ sign.replicate(8))
    return register(m, (Cat(bit, byte) + 1)[:MAGNITUDE_BITS], "total_bits")


def _highest(m: Module, bits: Value) -> Signal:
    """The place of the highest bit that is set."""
    highest = Signal(range(len(bits)))
    for place in range(1, len(bits)):
        with m.If(bits[place]):
            m.d.comb += highest.eq(place)
    return highest
