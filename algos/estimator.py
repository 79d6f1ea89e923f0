"""What the estimators share: the checks on their input, and the tags that tell scikit-learn."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data


class Estimator(BaseEstimator):
    """Subclasses are dataclasses, so that their constructors only store their parameters."""

    _dtype: ClassVar[Any] = np.float64
    _allows_nan: ClassVar[bool] = False
    _needs_y: ClassVar[bool] = False
    _takes_arrays: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allows_nan
        tags.input_tags.two_d_array = self._takes_arrays
        tags.target_tags.required = self._needs_y
        return tags

    def _validate(self, X: ArrayLike, y: Any = "no_validation", reset: bool = True) -> Any:
        """X as an array, or X and y. With `reset`, later input must have X's columns."""
        X, y = self._unmask(X, as_nan=self._allows_nan), self._unmask(y)
        finite = "allow-nan" if self._allows_nan else True
        return validate_data(self, X, y, reset=reset, dtype=self._dtype, ensure_all_finite=finite)

    def _validate_fitted(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return self._validate(X, reset=False)

    def _unmask(self, values: Any, as_nan: bool = False) -> Any:
        """scikit-learn drops a mask, and would take the values under it for readings."""
        if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
            values = np.ma.stack(values)
        if not (np.ma.isMaskedArray(values) and np.ma.is_masked(values)):
            return values
        if as_nan:
            return np.ma.filled(values.astype(float), np.nan)
        raise ValueError(f"{type(self).__name__} cannot take masked values; fill or drop them")
