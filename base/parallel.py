"""Work on many windows in blocks that fit the cache, on every core that is ours."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from numba.core.config import NUMBA_NUM_THREADS  # type: ignore[attr-defined]
from threadpoolctl import threadpool_limits

from meterpress.base.arrays import Longs

_READINGS_A_BLOCK = 1 << 17
_FRAMES_A_SHARE = 128


def in_blocks[Result](work: Callable[[slice], Result], windows: int, length: int) -> list[Result]:
    """`work` on consecutive slices of the windows, with the results in order."""
    size = _READINGS_A_BLOCK // length
    return on_cores(work, [slice(first, first + size) for first in range(0, max(windows, 1), size)])


def in_shares[Result](work: Callable[[slice], Result], lengths: Longs) -> list[Result]:
    """The same for frames of these lengths. Long ones are still given many at a time."""
    ends = np.cumsum(lengths)
    shares = min(int(lengths.sum()) // _READINGS_A_BLOCK, len(lengths) // _FRAMES_A_SHARE)
    if lengths.sum() > _READINGS_A_BLOCK:
        shares = -(-max(shares, 1) // NUMBA_NUM_THREADS) * NUMBA_NUM_THREADS
    cuts = np.searchsorted(ends, np.linspace(0, lengths.sum(), shares + 1)[1:-1], "right")
    edges = sorted({0, *cuts.tolist(), max(len(lengths), 1)})
    return on_cores(work, [slice(*pair) for pair in pairwise(edges)])


def on_cores[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work` on each item, with the results in order."""
    if len(items) == 1:
        return [work(items[0])]
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(NUMBA_NUM_THREADS) as pool:
        return list(pool.map(work, items))
