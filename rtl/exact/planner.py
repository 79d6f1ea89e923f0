"""A small processor that runs `plan.py` on a buffered window."""

from itertools import pairwise
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.predictor import LARGEST_BOUND
from meterpress.rtl.exact.arithmetic import added, flipped_if
from meterpress.rtl.exact.microcode.instructions import (
    CALL_DEPTH,
    INSTRUCTION,
    READING,
    Condition,
    Op,
)
from meterpress.rtl.exact.microcode.program import plan_for
from meterpress.rtl.exact.ports import TOKENS, VERDICTS, WORDS, Token, sizes
from meterpress.rtl.exact.window import first_variable, lent_window
from meterpress.rtl.store import ram
from meterpress.rtl.streams import Presets, no_reset, register

# A division takes as many steps as the first of these widths that holds its dividend.
_SHORT_DIVIDENDS = 4, 8, 12, 16


class Planner(wiring.Component):
    """Quantizes a window, sends its `symbols`, and writes its frame as `tokens`.

    It reads the frame's `size`, and packs the window instead if that is no larger. Most
    instructions take 1 or 2 cycles, and a division 3 more than its steps. For readings of 12 bits
    that is about 100 cycles each before the first token, and 50 more for each lowering tried.
    `bound` is the model's usual one.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        super().__init__(
            {
                "window": In(lent_window(length)),
                "bound": In(LARGEST_BOUND.bit_length()),
                "size": In(sizes(length)),
                "symbols": Out(WORDS),
                "tokens": Out(TOKENS),
                "verdict": Out(VERDICTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        window, tokens, preset = self.window, self.tokens, Presets(m)
        word, bits = window.word.value.as_unsigned(), len(window.word.value)
        accumulator, quotient = no_reset("accumulator", bits), no_reset("quotient", bits)
        slot, missing = Signal(range(self._length)), no_reset("missing")
        holds, done, decoding, restarting = Signal(), Signal(), Signal(), Signal()
        instruction = self._sequence(m, holds, done, decoding, restarting)
        op, address = instruction.body.plain.op, instruction.body.plain.address
        self._test(m, instruction, holds, decoding, accumulator, missing, slot)
        variable = address | first_variable(self._length)
        m.d.comb += [
            window.address.eq(Mux(address == READING, slot, variable)),
            window.written.eq(accumulator),
            self.symbols.payload.eq(accumulator),
            self.verdict.payload.eq(address),
        ]

        # One adder takes the accumulator, or that doubled, or 0; and the word or the quotient.
        keeps, doubles = no_reset("keeps"), no_reset("doubles")
        from_quotient, minus = no_reset("from_quotient"), no_reset("minus")
        widths = (*_SHORT_DIVIDENDS, bits)
        width = no_reset("width", len(widths))
        next_bit = (width & Cat(quotient[each - 1] for each in widths)).any()
        subtracts = Mux(doubles, ~accumulator[-1], minus)
        left = Mux(doubles, Cat(next_bit, accumulator[:-1]), Mux(keeps, accumulator, 0))
        right = flipped_if(Mux(from_quotient, quotient, word), subtracts)
        result, writing = added(left, right, subtracts)[:bits], Signal()
        with m.If(writing):
            m.d.sync += accumulator.eq(result)
        # The dividend shifts out at its width, and the quotient in at the other end.
        cut = Cat(width[widths.index(n)] if n in widths else 0 for n in range(bits))
        shifted = Cat(~accumulator[-1], quotient[:-1]) & ~cut

        index = no_reset("index", range(2 * bits + 2))
        bit = register(m, Cat(0, word).bit_select(index, 1), "bit")
        sign, skipped = no_reset("sign"), no_reset("skipped")
        with m.If(tokens.ready):
            m.d.sync += tokens.valid.eq(0)

        def is_op(*ops: Op) -> Value:
            return op.as_value().matches(*ops)

        with m.FSM():
            with m.State("RESTART"):
                m.d.comb += [restarting.eq(1), done.eq(1)]
                m.next = "DECODE"
            with m.State("DECODE"):
                m.d.comb += decoding.eq(1)
                negates = Mux(op == Op.SIGN, sign, (op == Op.ABSOLUTE) & accumulator[-1])
                m.d.sync += [
                    keeps.eq(is_op(Op.ADD, Op.SUBTRACT, Op.MIN, Op.MAX, Op.DIVIDE)),
                    minus.eq(is_op(Op.SUBTRACT, Op.MIN, Op.MAX, Op.NEGATE) | negates),
                    from_quotient.eq(op.as_value() >= Op.QUOTIENT.value),
                    doubles.eq(op == Op.DIVIDE),
                    skipped.eq(0),
                    index.eq(Mux(op == Op.FIELD, accumulator, bits)),
                    width.eq(1 << len(_SHORT_DIVIDENDS)),
                ]
                fits = op == Op.DIVIDE
                for number, (low, high) in reversed(list(enumerate(pairwise(widths)))):
                    with m.If(fits := fits & (accumulator[low:high] == 0)):
                        m.d.sync += [width.eq(1 << number), index.eq(low)]
                with m.If(instruction.jumps):
                    m.d.comb += done.eq(1)
                with m.Else(), m.Switch(op):
                    with m.Case(Op.LOAD, Op.ADD, Op.SUBTRACT, Op.QUOTIENT):
                        m.next = "WRITE"
                    with m.Case(Op.MIN, Op.MAX):
                        m.next = "COMPARE"
                    with m.Case(Op.ABSOLUTE, Op.SIGN, Op.NEGATE):
                        m.d.sync += quotient.eq(accumulator)
                        with m.If(op == Op.ABSOLUTE):
                            m.d.sync += sign.eq(accumulator[-1])
                        m.next = "WRITE"
                    with m.Case(Op.DIVIDE):
                        m.d.sync += quotient.eq(accumulator)
                        preset(accumulator)
                        m.next = "DIVISOR"
                    with m.Case(Op.BITS, Op.FIELD):
                        m.next = "PICK"
                    with m.Case(Op.SIZE):
                        m.next = "SIZE"
                    with m.Case(Op.STORE):
                        m.d.comb += [window.writing.eq(1), done.eq(1)]
                    with m.Case(Op.TOKEN), m.If(~tokens.valid):
                        m.d.sync += [tokens.valid.eq(1), tokens.payload.eq(Cat(address[:2], holds))]
                        m.d.comb += done.eq(1)
                    with m.Case(Op.SYMBOL):
                        m.d.comb += [self.symbols.valid.eq(1), done.eq(self.symbols.ready)]
                    with m.Case(Op.VERDICT):
                        m.d.comb += [self.verdict.valid.eq(1), done.eq(self.verdict.ready)]
                    with m.Case(Op.RELEASE):
                        m.d.comb += [window.ready.eq(1), done.eq(1)]
                    with m.Default():
                        m.d.comb += done.eq(1)
            with m.State("COMPARE"):
                m.d.sync += [skipped.eq(result[-1] == (op == Op.MIN)), keeps.eq(0), minus.eq(0)]
                m.next = "WRITE"
            with m.State("WRITE"):
                m.d.comb += [writing.eq(~skipped), done.eq(1)]
                m.d.sync += missing.eq(window.word.missing)
                m.next = "DECODE"
            with m.State("DIVISOR"):
                # Most divisions are by 1, and their results are already there.
                m.d.sync += skipped.eq(1)
                m.next = "DIVIDE"
                with m.If(word == 1):
                    m.next = "WRITE"
            with m.State("DIVIDE"):
                # It does not restore: a step that leaves less than 0 makes the next one add.
                m.d.comb += writing.eq(1)
                m.d.sync += [quotient.eq(shifted), index.eq(index - 1)]
                with m.If(index == 1):
                    m.d.sync += doubles.eq(0)
                    m.next = "RESTORE"
            with m.State("RESTORE"):
                m.d.comb += [writing.eq(accumulator[-1]), done.eq(1)]
                m.d.sync += quotient.eq(shifted)
                m.next = "DECODE"
            with m.State("PICK"):
                m.next = "MEASURE"
                with m.If(op == Op.FIELD):
                    m.next = "PUT"
            with m.State("MEASURE"):
                m.d.sync += [quotient.eq(index), index.eq(index - 1)]
                m.next = "PICK"
                with m.If(bit | (index == 0)):
                    m.next = "WRITE"
            with m.State("PUT"):
                with m.If(index == 0):
                    m.d.comb += done.eq(1)
                    m.next = "DECODE"
                with m.Elif(~tokens.valid):
                    m.d.sync += [tokens.payload.kind.eq(Token.BIT), tokens.payload.bit.eq(bit)]
                    m.d.sync += [tokens.valid.eq(1), index.eq(index - 1)]
                    m.next = "PICK"
            with m.State("SIZE"):
                m.d.comb += self.size.ready.eq(1)
                m.d.sync += quotient.eq(self.size.payload)
                with m.If(self.size.valid):
                    m.next = "WRITE"
        preset.apply()
        return m

    def _sequence(
        self, m: Module, holds: Value, done: Value, decoding: Value, restarting: Value
    ) -> Any:
        """The instruction, which stays until it is `done`."""
        words = plan_for(self._length).words
        fetch = ram(m, "plan", INSTRUCTION.size, len(words), words).read_port()
        instruction: Any = data.View(INSTRUCTION, fetch.data)
        jump, at = instruction.body.jump, no_reset("at", len(fetch.addr))
        following = at + 1
        stack = [no_reset(f"return{n}", len(fetch.addr)) for n in range(CALL_DEPTH)]
        m.d.comb += [fetch.addr.eq(following), fetch.en.eq(done)]
        with m.If(restarting):
            m.d.comb += fetch.addr.eq(0)
        with m.Elif(instruction.jumps):
            with m.If(holds):
                m.d.comb += fetch.addr.eq(jump.target)
            with m.If(jump.calls):
                m.d.sync += Cat(stack).eq(Cat(following[:-1], *stack))
        with m.Elif(instruction.body.plain.op == Op.RETURN):
            m.d.comb += fetch.addr.eq(stack[0])
            m.d.sync += [upper.eq(lower) for upper, lower in pairwise(stack)]
        with m.If(done):
            m.d.sync += at.eq(fetch.addr)
        return instruction

    def _test(
        self, m: Module, instruction: Any, holds: Signal, decoding: Value,
        accumulator: Value, missing: Value, slot: Signal,
    ) -> None:  # fmt: skip
        """Drives `holds` by the instruction's condition."""
        zero, negative, last_slot = accumulator == 0, accumulator[-1], slot == self._length - 1
        facts = {
            Condition.ALWAYS: Const(1),
            Condition.ZERO: zero,
            Condition.NEGATIVE: negative,
            Condition.POSITIVE: ~zero & ~negative,
            Condition.USUAL: register(m, accumulator[: len(self.bound)] == self.bound, "usual"),
            Condition.MISSING: missing,
            Condition.WINDOW: self.window.valid,
            Condition.LAST_SLOT: last_slot,
        }
        condition = instruction.condition.as_value()
        fact = Cat(facts[each] for each in Condition if each in facts).bit_select(condition[1:], 1)
        m.d.comb += holds.eq(fact ^ condition[0])
        with m.If(decoding & instruction.jumps & (condition[1:] == Condition.LAST_SLOT.value >> 1)):
            m.d.sync += slot.eq(Mux(last_slot, 0, slot + 1))
