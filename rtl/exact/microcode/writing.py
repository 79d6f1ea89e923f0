"""The microcode that sends a window's symbols, and writes its frame as tokens."""

from meterpress.codec.exact import header
from meterpress.codec.exact.energy import TOLERANCE_BITS
from meterpress.rtl.exact.microcode.instructions import SIGN_BIT, Assembler, Op, Operand
from meterpress.rtl.exact.microcode.instructions import Condition as If
from meterpress.rtl.exact.ports import UNKNOWN, Token, Verdict


def send_symbols(p: Assembler) -> None:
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


def put_header(p: Assembler) -> None:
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


def put_runs(p: Assembler) -> None:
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


def put_settling(p: Assembler) -> None:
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


def put_readings(p: Assembler) -> None:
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
        p.load(-SIGN_BIT)
    p.do(Op.NEGATE)
    p.do(Op.MIN, "reach")
    p.do(Op.MIN, "to settle")
    p.do(Op.NEGATE)
    p.update("to settle", Op.ADD)


def choose(p: Assembler) -> None:
    p.do(Op.SIZE)
    p.subtract("packed size")
    with p.when(If.NEGATIVE):
        p.verdict(Verdict.PREDICTED)
        p.jump("done")
    p.verdict(Verdict.DROPPED)


def put_packed(p: Assembler) -> None:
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
