"""The integer softmax, in the form that hls4ml's has: exp[max - x] * inverse[sum]."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from meterpress.quant.fixed import Fixed, round_half_even

MOST_CLASSES = 64
LOGIT = Fixed(8, True, 4)
DISTANCE = Fixed(7, False, 4)
ENTRY = Fixed(9, False, 8)
PROBABILITY = Fixed(8, False, 8)
# The sum drops this many low bits to index the table of inverses.
SUM_DROP = 1


@dataclass(frozen=True, eq=False)
class Softmax:
    exp: NDArray[np.int16]
    inverse: NDArray[np.int16]

    @classmethod
    def for_classes(cls, count: int) -> Self:
        one = 1 << ENTRY.frac
        exp = np.exp(-np.arange(DISTANCE.high + 1) / (1 << DISTANCE.frac))
        sums = np.maximum(np.arange((count * one >> SUM_DROP) + 1) << SUM_DROP, one) / one
        return cls(np.rint(exp * one).astype(np.int16), np.rint(one / sums).astype(np.int16))

    def __call__(self, logits: NDArray[np.integer]) -> NDArray[np.uint8]:
        """Probabilities in 256ths; 255 stands for anything above."""
        distance = np.minimum(logits.max(axis=1, keepdims=True) - logits, DISTANCE.high)
        exps = self.exp[distance].astype(np.int64)
        products = exps * self.inverse[exps.sum(axis=1, keepdims=True) >> SUM_DROP]
        rounded = round_half_even(products, 2 * ENTRY.frac - PROBABILITY.frac)
        return np.minimum(rounded, PROBABILITY.high).astype(np.uint8)
