"""What the parts of the prediction chain must give, by the reference and by docs/frames.md."""

import numpy as np

from meterpress.codec.exact.examples import examples_of
from meterpress.codec.exact.prediction import Context
from meterpress.quant.exact.history import Program
from meterpress.quant.exact.spec import SYMBOLS


def counts_of(outputs, points):
    """The total, the counts below the symbol and its own, as docs/frames.md gives them."""
    outputs, (lowest, symbol, *centres) = list(map(int, outputs)), map(int, points)

    def power(eighths):
        return 8 + (eighths & 7) << (eighths >> 3)

    weights = [power(max(each - max(outputs[::2]) + 103, 0)) >> 4 for each in outputs[::2]]

    def shares(x):
        total = 0
        for weight, sharpness, centre in zip(weights, outputs[1::2], centres, strict=True):
            halves = 2 * (x - centre) - 1
            far = min(abs(halves) * power(min(sharpness, 175)), 2**23)
            tail = weight * (32768 - (far >> 5 & 16383)) >> (far >> 19) + 1
            total += tail if halves < 0 else 32768 * weight - tail
        return total

    cut = shares(lowest)
    below, above = ((shares(x) - cut >> 6) + x - lowest for x in (symbol, symbol + 1))
    return [(32768 * sum(weights) - cut >> 6) + 16384 - lowest, below, above - below]


def described(spec, counts, missing, bound):
    """A window's features and points, a row for each present reading."""
    given = np.array([counts], np.int32), np.array([missing]), np.array([bound]), Context.none(1)
    features, points = examples_of(Program.of(spec, len(counts)), *given)
    points[:, :2] = points[:, 1::-1]
    return features, points


def mixtures(centres, rows, seed=0):
    """Rows of a network's outputs and of points, from the sharpest and nearest to the extremes."""
    random = np.random.default_rng([centres, seed])
    outputs = random.integers(256, size=(rows, 2 * centres))
    outputs[:2] = [[0], [255]]
    outputs[2::2] = outputs[2::2] // 3 + 90
    lowest = random.choice([0, -SYMBOLS], (rows, 1))
    spread = random.choice([3, 50, 4 * SYMBOLS], (rows, 1))
    level = random.integers(99, size=(rows, 1))
    near = level + random.integers(-spread, spread, (rows, 1 + centres))
    points = np.hstack([lowest, near.clip(-SYMBOLS, SYMBOLS - 1)])
    points[:, :2] = points[:, :2].clip(lowest)
    return outputs, points
