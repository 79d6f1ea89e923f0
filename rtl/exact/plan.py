"""The planner's program: an encoder's choices, and all of a frame but its symbols' counts.

It follows `codec/exact/`, for one window without context. docs/frames.md has the rules.
"""

from functools import cache

from meterpress.codec.exact import header
from meterpress.codec.exact.energy import MOST_LOWERINGS, TOLERANCE_BITS
from meterpress.quant.exact.spec import MOST_COUNTED, SYMBOL_BITS, SYMBOLS
from meterpress.rtl.exact.instructions import Assembler, Op, Operand
from meterpress.rtl.exact.instructions import Condition as If
from meterpress.rtl.exact.ports import UNKNOWN, Token, Verdict

_SIGN_BIT = 1 << 31


@cache
def plan_for(length: int) -> Assembler:
    """Variables named `a` and `b` hold a value for a few instructions only."""
    p = Assembler()
    p.label("idle")
    p.jump("idle", If.NO_WINDOW)
    _survey(p, length)
    _plan_packed(p)
    _find_divisor(p)
    _find_lowering(p)
    _find_width(p)
    _send_symbols(p)
    _put_header(p)
    _put_runs(p)
    _put_settling(p)
    _put_readings(p)
    _choose(p)
    _put_packed(p)
    p.label("done")
    p.do(Op.RELEASE)
    p.jump("idle")
    _arithmetic(p)
    _quantizer(p)
    return p


def _survey(p: Assembler, length: int) -> None:
    """The readings' sum, extremes and greatest common divisor. An empty window gives nothing."""
    p.copy(_SIGN_BIT, "least")
    p.copy(-_SIGN_BIT, "greatest", "no zero")
    p.copy(0, "total", "present", "divisor", "mask")
    with p.each_slot() as next_slot:
        with p.when(If.MISSING):
            p.copy(length, "mask")
            p.jump(next_slot)
        p.update("total", Op.ADD)
        p.load(1)
        p.update("present", Op.ADD)
        for extreme, op in (("least", Op.MIN), ("greatest", Op.MAX)):
            p.load("reading")
            p.update(extreme, op)
        p.load("reading")
        with p.when(If.ZERO):
            p.store("no zero")
        p.do(Op.ABSOLUTE)
        with p.forever():
            p.jump(next_slot, If.ZERO)
            p.store("a")
            p.copy("divisor", "b")
            p.subtract(1)
            p.jump(next_slot, If.ZERO)
            p.copy("a", "divisor")
            p.load("b")
            p.do(Op.DIVIDE, "a")
    p.load("present")
    p.jump("done", If.ZERO)


def _plan_packed(p: Assembler) -> None:
    """The smallest packed form. A window whose readings are all equal goes straight to it."""
    p.load(-1)
    p.subtract("least")
    p.do(Op.MAX, "greatest")
    p.store("a")
    p.do(Op.BITS, "a")
    p.store("width", "width field")
    p.copy(header.UNSIGNED, "form")
    p.load("least")
    with p.when(If.NEGATIVE):
        p.copy(header.SIGNED, "form")
        p.load(1)
        p.update("width", Op.ADD)
    p.copy(0, "base", "b")
    p.load("width")
    p.call("packed size")
    p.store("packed size")

    p.copy(header.BASE_BITS, "b")
    p.load("greatest")
    p.subtract("least")
    p.store("spread")
    p.do(Op.BITS, "spread")
    p.call("packed size")
    p.subtract("packed size")
    with p.when(If.NEGATIVE):
        p.update("packed size", Op.ADD)
        p.copy(header.ABOVE_BASE, "form")
        p.copy("least", "base")
        p.do(Op.BITS, "spread")
        p.store("width", "width field")
    p.load("spread")
    p.jump("packed", If.ZERO)


def _find_divisor(p: Assembler) -> None:
    """Also the bound, and the reach and the step in multiples of the divisor."""
    p.load("mode")
    with p.when(If.NEGATIVE):
        p.add(_SIGN_BIT)
    p.do(Op.MIN, header.LARGEST_BOUND)
    p.store("bound")
    p.divide(4)
    p.store("a")
    p.load("bound")
    p.do(Op.DIVIDE, "divisor")
    p.store("b")
    p.add("b", "a", 1)
    p.subtract("divisor")
    with p.when(If.NOT_NEGATIVE):
        p.copy(1, "divisor")
    p.load("bound")
    p.divide("divisor")
    p.store("reach")
    p.add("reach", 1)
    p.store("step")
    p.load("least")
    p.do(Op.NEGATE)
    p.do(Op.MAX, "greatest")
    p.store("largest")


