"""What latents cost in bits when their numbers of levels are not powers of two.

Neighbouring latents share one mixed-radix number of at most 8 bits: three latents of 5 levels take
7 bits, not 9.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

MOST_LEVELS = 256


@dataclass(frozen=True)
class Groups:
    """For each latent: whether it opens a group, and the bits up to it in its group and in all."""

    opens: NDArray[np.bool_]
    width: NDArray[np.int64]
    end: NDArray[np.int64]

    @classmethod
    def of(cls, levels: ArrayLike) -> Self:
        opens, width, end = [], [], []
        product, start = 1, 0
        for count in np.asarray(levels).tolist():
            opens.append(product.bit_count() == 1 or product * count > MOST_LEVELS)
            if opens[-1]:
                start += (product - 1).bit_length()
                product = 1
            product *= count
            width.append((product - 1).bit_length())
            end.append(start + width[-1])
        return cls(np.array(opens, np.bool_), np.array(width, np.int64), np.array(end, np.int64))

    def fitting(self, room: ArrayLike) -> NDArray[np.int64]:
        """How many latents, from the first, fit `room` bits."""
        return np.searchsorted(self.end, np.atleast_1d(room), side="right")
