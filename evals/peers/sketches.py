"""Baselines for the sketch: PCA with bits allocated by variance, and plain quantization.

Both get the sketch's own header and exactly the bits that each frame has left, with Lloyd-Max
quantizers, and a code chosen afresh on the training windows for each number of bits.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from meterpress.algos.sketch.linear_codes import even_edges, principal_components, segment_means
from meterpress.algos.sketch.lloyd_max import LloydMax
from meterpress.base.arrays import Floats
from meterpress.codec.sketch.header import room
from meterpress.codec.sketch.restore import restore
from meterpress.flows.train.scoring import relative_rmse
from meterpress.quant.model import DECODER_FRAC, Framing
from meterpress.quant.sketch.normaliser import normalise
from meterpress.readings.windows import Windows

Code = Callable[[Floats], Floats]

_MOST_TRAINING = 6000


class SketchPeers:
    def __init__(self, train: Windows) -> None:
        some = train[np.random.default_rng(0).permutation(len(train))[:_MOST_TRAINING]]
        shapes, header = normalise(some.counts, some.missing)
        known = shapes[header.exponent > 0] / 256
        self._codes = {"pca": cache(_Pca(known).code), "plain": cache(_Plain(known).code)}

    def errors(self, test: Windows, framing: Framing) -> dict[str, float | None]:
        """Each peer's RMSE on `test`, as a share of each window's range."""
        shapes, header = normalise(test.counts, test.missing)
        rooms, errors = room(framing, header), {}
        for name, code in self._codes.items():
            decoded = np.empty(shapes.shape)
            for bits in np.unique(rooms).tolist():
                decoded[rooms == bits] = code(bits)(shapes[rooms == bits] / 256)
            fixed = np.rint(decoded * 2**DECODER_FRAC).astype(np.int32)
            errors[name] = relative_rmse(test, restore(fixed, header, test.missing))
        return errors


class _Pca:
    """Each bit goes to the component whose measured error it lowers most."""

    def __init__(self, shapes: Floats) -> None:
        self.directions = principal_components(shapes)[0]
        scores = _without_mean(shapes) @ self.directions.T
        self.quantizers = [[LloydMax(each, 1 << bits) for bits in range(9)] for each in scores.T]

    def code(self, bits: int) -> Code:
        errors = np.array([[each.error for each in row] for row in self.quantizers])
        gains = np.pad(-np.diff(errors), ((0, 0), (0, 1)), constant_values=-np.inf)
        given = np.zeros(len(errors), np.int64)
        for _ in range(min(bits, 8 * len(given))):
            given[gains[np.arange(len(given)), given].argmax()] += 1
        return partial(self._apply, given)

    def _apply(self, given: NDArray[np.int64], shapes: Floats) -> Floats:
        scores = _without_mean(shapes) @ self.directions.T
        columns = zip(self.quantizers, given, scores.T, strict=True)
        return np.column_stack([row[bits](score) for row, bits, score in columns]) @ self.directions


class _Plain:
    """Readings, or means of neighbours, each rounded to the same few levels."""

    def __init__(self, shapes: Floats) -> None:
        self.shapes = shapes[:2000]
        self._option = cache(self._fitted)

    def code(self, bits: int) -> Code:
        return min(self._options(bits), key=lambda option: option[0])[1]

    def _options(self, bits: int) -> Iterator[tuple[float, Code]]:
        length = self.shapes.shape[1]
        one_a_reading = int(2 ** min(bits / length, 8))
        for levels in range(max(one_a_reading, 2), one_a_reading + 8):
            segments = min(max(int(bits / np.log2(levels)), 1), length)
            yield self._option(segments, levels)

    def _fitted(self, segments: int, levels: int) -> tuple[float, Code]:
        means = segment_means(even_edges(self.shapes.shape[1], segments))
        code = partial(self._apply, means, LloydMax(self.shapes @ means.T, levels))
        return float(np.mean(_without_mean(code(self.shapes) - self.shapes) ** 2)), code

    @staticmethod
    def _apply(means: Floats, quantizer: LloydMax, shapes: Floats) -> Floats:
        return quantizer(shapes @ means.T) @ (means > 0)


def _without_mean(shapes: Floats) -> Floats:
    return shapes - shapes.mean(axis=1, keepdims=True)