def _find_lowering(p: Assembler) -> None:
    """Leaves the best `lowering`, and in `left` the sum of its errors."""
    p.copy("step", "high")
    p.copy(MOST_LOWERINGS, "tries")
    p.copy(0, "lowering", "best", "low", "left")
    p.load("reach")
    p.jump("lowered", If.ZERO)
    p.call("errors")
    p.store("left")
    p.load("no zero")
    with p.when(If.ZERO):
        p.load("largest")
        p.divide("divisor")
        p.subtract("step")
        p.jump("lowered", If.NEGATIVE)
    p.label("bisect")
    p.load("low")
    p.add("high")
    p.divide(2)
    p.store("lowering")
    p.subtract("low")
    p.jump("lowered", If.ZERO)
    p.call("errors")
    p.do(Op.ABSOLUTE)
    p.store("a")
    p.load("left")
    p.do(Op.ABSOLUTE)
    p.subtract("a")
    with p.when(If.POSITIVE):
        p.copy("lowering", "best")
        p.copy("errors", "left")
    p.load("errors")
    with p.when(If.POSITIVE):
        p.copy("lowering", "high")
        p.jump("tried")
    p.copy("lowering", "low")
    p.label("tried")
    p.load(-1)
    p.update("tries", Op.ADD)
    p.jump("bisect", If.POSITIVE)
    p.label("lowered")
    p.copy("best", "lowering")


def _find_width(p: Assembler) -> None:
    """The `lowest` symbol, and the low bits that bypass the predictor."""
    p.load("least")
    p.do(Op.MIN, 0)
    p.call("quantize")
    with p.when(If.NOT_ZERO):
        p.load(-SYMBOLS)
    p.store("lowest")
    p.load("largest")
    p.call("quantize")
    p.store("a")
    p.do(Op.BITS, "a")
    p.subtract(SYMBOL_BITS)
    p.do(Op.MAX, 0)
    p.store("low bits")
    p.call("power")
    p.store("unit")
    p.load("low bits")
    p.add(SYMBOL_BITS)
    p.call("power")
    p.store("offset")


def _send_symbols(p: Assembler) -> None:
    with p.each_slot():
        with p.when(If.MISSING):
            p.load(UNKNOWN)
            p.jump("send")
        p.call("symbol")
        p.label("send")
        p.do(Op.SYMBOL)
    p.load("lowest")
    p.do(Op.SYMBOL)
    p.load("divisor")
    p.subtract(1)
    p.store("a")
    p.do(Op.BITS, "reach")
    p.store("reach bits")
    p.do(Op.BITS, "a")
    p.add("reach bits", "low bits")
    p.call("send in 16s")
    p.load("reach bits")
    p.call("send in 16s")


def _put_number(p: Assembler, order: Operand) -> None:
    """Codes A."""
    p.store("number")
    p.load(order)
    p.call("number")


def _put_field(p: Assembler, value: Operand, bits: Operand) -> None:
    p.load(bits)
    p.do(Op.FIELD, value)


