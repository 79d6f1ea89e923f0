"""The stack of dense layers that every float network here is made of, and how one is fitted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn


class Dense(nn.Module):
    """Layers of the given sizes. Inputs have `centre` taken off first, which eases training."""

    centre: Tensor

    def __init__(self, sizes: Sequence[int], hidden: str = "relu", last: str = "linear") -> None:
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.kinds = [hidden] * (len(sizes) - 2) + [last]
        self.activations = nn.ModuleList(map(_activation, self.kinds, sizes[1:], strict=True))
        self.register_buffer("centre", torch.zeros(sizes[0]))

    def linear(self, index: int) -> nn.Linear:
        layer = self.linears[index]
        assert isinstance(layer, nn.Linear)
        return layer

    def assign(self, index: int, weight: ArrayLike | Tensor, bias: ArrayLike | Tensor) -> None:
        with torch.no_grad():
            self.linear(index).weight.copy_(torch.as_tensor(weight))
            self.linear(index).bias.copy_(torch.as_tensor(bias))

    def squared_weights(self) -> Tensor:
        return torch.stack([n.get_parameter("weight").square().sum() for n in self.linears]).sum()

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs - self.centre
        for linear, activation in zip(self.linears, self.activations, strict=True):
            values = activation(linear(values))
        return values


def _activation(kind: str, size: int) -> nn.Module:
    if kind == "prelu":
        return nn.PReLU(size)
    return {"linear": nn.Identity, "relu": nn.ReLU, "sigmoid": nn.Sigmoid}[kind]()


def as_tensor(array: ArrayLike) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32))


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Draw from a seeded generator, and leave the caller's as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(np.random.default_rng(seed).integers(1 << 32)))
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """A small network gains little from more, and on a busy machine they stall each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def minimise(
    cost: Callable[[], Tensor], parameters: Iterable[Tensor], steps: int
) -> tuple[int, list[float]]:
    """L-BFGS. Returns the number of iterations, and the cost at each evaluation."""
    tensors = list(parameters)
    lbfgs = torch.optim.LBFGS(
        tensors, max_iter=steps, history_size=20, line_search_fn="strong_wolfe"
    )
    history = []

    def evaluate() -> Tensor:
        lbfgs.zero_grad()
        value = cost()
        value.backward()
        history.append(value.item())
        return value

    lbfgs.step(evaluate)
    return lbfgs.state[tensors[0]]["n_iter"], history


def joint_cost(squared_error: Tensor, cross_entropy: Tensor, label_weight: float) -> Tensor:
    """The cost of fine-tuning. It limits how much the labels can worsen reconstruction.

    At its minimum, the squared error exceeds the best one by a factor of at most
    exp(label_weight * the cross-entropy gained).
    """
    return torch.log(squared_error + 1e-12) + label_weight * cross_entropy
