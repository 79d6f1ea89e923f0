"""LATC in plain NumPy, step by step as published: the yardstick for `LATCImputer`."""

import numpy as np

from meterpress.base.arrays import Floats


def plain_latc(readings: Floats, period: int, rho: float = 1e-6) -> Floats:
    missing = np.isnan(readings)
    lags = np.array([*range(1, 7), *range(period - 2, period + 4)])
    steps = np.arange(lags[-1], readings.shape[1])
    weight, shape = 5 * rho, (len(readings), -1, period)
    filled, previous = np.where(missing, np.nanmean(readings), readings), np.nan_to_num(readings)
    norm, multipliers = np.linalg.norm(previous), np.zeros((3, *readings.shape))
    for _ in range(100):
        rho = min(1.05 * rho, 1e5)
        tensors = ((filled - each / rho).reshape(shape) for each in multipliers)
        parts = np.stack([_shrink(each, mode, 1 / 3 / rho) for mode, each in enumerate(tensors)])
        parts = parts.reshape(multipliers.shape)
        estimate = parts.mean(axis=0)
        proposal = estimate + multipliers.mean(axis=0) / rho
        for meter, series in enumerate(estimate):
            lagged = series[steps[:, None] - lags]
            predicted = lagged @ np.linalg.lstsq(lagged, filled[meter, steps])[0]
            proposal[meter, steps] += weight / (rho + weight) * (predicted - proposal[meter, steps])
        filled = np.where(missing, proposal, readings)
        multipliers += rho * (parts - filled)
        if np.linalg.norm(estimate - previous) / norm < 1e-4:
            break
        previous = estimate
    return estimate


def _shrink(tensor: Floats, mode: int, threshold: float) -> Floats:
    moved = np.moveaxis(tensor, mode, 0)
    matrix = moved.reshape(len(moved), -1)
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)
    above = squares > threshold**2
    factors = 1 - threshold / np.sqrt(squares[above])
    factors[-1:] = 1
    low_rank = (vectors[:, above] * factors) @ (vectors[:, above].T @ matrix)
    return np.moveaxis(low_rank.reshape(moved.shape), 0, mode)
