"""Oversampling of rare classes, by imbalanced-learn, that never skips a class in silence."""

import contextlib
from typing import Any

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

METHODS = ("borderline", "smote", "adasyn")
_SURROUNDING = 10


class Balancer(BaseEstimator):
    """Raises each class with under `rare_below` of the largest one's rows to about as many.

    After `fit_resample`, `made_` has the rows made for each class, and `notes_` says where a class
    was too small for `k_neighbors`, or had no borderline rows, and what was done instead.
    """

    def __init__(
        self,
        method: str = "borderline",
        *,
        k_neighbors: int = 5,
        rare_below: float = 0.5,
        random_state: int | None = None,
    ) -> None:
        self.method = method
        self.k_neighbors = k_neighbors
        self.rare_below = rare_below
        self.random_state = random_state

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        """The given rows, followed by the new ones."""
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        rows, labels = validate_data(self, X, y)
        classes, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.notes_: list[str] = []
        made = [
            self._raise(rows, codes, code, name)
            if size < self.rare_below * sizes.max()
            else rows[:0]
            for code, (name, size) in enumerate(zip(classes.tolist(), sizes, strict=True))
        ]
        self.made_ = dict(zip(classes.tolist(), map(len, made), strict=True))
        return np.vstack([rows, *made]), np.append(labels, classes.repeat(list(map(len, made))))

    def _raise(
        self, rows: NDArray[Any], codes: NDArray[Any], code: int, name: object
    ) -> NDArray[Any]:
        sizes = np.bincount(codes)
        size, k = int(sizes[code]), min(self.k_neighbors, int(sizes[code]) - 1)
        common = {"sampling_strategy": {code: int(sizes.max())}, "random_state": self.random_state}
        subject = f"class {name!r} has {size} row(s)"
        if k == 0:
            self.notes_.append(f"{subject}, so it was repeated")
            return RandomOverSampler(**common).fit_resample(rows, codes)[0][len(rows) :]
        if k < self.k_neighbors:
            self.notes_.append(f"{subject}, too few for {self.k_neighbors} neighbours; used {k}")
        made = rows[:0]
        if self.method == "borderline":
            surrounding = min(_SURROUNDING, len(rows) - 1)
            sampler = BorderlineSMOTE(k_neighbors=k, m_neighbors=surrounding, **common)
            made = sampler.fit_resample(rows, codes)[0][len(rows) :]
        elif self.method == "adasyn":
            # It raises where no row of the class has a neighbour in another.
            with contextlib.suppress(RuntimeError, ValueError):
                made = ADASYN(n_neighbors=k, **common).fit_resample(rows, codes)[0][len(rows) :]
        if len(made):
            return made
        if self.method != "smote":
            self.notes_.append(f"{subject} and none on a border; used plain SMOTE")
        return SMOTE(k_neighbors=k, **common).fit_resample(rows, codes)[0][len(rows) :]
