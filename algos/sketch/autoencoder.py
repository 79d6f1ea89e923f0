"""The auto-encoder behind a sketch: the default recipe, and the published one."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from torch.nn.functional import smooth_l1_loss

from meterpress.algos.dense import Dense, as_tensor, minimise, seeded
from meterpress.algos.estimator import Estimator
from meterpress.algos.sketch.linear_codes import STRAIGHT, LinearCode, candidates, codes_with
from meterpress.algos.sketch.network import Examples, Schedule, SketchNetwork, add_head, train
from meterpress.algos.sketch.stacked import StackedAutoEncoder

DECODER_HIDDEN = (512,)
# The refiner's first weights and biases: steps to each side, peaks and dips, and low readings.
_REFINER_START = (
    ((0, -1, 1, 0, 0), -0.05),
    ((0, 1, -1, 0, 0), -0.05),
    ((0, 0, 1, -1, 0), -0.05),
    ((0, 0, -1, 1, 0), -0.05),
    ((0, 0, -1, 0, 0), 0.15),
    ((0, -0.5, -1, -0.5, 0), 0.25),
    ((-0.3, -0.5, -1, -0.5, -0.3), 0.7),
    ((0, 0, 1, 0, 0), -0.6),
    ((-0.2, -0.3, 1, -0.3, -0.2), -0.1),
    ((0.2, 0.3, -1, 0.3, 0.2), -0.1),
)
_SAMPLE = 6000


@dataclass(eq=False, repr=False)
class SketchAutoEncoder(Estimator):
    """Trains `network_`: a small encoder to many coarse latents, and a larger decoder.

    Training starts from the linear code that does best, which also settles the number of latents.

    Args:
        hidden: The sizes of the encoder's hidden layers.
        levels: The latents' quantization levels: one number for all, or one for each.
        activation: Of hidden layers: "relu", "prelu" or "sigmoid".
        head_hidden: The sizes of the classifier's hidden layers.
        steps: Training steps, of 256 windows each.

    Example:
        network = SketchAutoEncoder(levels=4).fit(examples).network_
    """

    hidden: Sequence[int] = ()
    _: KW_ONLY
    levels: int | Sequence[int] | None = None
    activation: str = "relu"
    head_hidden: Sequence[int] = (24,)
    steps: int = 3000
    random_state: int | None = None

    _takes_arrays = False

    def fit(self, X: Examples, y: Examples | None = None) -> Self:
        """Fit to the examples `X`, and train a classifier on the labelled examples `y`."""
        if not isinstance(X, Examples):
            raise TypeError(f"SketchAutoEncoder is fitted to Examples, not to {type(X).__name__}")
        with seeded(self.random_state):
            sample = X.draw(_SAMPLE)
            codes = _codes(sample, self.levels)
            start = min(codes, key=lambda code: _linear_network(code, sample)[1])
            network = _linear_network(start, sample)[0]
            features = network.branches[0].get_buffer("centre")
            deep = Dense([len(features), *DECODER_HIDDEN, X.shapes.shape[1]])
            deep.centre = features
            deep.assign(-1, deep.linear(-1).weight * 0.03, 0.0)
            network.branches.append(deep)
            network.refiner = _new_refiner()
            if self.hidden:
                network.encoder = self._deepen(start, sample)
            if y is not None:
                add_head(network, y, list(self.head_hidden), self.activation)
            train(network, X, y, Schedule(self.steps), "training")
        self.network_ = network
        return self

    def _deepen(self, code: LinearCode, sample: Examples) -> Dense:
        """An encoder with hidden layers that imitates the code."""
        inputs = as_tensor(code.curve[sample.shapes])
        encoder = Dense([inputs.shape[1], *self.hidden, len(code.levels)], self.activation)
        encoder.centre = inputs.mean(dim=0)
        levels = as_tensor(code.levels)
        goal = (inputs @ as_tensor(code.weight).T + as_tensor(code.bias)) / levels

        def cost() -> torch.Tensor:
            return smooth_l1_loss(encoder(inputs), goal) + 1e-7 * encoder.squared_weights()

        minimise(cost, encoder.parameters(), max(20, self.steps // 15))
        last = encoder.linear(-1)
        encoder.assign(-1, last.weight * levels[:, None], last.bias * levels)
        return encoder


def _new_refiner() -> Dense:
    """Its ReLUs start with their kinks among the readings; random ones are often never active."""
    refiner = Dense([len(_REFINER_START[0][0]), len(_REFINER_START), 1])
    refiner.assign(
        0,
        4.0 * np.array([taps for taps, _ in _REFINER_START]),
        [4.0 * at for _, at in _REFINER_START],
    )
    refiner.assign(1, 0.0, 0.0)
    return refiner


def from_stack(
    stack: StackedAutoEncoder, bits: int, examples: Examples, labelled: Examples | None
) -> SketchNetwork:
    """A sketch network that computes what a greedily trained stack does, with a plain softmax."""
    count = stack.sizes[-1]
    network = SketchNetwork(STRAIGHT, stack.encoder_, [1 << bits] * count, gain=1 << bits)
    sample = examples.draw(_SAMPLE)
    with torch.no_grad():
        latents = network.latents(sample)
        network.fill = latents.median(dim=0).values
        width = network.decoder_inputs(latents, sample).shape[1]
    sizes = [width, *stack.sizes[-2::-1], examples.shapes.shape[1]]
    decoder = Dense(sizes, "sigmoid", "sigmoid")
    for index in range(1, len(sizes) - 1):
        decoder.assign(index, *stack.decoder_.linear(index).parameters())
    # The stack's latents run from 0 to 1, and the decoder's inputs from -1 to 1.
    weight, bias = stack.decoder_.linear(0).parameters()
    padded = torch.nn.functional.pad(weight / 2, (0, width - count))
    decoder.assign(0, padded, bias + weight.sum(dim=1) / 2)
    network.branches.append(decoder)
    if labelled is not None:
        add_head(network, labelled, [], "linear")
    return network


def _codes(sample: Examples, levels: int | Sequence[int] | None) -> list[LinearCode]:
    shapes = sample.fractions().numpy()[:2000]
    if isinstance(levels, Sequence):
        return list(codes_with(shapes, np.array(levels)))
    rooms = np.unique(np.quantile(sample.room, [0.03, 0.1, 0.3, 0.7], method="nearest"))
    return [code for room in rooms for code in candidates(shapes, max(int(room), 8), levels)]


@torch.no_grad()
def _linear_network(code: LinearCode, sample: Examples) -> tuple[SketchNetwork, float]:
    """The code with its least-squares decoder, and its error on the rows that were held out."""
    inputs = as_tensor(code.curve[sample.shapes])
    encoder = Dense([inputs.shape[1], len(code.levels)])
    encoder.centre = inputs.mean(dim=0)
    encoder.assign(0, code.weight, code.bias + code.weight @ encoder.centre.numpy())
    network = SketchNetwork(code.curve, encoder, code.levels)
    network.fill = as_tensor(code.encode(sample.fractions().numpy()).mean(axis=0)).round()

    fitted, held = sample[: -len(sample) // 3], sample[-len(sample) // 3 :]
    features = network.decoder_inputs(network.latents(fitted), fitted).double()
    goal = fitted.fractions().double()
    centred = features - features.mean(dim=0)
    ridge = centred.T @ centred + 0.1 * torch.eye(features.shape[1])
    decoder = Dense([features.shape[1], goal.shape[1]])
    decoder.centre = features.mean(dim=0).float()
    decoder.assign(0, torch.linalg.solve(ridge, centred.T @ goal).T, goal.mean(dim=0))
    network.branches.append(decoder)
    return network, float(network.squared_error(held))
