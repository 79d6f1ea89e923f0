"""The bidirectional GRU with attention, as a classifier of series."""

from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits
from tqdm import trange

from meterpress.algos.classes.kernel_counts import draw_kernels
from meterpress.algos.classes.recurrent import CELLS, ConvolutionalNetwork, PublishedNetwork
from meterpress.algos.classes.recurrent_training import (
    Network,
    Rows,
    log_loss,
    probabilities,
    train,
)
from meterpress.algos.classes.shallow_models import Arrays, fit_simple, simple_opinions
from meterpress.algos.dense import seeded
from meterpress.base.arrays import Floats

SHORTEST = 4
_FOLDS, _MOST_HELD = 6, 2000
_READINGS_AT_ONCE, _ROWS_AT_ONCE = 1 << 21, 1 << 13
# What the network, forest, linear model and kernels are worth before any evidence, in rows.
_PRIOR = np.array([6, 12, 0.3, 24])


class BiGRUClassifier(ClassifierMixin, BaseEstimator):
    """Classifies rows of 4 to thousands of readings, with no gaps.

    `recipe="paper"` is one recurrent network with attention. The default is `members` of them, each
    behind convolutions and beside a forest, a linear model and random kernels; `shares_` mixes the
    four as held-out rows suggest. `cell` may also be gru, bilstm, lstm or rnn.

    Each network holds out a sixth of the rows, or of the `groups`, to stop early. A `balancer`
    sees only the rest; `balancer_` is the first network's. Rows are shifted and scaled in training
    if `augment` says so or, by default, if every group keeps to one class.
    """

    def __init__(
        self,
        cell: str = "bigru",
        *,
        recipe: str = "default",
        hidden: int = 32,
        members: int = 3,
        max_steps: int = 1000,
        balancer: Any = None,
        augment: bool | None = None,
        device: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.cell = cell
        self.recipe = recipe
        self.hidden = hidden
        self.members = members
        self.max_steps = max_steps
        self.balancer = balancer
        self.augment = augment
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        series, labels = validate_data(self, X, y, dtype=float, ensure_min_features=SHORTEST)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if (
            len(self.classes_) < 2
            or self.cell not in CELLS
            or self.recipe not in ("default", "paper")
        ):
            raise ValueError(
                f"fitting needs 2 classes, a cell of {list(CELLS)}, and a known recipe"
            )
        owners = np.unique(
            np.arange(len(codes)) if groups is None else groups, return_inverse=True
        )[1]
        steady = len(np.unique(owners * len(codes) + codes)) == owners.max() + 1 < len(codes)
        sizes = np.abs(series).mean(axis=1)
        self.unit_ = float(np.median(sizes[sizes > 0]) / 10) if sizes.any() else 1.0
        random = np.random.default_rng(self.random_state)
        series, folds = series / self.unit_, _folds(owners, codes, random)
        augment = steady if self.augment is None else self.augment
        self.steps_, self.simple_, rights, checked = list[int](), list[Arrays](), [], []
        if self.recipe == "default":
            self.kernels_ = draw_kernels(series.shape[1], random)
        # Batches of short series are too small to gain from threads.
        with seeded(self.random_state), threadpool_limits(1 if series.shape[1] <= 256 else None):
            self._build()
            for number in trange(len(self.networks_), desc="training", leave=False, disable=None):
                held = folds == number % _FOLDS
                held &= np.isin(codes, codes[~held])
                taught = self._balanced(series[~held], codes[~held], first=number == 0)
                checked.append(rows := random.permutation(np.flatnonzero(held))[:_MOST_HELD])
                rival = np.inf
                if self.recipe == "default":
                    seed = int(random.integers(1 << 31))
                    self.simple_.append(fit_simple(*taught, self.kernels_, seed))
                    if len(rows):
                        simple = simple_opinions(self.simple_[-1:], self.kernels_, series[rows])
                        rival = min(log_loss(each, codes[rows]) for each in simple)
                checks, network = (series[rows], codes[rows]), self.networks_[number]
                self.steps_.append(train(network, taught, checks, self.max_steps, augment, rival))
                if len(rows):
                    opinions = self._opinions(slice(number, number + 1), series[rows])
                    rights.append(opinions[:, np.arange(len(rows)), codes[rows]])
        self.shares_ = np.ones(1) if self.recipe == "paper" else _PRIOR / _PRIOR.sum()
        if rights and self.recipe == "default":
            rows = np.concatenate(checked)
            self.shares_ = _weigh(
                np.hstack(rights), len(np.unique(owners[rows])) if steady else len(rows)
            )
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        series, parts = validate_data(self, X, dtype=float, reset=False) / self.unit_, []
        count = max(series.size // _READINGS_AT_ONCE, len(series) // _ROWS_AT_ONCE) + 1
        for part in np.array_split(series, count):
            parts.append(np.tensordot(self.shares_, self._opinions(slice(None), part), 1))
        mixed = np.concatenate(parts)
        return mixed / mixed.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        """Plain values and arrays from which `from_arrays` rebuilds it."""
        check_is_fitted(self)
        shape = {name: getattr(self, name) for name in ("cell", "recipe", "hidden", "members")}
        facts = {
            "length": self.n_features_in_,
            "unit": self.unit_,
            "classes": self.classes_.tolist(),
        }
        arrays = {"shares": self.shares_} | ({"kernels": self.kernels_} if self.simple_ else {})
        for number, network in enumerate(self.networks_):
            for name, each in network.state_dict().items():
                arrays[f"network{number}.{name}"] = np.atleast_1d(each.cpu().numpy())
        for number, simple in enumerate(self.simple_):
            arrays |= {f"simple{number}.{name}": each for name, each in simple.items()}
        return {"shape": shape, **facts}, arrays

    @classmethod
    def from_arrays(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        def part(prefix: str) -> Arrays:
            return {
                n.removeprefix(prefix): each for n, each in arrays.items() if n.startswith(prefix)
            }

        self = cls(**facts["shape"])
        self.n_features_in_, self.unit_ = facts["length"], facts["unit"]
        self.classes_, self.shares_ = np.array(facts["classes"]), arrays["shares"]
        with seeded(0):
            self._build()
        for number, network in enumerate(self.networks_):
            network.load_state_dict(
                {n: torch.tensor(each) for n, each in part(f"network{number}.").items()}
            )
        self.simple_ = list(filter(None, (part(f"simple{n}.") for n in range(self.members))))
        if self.simple_:
            self.kernels_ = arrays["kernels"]
        return self

    def _build(self) -> None:
        shape = self.cell, self.hidden, self.n_features_in_, len(self.classes_)
        kinds: Any = (
            [PublishedNetwork] if self.recipe == "paper" else [ConvolutionalNetwork] * self.members
        )
        self.networks_: list[Network] = [kind(*shape).to(self.device) for kind in kinds]

    def _opinions(self, members: slice, series: Floats) -> Floats:
        """Their mean probabilities, by opinion, row and class."""
        own = np.mean([[probabilities(each, series)] for each in self.networks_[members]], axis=0)
        if not self.simple_:
            return own
        return np.vstack([own, simple_opinions(self.simple_[members], self.kernels_, series)])

    def _balanced(self, series: Floats, codes: NDArray[np.int64], first: bool) -> Rows:
        """Neighbours are found on a logarithmic scale, or large consumers would have none."""
        if self.balancer is None:
            return series, codes
        balancer = clone(self.balancer)
        levels, names = balancer.fit_resample(np.arcsinh(series), self.classes_[codes])
        if first:
            self.balancer_ = balancer
        return np.sinh(levels), np.searchsorted(self.classes_, names)


def _weigh(rights: Floats, independent: int) -> Floats:
    """Each opinion's share, from the probabilities that it gave the right classes, by EM."""
    shares = _PRIOR / _PRIOR.sum()
    for _ in range(300):
        credit = shares[:, None] * (rights + 1e-6)
        shares = _PRIOR + independent * (credit / credit.sum(axis=0)).mean(axis=1)
        shares /= shares.sum()
    return shares


def _folds(owners: NDArray[Any], codes: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """Whole owners, dealt out class by class. Too few owners are dealt out row by row."""
    if owners.max() + 1 < _FOLDS:
        owners = np.arange(len(codes))
    kinds = np.zeros(owners.max() + 1, np.int64)
    kinds[owners] = codes
    shuffled = random.permutation(len(kinds))
    return np.argsort(shuffled[np.argsort(kinds[shuffled], kind="stable")])[owners] % _FOLDS
