"""What a predictor sees, as a small program that is stored in its model.

Training, the host's kernels, the C and the RTL all run or translate this one program, so a new
feature needs no new format. docs/frames.md defines each operation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Self

from meterpress.quant.fixed import Fixed

FEATURE = Fixed(8, False, 6)
# Every value lies from -SYMBOLS to SYMBOLS - 1.
SYMBOL_BITS = 14
SYMBOLS = 1 << SYMBOL_BITS
DAYS = 7
MOST_VALUES, MOST_CANDIDATES, MOST_MATCHES, MOST_CENTRES = 1024, 255, 8, 16
MOST_SLOTS_BACK, LARGEST_FACTOR, SLOWEST_AVERAGE = 1024, 15, 10
# A candidate is compared on this many symbols before it, and is no match from this distance on.
COMPARED, TOO_FAR = 3, 65535
# `FRESH`, `COARSENESS` and `REACH` count in 16s, up to this many.
MOST_COUNTED = 15
AVERAGE_FRAC = 7


class Op(IntEnum):
    """Up to `REACH`, operands are numbers. From `MIN` on, they are earlier values."""

    CONSTANT = 0
    LAST = 1
    BACK = 2
    """The symbol `a` windows and `b` slots ago."""
    MATCH = 3
    DISTANCE = 4
    LEAST = 5
    GREATEST = 6
    POSITION = 7
    DAYS = 8
    FRESH = 9
    COARSENESS = 10
    REACH = 11
    MIN = 12
    MAX = 13
    PLUS = 14
    MINUS = 15
    MEAN = 16
    APART = 17
    ABOVE = 18
    DIFFERS = 19
    AVERAGE = 20
    """The moving average of the value `a`, over 2 ** `b` readings; `b` is a number."""


# These give 0 to 255, so only they can be features or be averaged.
BYTE_OPS = frozenset(Op) - {
    *(Op.CONSTANT, Op.LAST, Op.BACK, Op.MATCH, Op.DISTANCE, Op.LEAST, Op.GREATEST),
    *(Op.MIN, Op.MAX, Op.PLUS, Op.MINUS, Op.MEAN),
}


class Step(NamedTuple):
    op: Op
    a: int = 0
    b: int = 0

    @property
    def operands(self) -> tuple[int, ...]:
        """The earlier values that it reads."""
        if self.op == Op.AVERAGE:
            return (self.a,)
        return (self.a, self.b) if self.op >= Op.MIN else ()


class Candidate(NamedTuple):
    """A place in the past that may match the present. Its distance is multiplied by `factor`."""

    days: int
    slots: int
    factor: int


class Expression(NamedTuple):
    """A step whose operands are written out, from which `Spec.of` makes a program."""

    op: Op
    a: Any = 0
    b: Any = 0


def age_of(days: int, slots: int, period: int) -> int:
    """How many slots ago that is, where a window has `period` of them."""
    return max(days * period + slots, 1)


@dataclass(frozen=True)
class Spec:
    """Step n of `program` gives value n. `features` and `centres` are the numbers of values.

    The network takes the features. It gives a weight and a sharpness for each of the centres.
    """

    program: tuple[Step, ...]
    features: tuple[int, ...]
    centres: tuple[int, ...]
    candidates: tuple[Candidate, ...]

    def __post_init__(self) -> None:
        values = range(len(self.program))
        if not (
            len(values) <= MOST_VALUES
            and all(self._is_valid(number) for number in values)
            and all(n in values and self.program[n].op in BYTE_OPS for n in self.features)
            and all(n in values for n in self.centres)
            and 0 < len(self.centres) <= MOST_CENTRES
            and len(self.candidates) <= MOST_CANDIDATES
            and all(_is_near(days, slots) for days, slots, _ in self.candidates)
            and all(0 < each.factor <= LARGEST_FACTOR for each in self.candidates)
        ):
            raise ValueError("a predictor's specification does not fit together")

    def _is_valid(self, number: int) -> bool:
        op, a, b = step = self.program[number]
        if not all(0 <= each < number for each in step.operands):
            return False
        match op:
            case Op.CONSTANT:
                return -SYMBOLS <= a < SYMBOLS
            case Op.BACK:
                return _is_near(a, b)
            case Op.MATCH | Op.DISTANCE:
                return 0 <= a < MOST_MATCHES
            case Op.AVERAGE:
                return self.program[a].op in BYTE_OPS and 0 < b <= SLOWEST_AVERAGE
        return True

    @classmethod
    def of(
        cls,
        features: Sequence[Expression],
        centres: Sequence[Expression],
        candidates: Sequence[Candidate],
    ) -> Self:
        """An expression that is used twice is computed once."""
        numbers: dict[Step, int] = {}

        def number(part: Expression | int) -> int:
            if not isinstance(part, Expression):
                return part
            return numbers.setdefault(Step(part.op, number(part.a), number(part.b)), len(numbers))

        chosen = tuple(map(number, features)), tuple(map(number, centres))
        return cls(tuple(numbers), *chosen, tuple(candidates))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            tuple(Step(Op[name.upper()], a, b) for name, a, b in stored["program"]),
            tuple(stored["features"]),
            tuple(stored["centres"]),
            tuple(Candidate(*each) for each in stored["candidates"]),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "program": [[op.name.lower(), a, b] for op, a, b in self.program],
            "features": list(self.features),
            "centres": list(self.centres),
            "candidates": [list(each) for each in self.candidates],
        }

    @property
    def matches(self) -> int:
        """How many of the best candidates the program reads."""
        return max((a + 1 for op, a, _ in self.program if op in (Op.MATCH, Op.DISTANCE)), default=0)

    def depth(self, period: int) -> int:
        """How many slots before a frame count as its context."""
        backs = [age_of(a, b, period) for op, a, b in self.program if op == Op.BACK]
        tried = [age_of(days, slots, period) + COMPARED for days, slots, _ in self.candidates]
        return max(DAYS * period, MOST_COUNTED, *backs, *tried)


def _is_near(days: int, slots: int) -> bool:
    return 0 <= days <= DAYS and abs(slots) <= MOST_SLOTS_BACK
