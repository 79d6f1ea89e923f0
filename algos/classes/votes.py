"""How the members' probabilities are mixed, and what share of the vote each earns."""

from typing import NamedTuple

import numpy as np

from meterpress.base.arrays import Floats, Longs

NETWORK = "network"
# The members that are tried, with Dirichlet priors on their shares, in independent cases. Where
# whole groups have a label, forests learn to tell the few groups apart: the kernels carry over to
# new ones better, and the forest on quantiles adds nothing.
PRIOR = {NETWORK: 12, "statistics": 10, "quantiles": 10, "kernels": 10, "linear": 0.3}
PRIOR_BY_GROUP = {NETWORK: 20, "statistics": 10, "kernels": 36, "linear": 0.3}
_SMALLEST_SHARE = 0.03
_ROUNDS = 300


class Votes(NamedTuple):
    """For each kind of member: its probabilities by row and class, and its share."""

    probabilities: dict[str, Floats]
    shares: dict[str, float]

    def mixed(self, without: str | None = None) -> Floats:
        kinds = [kind for kind in self.shares if kind != without]
        mixed = np.sum([self.shares[kind] * self.probabilities[kind] for kind in kinds], axis=0)
        return mixed / mixed.sum(axis=1, keepdims=True)


def earned_shares(
    probabilities: dict[str, Floats], labels: Longs, cases: float, prior: dict[str, float]
) -> dict[str, float]:
    """The likeliest shares, by EM, on rows that are worth so many independent `cases`."""
    rows = np.arange(len(labels))
    likelihoods = np.array([each[rows, labels] for each in probabilities.values()]) + 1e-6
    shares = counts = np.array([prior[kind] for kind in probabilities])
    for _ in range(_ROUNDS):
        joint = shares[:, None] * likelihoods
        shares = counts + cases * (joint / joint.sum(axis=0)).sum(axis=1) / max(len(rows), 1)
    return dict(zip(probabilities, (shares / shares.sum()).tolist(), strict=True))


def worth_keeping(shares: dict[str, float]) -> dict[str, float]:
    """Without the members whose vote is too small to pay for their time."""
    kept = {kind: share for kind, share in shares.items() if share >= _SMALLEST_SHARE}
    return {kind: share / sum(kept.values()) for kind, share in kept.items()}
