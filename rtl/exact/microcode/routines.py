"""The microcode's subroutines: arithmetic, and the quantizer."""

from meterpress.quant.exact.spec import MOST_COUNTED, SYMBOLS
from meterpress.rtl.exact.microcode.instructions import Assembler, Op
from meterpress.rtl.exact.microcode.instructions import Condition as If


def arithmetic(p: Assembler) -> None:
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


def quantizer(p: Assembler) -> None:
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
