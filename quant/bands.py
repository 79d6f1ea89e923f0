"""Banded layers, whose neurons have weights for a short run of inputs, and store only those."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# A layer is stored banded only if that makes it this many times smaller.
_WORTHWHILE = 4


@dataclass(frozen=True)
class Bands:
    """Row n uses `span` blocks of inputs from block `firsts[n]`. A dense layer has None."""

    block: int
    span: int
    firsts: NDArray[np.int64] | None

    @classmethod
    def of(cls, used: NDArray[np.bool_], block: int) -> Self:
        """`used` says which inputs each row has a weight for."""
        blocks = np.asarray(_in_blocks(used, block).any(axis=2))
        count, firsts = blocks.shape[1], blocks.argmax(axis=1)
        spans = (count - blocks[:, ::-1].argmax(axis=1) - firsts) * blocks.any(axis=1)
        if _WORTHWHILE * (span := max(int(spans.max()), 1)) > count:
            return cls(block, count, None)
        return cls(block, span, np.minimum(firsts, count - span))

    def take(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Indexed by row, block and place in the block."""
        blocks = _in_blocks(rows, self.block)
        if self.firsts is None:
            return blocks
        return blocks[np.arange(len(rows))[:, None], self.firsts[:, None] + np.arange(self.span)]


def _in_blocks(rows: NDArray[Any], block: int) -> NDArray[Any]:
    return np.pad(rows, ((0, 0), (0, -rows.shape[1] % block))).reshape(len(rows), -1, block)
