"""A meter's class probabilities, from the mean of those of its days.

Days of one meter err together, so many of them make a label surer than one does, but never certain.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from meterpress.algos.classes.groups import commonest_classes, group_means, ranks_within
from meterpress.base.arrays import Floats, Integers

_SMALLEST_SHARE = 1e-3
_TRIED_POWERS = np.geomspace(0.125, 4, 31)
_TRIED_DAYS, _DRAWS = (1, 4, np.inf), 4
# How far a power's logarithm is expected to lie from 0. It steadies a fit to few meters.
_PRIOR_SPREAD = 0.5


@dataclass(frozen=True)
class Calibration:
    """The mean probabilities are raised to a power, which never changes the likeliest class.

    The power is `one_day` for a single day, and tends to `many_days` with 1 over their number.
    """

    one_day: float = 1
    many_days: float = 1

    def __call__(self, means: Floats, days: Integers) -> Floats:
        power = self.many_days + (self.one_day - self.many_days) / days
        raised = means.clip(min=_SMALLEST_SHARE) ** power[:, None]
        return raised / raised.sum(axis=1, keepdims=True)

    @classmethod
    def fit(cls, shares: Floats, labels: Integers, meters: Integers) -> Self:
        """From days that the classifier did not learn from. A meter's class is its commonest."""
        meters = np.unique(meters, return_inverse=True)[1]
        truth = commonest_classes(labels, meters)
        random, means, days = np.random.default_rng(0), [], []
        for most in _TRIED_DAYS * _DRAWS:
            order = random.permutation(len(meters))
            some = order[ranks_within(meters[order]) < most]
            means.append(group_means(shares[some], meters[some]))
            days.append(np.bincount(meters[some]))
        cases = np.vstack(means), np.concatenate(days)
        right = np.arange(len(cases[1])), np.tile(truth, len(means))

        def cost(powers: tuple[float, ...]) -> float:
            loss = -np.log(cls(*powers)(*cases)[right]).mean() * len(truth)
            return float(loss + np.square(np.log(powers) / _PRIOR_SPREAD).mean() / 2)

        return cls(*min(product(_TRIED_POWERS.tolist(), repeat=2), key=cost))
