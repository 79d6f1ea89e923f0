"""The bidirectional GRU with attention, as a classifier of series."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from meterpress.algos.classes.ensemble import Ensemble
from meterpress.algos.classes.ensemble_training import EnsembleTraining
from meterpress.algos.classes.forests import Arrays
from meterpress.algos.classes.groups import keeps_class, sparing_each_class
from meterpress.algos.classes.kernel_counts import draw_kernels
from meterpress.algos.classes.migration import from_format_2
from meterpress.algos.classes.recurrent import (
    CELLS,
    ConvolutionalNetwork,
    Network,
    PublishedNetwork,
    strides_for,
)
from meterpress.algos.classes.votes import Votes
from meterpress.algos.dense import one_thread, seeded
from meterpress.algos.estimator import Estimator
from meterpress.base.arrays import Floats, Longs

_SHORTEST = 4
_MOST_ROWS, _MOST_READINGS = 24_000, 5_000_000


@dataclass(eq=False, repr=False)
class BiGRUClassifier(ClassifierMixin, Estimator):
    """Classifies rows of up to thousands of readings, in any one unit and with no gaps.

    Args:
        cell: The recurrent layer: "bigru", "gru", "bilstm", "lstm" or "rnn".
        recipe: "paper" is one recurrent network with attention. "default" puts convolutions before
            it, and adds the votes of two forests, a model on random kernels and a linear model.
            Cross-validation weighs the votes, and drops those that add nothing; see `votes`.
        hidden: The size of the recurrent state, in each direction.
        members: How many networks the default recipe averages.
        max_steps: The most training steps for each network.
        balancer: A `Balancer` for the training rows. `balancer_` is the last one fit.
        augment: Whether to shift and scale rows in training; by default, if no group changes class.
        device: Where torch trains, such as "cuda".

    Example:
        predicted = BiGRUClassifier().fit(days, labels, groups=meters).predict(days)
    """

    cell: str = "bigru"
    _: KW_ONLY
    recipe: str = "default"
    hidden: int = 32
    members: int = 1
    max_steps: int = 1600
    balancer: Any = None
    augment: bool | None = None
    device: str = "cpu"
    random_state: int | None = None

    _needs_y = True

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        unlabelled: ArrayLike | None = None,
        unlabelled_groups: ArrayLike | None = None,
        held: ArrayLike | None = None,
    ) -> Self:
        """Rows of one of the `groups`, such as a meter, are never split in cross-validation.

        The default recipe's network also learns from `unlabelled` rows. The rows that `held` marks
        are first voted on, in `held_votes_`, and only then learned from. `unseen_proba_` has each
        row's probabilities from members that had not seen it, or NaN.
        """
        if self.cell not in CELLS or self.recipe not in ("default", "paper"):
            raise ValueError(f"cell must be one of {', '.join(CELLS)}, and recipe default or paper")
        rows, labels = self._validate(X, y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("fitting needs 2 classes or more, and y has 1 class")
        sizes = np.abs(rows).mean(axis=1)
        self.unit_ = float(np.median(sizes[sizes > 0]) / 10) if sizes.any() else 1.0
        series, group = self._scaled(rows), self._numbered(groups, rows)
        scored = np.zeros(len(rows), bool) if held is None else np.asarray(held, bool)
        check_consistent_length(rows, scored)
        if (sparing_each_class(scored, codes) != scored).any():
            raise ValueError("held must leave some rows of each class")
        others = rows[:0] if unlabelled is None else self._validate(unlabelled, reset=False)

        random = np.random.default_rng(self.random_state)
        most = min(_MOST_ROWS, _MOST_READINGS // series.shape[1])
        one_of_each = np.flatnonzero(~scored)[np.unique(codes[~scored], return_index=True)[1]]
        some = np.union1d(random.permutation(len(rows))[:most], one_of_each)
        further = random.permutation(len(others))[:most]
        with seeded(self.random_state), one_thread():
            self._build(strides_for(series.shape[1]), draw_kernels(series.shape[1], random))
            training = EnsembleTraining(
                self.ensemble_,
                series[some],
                codes[some],
                group[some],
                self._scaled(others[further]),
                self._numbered(unlabelled_groups, others)[further],
                self._made_for,
                random,
                network_only=self.recipe == "paper",
                augment=self._augments(codes, group),
            )
            self.unseen_proba_ = np.full((len(rows), len(self.classes_)), np.nan)
            self.unseen_proba_[some] = training.weigh(~scored[some], self.max_steps)
            if scored.any():
                training.teach(~scored[some])
                self.held_votes_ = self.ensemble_.votes(series[scored])
                self.unseen_proba_[scored] = self.held_votes_.mixed()
            training.teach(np.ones(len(some), bool))
        self.steps_ = training.steps
        return self

    def votes(self, X: ArrayLike) -> Votes:
        """Each kind of member's `probabilities`, and its `shares` in `predict_proba`."""
        rows = self._validate_fitted(X)
        return self.ensemble_.votes(self._scaled(rows))

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self.votes(X).mixed()

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        """Plain values and arrays from which `from_arrays` rebuilds it."""
        check_is_fitted(self)
        facts = {
            "shape": {n: getattr(self, n) for n in ("cell", "recipe", "hidden", "members")},
            "length": self.n_features_in_,
            "unit": self.unit_,
            "classes": self.classes_.tolist(),
            "strides": self.strides_,
            "shares": self.ensemble_.shares,
        }
        return facts, self.ensemble_.to_arrays()

    @classmethod
    def from_arrays(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        if "shares" not in facts:
            facts, arrays = from_format_2(facts, arrays)
        self = cls(**facts["shape"])
        self.n_features_in_, self.unit_ = facts["length"], facts["unit"]
        self.classes_ = np.array(facts["classes"])
        with seeded(0):
            self._build(facts["strides"], arrays["kernels"])
        self.ensemble_.load(arrays, facts["shares"])
        return self

    def _scaled(self, series: Floats) -> Floats:
        """In the model's own unit. A row too short for the statistics repeats its last reading."""
        short = max(_SHORTEST - series.shape[1], 0)
        return np.pad(series, ((0, 0), (0, short)), mode="edge") / self.unit_

    def _numbered(self, groups: ArrayLike | None, rows: Floats) -> Longs:
        """Each row's group, from 0. With no `groups`, each row is one."""
        if groups is None:
            return np.arange(len(rows))
        check_consistent_length(rows, groups)
        return np.unique(self._unmask(groups), return_inverse=True)[1]

    def _augments(self, codes: Longs, groups: Longs) -> bool:
        """The paper's network also takes tables of unlike columns, so it needs groups for that."""
        if self.augment is not None:
            return self.augment
        ungrouped = groups.max() + 1 == len(groups)
        return keeps_class(codes, groups) or (ungrouped and self.recipe == "default")

    def _build(self, strides: list[int], kernels: NDArray[np.float32]) -> None:
        shape = self.cell, self.hidden, max(self.n_features_in_, _SHORTEST), len(self.classes_)
        networks: list[Network]
        if self.recipe == "paper":
            networks = [PublishedNetwork(*shape)]
        else:
            networks = [ConvolutionalNetwork(*shape, strides) for _ in range(self.members)]
        self.strides_ = strides
        self.ensemble_ = Ensemble([each.to(self.device) for each in networks], kernels)

    def _made_for(self, series: Floats, codes: Longs) -> tuple[Floats, Longs]:
        """Neighbours are found on a logarithmic scale, or large consumers would have none."""
        if self.balancer is None:
            return series[:0], codes[:0]
        self.balancer_ = clone(self.balancer)
        levels, names = self.balancer_.fit_resample(np.arcsinh(series), self.classes_[codes])
        return np.sinh(levels[len(codes) :]), np.searchsorted(self.classes_, names[len(codes) :])
