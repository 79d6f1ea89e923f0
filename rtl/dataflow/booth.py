"""Sums of products in LUTs, as chains of adders that each take one Booth digit of a weight.

A digit's partial product is a function of five bits, so it shares a 6-input LUT with its adder's
bit, and a product costs no more LUTs than its partial products have bits. A negative partial
product is only inverted, which keeps every term unsigned. The error of that depends on the weights
alone: `excess` gives it, for the bias to cancel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from numpy.typing import NDArray

from meterpress.rtl.dataflow.products import Products
from meterpress.rtl.streams import no_reset, register


@dataclass(frozen=True)
class _Digit:
    """The `bits` bits of a weight from `place` up, as a signed number, plus the bit below them."""

    place: int
    bits: int

    @property
    def sign(self) -> int:
        return self.place + self.bits - 1

    def largest(self, input_bits: int) -> int:
        return (1 << input_bits + self.bits - 1) - 1

    def times(self, value: Value, weight: Value) -> Value:
        """The product's magnitude, inverted where the digit's sign is set."""
        negative = weight[self.sign]
        if self.bits == 1:
            return Mux(negative, ~value, 0)
        low, below = weight[self.place], weight[self.place - 1] if self.place else Const(0)
        magnitude = Mux(low ^ below, value, Mux(low ^ negative, value.shift_left(1), 0))
        return Mux(negative, ~magnitude, magnitude)


@dataclass(frozen=True)
class _Term:
    """`value` counts 2 ** `place` times, and is at most `largest`."""

    value: Value
    place: int
    largest: int


def fused_sum(value: Value, logic: Value, bits: int) -> Value:
    """`value` + `logic` in `bits` bits, written so that `logic` shares the adder's LUTs.

    Only an adder's second operand can, and Yosys may swap those of an addition. So this subtracts
    the complement, and an extra low bit borrows the one by which that is too large.
    """
    return (value.shift_left(1) - ~Cat(0, logic, Const(0, bits))[: bits + 1])[1 : bits + 1]


class BoothProducts(Products):
    """Each digit of each row has chains of its own."""

    @property
    def skews(self) -> list[int]:
        """A chain's first adder takes two lanes at once."""
        skews = super().skews
        for chain in self.chained_lanes:
            if len(chain) > 1:
                skews[chain[0]] += 1
        return [skew - min(skews) for skew in skews]

    @property
    def latency(self) -> int:
        return max(self.skews) + 1 + (self.chains * len(self._digits) - 1).bit_length()

    @property
    def cost(self) -> int:
        bits = sum(digit.largest(self.input_bits).bit_length() for digit in self._digits)
        joins = self.chains * len(self._digits) - 1
        return self.rows * (self.lanes * bits + joins * (self.input_bits + self.lanes.bit_length()))

    def excess(self, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        total = np.zeros(weights.shape[:-1], np.int64)
        for digit in self._digits:
            inverted = (weights >> digit.sign & 1).sum(axis=-1)
            total += inverted * digit.largest(self.input_bits) << digit.place
        return total

    def build(
        self, m: Module, inputs: Sequence[Value], weights: Sequence[Sequence[Value]]
    ) -> list[Value]:
        return [self._row(m, inputs, own) for own in weights]

    def _row(self, m: Module, inputs: Sequence[Value], weights: Sequence[Value]) -> Value:
        terms = [
            self._chain(m, digit, chain, inputs, weights)
            for digit in self._digits
            for chain in self.chained_lanes
        ]
        while len(terms) > 1:
            terms = [_joined(m, pair) for pair in batched(terms, 2, strict=False)]
        return terms[0].value

    @property
    def _digits(self) -> list[_Digit]:
        odd = self.weight_bits % 2
        return [_Digit(0, 1)] * odd + [_Digit(at, 2) for at in range(odd, self.weight_bits, 2)]

    def _chain(
        self, m: Module, digit: _Digit, lanes: range, inputs: Sequence[Any], weights: Sequence[Any]
    ) -> _Term:
        largest = digit.largest(self.input_bits)
        total, *others = (digit.times(inputs[lane], weights[lane]) for lane in lanes)
        if not others:
            return _Term(register(m, total, "partial"), digit.place, largest)
        most = largest
        for partial in others:
            most += largest
            total = register(m, fused_sum(total, partial, most.bit_length()), "partial")
        return _Term(total, digit.place, most)


def _joined(m: Module, terms: Sequence[_Term]) -> _Term:
    place = terms[0].place
    largest = sum(each.largest << each.place - place for each in terms)
    total: Signal = no_reset("joined", largest.bit_length())
    first, *second = (each.value.shift_left(each.place - place) for each in terms)
    m.d.sync += total.eq(sum(second, first))
    return _Term(total, place, largest)
