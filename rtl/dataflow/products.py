"""What the two ways to multiply share: lanes in chains of adders, and a tree that joins them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from amaranth import Module, Value
from numpy.typing import NDArray


@dataclass(frozen=True)
class Products(ABC):
    """For each of `rows` neurons, the sum of `lanes` unsigned inputs times signed weights.

    The lanes are divided among `chains` chains. A partial sum moves one link along its chain each
    cycle, so a later lane's operands must come later. Arrays of weights end in (row, lane).
    """

    rows: int
    lanes: int
    chains: int
    input_bits: int
    weight_bits: int

    @property
    def skews(self) -> list[int]:
        """How many cycles late each lane's operands must come. All chains end together."""
        longest = max(map(len, self.chained_lanes))
        return [
            longest - len(chain) + link
            for chain in self.chained_lanes
            for link in range(len(chain))
        ]

    @property
    def chained_lanes(self) -> list[range]:
        return [
            range(self.lanes * n // self.chains, self.lanes * (n + 1) // self.chains)
            for n in range(self.chains)
        ]

    @property
    def stored_bits(self) -> int:
        return self.weight_bits

    def stored(self, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        """The weights in the form that `build` takes."""
        return weights

    @property
    @abstractmethod
    def latency(self) -> int:
        """From the operands of a lane without skew to the sums."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """An estimate in 6-input LUTs, for choosing between foldings."""

    @abstractmethod
    def excess(self, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        """What each row's sum has beyond the true one, whatever the inputs."""

    @abstractmethod
    def build(
        self, m: Module, inputs: Sequence[Value], weights: Sequence[Sequence[Value]]
    ) -> list[Value]:
        """Each row's sum with its excess, `latency` cycles later."""
