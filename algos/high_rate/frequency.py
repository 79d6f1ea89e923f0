"""Frequency selection: windows sorted into sections by their power at high frequencies."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.signal import spectrogram
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from meterpress.base.arrays import Floats

_OVERLAP = 0.6


class FrequencySelector(BaseEstimator):
    """Section 0 has the windows with the least power in the top `share` of the spectrum.

    The spectrum is the mean of an STFT with Hamming windows of a quarter of the length, and the
    `thresholds_` are equally spaced quantiles of that power's logarithm.
    """

    def __init__(self, sections: int = 2, *, share: float = 0.5) -> None:
        self.sections = sections
        self.share = share

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        power = self.high_power(validate_data(self, X, dtype=float))
        self.thresholds_ = np.quantile(power, np.arange(1, self.sections) / self.sections)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        check_is_fitted(self)
        power = self.high_power(validate_data(self, X, dtype=float, reset=False))
        return np.searchsorted(self.thresholds_, power, side="right")

    def high_power(self, windows: Floats) -> Floats:
        size = max(windows.shape[1] // 4, 4)
        # Level ends give the first and last readings the weight of the others.
        padded = np.pad(windows, ((0, 0), (size // 2, size // 2)), mode="edge")
        frequencies, _, density = spectrogram(padded, 2, "hamming", size, int(_OVERLAP * size))
        return np.log(density[:, frequencies >= 1 - self.share].mean(axis=(1, 2)) + 1e-30)
