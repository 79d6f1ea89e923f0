"""What flows between the exact encoder's components."""

from typing import TYPE_CHECKING

from amaranth import signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.spec import SYMBOL_BITS, SYMBOLS
from meterpress.rtl.streams import BYTES, MODE, READINGS, stream_of

# Amaranth's enumerations have no type hints, so mypy is shown the ones that they extend.
if TYPE_CHECKING:
    from enum import Enum as Enum
else:
    from amaranth.lib.enum import Enum

SYMBOL = signed(SYMBOL_BITS + 1)
# Holds a symbol, and the sum or difference of two.
WORD = signed(SYMBOL_BITS + 2)
# The word for a missing slot, which is no symbol.
UNKNOWN = SYMBOLS
# A window's symbols go with the lowest symbol, the coarseness and the reach. The microcoded planner
# sends those last, and a streamed core's predictor takes them first.
TRAILER = 3
COUNT_BITS = 25


class Token(Enum, shape=2):
    """What the range coder is to code next."""

    BIT = 0
    FLAG = 1
    SYMBOL = 2
    """With the mixture's next counts."""
    END = 3


class Verdict(Enum, shape=2):
    """What becomes of the bytes that were coded. A frame's verdict is its kind."""

    DROPPED = 0
    PREDICTED = 2
    PACKED = 3


WORDS = stream.Signature(WORD)
# For each reading: the lowest symbol, its own symbol, and the mixture's centres.
POINTS = stream_of(data=SYMBOL, last=1)
# For each reading: the total, the counts below its symbol, and its own.
COUNTS = stream.Signature(COUNT_BITS)
# The same three at once.
INTERVALS = stream_of(total=COUNT_BITS, below=COUNT_BITS, count=COUNT_BITS)
TOKENS = stream_of(kind=Token, bit=1)
# `carry` adds 1 to the bytes before this one.
CODED = stream_of(data=8, carry=1, last=1)
VERDICTS = stream.Signature(Verdict)


def largest_frame(length: int) -> int:
    """No packed frame has more bytes, so a predicted one of this size is dropped."""
    return 2 + 4 * length + -(-length // 8)


def sizes(length: int) -> stream.Signature:
    return stream.Signature(range(largest_frame(length) + 1))


def framing(length: int) -> wiring.Signature:
    """All of an exact path but its predictor, which lies between `symbols` and `counts`.

    `size` has the frame's size while its bytes go out.
    """
    return wiring.Signature(
        {
            "readings": In(READINGS),
            "mode": In(MODE),
            "symbols": Out(WORDS),
            "counts": In(INTERVALS),
            "frame": Out(BYTES),
            "size": Out(range(largest_frame(length) + 1)),
        }
    )
