"""Work on many windows in blocks that fit the cache, on every core that is ours."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from numba.core.config import NUMBA_NUM_THREADS  # type: ignore[attr-defined]
from threadpoolctl import threadpool_limits

_READINGS_A_BLOCK = 1 << 17


def in_blocks[Result](work: Callable[[slice], Result], windows: int, length: int) -> list[Result]:
    """`work` on consecutive slices of the windows, with the results in order."""
    size = _READINGS_A_BLOCK // length
    blocks = [slice(first, first + size) for first in range(0, max(windows, 1), size)]
    if len(blocks) == 1:
        return [work(blocks[0])]
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(NUMBA_NUM_THREADS) as pool:
        return list(pool.map(work, blocks))
