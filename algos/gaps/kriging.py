"""Kriging: the best linear estimate of a gap from the readings beside it.

The weights follow from each meter's own autocovariance, so they carry on its cycles.
"""

import numpy as np

from meterpress.base.arrays import Floats, Integers
from meterpress.base.kernels import summing

_LAGS, _SIDE = 96, 10
# The share of a reading's variance that is taken to be its own.
_NUGGET = 0.03


@summing
def kriged(residuals: Floats, places: Integers) -> Floats:
    """At the `places` of an `Around`. Far from any reading, the estimate is 0."""
    found, length = np.empty(places.shape[1], np.float32), residuals.shape[1]
    correlations, matrix = np.zeros(length + _LAGS), np.empty((2 * _SIDE, 2 * _SIDE))
    columns, weights, count = np.empty(2 * _SIDE, np.int64), np.empty(2 * _SIDE), 0
    for cell in range(len(found)):
        row, column, before, after = (
            places[0, cell],
            places[1, cell],
            places[2, cell],
            places[3, cell],
        )
        new_meter = not cell or row != places[0, cell - 1]
        if new_meter:
            _autocorrelate(residuals[row], correlations)
        if new_meter or before != places[2, cell - 1]:
            count = 0
            for step in range(_SIDE):
                for at in before - step, after + step:
                    if 0 <= at < length and not np.isnan(residuals[row, at]):
                        columns[count], weights[count] = at, residuals[row, at]
                        count += 1
            _solve(correlations, columns[:count], matrix, weights)
        total = 0.0
        for index in range(count):
            total += weights[index] * correlations[np.uint64(abs(columns[index] - column))]
        found[cell] = total
    return found


@summing
def _autocorrelate(series: Floats, correlations: Floats) -> None:
    """From the pairs that were both read, and tapered to 0 at `_LAGS`."""
    read, known = np.empty_like(series), np.empty_like(series)
    for at, value in enumerate(series):
        read[at], known[at] = (0, 0) if np.isnan(value) else (1, value)
    variance = _lagged(known, 0) / _lagged(read, 0) + 1e-20
    for lag in range(_LAGS):
        taper = np.exp(-4 * (lag / _LAGS) ** 2)
        correlations[lag] = taper * _lagged(known, lag) / max(_lagged(read, lag), 1) / variance


@summing
def _lagged(series: Floats, lag: int) -> float:
    total, later = np.float32(0), series[lag:]
    for at in range(len(later)):
        total += series[at] * later[at]
    return total


@summing
def _solve(correlations: Floats, columns: Integers, matrix: Floats, values: Floats) -> None:
    """Divides `values` by the correlation matrix of their `columns`, with Cholesky's method."""
    count = len(columns)
    for row in range(count):
        for other in range(row + 1):
            entry = correlations[np.uint64(abs(columns[row] - columns[other]))]
            for inner in range(other):
                entry -= matrix[row, inner] * matrix[other, inner]
            if other < row:
                matrix[row, other] = entry * matrix[other, other]
            elif entry > 0:
                matrix[row, row] = 1 / np.sqrt(entry + _NUGGET)
            else:
                # Estimated correlations can contradict each other. This reading is then left out.
                matrix[row, row] = 0
        for inner in range(row):
            values[row] -= matrix[row, inner] * values[inner]
        values[row] *= matrix[row, row]
    for row in range(count - 1, -1, -1):
        values[row] *= matrix[row, row]
        for inner in range(row):
            values[inner] -= matrix[row, inner] * values[row]
