"""The planner's instruction set, and an assembler for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from amaranth.lib import data

from meterpress.rtl.exact.ports import Enum, Token, Verdict

ADDRESS_BITS, TARGET_BITS, CALL_DEPTH = 6, 10, 2
VARIABLES = 1 << ADDRESS_BITS
# Two addresses have a fixed meaning: the window's mode word, and the reading in the present slot.
MODE, READING = 0, VARIABLES - 1
# Of a reading. In the mode word, that bit asks for an exact total.
SIGN_BIT = 1 << 31


class Op(Enum, shape=5):
    """A is the accumulator, and M the word at the instruction's address."""

    LOAD = 0
    ADD = 1
    SUBTRACT = 2
    STORE = 3
    MIN = 4
    MAX = 5
    DIVIDE = 6
    """A, which is not negative, by M. A becomes the remainder."""
    QUOTIENT = 7
    """Of the last division, unless an operation from `ABSOLUTE` to `SIZE` came since."""
    ABSOLUTE = 8
    """Also remembers the sign that A had."""
    SIGN = 9
    """Negates A if that sign was negative."""
    NEGATE = 10
    BITS = 11
    """The bit length of M."""
    SIZE = 12
    """Of the frame that was coded."""
    FIELD = 13
    """Codes the low A bits of M."""
    TOKEN = 14
    """Its address is a `Token`, whose bit is the instruction's condition."""
    SYMBOL = 15
    """Sends A to the features."""
    VERDICT = 16
    """Its address is a `Verdict`."""
    RELEASE = 17
    """Gives the window back."""
    RETURN = 18


class Condition(Enum, shape=4):
    """In pairs, of which the second is the opposite of the first. Most are about A."""

    ALWAYS, NEVER = 0, 1
    ZERO, NOT_ZERO = 2, 3
    NEGATIVE, NOT_NEGATIVE = 4, 5
    POSITIVE, NOT_POSITIVE = 6, 7
    USUAL, NOT_USUAL = 8, 9
    """Whether A was the model's usual bound before the last cycle."""
    MISSING, PRESENT = 10, 11
    """Of the reading, just after it was loaded."""
    WINDOW, NO_WINDOW = 12, 13
    LAST_SLOT, MORE_SLOTS = 14, 15
    """A jump on either also moves to the next slot, or from the last to the first."""


_BODY = data.UnionLayout(
    {
        "plain": data.StructLayout({"address": ADDRESS_BITS, "op": Op}),
        "jump": data.StructLayout({"target": TARGET_BITS, "calls": 1}),
    }
)
INSTRUCTION = data.StructLayout({"body": _BODY, "condition": Condition, "jumps": 1})

Operand = str | int
"""A variable's name, or a constant. The variables `mode` and `reading` are the window's."""


@dataclass(frozen=True)
class _Jump:
    label: object
    condition: Condition
    calls: bool = False


class Assembler:
    """Collects instructions. Variables and constants get their addresses as they are first used."""

    def __init__(self) -> None:
        self._lines: list[_Jump | tuple[Op, int, Condition]] = []
        self._labels: dict[object, int] = {}
        self._addresses: dict[Operand, int] = {"mode": MODE}

    def do(self, op: Op, operand: Operand = "mode") -> None:
        address = READING
        if operand != "reading":
            address = self._addresses.setdefault(operand, len(self._addresses))
        self._lines.append((op, address, Condition.ALWAYS))

    def load(self, operand: Operand) -> None:
        self.do(Op.LOAD, operand)

    def add(self, *operands: Operand) -> None:
        for each in operands:
            self.do(Op.ADD, each)

    def subtract(self, *operands: Operand) -> None:
        for each in operands:
            self.do(Op.SUBTRACT, each)

    def store(self, *variables: str) -> None:
        for each in variables:
            self.do(Op.STORE, each)

    def copy(self, operand: Operand, *variables: str) -> None:
        self.load(operand)
        self.store(*variables)

    def update(self, variable: str, op: Op) -> None:
        """Combines A with a variable, and leaves the result in both."""
        self.do(op, variable)
        self.store(variable)

    def divide(self, operand: Operand) -> None:
        """Leaves the quotient in A."""
        self.do(Op.DIVIDE, operand)
        self.do(Op.QUOTIENT)

    def token(self, kind: Token, bit: Condition = Condition.NEVER) -> None:
        self._lines.append((Op.TOKEN, kind.value, bit))

    def verdict(self, verdict: Verdict) -> None:
        self._lines.append((Op.VERDICT, verdict.value, Condition.ALWAYS))

    def label(self, name: object) -> None:
        self._labels[name] = len(self._lines)

    def jump(self, label: object, condition: Condition = Condition.ALWAYS) -> None:
        self._lines.append(_Jump(label, condition))

    def call(self, label: str) -> None:
        self._lines.append(_Jump(label, Condition.ALWAYS, calls=True))

    @contextmanager
    def when(self, condition: Condition) -> Iterator[None]:
        self.jump(end := object(), Condition(condition.value ^ 1))
        yield
        self.label(end)

    @contextmanager
    def forever(self) -> Iterator[object]:
        """Gives the label after the loop."""
        self.label(start := object())
        yield (end := object())
        self.jump(start)
        self.label(end)

    @contextmanager
    def each_slot(self) -> Iterator[object]:
        """Starts with the slot's reading in A. Gives the label that goes on to the next slot."""
        self.label(start := object())
        self.load("reading")
        yield (following := object())
        self.label(following)
        self.jump(start, Condition.MORE_SLOTS)

    @contextmanager
    def routine(self, name: str) -> Iterator[None]:
        self.label(name)
        yield
        self.do(Op.RETURN)

    @property
    def words(self) -> list[int]:
        return [INSTRUCTION.const(self._fields(line)).as_bits() for line in self._lines]

    @property
    def memory(self) -> list[int]:
        """The first contents of the variables and constants."""
        if len(self._addresses) > READING:
            raise ValueError("the plan has too many variables and constants")
        return [each if isinstance(each, int) else 0 for each in self._addresses]

    def _fields(self, line: _Jump | tuple[Op, int, Condition]) -> dict[str, Any]:
        if isinstance(line, _Jump):
            jump = {"target": self._labels[line.label], "calls": line.calls}
            return {"body": {"jump": jump}, "condition": line.condition, "jumps": 1}
        op, address, condition = line
        return {"body": {"plain": {"address": address, "op": op}}, "condition": condition}
