"""The arcsinh scale of readings, which is linear near zero and logarithmic beyond.

NumPy has vector code for `log` and `exp`, which makes these several times as fast as its own.
"""

import numpy as np

from meterpress.base.arrays import Floats


def to_levels(values: Floats) -> Floats:
    levels = values * values
    levels += 1
    np.sqrt(levels, out=levels)
    levels += np.abs(values)
    return np.copysign(np.log(levels, out=levels), values, out=levels)


def from_levels(levels: Floats) -> Floats:
    grown = np.exp(levels)
    return (grown - 1 / grown) / 2
