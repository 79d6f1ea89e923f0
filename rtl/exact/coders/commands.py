"""Merges a frame's tokens with its symbols' counts, as the words that a coder takes."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.codec.exact.range_coder import FLAG_ODDS, RANGE_BITS
from meterpress.rtl.exact.ports import COUNT_BITS, INTERVALS, TOKENS, Token
from meterpress.rtl.streams import no_reset, stream_of

# A bit is one word, and so is a frame's end. A symbol or a flag is three words of the kind
# `SYMBOL`: the total, shifted up to fill the word; the counts below it; and its own. `shift` is how
# far the total was shifted.
COMMANDS = stream_of(word=COUNT_BITS, shift=range(COUNT_BITS), kind=Token)
# The bits of the range over a total that was not shifted.
FEWEST_STEPS = RANGE_BITS - COUNT_BITS + 1
_FLAG_SHIFT = COUNT_BITS - FLAG_ODDS.bit_length()


class Commands(wiring.Component):
    """A bit takes 2 cycles. A symbol takes 4, and one more for each shift of its total."""

    def __init__(self) -> None:
        super().__init__({"tokens": In(TOKENS), "counts": In(INTERVALS), "commands": Out(COMMANDS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        tokens, commands, command = self.tokens, self.commands, self.commands.payload
        held: Any = no_reset("held", self.counts.payload.shape())
        token: Any = no_reset("token", tokens.payload.shape())
        shift = no_reset("shift", command.shift.shape())
        m.d.comb += [command.shift.eq(shift), command.kind.eq(Token.SYMBOL)]

        def give(word: Any, then: str) -> None:
            m.d.comb += [commands.valid.eq(1), command.word.eq(word)]
            with m.If(commands.ready):
                m.next = then

        with m.FSM():
            with m.State("TAKE"):
                kind, bit = tokens.payload.kind, tokens.payload.bit
                m.d.comb += tokens.ready.eq((kind != Token.SYMBOL) | self.counts.valid)
                m.d.comb += self.counts.ready.eq(tokens.valid & (kind == Token.SYMBOL))
                m.d.sync += [token.eq(tokens.payload), held.eq(self.counts.payload), shift.eq(0)]
                with m.If(kind == Token.FLAG):
                    m.d.sync += [
                        held.total.eq(FLAG_ODDS << _FLAG_SHIFT),
                        held.below.eq(Mux(bit, FLAG_ODDS - 1, 0)),
                        held.count.eq(Mux(bit, 1, FLAG_ODDS - 1)),
                        shift.eq(_FLAG_SHIFT),
                    ]
                with m.If(tokens.valid & tokens.ready):
                    m.next = "TOTAL"
                    with m.If((kind == Token.BIT) | (kind == Token.END)):
                        m.next = "PLAIN"
            with m.State("PLAIN"):
                m.d.comb += command.kind.eq(token.kind)
                give(Cat(token.bit, held.total[1:]), "TAKE")
            with m.State("TOTAL"):
                m.d.comb += command.word.eq(held.total)
                with m.If(held.total[-1]):
                    give(held.total, "BELOW")
                with m.Else():
                    m.d.sync += [held.total.eq(held.total << 1), shift.eq(shift + 1)]
            with m.State("BELOW"):
                give(held.below, "COUNT")
            with m.State("COUNT"):
                give(held.count, "TAKE")
        return m
