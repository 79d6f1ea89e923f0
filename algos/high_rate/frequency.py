"""Frequency selection: windows sorted into sections by their power at high frequencies."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.signal import spectrogram

from meterpress.algos.estimator import Estimator
from meterpress.base.arrays import Floats

_OVERLAP = 0.6


@dataclass(eq=False, repr=False)
class FrequencySelector(Estimator):
    """Sorts windows into sections by their high-frequency power. Section 0 has the least.

    The spectrum is the mean of an STFT, with Hamming windows of a quarter of the row's length.

    Args:
        sections: How many. `thresholds_` are equally spaced quantiles of the power's logarithm.
        share: How much of the spectrum, from the top, counts as high.

    Example:
        sections = FrequencySelector(4).fit(windows).predict(windows)
    """

    sections: int = 2
    _: KW_ONLY
    share: float = 0.5

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        power = self.high_power(self._validate(X))
        self.thresholds_ = np.quantile(power, np.arange(1, self.sections) / self.sections)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        power = self.high_power(self._validate_fitted(X))
        return np.searchsorted(self.thresholds_, power, side="right")

    def high_power(self, windows: Floats) -> Floats:
        size = max(windows.shape[1] // 4, 4)
        # Padding gives the first and last readings as much weight as the others.
        padded = np.pad(windows, ((0, 0), (size // 2, size // 2)), mode="edge")
        frequencies, _, density = spectrogram(padded, 2, "hamming", size, int(_OVERLAP * size))
        return np.log(density[:, frequencies >= 1 - self.share].mean(axis=(1, 2)) + 1e-30)
