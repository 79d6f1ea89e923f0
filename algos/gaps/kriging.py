"""Kriging: the best linear estimate of a gap from the readings beside it.

The weights follow from each meter's own autocorrelation, so they carry on its cycles.
"""

import numpy as np
from numpy import float32, uint64

from meterpress.base.arrays import Floats, Integers
from meterpress.base.kernels import summing
from meterpress.base.vectors import LANES, load, repeated, store, times_plus

_LAGS = 80
_TAPER = np.exp(-3 * np.linspace(0, 1, _LAGS) ** 2)
# The share of a reading's variance that is taken to be noise.
_NUGGET = float32(0.03)


@summing
def kriged(residuals: Floats, places: Integers) -> Floats:
    """At the `places` of an `Around`, from up to `LANES` readings. Far from them, it gives 0."""
    found, length = np.empty(places.shape[1], float32), residuals.shape[1]
    correlations, matrix = np.zeros(length + _LAGS, float32), np.zeros((LANES, LANES), float32)
    columns, weights, count = np.empty(LANES, np.int64), np.empty(LANES, float32), 0
    for cell, row in enumerate(places[0]):
        column, before, after = places[1, cell], places[2, cell], places[3, cell]
        new_meter = not cell or row != places[0, cell - 1]
        if new_meter:
            _autocorrelate(residuals[row], correlations)
        if new_meter or before != places[2, cell - 1]:
            count = 0
            for step in range(LANES // 2):
                for at in before - step, after + step:
                    if 0 <= at < length and not np.isnan(residuals[row, at]):
                        columns[count], weights[count] = at, residuals[row, at]
                        count += 1
            for one in range(count):
                store(matrix, one * LANES, repeated(float32(0)))
                for other in range(one, count):
                    matrix[one, other] = correlations[uint64(abs(columns[one] - columns[other]))]
            _solve(matrix, weights, count)
        total = float32(0)
        for index in range(count):
            total += weights[index] * correlations[uint64(abs(columns[index] - column))]
        found[cell] = total
    return found


@summing
def _autocorrelate(series: Floats, correlations: Floats) -> None:
    """From the pairs that were both read, and tapered towards 0 at `_LAGS`."""
    read, known = np.empty(len(series), float32), np.empty(len(series), float32)
    for at in range(len(series)):
        missing = np.isnan(series[at])
        read[at], known[at] = not missing, 0 if missing else series[at]
    variance = _lagged(known, 0) / _lagged(read, 0) + 1e-20
    for lag, taper in enumerate(_TAPER):
        correlations[lag] = taper * _lagged(known, lag) / max(_lagged(read, lag), 1) / variance


@summing
def _lagged(series: Floats, lag: int) -> float32:
    total, later = float32(0), series[lag:]
    for at in range(len(later)):
        total += series[at] * later[at]
    return total


@summing
def _solve(matrix: Floats, values: Floats, count: int) -> None:
    """Divides `values` by a symmetric `matrix`, given by its upper half, with Gauss's method.

    Estimated correlations can contradict each other. A reading that shows this gets no weight.
    """
    for row in range(count):
        pivot, own = matrix[row, row], load(matrix, row * LANES)
        inverse = float32(1) / (pivot + _NUGGET) if pivot > 0 else float32(0)
        for later in range(row + 1, count):
            factor, start = -matrix[row, later] * inverse, later * LANES
            store(matrix, start, times_plus(own, repeated(factor), load(matrix, start)))
            values[later] += factor * values[row]
        matrix[row, row] = inverse
    for row in range(count - 1, -1, -1):
        total = values[row]
        for later in range(row + 1, count):
            total -= matrix[row, later] * values[later]
        values[row] = total * matrix[row, row]
