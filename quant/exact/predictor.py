"""The part of a model that makes exact and bounded frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from meterpress.quant.container import Description, Tensors
from meterpress.quant.exact.dense import Dense
from meterpress.quant.exact.mixture import OUTPUT
from meterpress.quant.exact.spec import FEATURE, Spec
from meterpress.quant.layers import Network
from meterpress.quant.networks import get_network, put_network

LARGEST_BOUND = (1 << 29) - 1
_OLD_INPUTS = _OLD_OUTPUTS = 20


@dataclass(frozen=True, eq=False)
class Predictor:
    """From a reading's history to its distribution.

    `bound` is the error, in counts, that frames need not state.
    """

    spec: Spec
    network: Network
    bound: int
    built_in: bool = False
    """Whether it is the package's own, which a model file only names."""

    def __post_init__(self) -> None:
        sizes = len(self.spec.features), 2 * len(self.spec.centres)
        _check(
            self.network, sizes, self.network.input == FEATURE and 0 <= self.bound <= LARGEST_BOUND
        )

    @cached_property
    def layers(self) -> tuple[Dense, ...]:
        return tuple(map(Dense.of, self.network.layers))

    @classmethod
    def from_stored(cls, description: Description, tensors: Tensors) -> Self:
        network = get_network(description["predictor"], "predictor", tensors)
        return cls(Spec.from_json(description["spec"]), network, description["bound"])

    def stored(self, tensors: Tensors) -> Description:
        """Its keys of a model's description. Its weights are added to `tensors`."""
        network = put_network(self.network, "predictor", tensors)
        return {"spec": self.spec.to_json(), "predictor": network, "bound": self.bound}


@dataclass(frozen=True, eq=False)
class OldPredictor:
    """The predictor of a model of format 2, which only decodes."""

    network: Network
    bound: int

    def __post_init__(self) -> None:
        _check(self.network, (_OLD_INPUTS, _OLD_OUTPUTS), 0 <= self.bound < 1 << 31)


def _check(network: Network, ends: tuple[int, int], rest_fits: bool) -> None:
    if not (
        rest_fits
        and (network.sizes[0], network.sizes[-1], network.output) == (*ends, OUTPUT)
        and all(
            n.activation == "relu" and not n.output.signed and n.in_floats[0].dtype == np.float32
            for n in network.layers
        )
    ):
        raise ValueError("a predictor's parts do not fit together")
