"""Oversampling of rare classes, by imbalanced-learn, that never skips a class in silence."""

import contextlib
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from numpy.typing import ArrayLike, NDArray

from meterpress.algos.estimator import Estimator
from meterpress.base.arrays import Floats, Longs

METHODS = ("borderline", "smote", "adasyn")
_SURROUNDING = 10


@dataclass(eq=False, repr=False)
class Balancer(Estimator):
    """Oversamples rare classes until they have about as many rows as the largest.

    `made_` counts the rows made for each class. `notes_` says where a class was too small or had no
    borderline rows, and what was done instead.

    Args:
        method: "borderline" (Borderline-SMOTE), "smote" or "adasyn".
        k_neighbors: How many neighbours of its own class a row may be interpolated with.
        rare_below: A class is rare if it has under this share of the largest one's rows.

    Example:
        more_days, more_labels = Balancer("smote").fit_resample(days, labels)
    """

    method: str = "borderline"
    _: KW_ONLY
    k_neighbors: int = 5
    rare_below: float = 0.5
    random_state: int | None = None

    _dtype = "numeric"
    _needs_y = True

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        """The given rows, followed by the new ones."""
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        rows, labels = self._validate(X, y)
        classes, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.notes_: list[str] = []
        made = [rows[:0]] * len(classes)
        for code in np.flatnonzero(sizes < self.rare_below * sizes.max()).tolist():
            made[code] = self._oversample(rows, codes, code, classes.tolist()[code])
        self.made_ = dict(zip(classes.tolist(), map(len, made), strict=True))
        return np.vstack([rows, *made]), np.append(labels, classes.repeat(list(map(len, made))))

    def _oversample(self, rows: Floats, codes: Longs, code: int, name: object) -> Floats:
        """New rows for the class numbered `code`."""
        sizes = np.bincount(codes)
        k = min(self.k_neighbors, int(sizes[code]) - 1)
        common = {"sampling_strategy": {code: int(sizes.max())}, "random_state": self.random_state}
        subject = f"class {name!r} has {sizes[code]} row(s)"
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
