"""Spells fields and numbers out as the range coder's tokens."""

from typing import Any, NamedTuple

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.rtl.exact.passes.steps import withdraw_when_taken
from meterpress.rtl.exact.ports import TOKENS, Token
from meterpress.rtl.streams import no_reset, stream_of


class Field(NamedTuple):
    """The low `width` bits of `value`, or with `number`, all of it in the code of order `width`."""

    value: Any
    width: Any = 1
    kind: Token = Token.BIT
    number: bool = False

    def given_to(self, port: Any) -> list[Any]:
        parts = (port.payload[name].eq(value) for name, value in self._asdict().items())
        return [port.valid.eq(1), *parts]


class Fields(wiring.Component):
    """Gives a token a cycle, after a cycle for each field and up to `bits` more for a number.

    A number plus 2 to the power of its order must fit in `bits`.
    """

    def __init__(self, bits: int) -> None:
        self._bits = bits
        fields = stream_of(value=bits, width=range(bits + 1), kind=Token, number=1)
        super().__init__({"fields": In(fields), "tokens": Out(TOKENS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        fields, tokens = self.fields, self.tokens
        value, order = no_reset("value", self._bits), no_reset("order", range(self._bits + 1))
        kind, place = no_reset("kind", Token), no_reset("place", range(2 * self._bits))
        # Places count from 1. The zeros that lead a number lie above its value.
        bit = Signal()
        m.d.comb += bit.eq(Cat(0, value).bit_select(place, 1))
        was_one = no_reset("was_one")
        withdraw_when_taken(m, tokens)
        with m.FSM():
            with m.State("TAKE"):
                given = fields.payload
                m.d.comb += fields.ready.eq(1)
                m.d.sync += [value.eq(given.value), kind.eq(given.kind)]
                m.d.sync += [place.eq(given.width), order.eq(given.width)]
                with m.If(fields.valid & given.number):
                    m.next = "RAISE"
                with m.Elif(fields.valid):
                    m.next = "SPELL"
            with m.State("RAISE"):
                power = Cat(order == each for each in range(self._bits))
                m.d.sync += [value.eq(value + power), place.eq(self._bits), was_one.eq(0)]
                m.next = "MEASURE"
            with m.State("MEASURE"):
                m.d.sync += [was_one.eq(bit), place.eq(place - 1)]
                with m.If(was_one):
                    # The place has gone one below the top bit.
                    m.d.sync += place.eq(Cat(1, place) - order)
                    m.next = "SPELL"
            with m.State("SPELL"), m.If(tokens.ready | ~tokens.valid):
                m.d.sync += [tokens.payload.kind.eq(kind), tokens.payload.bit.eq(bit)]
                m.d.sync += [tokens.valid.eq(place != 0), place.eq(place - 1)]
                with m.If(place[1:] == 0):
                    m.next = "TAKE"
        return m
