"""A classifier's fitted members, which are networks and shallow models, and their storage."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from meterpress.algos.classes.forests import Arrays
from meterpress.algos.classes.recurrent import Network
from meterpress.algos.classes.recurrent_training import probabilities
from meterpress.algos.classes.shallow_models import features_of, shallow_probabilities
from meterpress.algos.classes.votes import NETWORK, Votes
from meterpress.base.arrays import Floats

_READINGS_AT_ONCE, _ROWS_AT_ONCE = 1 << 20, 1 << 13


@dataclass
class Ensemble:
    """Members of one kind are averaged, and `shares` weighs the kinds."""

    networks: list[Network]
    kernels: NDArray[np.float32]
    shallow: dict[str, list[Arrays]] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=lambda: {NETWORK: 1.0})

    def votes(self, series: Floats) -> Votes:
        count = max(series.size // _READINGS_AT_ONCE, len(series) // _ROWS_AT_ONCE) + 1
        parts = [self._by_kind(part) for part in np.array_split(series, count)]
        joined = {kind: np.vstack([each[kind] for each in parts]) for kind in self.shares}
        return Votes(joined, self.shares)

    def _by_kind(self, series: Floats) -> dict[str, Floats]:
        by_member = {NETWORK: [probabilities(each, series) for each in self.networks]}
        for kind, features in features_of(series, self.kernels, self.shallow).items():
            by_member[kind] = [shallow_probabilities(each, features) for each in self.shallow[kind]]
        return {kind: np.mean(each, axis=0, dtype=float) for kind, each in by_member.items()}

    def to_arrays(self) -> Arrays:
        """A member's arrays are named by its kind and number, as in `network0.output.1.bias`."""
        states = [
            {name: np.atleast_1d(each.cpu().numpy()) for name, each in network.state_dict().items()}
            for network in self.networks
        ]
        return {"kernels": self.kernels} | {
            f"{kind}{number}.{name}": each
            for kind, members in ({NETWORK: states} | self.shallow).items()
            for number, member in enumerate(members)
            for name, each in member.items()
        }

    def load(self, arrays: Arrays, shares: dict[str, float]) -> None:
        """Take over stored members. The networks must already have their shape."""
        self.kernels, self.shares = arrays["kernels"], shares
        self.shallow = {kind: members_of(arrays, kind) for kind in shares if kind != NETWORK}
        for network, state in zip(self.networks, members_of(arrays, NETWORK), strict=True):
            network.load_state_dict({name: torch.tensor(each) for name, each in state.items()})


def members_of(arrays: dict[str, Any], kind: str) -> list[Arrays]:
    members: list[Arrays] = []
    while True:
        prefix = f"{kind}{len(members)}."
        if not (own := {n.removeprefix(prefix): arrays[n] for n in arrays if n.startswith(prefix)}):
            return members
        members.append(own)
