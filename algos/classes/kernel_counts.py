"""Random kernels that compete at each place in a series, after Dempster, Schmidt and Webb's Hydra.

Stored classifiers depend on these counts as they are.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Floats

_TAPS, _RIVALS, _GROUPS = 9, 8, 96


def draw_kernels(length: int, random: np.random.Generator) -> NDArray[np.float32]:
    """Indexed by log2 of the dilation, input (readings or differences), group, kernel and tap."""
    spacings = max(((length - 1) // (_TAPS - 1)).bit_length(), 1)
    kernels = random.standard_normal((spacings, 2, _GROUPS // 2 // spacings, _RIVALS, _TAPS))
    kernels -= kernels.mean(axis=-1, keepdims=True)
    return (kernels / np.abs(kernels).sum(axis=-1, keepdims=True)).astype(np.float32)


def kernel_counts(series: Floats, kernels: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each kernel: its sum where it is its group's highest, and how often it is the lowest."""
    parts = []
    for power, pair in enumerate(kernels):
        for rows, groups in zip((series, np.diff(series)), pair, strict=True):
            padded = np.pad(rows.astype(np.float32), ((0, 0), (_TAPS // 2 << power,) * 2))
            parts.append(_compete(padded, groups, 1 << power).reshape(len(series), -1))
    return np.sqrt(np.hstack(parts).clip(min=0))


@numba.njit(cache=True, nogil=True)
def _compete(
    padded: NDArray[np.float32], groups: NDArray[np.float32], spacing: int
) -> NDArray[np.float32]:
    length = padded.shape[1] - (_TAPS - 1) * spacing
    counts = np.zeros((len(padded), len(groups), _RIVALS, 2), np.float32)
    around = np.empty((_TAPS, length), np.float32)
    highest, lowest = np.empty(length, np.float32), np.empty(length, np.float32)
    leader, trailer = np.zeros(length, np.uint32), np.zeros(length, np.uint32)
    for row in range(len(padded)):
        # Kernels sum to zero, so taking off the middle reading only makes flat runs exactly zero.
        for tap in range(_TAPS):
            for at in range(length):
                middle = padded[row, at + _TAPS // 2 * spacing]
                around[tap, at] = padded[row, at + tap * spacing] - middle
        for group in range(len(groups)):
            highest[:], lowest[:] = -np.inf, np.inf
            for rival in range(_RIVALS):
                for at in range(length):
                    response = np.float32(0)
                    for tap in range(_TAPS):
                        response += groups[group, rival, tap] * around[tap, at]
                    leader[at] = rival if response > highest[at] else leader[at]
                    trailer[at] = rival if response < lowest[at] else trailer[at]
                    highest[at], lowest[at] = max(highest[at], response), min(lowest[at], response)
            for at in range(length):
                counts[row, group, leader[at], 0] += highest[at]
                counts[row, group, trailer[at], 1] += 1
    return counts