def _put_header(p: Assembler) -> None:
    """A window coded alone has no length of its own, no escapes and no context."""
    p.load("low bits")
    p.subtract("lowest")
    p.token(Token.FLAG, If.NOT_ZERO)
    with p.when(If.NOT_ZERO):
        p.load("lowest")
        for bit in (If.NEVER, If.NEGATIVE, If.NEVER):
            p.token(Token.BIT, bit)
        p.load("low bits")
        _put_number(p, 0)
    p.token(Token.FLAG, If.NEVER)
    p.load("mask")
    p.token(Token.FLAG, If.NOT_ZERO)

    p.load("divisor")
    p.subtract(1)
    p.token(Token.BIT, If.NOT_ZERO)
    with p.when(If.NOT_ZERO):
        p.subtract(header.COMMON_DIVISOR - 1)
        p.token(Token.FLAG, If.NOT_ZERO)
        with p.when(If.NOT_ZERO):
            p.add(header.COMMON_DIVISOR - 2)
            _put_number(p, header.NUMBER_ORDER)

    p.copy(0, "zeros")
    p.copy("bound", "number")
    p.token(Token.FLAG, If.NOT_USUAL)
    with p.when(If.NOT_USUAL):
        with p.forever() as stripped:
            p.subtract(1 << header.NUMBER_ORDER)
            p.jump(stripped, If.NEGATIVE)
            p.load("number")
            p.do(Op.DIVIDE, 2)
            p.jump(stripped, If.NOT_ZERO)
            p.load(1)
            p.update("zeros", Op.ADD)
            p.do(Op.QUOTIENT)
            p.store("number")
        p.load(header.NUMBER_ORDER)
        p.call("number")
        p.load("zeros")
        _put_number(p, 0)

    p.load("reach")
    with p.when(If.NOT_ZERO):
        p.add("reach", -1)
        p.store("a")
        p.load("lowering")
        p.token(Token.FLAG, If.ZERO)
        with p.when(If.NOT_ZERO):
            p.subtract(1)
            p.store("b")
            p.do(Op.BITS, "a")
            p.do(Op.FIELD, "b")


def _put_runs(p: Assembler) -> None:
    """A run's `order` also tells whether its slots are missing. `number` counts them."""
    p.load("mask")
    with p.when(If.NOT_ZERO):
        p.copy(0, "number")
        p.copy(header.RUN_ORDER, "order")
        with p.each_slot():
            with p.when(If.MISSING):
                p.load(header.GAP_ORDER)
                p.jump("ordered")
            p.load(header.RUN_ORDER)
            p.label("ordered")
            p.store("next order")
            p.subtract("order")
            with p.when(If.NOT_ZERO):
                p.load("order")
                p.call("number")
                p.copy("next order", "order")
                p.copy(-1, "number")
            p.load(1)
            p.update("number", Op.ADD)
        p.load("order")
        p.call("number")


def _put_settling(p: Assembler) -> None:
    """Leaves in `to settle` how much of `left` the points have to move."""
    p.copy(0, "to settle")
    p.load("reach")
    with p.when(If.NOT_ZERO):
        p.copy(-1, "a")
        p.load("mode")
        with p.when(If.NOT_NEGATIVE):
            p.load("total")
            p.do(Op.ABSOLUTE)
            p.divide("divisor")
            p.divide(1 << TOLERANCE_BITS)
            p.store("a")
        p.load("left")
        p.do(Op.ABSOLUTE)
        p.subtract("a")
        p.token(Token.FLAG, If.POSITIVE)
        with p.when(If.POSITIVE):
            p.load("left")
            p.token(Token.BIT, If.NEGATIVE)
            p.do(Op.ABSOLUTE)
            p.store("to settle")
            _put_number(p, "reach bits")


def _put_readings(p: Assembler) -> None:
    with p.each_slot() as next_slot:
        p.jump(next_slot, If.MISSING)
        p.token(Token.SYMBOL)
        p.call("symbol")
        with p.when(If.ZERO):
            p.load("low bits")
            with p.when(If.NOT_ZERO):
                p.load("quotient")
                p.token(Token.FLAG, If.NOT_ZERO)
        p.load("quotient")
        with p.when(If.NOT_ZERO):
            _put_field(p, "quotient", "low bits")
        p.load("to settle")
        p.jump(next_slot, If.ZERO)
        _put_move(p, next_slot)
    p.token(Token.END)


def _put_move(p: Assembler, next_slot: object) -> None:
    """Measures the point and its error in the direction of `left`."""
    p.load("size")
    p.subtract("error")
    p.do(Op.SIGN)
    p.store("point")
    p.load("error")
    p.do(Op.SIGN)
    p.store("error")
    p.load("left")
    p.do(Op.ABSOLUTE)
    p.load("error")
    p.do(Op.SIGN)
    p.store("error")
    p.load("point")
    with p.when(If.ZERO):
        p.load("error")
        p.token(Token.FLAG, If.POSITIVE)
        p.jump("told")
    p.load("error")
    p.token(Token.BIT, If.POSITIVE)
    p.label("told")
    p.jump(next_slot, If.NOT_POSITIVE)
    # The move is taken off what is to settle. It stops at 0 if it goes that way.
    p.load("point")
    p.do(Op.SIGN)
    with p.when(If.NOT_NEGATIVE):
        p.load(-_SIGN_BIT)
    p.do(Op.NEGATE)
    p.do(Op.MIN, "reach")
    p.do(Op.MIN, "to settle")
    p.do(Op.NEGATE)
    p.update("to settle", Op.ADD)


