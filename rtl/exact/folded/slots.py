"""Gives each slot of a window what a predictor knows of it without looking far back."""

from typing import Any

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.spec import COMPARED, FEATURE, MOST_COUNTED
from meterpress.rtl.exact.arithmetic import is_symbol
from meterpress.rtl.exact.ports import SYMBOL, TRAILER, WORDS
from meterpress.rtl.streams import moves, no_reset

# The cycles that a window's first slot takes: its three words before, its own, and one to leave.
LEAST_PERIOD = TRAILER + 2
_POSITION_BITS = 16
# A slot's own symbol, as it is remembered.
ENTRY = data.StructLayout({"symbol": SYMBOL, "known": 1})


class Slots(wiring.Component):
    """Takes a window's lowest symbol, coarseness and reach, and then its `length` symbols.

    A slot's `latest` has t[1] to t[3] of docs/frames.md, of which the first is `last`. `octave` is
    bits(n) - 1 for the window's nth present reading. `window` counts the windows, and wraps. A slot
    takes 2 cycles, and a window 3 more.
    """

    def __init__(self, length: int, window_bits: int) -> None:
        self._length = length
        slot = {
            "own": ENTRY,
            "place": data.StructLayout({"slot": range(length), "window": window_bits}),
            "latest": data.ArrayLayout(SYMBOL, COMPARED),
            "octave": range(length.bit_length()),
            "negative": 1,
            **dict.fromkeys(("position", "fresh", "coarseness", "reach"), FEATURE.bits),
        }
        slots = stream.Signature(data.StructLayout(slot))
        super().__init__({"symbols": In(WORDS), "slots": Out(slots)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, slot = self.symbols.payload, self.slots.payload
        awaited = Signal(TRAILER + 1, init=1)
        own, last = no_reset("own", SYMBOL), no_reset("last", SYMBOL)
        known, count = no_reset("known"), no_reset("count", range(self._length + 1))
        number, window = no_reset("number", range(self._length)), Signal.like(slot.place.window)
        position, fresh = no_reset("position", _POSITION_BITS), no_reset("fresh", 4)
        earlier = [no_reset(f"earlier{age}", SYMBOL) for age in range(1, COMPARED + 1)]
        were_known = no_reset("were_known", COMPARED)
        final = no_reset("final")
        m.d.sync += final.eq(number == self._length - 1)

        m.d.comb += self.symbols.ready.eq(~self.slots.valid)
        with m.If(moves(self.symbols) & ~awaited[-1]):
            m.d.sync += awaited.eq(awaited << 1)
        with m.If(moves(self.symbols) & awaited[-1]):
            m.d.sync += self.slots.valid.eq(1)
        with m.If(~self.slots.valid):
            m.d.sync += [own.eq(word), known.eq(is_symbol(word))]
        heading = {"negative": word[-1], "coarseness": word, "reach": word}
        for place, (name, value) in enumerate(heading.items()):
            kept = no_reset(name, len(slot[name]))
            m.d.comb += slot[name].eq(kept)
            with m.If(awaited[place]):
                m.d.sync += kept.eq(value)

        with m.If(moves(self.slots)):
            m.d.sync += [
                self.slots.valid.eq(0),
                number.eq(number + 1),
                position.eq(position + (1 << _POSITION_BITS) // self._length),
                fresh.eq(Mux(known, fresh + (fresh != MOST_COUNTED), 0)),
                were_known.eq(were_known << 1 | known),
                *(older.eq(newer) for older, newer in zip(earlier, [own, *earlier], strict=False)),
            ]
            with m.If(known):
                m.d.sync += [last.eq(own), count.eq(count + 1)]
            with m.If(final):
                m.d.sync += [awaited.eq(1), window.eq(window + 1)]
        with m.If(awaited[0]):
            m.d.sync += [each.eq(0) for each in (number, position, fresh, were_known, last)]
            m.d.sync += count.eq(1)

        m.d.comb += [
            slot.own.symbol.eq(own),
            slot.own.known.eq(known),
            slot.place.slot.eq(number),
            slot.place.window.eq(window),
            slot.latest[0].eq(last),
            *(slot.latest[n].eq(Mux(were_known[n], earlier[n], last)) for n in range(1, COMPARED)),
            slot.octave.eq(_octave(count)),
            slot.position.eq(position[-FEATURE.bits :]),
            slot.fresh.eq(fresh << 4),
        ]
        return m


def _octave(count: Value) -> Value:
    """The place of the top 1."""
    octave: Value = Const(0)
    for place in range(1, len(count)):
        octave = Mux(count[place], place, octave)
    return octave
