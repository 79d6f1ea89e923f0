"""The exact encoder's datapath: one adder, a serial divider, and bits on their way to the coder."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from meterpress.codec.exact.plan import GAP_ODDS
from meterpress.codec.sketch.header import widest_total
from meterpress.rtl.exact.history import SYMBOL
from meterpress.rtl.exact.range_coder import COUNTS, divide_step, size_bits
from meterpress.rtl.streams import Presets, no_reset, register

VALUE_BITS = 33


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
    """Codes a slot of the gap mask; bit 0 of `small` says whether the state changes there."""


class Source(IntEnum):
    """`LEFT` is read doubled, so that inverting it by its sign gives its zigzag code."""

    VALUE, SMALL, LEFT = range(3)


class Datapath:
    """Runs a requested `add`, and then a requested `op`, from the next cycle until `busy` falls.

    The sequencer sets `small`, `index` and `bits` directly while it is not busy.
    """

    def __init__(self, length: int, operands: Mapping[str, Value], preset: Presets) -> None:
        self._preset = preset

        self.value, self.left = (
            no_reset("value", VALUE_BITS),
            no_reset("left", widest_total(length)),
        )
        self.small, self.index = no_reset("small", 6), no_reset("index", 6)
        self.symbol, self.bits = no_reset("symbol", SYMBOL), no_reset("bits", size_bits(length) + 3)
        self.op, self.source, self._inverted = (
            Signal(Op),
            no_reset("source", Source),
            no_reset("inverted"),
        )
        self.divisor, self.counting = Signal(VALUE_BITS), Signal()
        self.counts = COUNTS.create(path=("datapath",))
        self._not_remainder = no_reset("not_remainder", VALUE_BITS - 1)
        self.remainder = ~self._not_remainder
        self._operands = {**operands, "divisor": self.divisor, "remainder": self.remainder}
        self._chosen = {name: no_reset(f"adds_{name}") for name in self._operands}
        self._flips, self._carry = no_reset("flips"), no_reset("carry")
        self._to_value, self._to_left = Signal(), Signal()

    @property
    def busy(self) -> Any:
        return (self.op != Op.NONE) | self._to_value | self._to_left

    def load(self, m: Module, operand: str, *, minus: Any = None) -> None:
        self._preset(self.value)
        self.add(m, operand, minus=minus)

    def add(
        self,
        m: Module,
        operand: str | None,
        *,
        minus: Any = None,
        borrow: int = 0,
        left: bool = False,
    ) -> None:
        """Adds an operand to `value` or `left`. `minus` subtracts it, and `borrow` one more."""
        if minus is not None:
            m.d.sync += [self._flips.eq(minus), self._carry.eq(0 if borrow else minus)]
        m.d.sync += (self._to_left if left else self._to_value).eq(1)
        if operand:
            m.d.sync += self._chosen[operand].eq(1)

    def begin(
        self,
        m: Module,
        op: Op,
        source: Source = Source.VALUE,
        index: Any = None,
        inverted: Any = None,
    ) -> None:
        if op in (Op.DIVIDE, Op.MEASURE):
            index = len(self.left) if source == Source.LEFT else VALUE_BITS
        if source == Source.LEFT:
            inverted = self.left[-1]
        m.d.sync += self.op.eq(op)
        if source != Source.VALUE:
            m.d.sync += self.source.eq(source)
        for target, value in ((self.index, index), (self._inverted, inverted)):
            if value is not None:
                m.d.sync += target.eq(value)
        if op == Op.DIVIDE:
            self._preset(self._not_remainder, -1)

    def run(self, m: Module) -> None:
        """Adds its logic to the sequencer's module. Call it first: the states override it."""
        operand = Signal(len(self.left))
        m.d.comb += operand.eq(self._flips.replicate(len(operand)) ^ self._operand(len(operand)))
        m.d.sync += [each.eq(0) for each in (*self._chosen.values(), self._to_value, self._to_left)]
        for target, adding in ((self.value, self._to_value), (self.left, self._to_left)):
            with m.If(adding):
                m.d.sync += target.eq((Cat(1, target) + Cat(self._carry, operand))[1:])
        with m.If(~self.busy):
            modes = self._flips, self._carry, self.source, self._inverted
            m.d.sync += [each.eq(0) for each in modes]
        with m.If(~self._to_value):
            self._run_op(m)

    def _operand(self, bits: int) -> Any:
        merged: Any = 0
        for name, value in self._operands.items():
            sign = value[-1] & value.shape().signed
            merged |= Mux(self._chosen[name], Cat(value, sign.replicate(bits))[:bits], 0)
        return merged

    def _run_op(self, m: Module) -> None:
        index, word, taken = self.index, Signal(2), Signal(4, reset_less=True)
        plain = Signal()
        with m.Switch(self.source):
            for source, bits in zip(Source, (self.value, self.small, self.left << 1), strict=True):
                with m.Case(source):
                    m.d.comb += plain.eq(Cat(0, bits).bit_select(index, 1))
        # Choosing a bit takes a cycle of its own. The coder asks for one long after that.
        bit, chosen = register(m, plain ^ self._inverted, "bit"), Signal()
        m.d.sync += chosen.eq(~chosen & (self.op != Op.NONE))
        last_word = self.counts.ready & (word == 2)
        with m.If(self.counts.valid & self.counts.ready):
            m.d.sync += word.eq(Mux(word == 2, 0, word + 1))

        def offer(*words: Any) -> None:
            m.d.comb += self.counts.valid.eq(1)
            current = Mux(word[1], words[2], Mux(word[0], words[1], words[0]))
            m.d.comb += self.counts.payload.eq(current)

        down, stop = index.eq(index - 1), self.op.eq(Op.NONE)
        with m.Switch(self.op):
            with m.Case(Op.DIVIDE):
                passes = divide_step(m, self._not_remainder, self.value[-1], self.divisor)
                m.d.sync += [self.value.eq(Cat(passes, self.value)), down]
                with m.If(index == 1):
                    m.d.sync += stop
            with m.Case(Op.MEASURE), m.If(chosen):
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
            with m.Case(Op.GATHER), m.If(chosen):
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
