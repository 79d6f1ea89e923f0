"""The microcode that makes an encoder's choices for a window."""

from meterpress.codec.exact import header
from meterpress.codec.exact.energy import MOST_LOWERINGS
from meterpress.quant.exact.spec import SYMBOL_BITS, SYMBOLS
from meterpress.rtl.exact.microcode.instructions import SIGN_BIT, Assembler, Op
from meterpress.rtl.exact.microcode.instructions import Condition as If


def survey(p: Assembler, length: int) -> None:
    """The readings' sum, extremes and greatest common divisor. An empty window gives nothing."""
    p.copy(SIGN_BIT, "least")
    p.copy(-SIGN_BIT, "greatest", "no zero")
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


def plan_packed(p: Assembler) -> None:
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


def find_divisor(p: Assembler) -> None:
    """Also the bound, and the reach and the step in multiples of the divisor."""
    p.load("mode")
    with p.when(If.NEGATIVE):
        p.add(SIGN_BIT)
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


def find_lowering(p: Assembler) -> None:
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


def find_width(p: Assembler) -> None:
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
