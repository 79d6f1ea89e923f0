"""The range coder, with a serial divider and multiplier."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.exact.range_coder import FLAG_ODDS, RANGE_BITS
from meterpress.rtl.exact.arithmetic import multiply_step
from meterpress.rtl.exact.ports import CODED, COUNT_BITS, COUNTS, TOKENS, Token
from meterpress.rtl.streams import Presets, no_reset

_TOTAL, _BELOW, _COUNT = range(3)


class RangeCoder(wiring.Component):
    """Takes 5 cycles for a bit. A flag or a symbol takes 90, and one more for each bit it costs.

    After `Token.END` it gives the last bytes, and starts another frame.
    """

    def __init__(self) -> None:
        super().__init__({"tokens": In(TOKENS), "counts": In(COUNTS), "coded": Out(CODED)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset, coded = Presets(m), self.coded
        token: Any = Signal(self.tokens.payload.shape(), reset_less=True)
        low, product = no_reset("low", RANGE_BITS), no_reset("product", RANGE_BITS)
        # The range, which a division turns into the unit.
        interval = no_reset("interval", RANGE_BITS)
        word, part = no_reset("word", COUNT_BITS), no_reset("part", 2)
        # Held inverted, so that a plain adder subtracts.
        not_remainder = no_reset("not_remainder", COUNT_BITS)
        steps = no_reset("steps", range(RANGE_BITS))
        # The last `shifts` bits that left `low`, under any carry into the bytes before them.
        top, shifts, carry = no_reset("top", 9), no_reset("shifts", 4), no_reset("carry")
        needs_two = no_reset("needs_two")

        adding, shifting = Signal(), Signal()
        grown, total = multiply_step(product, adding, interval), low + product
        ending, aligned = token.kind == Token.END, low[:-1] == 0
        flag_words = FLAG_ODDS, Mux(token.bit, FLAG_ODDS - 1, 0), Mux(token.bit, 1, FLAG_ODDS - 1)
        flag_word = Mux(part[1], flag_words[2], Mux(part[0], flag_words[1], flag_words[0]))
        m.d.comb += coded.payload.eq(Cat(top, ending & ~needs_two))
        m.d.sync += [top.eq(top + carry), carry.eq(0), steps.eq(steps - 1)]

        with m.FSM():
            with m.State("START"):
                preset(low)
                preset(top)
                preset(interval, 1 << RANGE_BITS - 1)
                # The top bit of the first `low` is no part of the frame.
                m.d.sync += shifts.eq(-1)
                m.next = "IDLE"
            with m.State("IDLE"):
                preset(product)
                preset(not_remainder, -1)
                m.d.comb += self.tokens.ready.eq(1)
                m.d.sync += [token.eq(self.tokens.payload), part.eq(_TOTAL)]
                with m.If(self.tokens.valid):
                    m.next = "FETCH"
                    with m.If(self.tokens.payload.kind == Token.BIT):
                        m.d.sync += interval[0].eq(0)
                        m.next = "HALVE"
                    with m.If(self.tokens.payload.kind == Token.END):
                        m.next = "COPY"
            with m.State("HALVE"):
                # Half the range, shifted back up, is the range without its low bit.
                m.d.comb += [adding.eq(token.bit), shifting.eq(1)]
                m.d.sync += product.eq(grown)
                m.next = "ADD"
            with m.State("FETCH"):
                is_flag = token.kind == Token.FLAG
                preset(product)
                m.d.comb += self.counts.ready.eq(~is_flag)
                m.d.sync += word.eq(Mux(is_flag, flag_word, self.counts.payload))
                m.d.sync += steps.eq(Mux(part == _TOTAL, RANGE_BITS - 1, COUNT_BITS - 1))
                with m.If(is_flag | self.counts.valid):
                    m.next = "MULTIPLY"
                    with m.If(part == _TOTAL):
                        m.next = "DIVIDE"
            with m.State("DIVIDE"):
                doubled = Cat(~interval[-1], not_remainder)
                trial = doubled + word
                short = trial[len(doubled)]
                m.d.sync += not_remainder.eq(Mux(short, doubled, trial))
                m.d.sync += [interval.eq(Cat(~short, interval)), part.eq(_BELOW)]
                with m.If(steps == 0):
                    m.next = "FETCH"
            with m.State("MULTIPLY"):
                m.d.comb += adding.eq(word[-1])
                m.d.sync += [product.eq(grown), word.eq(word << 1)]
                with m.If((steps == 0) & (part == _BELOW)):
                    m.next = "ADD"
                with m.Elif(steps == 0):
                    m.next = "NARROW"
            with m.State("ADD"):
                m.d.sync += [low.eq(total), carry.eq(total[-1]), part.eq(_COUNT)]
                m.next = "FETCH"
                with m.If(token.kind == Token.BIT):
                    m.next = "CARRY"
            with m.State("CARRY"):
                m.next = "SHIFT"
                with m.If(ending):
                    m.next = "EMIT"
            with m.State("NARROW"):
                m.d.sync += interval.eq(product)
                m.next = "SHIFT"
            with m.State("SHIFT"):
                with m.If((shifts == 8) & ending & ~needs_two):
                    # The last byte is rounded up.
                    m.d.sync += carry.eq(~aligned | low[-1])
                    m.next = "CARRY"
                with m.Elif(shifts == 8):
                    m.next = "EMIT"
                with m.Elif(interval[-1] & ~ending):
                    m.next = "IDLE"
                with m.Else():
                    m.d.comb += shifting.eq(1)
                    m.d.sync += interval.eq(interval << 1)
            with m.State("EMIT"):
                m.d.comb += coded.valid.eq(1)
                with m.If(coded.ready):
                    preset(top)
                    m.d.sync += [shifts.eq(0), needs_two.eq(0)]
                    m.next = "SHIFT"
                    with m.If(coded.payload.last):
                        m.next = "START"
            with m.State("COPY"):
                m.d.comb += adding.eq(1)
                m.d.sync += product.eq(grown)
                m.next = "ENDING"
            with m.State("ENDING"):
                # One byte ends the frame, unless it has only one bit to spare and that is too few.
                reaches = (total ^ low ^ product)[RANGE_BITS - 1]
                m.d.sync += needs_two.eq((shifts == 7) & ~aligned & ~reaches)
                m.next = "SHIFT"
        with m.If(shifting):
            m.d.sync += [Cat(low, top).eq(Cat(0, low, top)), shifts.eq(shifts + 1)]
        preset.apply()
        return m
