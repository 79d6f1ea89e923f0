"""The search for the places in the past that are most like the present."""

from typing import Any

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from meterpress.base.kernels import inlined, kernel
from meterpress.base.vectors import (
    LANES,
    distance,
    greater,
    lesser,
    load,
    repeated,
    store,
    times_plus,
    where_below,
)
from meterpress.quant.exact.spec import COMPARED, MOST_MATCHES, TOO_FAR

Columns = NDArray[np.float32]

# A slot that is missing, or lies before the context. It is too far from any symbol to match it.
UNKNOWN = float32(1 << 20)
# A candidate's key is its distance and then its number, so the least key is the best match.
NUMBER_BITS = 8
NO_MATCH = float32(TOO_FAR << NUMBER_BITS)
# The rows of `found`. The keys of the matches follow, in order.
LEAST, GREATEST, KEYS = range(3)
FOUND_ROWS = KEYS + MOST_MATCHES


@inlined
def _sorted(a: Any, b: Any) -> tuple[Any, Any]:
    return lesser(a, b), greater(a, b)


@kernel
def search(
    past: Columns, now: int, ages: NDArray[np.int64], terms: Columns, latest: Columns,
    matches: int, found: Columns,
) -> None:  # fmt: skip
    """`latest` has the last three symbols. The columns must be a multiple of `LANES`.

    A candidate's key is its weighted differences times its first term, plus its second.
    """
    columns = past.shape[1]
    unknown, none, two = repeated(UNKNOWN), repeated(NO_MATCH), repeated(2)
    for first in range(0, columns, LANES):
        last, second = load(latest, first), load(latest, columns + first)
        third = load(latest, 2 * columns + first)
        least = greatest = last
        k0 = k1 = k2 = k3 = k4 = k5 = k6 = k7 = none
        for number in range(len(ages)):
            row = now - ages[number]
            if row < 0:
                continue
            at = row * columns + first
            symbol = load(past, at)
            least = lesser(least, symbol)
            greatest = greater(greatest, where_below(symbol, unknown, symbol, last))
            if row < COMPARED:
                continue
            apart = distance(load(past, at - columns), last)
            apart = times_plus(apart, two, distance(load(past, at - 2 * columns), second))
            apart = times_plus(apart, two, distance(load(past, at - 3 * columns), third))
            key = times_plus(apart, repeated(terms[number, 0]), repeated(terms[number, 1]))
            k0, key = _sorted(k0, where_below(symbol, unknown, key, none))
            k1, key = _sorted(k1, key)
            if matches > 2:
                k2, key = _sorted(k2, key)
                k3, key = _sorted(k3, key)
                if matches > 4:
                    k4, key = _sorted(k4, key)
                    k5, key = _sorted(k5, key)
                    if matches > 6:
                        k6, key = _sorted(k6, key)
                        k7 = lesser(k7, key)
        for row, vector in enumerate((least, greatest, k0, k1, k2, k3, k4, k5, k6, k7)):
            store(found, row * columns + first, vector)
