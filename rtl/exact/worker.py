"""The serial operations that the exact encoder's steps are made of."""

from enum import IntEnum
from typing import Any

from amaranth import Cat, Module, Mux, Signal

from meterpress.codec.exact.plan import GAP_ODDS
from meterpress.rtl.exact.history import SYMBOL
from meterpress.rtl.exact.range_coder import COUNTS, SIZE_BITS

VALUE_BITS, DIVISOR_BITS, LEFT_BITS = 33, 34, 44


class Op(IntEnum):
    NONE = 0
    DIVIDE = 1
    """`value` by `divisor`, leaving the quotient there, and the `remainder`."""
    MEASURE = 2
    """Leaves the source's bit length in `index`."""
    PUT = 3
    """Codes the source's low `index` bits, or with `counting` only counts them."""
    GATHER = 4
    """Takes `symbol` from the source's bits below `index`, and leaves `index` below them."""
    GAP = 5
    """Codes a slot of the gap mask; bit 0 of `small` says whether it differs from the one before."""


class Source(IntEnum):
    VALUE, SMALL, LEFT = range(3)


class Worker:
    """An `op` runs from the cycle after it is named until `busy` falls.

    Its user sets `value`, `small`, `index` and `bits` directly while it is not busy.
    """

    def __init__(self) -> None:
        self.value = Signal(VALUE_BITS, reset_less=True)
        self.remainder = Signal(DIVISOR_BITS, reset_less=True)
        self.small, self.index = (
            Signal(6, name=each, reset_less=True) for each in ("small", "index")
        )
        self.symbol = Signal(SYMBOL, reset_less=True)
        self.bits = Signal(SIZE_BITS + 3, reset_less=True)
        self.op = Signal(Op)
        self.source = Signal(Source, reset_less=True)
        self.divisor, self.counting = Signal(DIVISOR_BITS), Signal()
        self.left = Signal(LEFT_BITS, reset_less=True)
        self.counts = COUNTS.create(path=("worker",))

    @property
    def busy(self) -> Any:
        return self.op != Op.NONE

    def begin(self, m: Module, op: Op, source: Source = Source.VALUE, index: Any = None) -> None:
        index = {Op.DIVIDE: VALUE_BITS, Op.MEASURE: LEFT_BITS}.get(op, index)
        m.d.sync += [self.op.eq(op), self.source.eq(source)]
        if index is not None:
            m.d.sync += self.index.eq(index)
        if op == Op.DIVIDE:
            m.d.sync += self.remainder.eq(0)

    def run(self, m: Module) -> None:
        """Its logic, in its user's module, since both write its registers."""
        index, word, taken = self.index, Signal(2), Signal(4, reset_less=True)
        zigzag = Cat(self.left[-1], self.left[:-1] ^ self.left[-1].replicate(LEFT_BITS - 1))
        bit = Signal()
        with m.Switch(self.source):
            for source, bits in zip(Source, (self.value, self.small, zigzag), strict=True):
                with m.Case(source):
                    m.d.comb += bit.eq(Cat(0, bits).bit_select(index, 1))
        last_word = self.counts.ready & (word == 2)
        with m.If(self.counts.valid & self.counts.ready):
            m.d.sync += word.eq(Mux(word == 2, 0, word + 1))

        def offer(*words: Any) -> None:
            m.d.comb += self.counts.valid.eq(1)
            m.d.comb += self.counts.payload.eq(
                Mux(word[1], words[2], Mux(word[0], words[1], words[0]))
            )

        down, stop = index.eq(index - 1), self.op.eq(Op.NONE)
        with m.Switch(self.op):
            with m.Case(Op.DIVIDE):
                shifted = Cat(self.value[-1], self.remainder)
                trial = shifted - self.divisor
                m.d.sync += [self.value.eq(Cat(~trial[-1], self.value)), down]
                m.d.sync += self.remainder.eq(Mux(trial[-1], shifted, trial))
                with m.If(index == 1):
                    m.d.sync += stop
            with m.Case(Op.MEASURE):
                with m.If(bit | (index == 0)):
                    m.d.sync += stop
                with m.Else():
                    m.d.sync += down
            with m.Case(Op.PUT):
                with m.If(index == 0):
                    m.d.sync += stop
                with m.Elif(self.counting):
                    m.d.sync += [down, self.bits.eq(self.bits + 1)]
                with m.Else():
                    offer(2, bit, 1)
                    with m.If(last_word):
                        m.d.sync += down
            with m.Case(Op.GATHER):
                m.d.sync += [self.symbol.eq(Cat(bit, self.symbol)), down, taken.eq(taken + 1)]
                with m.If(taken == len(self.symbol) - 1):
                    m.d.sync += stop
            with m.Case(Op.GAP):
                most = GAP_ODDS - 1
                offer(GAP_ODDS, Mux(self.small[0], most, 0), Mux(self.small[0], 1, most))
                with m.If(last_word):
                    m.d.sync += stop
            with m.Default():
                m.d.sync += taken.eq(0)