def _choose(p: Assembler) -> None:
    p.do(Op.SIZE)
    p.subtract("packed size")
    with p.when(If.NEGATIVE):
        p.verdict(Verdict.PREDICTED)
        p.jump("done")
    p.verdict(Verdict.DROPPED)


def _put_packed(p: Assembler) -> None:
    p.label("packed")
    _put_field(p, "form", header.FORM_BITS)
    p.load("mask")
    p.token(Token.BIT, If.NOT_ZERO)
    _put_field(p, "width field", header.WIDTH_BITS)
    p.load("form")
    p.subtract(header.ABOVE_BASE)
    with p.when(If.ZERO):
        _put_field(p, "base", header.BASE_BITS)
    p.load("mask")
    with p.when(If.NOT_ZERO), p.each_slot():
        p.token(Token.BIT, If.MISSING)
    with p.each_slot(), p.when(If.PRESENT):
        p.subtract("base")
        p.store("a")
        _put_field(p, "a", "width")
    p.token(Token.END)
    p.do(Op.SIZE)
    p.verdict(Verdict.PACKED)


def _arithmetic(p: Assembler) -> None:
    with p.routine("packed size"):
        # From the width in A, and the bits of the base in b.
        with p.forever() as multiplied:
            p.jump(multiplied, If.ZERO)
            p.store("a")
            p.load("present")
            p.update("b", Op.ADD)
            p.load("a")
            p.subtract(1)
        p.load("b")
        p.add("mask", 2 * 8 + 7)
        p.divide(8)

    with p.routine("power"):
        # 2 to the power of A.
        p.store("a")
        p.load(1)
        with p.forever() as raised:
            p.store("b")
            p.load(-1)
            p.update("a", Op.ADD)
            p.jump(raised, If.NEGATIVE)
            p.load("b")
            p.add("b")
        p.load("b")

    with p.routine("number"):
        # Codes `number` in the order A. The zeros that lead it are the top of one wider field.
        p.store("order")
        p.call("power")
        p.update("number", Op.ADD)
        p.do(Op.BITS, "number")
        p.store("a")
        p.add("a", -1)
        p.subtract("order")
        p.do(Op.FIELD, "number")

    with p.routine("send in 16s"):
        p.do(Op.MIN, MOST_COUNTED)
        for _ in range(4):
            p.store("a")
            p.add("a")
        p.do(Op.SYMBOL)


def _quantizer(p: Assembler) -> None:
    with p.routine("quantize"):
        # The count in A becomes its quotient's size. `size` gets its multiple's, and `error` how
        # far that lies beyond its point's. `Op.SIGN` gives each of them its sign.
        p.do(Op.ABSOLUTE)
        p.divide("divisor")
        p.store("size")
        with p.when(If.NOT_ZERO):
            p.add("reach", "lowering")
            p.do(Op.DIVIDE, "step")
            p.subtract("reach")
            p.store("error")
            p.do(Op.QUOTIENT)
        with p.when(If.ZERO):
            p.copy("size", "error")
            p.load(0)

    with p.routine("errors"):
        # Their sum, at this lowering.
        p.copy(0, "errors")
        with p.each_slot(), p.when(If.PRESENT):
            p.call("quantize")
            p.load("error")
            p.do(Op.SIGN)
            p.update("errors", Op.ADD)
        p.load("errors")

    with p.routine("symbol"):
        # The count in A becomes its symbol, by way of `quotient`.
        p.call("quantize")
        p.do(Op.SIGN)
        p.store("quotient")
        p.load("low bits")
        with p.when(If.NOT_ZERO):
            # With the offset it is not negative, so that dividing rounds down.
            p.load("quotient")
            p.add("offset")
            p.divide("unit")
            p.subtract(SYMBOLS)
            p.do(Op.RETURN)
        p.load("quotient")
