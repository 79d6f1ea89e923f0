"""Calibration: fixed-point formats are chosen for a network, while its weights are still floats."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from meterpress.algos.dense import Dense, as_tensor
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import (
    LARGEST_SHIFT,
    SIGMOID_INPUT,
    SLOPE,
    Layer,
    Network,
    bias_bits,
    least_slope,
)


@dataclass(frozen=True)
class Formats:
    """A layer's sizes and fixed-point formats."""

    inputs: int
    outputs: int
    activation: str
    input: Fixed
    weight: Fixed
    output: Fixed

    @property
    def bias(self) -> Fixed:
        bits = bias_bits(self.inputs, self.input, self.weight)
        return Fixed(bits, True, self.input.frac + self.weight.frac)


@dataclass(frozen=True)
class CalibratedLayer:
    formats: Formats
    weights: Tensor
    bias: Tensor
    slopes: Tensor | None = None


@dataclass(frozen=True)
class Calibrated:
    """`centre` is taken off the inputs as in `Dense`; `rounded` puts it in the first bias."""

    layers: list[CalibratedLayer]
    centre: Tensor | None = None

    @classmethod
    @torch.no_grad()
    def from_float(
        cls, dense: Dense, sample: Tensor, input: Fixed, output: Fixed, weight_bits: int, bits: int
    ) -> Self:
        """Choose the scales that lose least on `sample`. Hidden activations get `bits` bits."""
        centre = (dense.centre * 2**input.frac).round() / 2**input.frac
        inputs, layers = sample - dense.centre, []
        for index, kind in enumerate(dense.kinds):
            linear, activation = dense.linear(index), dense.activations[index]
            values = activation(linear(inputs))
            if index == len(dense.kinds) - 1:
                result = output
            elif kind == "sigmoid":
                result = Fixed(bits, False, bits)
            else:
                result = _fitting_format(values, bits, signed=kind != "relu")
            weight = _fitting_format(linear.weight, weight_bits, signed=True)
            needed = (SIGMOID_INPUT if kind == "sigmoid" else result).frac - input.frac
            if weight.frac < needed and result is not output and kind != "sigmoid":
                result, needed = replace(result, frac=input.frac + weight.frac), weight.frac
            weight = replace(weight, frac=min(max(weight.frac, needed), needed + LARGEST_SHIFT))
            kind = "relu" if kind == "linear" and not result.signed else kind
            formats = Formats(linear.in_features, linear.out_features, kind, input, weight, result)

            rounded = _round_with_feedback(linear.weight, inputs, weight)
            moved = rounded @ (centre - dense.centre) if index == 0 else 0
            bias = linear.bias + (linear.weight - rounded) @ inputs.mean(dim=0) + moved
            slopes = activation.get_parameter("weight") if kind == "prelu" else None
            layers.append(CalibratedLayer(formats, rounded, bias, slopes))
            inputs, input = values, result
        return cls(layers, centre)

    @classmethod
    def from_integers(cls, network: Network) -> Self:
        layers = []
        for each in network.layers:
            formats = Formats(
                each.inputs, each.outputs, each.activation, each.input, each.weight, each.output
            )
            weights, bias = reals(each.weights, each.weight), reals(each.bias, formats.bias)
            slopes = reals(np.asarray(each.table), SLOPE) if each.activation == "prelu" else None
            layers.append(CalibratedLayer(formats, weights, bias, slopes))
        return cls(layers)

    @torch.no_grad()
    def rounded(self, sigmoid: Callable[[int, Tensor], Tensor]) -> Network:
        """`sigmoid` gives a layer's activation of a row of values, as it was trained."""
        layers = []
        for index, layer in enumerate(self.layers):
            formats = layer.formats
            weights = integers(layer.weights, formats.weight).astype(np.int8)
            bias = integers(layer.bias, formats.bias)
            if index == 0 and self.centre is not None:
                bias -= weights @ integers(self.centre, formats.input)
            table = None
            if layer.slopes is not None:
                table = integers(layer.slopes, SLOPE).clip(min=least_slope(formats.output))
                table = table.astype(np.int16)
            elif formats.activation == "sigmoid":
                grid = reals(np.arange(SIGMOID_INPUT.low, SIGMOID_INPUT.high + 1), SIGMOID_INPUT)
                table = integers(sigmoid(index, grid), formats.output).astype(np.int16)
            parts = formats.activation, formats.input, formats.weight, formats.output, table
            layers.append(Layer(weights, bias.astype(np.int32), *parts))
        return Network(tuple(layers))


