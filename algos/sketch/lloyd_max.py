"""The scalar quantizer with the least squared error."""

import numpy as np

from meterpress.base.arrays import Floats


class LloydMax:
    """Fitted to `values` by Lloyd's iteration. `error` is its mean squared error on them."""

    def __init__(self, values: Floats, levels: int) -> None:
        ordered = np.sort(values, axis=None).astype(float)
        sums = np.concatenate([[0], ordered.cumsum(dtype=float)])
        low, high = np.quantile(ordered, [0.002, 0.998])
        self.points = np.linspace(low, high, 2 * levels + 1)[1::2]
        for _ in range(60):
            cuts = np.concatenate([[0], ordered.searchsorted(self.edges()), [len(ordered)]])
            sizes = np.diff(cuts)
            self.points = np.where(sizes > 0, np.diff(sums[cuts]) / sizes.clip(1), self.points)
        self.error = float(np.mean((self(values) - values) ** 2))

    def edges(self) -> Floats:
        return (self.points[1:] + self.points[:-1]) / 2

    def __call__(self, values: Floats) -> Floats:
        return self.points[self.edges().searchsorted(values)]
