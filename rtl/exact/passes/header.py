"""A predicted frame's header, as a list of fields. docs/frames.md has the format."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from meterpress.codec.exact.header import COMMON_DIVISOR, NUMBER_ORDER
from meterpress.quant.exact.spec import MOST_COUNTED, SYMBOL_BITS, SYMBOLS
from meterpress.rtl.exact.passes.fields import Field
from meterpress.rtl.exact.passes.records import BOUND_BITS
from meterpress.rtl.exact.passes.steps import bit_length
from meterpress.rtl.exact.ports import Token
from meterpress.rtl.streams import no_reset, register

Items = list[tuple[Value, Field]]
"""Fields in order, each after the condition on which the frame has it."""

_ALWAYS = Const(1)
# What follows from a window's choices passes through this many registers.
_DELAY = 4


def flag(value: Any) -> Field:
    return Field(value, kind=Token.FLAG)


def number(value: Any, order: Any) -> Field:
    return Field(value, order, number=True)


class Header:
    """Adds to `m` what follows from a `window`'s choices, which change only while `loading`.

    All holds once `ready` is high. A window coded alone has no length of its own, no escapes and no
    context.
    """

    def __init__(self, m: Module, window: Any, usual_bound: Value, loading: Value) -> None:
        self._m, self._window, self._usual_bound = m, window, usual_bound
        self.low = register(m, bit_length(m, window.sizes[SYMBOL_BITS:]), "low")
        self.has_low = register(m, window.sizes[SYMBOL_BITS:].any(), "has_low")
        self.bounded = register(m, window.reach.any(), "bounded")
        self._reach_bits = register(m, bit_length(m, window.reach), "reach_bits")
        self._divisor_less_1 = self._less_1(window.divisor, "divisor_less_1")

        # The bound is `odd << zeros`. It is taken in the first cycle, and halved in later ones.
        self._odd, self._zeros = no_reset("odd", BOUND_BITS), no_reset("zeros", range(BOUND_BITS))
        waited, self.ready = no_reset("waited", _DELAY), no_reset("header_ready")
        halves = self._odd[NUMBER_ORDER:].any() & ~self._odd[0]
        m.d.sync += [waited.eq(Cat(1, waited)), self.ready.eq(waited[-1] & ~halves)]
        with m.If(~waited[0]):
            m.d.sync += [self._odd.eq(window.bound), self._zeros.eq(0)]
        with m.Elif(halves):
            m.d.sync += [self._odd.eq(self._odd >> 1), self._zeros.eq(self._zeros + 1)]
        with m.If(loading):
            m.d.sync += [waited.eq(0), self.ready.eq(0)]

    def _less_1(self, value: Value, name: str) -> Signal:
        return register(self._m, (value - 1)[: len(value)], name)

    def trailer(self) -> list[Value]:
        """The lowest symbol, the coarseness and the reach, as the predictor takes them."""
        m = self._m
        divisor_bits = register(m, bit_length(m, self._divisor_less_1), "divisor_bits")
        coarseness = register(m, divisor_bits + self._reach_bits + self.low, "coarseness")
        counted = (Mux(n > MOST_COUNTED, MOST_COUNTED, n) for n in (coarseness, self._reach_bits))
        return [Mux(self._window.negative, -SYMBOLS, 0), *(n << 4 for n in counted)]

    def before_runs(self) -> Items:
        m, window = self._m, self._window
        rare = register(m, window.negative | self.has_low, "rare")
        divided = register(m, self._divisor_less_1.any(), "divided")
        other = register(m, divided & (window.divisor != COMMON_DIVISOR), "other")
        own_bound = register(m, window.bound != self._usual_bound, "own_bound")
        lowered = register(m, window.lowering.any(), "lowered")
        highest = self._less_1(Cat(0, window.reach), "highest_lowering_less_1")
        lowering_bits = register(m, bit_length(m, highest), "lowering_bits")
        return [
            (_ALWAYS, flag(rare)),
            (rare, Field(Cat(0, window.negative, 0), 3)),
            (rare, number(self.low, 0)),
            (_ALWAYS, flag(0)),
            (_ALWAYS, flag(window.gaps)),
            (_ALWAYS, Field(divided)),
            (divided, flag(other)),
            (other, number(self._less_1(self._divisor_less_1, "divisor_less_2"), NUMBER_ORDER)),
            (_ALWAYS, flag(own_bound)),
            (own_bound, number(self._odd, NUMBER_ORDER)),
            (own_bound, number(self._zeros, 0)),
            (self.bounded, flag(~lowered)),
            (lowered, Field(self._less_1(window.lowering, "lowering_less_1"), lowering_bits)),
        ]

    def after_runs(self) -> Items:
        window = self._window
        settles = self.bounded & window.settles
        return [
            (self.bounded, flag(window.settles)),
            (settles, Field(window.left_negative)),
            (settles, number(window.left, self._reach_bits)),
        ]
