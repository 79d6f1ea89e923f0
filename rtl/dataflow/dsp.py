"""Sums of products as plain multiplications, which synthesis maps to cascades of DSP blocks.

Where they fit, two neurons' weights share a multiplier, and their sums are two fields of its
result.
"""

from collections.abc import Sequence
from itertools import batched

import numpy as np
from amaranth import Cat, Const, Module, Value
from numpy.typing import NDArray

from meterpress.rtl.dataflow.products import Products
from meterpress.rtl.streams import register

# The wider operand of the 7 series' DSP48E1.
_OPERAND_BITS = 25
# What a block is worth, when foldings are compared.
_LUTS_A_BLOCK = 60


class DspProducts(Products):
    @property
    def latency(self) -> int:
        return max(self.skews) + 2 + (self.chains - 1).bit_length()

    @property
    def cost(self) -> int:
        blocks = self.lanes * (self.rows - self._pairs)
        return blocks * _LUTS_A_BLOCK + self.rows * (self.chains - 1) * self._field_bits

    @property
    def stored_bits(self) -> int:
        return self.weight_bits + (self._pairs > 0)

    def stored(self, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        """A pair is one number, so a negative lower weight borrows from the upper one."""
        stored, paired = weights.copy(), 2 * self._pairs
        stored[..., 1:paired:2, :] -= weights[..., 0:paired:2, :] < 0
        return stored

    def excess(self, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        """A lower field starts half full, so that its sum never borrows."""
        excess = np.zeros(weights.shape[:-1], np.int64)
        excess[..., 0 : 2 * self._pairs : 2] = self.chains << self._field_bits - 1
        return excess

    def build(
        self, m: Module, inputs: Sequence[Value], weights: Sequence[Sequence[Value]]
    ) -> list[Value]:
        bits, sums = self._field_bits, []
        for lower, upper in batched(weights[: 2 * self._pairs], 2, strict=True):
            both = [
                Cat(low, low[-1].replicate(bits - len(low)), high).as_signed()
                for low, high in zip(lower, upper, strict=True)
            ]
            totals = self._chains(m, inputs, both, 1 << bits - 1, 2 * bits)
            sums.append(_joined(m, [total[:bits] for total in totals]))
            sums.append(_joined(m, [total[bits:].as_signed() for total in totals]))
        for own in weights[2 * self._pairs :]:
            sums.append(_joined(m, self._chains(m, inputs, own, 0, bits)))
        return sums

    @property
    def _field_bits(self) -> int:
        """Enough for a chain's sum."""
        growth = (max(map(len, self.chained_lanes)) - 1).bit_length()
        return self.input_bits + self.weight_bits + growth

    @property
    def _pairs(self) -> int:
        fits = self._field_bits + self.weight_bits + 1 <= _OPERAND_BITS
        return self.rows // 2 if fits else 0

    def _chains(
        self, m: Module, inputs: Sequence[Value], weights: Sequence[Value], start: int, bits: int
    ) -> list[Value]:
        totals = []
        for chain in self.chained_lanes:
            total: Value = Const(start)
            for lane in chain:
                product = register(m, inputs[lane] * weights[lane], "product")
                total = register(m, (total + product)[:bits].as_signed(), "partial")
            totals.append(total)
        return totals


def _joined(m: Module, terms: list[Value]) -> Value:
    while len(terms) > 1:
        pairs = batched(terms, 2, strict=False)
        terms = [register(m, sum(pair[1:], pair[0]), "joined") for pair in pairs]
    return terms[0]
