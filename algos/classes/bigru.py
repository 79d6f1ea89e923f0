"""The bidirectional GRU with attention, as a classifier of series."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits
from tqdm import trange

from meterpress.algos.classes.kernel_counts import draw_kernels
from meterpress.algos.classes.recurrent import CELLS, ConvolutionalNetwork, PublishedNetwork
from meterpress.algos.classes.recurrent_training import Network, log_loss, probabilities, train
from meterpress.algos.classes.shallow_models import Arrays, fit_shallow, shallow_probabilities
from meterpress.algos.dense import seeded
from meterpress.algos.estimator import Estimator
from meterpress.base.arrays import Floats, Longs

_SHORTEST = 4
_FOLDS, _MOST_HELD = 6, 2000
_READINGS_AT_ONCE, _ROWS_AT_ONCE = 1 << 21, 1 << 13
# A Dirichlet prior, in rows, on the shares of the network, forest, linear model and kernel model.
_PRIOR = np.array([6, 12, 0.3, 24])


@dataclass(eq=False, repr=False)
class BiGRUClassifier(ClassifierMixin, Estimator):
    """Classifies rows of up to thousands of readings, in any one unit and with no gaps.

    Each network holds out a sixth of the rows, or of `fit`'s `groups`, to stop training early.

    Args:
        cell: The recurrent layer: "bigru", "gru", "bilstm", "lstm" or "rnn".
        recipe: "paper" is one recurrent network with attention. "default" is an ensemble, in
            which each member has such a network behind convolutions, a forest, a linear model and
            a model on random kernels. `shares_` weighs the four by their held-out likelihood.
        hidden: The size of the recurrent state, in each direction.
        members: The size of the default ensemble.
        max_steps: The most training steps for each network.
        balancer: A `Balancer` for the rows that are not held out. `balancer_` is the first one fit.
        augment: Whether to shift and scale rows in training; by default, if no group changes class.
        device: Where torch trains, such as "cuda".

    Example:
        predicted = BiGRUClassifier().fit(days, labels, groups=meters).predict(days)
    """

    cell: str = "bigru"
    _: KW_ONLY
    recipe: str = "default"
    hidden: int = 32
    members: int = 3
    max_steps: int = 1000
    balancer: Any = None
    augment: bool | None = None
    device: str = "cpu"
    random_state: int | None = None

    _needs_y = True

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        if self.cell not in CELLS or self.recipe not in ("default", "paper"):
            raise ValueError(f"cell must be one of {', '.join(CELLS)}, and recipe default or paper")
        series, labels = self._validate(X, y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("fitting needs 2 classes or more, and y has 1 class")
        groups = np.arange(len(codes)) if groups is None else self._unmask(groups)
        group = np.unique(groups, return_inverse=True)[1]
        class_by_group = len(np.unique(group * len(codes) + codes)) == group.max() + 1 < len(codes)
        augment = class_by_group if self.augment is None else self.augment
        sizes = np.abs(series).mean(axis=1)
        self.unit_ = float(np.median(sizes[sizes > 0]) / 10) if sizes.any() else 1.0
        series = self._scaled(series)
        random = np.random.default_rng(self.random_state)
        folds = _folds(group, codes, random)
        self.steps_: list[int] = []
        self.shallow_: list[Arrays] = []
        likelihoods, checked = [], []
        if self.recipe == "default":
            self.kernels_ = draw_kernels(series.shape[1], random)
        # Batches of short series are too small to gain from threads.
        with seeded(self.random_state), threadpool_limits(1 if series.shape[1] <= 256 else None):
            self._build()
            for number in trange(len(self.networks_), desc="training", leave=False, disable=None):
                held = folds == number % _FOLDS
                held &= np.isin(codes, codes[~held])
                seen = self._balanced(series[~held], codes[~held], first=number == 0)
                checked.append(rows := random.permutation(np.flatnonzero(held))[:_MOST_HELD])
                unseen = series[rows], codes[rows]
                shallow_loss = np.inf
                if self.recipe == "default":
                    seed = int(random.integers(1 << 31))
                    self.shallow_.append(fit_shallow(*seen, self.kernels_, seed))
                    if len(rows):
                        others = shallow_probabilities(self.shallow_[-1:], self.kernels_, unseen[0])
                        shallow_loss = min(log_loss(each, codes[rows]) for each in others)
                network = self.networks_[number]
                steps = train(network, seen, unseen, self.max_steps, augment, shallow_loss)
                self.steps_.append(steps)
                if len(rows):
                    by_model = self._probabilities(slice(number, number + 1), series[rows])
                    likelihoods.append(by_model[:, np.arange(len(rows)), codes[rows]])
        self.shares_ = np.ones(1) if self.recipe == "paper" else _PRIOR / _PRIOR.sum()
        if likelihoods and self.recipe == "default":
            rows = np.concatenate(checked)
            independent = len(np.unique(group[rows])) if class_by_group else len(rows)
            self.shares_ = _mixture_shares(np.hstack(likelihoods), independent)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        series = self._scaled(self._validate_fitted(X))
        count = max(series.size // _READINGS_AT_ONCE, len(series) // _ROWS_AT_ONCE) + 1
        parts = (self._probabilities(slice(None), part) for part in np.array_split(series, count))
        mixed = np.concatenate([np.tensordot(self.shares_, each, 1) for each in parts])
        return mixed / mixed.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        """Plain values and arrays from which `from_arrays` rebuilds it."""
        check_is_fitted(self)
        shape = {name: getattr(self, name) for name in ("cell", "recipe", "hidden", "members")}
        facts = {"shape": shape, "length": self.n_features_in_, "unit": self.unit_}
        arrays = {"shares": self.shares_} | ({"kernels": self.kernels_} if self.shallow_ else {})
        for number, network in enumerate(self.networks_):
            for name, each in network.state_dict().items():
                arrays[f"network{number}.{name}"] = np.atleast_1d(each.cpu().numpy())
        for number, shallow in enumerate(self.shallow_):
            arrays |= {f"simple{number}.{name}": each for name, each in shallow.items()}
        return facts | {"classes": self.classes_.tolist()}, arrays

    @classmethod
    def from_arrays(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        def part(prefix: str) -> Arrays:
            return {n.removeprefix(prefix): arrays[n] for n in arrays if n.startswith(prefix)}

        self = cls(**facts["shape"])
        self.n_features_in_, self.unit_ = facts["length"], facts["unit"]
        self.classes_, self.shares_ = np.array(facts["classes"]), arrays["shares"]
        with seeded(0):
            self._build()
        for number, network in enumerate(self.networks_):
            state = part(f"network{number}.")
            network.load_state_dict({name: torch.tensor(each) for name, each in state.items()})
        self.shallow_ = list(filter(None, (part(f"simple{n}.") for n in range(self.members))))
        if self.shallow_:
            self.kernels_ = arrays["kernels"]
        return self

    def _scaled(self, series: Floats) -> Floats:
        """In the model's own unit. A row too short for the statistics repeats its last reading."""
        short = max(_SHORTEST - series.shape[1], 0)
        return np.pad(series, ((0, 0), (0, short)), mode="edge") / self.unit_

    def _build(self) -> None:
        shape = self.cell, self.hidden, max(self.n_features_in_, _SHORTEST), len(self.classes_)
        kind: Any = PublishedNetwork if self.recipe == "paper" else ConvolutionalNetwork
        count = 1 if self.recipe == "paper" else self.members
        self.networks_: list[Network] = [kind(*shape).to(self.device) for _ in range(count)]

    def _probabilities(self, members: slice, series: Floats) -> Floats:
        """Averaged over those members, and indexed by kind of model, row and class."""
        own = np.mean([[probabilities(each, series)] for each in self.networks_[members]], axis=0)
        if not self.shallow_:
            return own
        others = shallow_probabilities(self.shallow_[members], self.kernels_, series)
        return np.vstack([own, others])

    def _balanced(self, series: Floats, codes: Longs, first: bool) -> tuple[Floats, Longs]:
        """Neighbours are found on a logarithmic scale, or large consumers would have none."""
        if self.balancer is None:
            return series, codes
        balancer = clone(self.balancer)
        levels, names = balancer.fit_resample(np.arcsinh(series), self.classes_[codes])
        if first:
            self.balancer_ = balancer
        return np.sinh(levels), np.searchsorted(self.classes_, names)


def _mixture_shares(likelihoods: Floats, independent: int) -> Floats:
    """Each kind of model's share, by EM. The held-out rows count as `independent` samples."""
    shares = _PRIOR / _PRIOR.sum()
    for _ in range(300):
        joint = shares[:, None] * (likelihoods + 1e-6)
        shares = _PRIOR + independent * (joint / joint.sum(axis=0)).mean(axis=1)
        shares /= shares.sum()
    return shares


def _folds(group: Longs, codes: Longs, random: np.random.Generator) -> Longs:
    """Each row's fold, stratified by class. Groups stay whole, unless they are too few."""
    if group.max() + 1 < _FOLDS:
        group = np.arange(len(codes))
    classes = np.zeros(group.max() + 1, np.int64)
    classes[group] = codes
    shuffled = random.permutation(len(classes))
    return np.argsort(shuffled[np.argsort(classes[shuffled], kind="stable")])[group] % _FOLDS
