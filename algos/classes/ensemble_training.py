"""Fitting an ensemble: cross-validating its members, and then teaching them more rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from meterpress.algos.classes.ensemble import Ensemble
from meterpress.algos.classes.forests import Arrays
from meterpress.algos.classes.groups import folds, group_means, keeps_class
from meterpress.algos.classes.recurrent_training import EarlyStop, log_loss, probabilities, train
from meterpress.algos.classes.shallow_models import (
    Features,
    features_of,
    fit_shallow,
    shallow_probabilities,
)
from meterpress.algos.classes.votes import (
    NETWORK,
    PRIOR,
    PRIOR_BY_GROUP,
    Votes,
    earned_shares,
    worth_keeping,
)
from meterpress.algos.dense import as_tensor
from meterpress.base.arrays import Floats, Longs, Mask
from meterpress.base.parallel import on_cores

_FOLDS, _MOST_WATCHED = 5, 1000
_FEWEST_TREES, _MOST_TREES, _ROWS_OF_ALL_TREES = 60, 200, 100_000
# Of the steps, the share before the vote is weighed. Each later lesson takes a third as many.
_FIRST_STEPS = 0.6
# The weight of a labelled row's own label falls by this much as unlabelled rows come to dominate.
_DOUBT = 0.9


@dataclass
class EnsembleTraining:
    """One fit. `made_for` gives the synthetic rows and labels that balance some rows."""

    ensemble: Ensemble
    series: Floats
    labels: Longs
    groups: Longs
    unlabelled: Floats
    unlabelled_groups: Longs
    made_for: Callable[[Floats, Longs], tuple[Floats, Longs]]
    random: np.random.Generator
    network_only: bool
    augment: bool

    def __post_init__(self) -> None:
        self.by_group = keeps_class(self.labels, self.groups)
        self.prior = PRIOR_BY_GROUP if self.by_group else PRIOR
        self.kinds = [] if self.network_only else [n for n in self.prior if n != NETWORK]
        self.rows_a_case = len(self.labels) / len(np.unique(self.groups)) if self.by_group else 1
        self.trees = min(max(_ROWS_OF_ALL_TREES // len(self.labels), _FEWEST_TREES), _MOST_TREES)
        self.rate = 4e-3 if self.network_only else 8e-3
        self.classes = int(self.labels.max()) + 1
        self.steps: list[int] = []

    @cached_property
    def _features(self) -> Features:
        """Of the labelled rows, followed by the unlabelled."""
        rows = np.vstack([self.series, self.unlabelled])
        return features_of(rows, self.ensemble.kernels, self.kinds)

    def weigh(self, seen: Mask, max_steps: int) -> Floats:
        """Train the networks on most `seen` rows, and give each member its share of the vote.

        Returns the rows' probabilities from members that did not learn from them, or else NaN.
        The shallow members are cross-validated. That would take too long for the networks, which
        are judged on the first fold alone.
        """
        rows = np.flatnonzero(seen)
        tests = [rows[n] for n in folds(self.labels[rows], self.groups[rows], _FOLDS, self.random)]
        tested, first = np.concatenate(tests), tests[0]
        by_fold = [self._fit_shallow(np.setdiff1d(rows, n), self.trees // 2) for n in tests]
        result = np.full((len(self.labels), self.classes), np.nan)
        rival = None
        if self.kinds:
            parts = [self._ask(*each) for each in zip(by_fold, tests, strict=True)]
            votes = {kind: np.vstack([each[kind] for each in parts]) for kind in self.kinds}
            truth, cases = self.labels[tested], len(tested) / self.rows_a_case
            shares = worth_keeping(earned_shares(votes, truth, cases, self.prior))
            self.kinds, self.ensemble.shares = list(shares), shares
            result[tested] = Votes(votes, shares).mixed()
            rival = log_loss(result[tested], truth) if len(tested) else None

        series, targets = self._lesson(np.setdiff1d(rows, first), by_fold[0])
        watched = self.random.permutation(first)[:_MOST_WATCHED]
        steps = max(round(max_steps * _FIRST_STEPS), 1)
        for network in self.ensemble.networks:
            network.prepare(as_tensor(series).to(next(network.parameters()).device))
            stop = EarlyStop(self.series[watched], self.labels[watched], rival)
            watch = stop if len(watched) else None
            self.steps.append(
                train(network, series, targets, steps, self.rate, self.augment, watch)
            )
        self._weigh_networks(first, result)
        return result

    def _weigh_networks(self, rows: Longs, result: Floats) -> None:
        """Against the others' `result` on those rows, which becomes that of the whole ensemble."""
        own = [probabilities(network, self.series[rows]) for network in self.ensemble.networks]
        if not self.kinds:
            result[rows] = np.mean(own, axis=0)
            return
        both = {NETWORK: np.mean(own, axis=0), "others": result[rows]}
        prior = {NETWORK: self.prior[NETWORK]}
        prior["others"] = sum(self.prior.values()) - prior[NETWORK]
        split = earned_shares(both, self.labels[rows], len(rows) / self.rows_a_case, prior)
        others = {kind: share * split["others"] for kind, share in self.ensemble.shares.items()}
        self.ensemble.shares = {NETWORK: split[NETWORK]} | others
        result[rows] = Votes(both, split).mixed()

    def teach(self, seen: Mask) -> None:
        """Fit the shallow members to all `seen` rows, and let the networks go on with them."""
        rows = np.flatnonzero(seen)
        members = self._fit_shallow(rows, self.trees)
        self.ensemble.shallow = {kind: [member] for kind, member in members.items()}
        series, targets = self._lesson(rows, members)
        for network, taken in zip(self.ensemble.networks, self.steps, strict=True):
            steps = max(taken // 3, 1)
            train(network, series, targets, steps, self.rate / 2, self.augment)

    def _fit_shallow(self, rows: Longs, trees: int) -> dict[str, Arrays]:
        if not self.kinds:
            return {}
        made, made_labels = self.made_for(self.series[rows], self.labels[rows])
        more = features_of(made, self.ensemble.kernels, self.kinds) if len(made) else {}
        features, labels = self._features, np.append(self.labels[rows], made_labels)
        seed = int(self.random.integers(1 << 31))

        def fitted(kind: str) -> Arrays:
            own = np.vstack([features[kind][rows], more[kind]]) if more else features[kind][rows]
            return fit_shallow(
                kind, own, labels, trees=trees, rows_a_case=self.rows_a_case, seed=seed
            )

        # The linear model stops early by design. Filters of warnings cannot be set within threads.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return dict(zip(self.kinds, on_cores(fitted, self.kinds), strict=True))

    def _ask(self, members: dict[str, Arrays], rows: Longs | slice) -> dict[str, Floats]:
        return {n: shallow_probabilities(members[n], self._features[n][rows]) for n in self.kinds}

    def _lesson(self, rows: Longs, teachers: dict[str, Arrays]) -> tuple[Floats, Floats]:
        """Rows for the networks, and their targets. The `teachers` label the unlabelled rows.

        Where a group keeps its class, half of a row's target is the mean over its group, which is
        right more often than the teachers are on one row.
        """
        made, made_labels = self.made_for(self.series[rows], self.labels[rows])
        series = np.vstack([self.series[rows], made])
        targets = np.eye(self.classes)[np.append(self.labels[rows], made_labels)]
        if not (self.kinds and len(self.unlabelled)):
            return series, targets
        shares = {kind: self.ensemble.shares[kind] for kind in self.kinds}
        taught = Votes(self._ask(teachers, slice(None)), shares).mixed()
        if self.by_group:
            groups = np.append(self.groups, self.groups.max() + 1 + self.unlabelled_groups)
            taught = (taught + group_means(taught, groups)[groups]) / 2
        doubt = _DOUBT * len(self.unlabelled) / (len(series) + len(self.unlabelled))
        targets[: len(rows)] += doubt * (taught[rows] - targets[: len(rows)])
        guessed = taught[len(self.labels) :]
        return np.vstack([series, self.unlabelled]), np.vstack([targets, guessed])
