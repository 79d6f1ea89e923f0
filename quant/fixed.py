"""Fixed-point formats, and the one rounding rule."""

from dataclasses import dataclass
from typing import Any

import numba


@dataclass(frozen=True)
class Fixed:
    """Integers of `bits` bits that stand for themselves over 2 ** `frac`."""

    bits: int
    signed: bool
    frac: int

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return (1 << self.bits - self.signed) - 1


@numba.njit(cache=True, nogil=True, inline="always")
def round_half_even(value: Any, shift: int) -> Any:
    """`value` / 2 ** `shift`, to the nearest integer; a tie goes to the even one."""
    if shift == 0:
        return value + 0
    return (value + (1 << shift - 1) - 1 + ((value >> shift) & 1)) >> shift


def signed_bits(low: int, high: int) -> int:
    """The width of the two's complement number that holds both."""
    return max(int(bound if bound >= 0 else ~bound).bit_length() for bound in (low, high)) + 1
