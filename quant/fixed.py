"""Fixed-point formats, and the one rounding rule."""

from dataclasses import dataclass
from typing import Any, SupportsInt


@dataclass(frozen=True)
class Fixed:
    """A fixed-point format: integers of `bits` bits, with `frac` of them after the binary point."""

    bits: int
    signed: bool
    frac: int

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return (1 << self.bits - self.signed) - 1


def round_half_even(value: Any, shift: int) -> Any:
    """`value` / 2 ** `shift`, for a shift of 1 or more; a tie goes to the even integer."""
    return (value + (1 << shift - 1) - 1 + ((value >> shift) & 1)) >> shift


def signed_bits(low: SupportsInt, high: SupportsInt) -> int:
    """The width of the two's complement number that holds both."""
    return max(max(bound, ~bound).bit_length() for bound in (int(low), int(high))) + 1
