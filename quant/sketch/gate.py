"""The integer gate that picks a window's section: the power of its shape's first difference."""

import numpy as np
from numpy.typing import NDArray


def roughness(shapes: NDArray[np.uint8]) -> NDArray[np.int32]:
    steps = np.subtract(shapes[:, 1:], shapes[:, :-1], dtype=np.int32)
    return np.einsum("ij,ij->i", steps, steps)


def roughness_bits(length: int) -> int:
    return (255**2 * (length - 1) + 1).bit_length()


def section_of(shapes: NDArray[np.uint8], thresholds: tuple[int, ...]) -> NDArray[np.int64]:
    """The number of thresholds that each window's roughness reaches."""
    if not thresholds:
        return np.zeros(len(shapes), np.int64)
    return np.searchsorted(thresholds, roughness(shapes), side="right")