class Trainable(nn.Module):
    """A calibrated network in a framework for quantization-aware training, on real numbers.

    In training mode a last linear or ReLU layer leaves its rounding to the caller.
    """

    linears: nn.ModuleList

    def __init__(self, calibrated: Calibrated) -> None:
        super().__init__()
        self.formats = [layer.formats for layer in calibrated.layers]
        self.centre = calibrated.centre

    def layer_outputs(self, inputs: Tensor) -> list[Tensor]:
        """Each layer's outputs, in evaluation mode."""
        raise NotImplementedError

    def export(self) -> Network:
        raise NotImplementedError

    def _slopes(self, index: int) -> Tensor | None:
        """Of that layer's PReLU, if it has one."""
        raise NotImplementedError

    def _current(self) -> Calibrated:
        """The current parameters themselves, not copies."""
        layers = []
        for index, linear in enumerate(self.linears):
            weights, bias = linear.get_parameter("weight"), linear.get_parameter("bias")
            layers.append(CalibratedLayer(self.formats[index], weights, bias, self._slopes(index)))
        return Calibrated(layers, self.centre)

    @property
    def rounds_last(self) -> bool:
        return not self.training or self.formats[-1].activation in ("sigmoid", "prelu")

    def centred(self, inputs: Tensor) -> Tensor:
        return inputs if self.centre is None else inputs - self.centre

    @torch.no_grad()
    def integers(self, inputs: NDArray[np.integer]) -> list[NDArray[np.int64]]:
        """Each layer's outputs."""
        outputs = self.eval().layer_outputs(reals(inputs, self.formats[0].input))
        return [
            integers(values, formats.output)
            for values, formats in zip(outputs, self.formats, strict=True)
        ]


def reals(values: NDArray[Any], format: Fixed) -> Tensor:
    return as_tensor(values) * 2.0**-format.frac


def integers(values: Tensor, format: Fixed) -> NDArray[np.int64]:
    scaled = values.double() * 2.0**format.frac
    return scaled.round().clamp(format.low, format.high).long().numpy()


def _round_with_feedback(weights: Tensor, inputs: Tensor, format: Fixed) -> Tensor:
    """Round a column at a time, and move its error to the correlated columns that remain."""
    covariance = torch.atleast_2d(inputs.double().T.cov())
    damping = 0.01 * covariance.diag().mean() + 1e-9
    inverse = torch.linalg.inv(covariance + damping * torch.eye(len(covariance)))
    spread = torch.linalg.cholesky(inverse, upper=True)
    scaled = weights.double() * 2.0**format.frac
    for column in range(scaled.shape[1]):
        rounded = scaled[:, column].round().clamp(format.low, format.high)
        error = (scaled[:, column] - rounded) / spread[column, column]
        scaled[:, column:] -= error[:, None] * spread[column, column:]
    return (scaled.round() / 2.0**format.frac).float()


def _fitting_format(values: Tensor, bits: int, signed: bool) -> Fixed:
    """The power-of-two scale with the least squared error, counting what saturates."""
    whole = int(np.ceil(np.log2(float(values.abs().max()) + 1e-6)))

    def error(format: Fixed) -> float:
        scaled = values * 2.0**format.frac
        residuals = scaled.round().clamp(format.low, format.high) - scaled
        return float(residuals.square().sum()) / 4.0**format.frac

    finer = (Fixed(bits, signed, bits - signed - whole + extra) for extra in range(-1, 4))
    return min(finer, key=error)
