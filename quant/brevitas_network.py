"""Brevitas networks that equal integer networks exactly, and the way from each to the other."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from meterpress.algos.dense import Dense, as_tensor
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import LARGEST_SHIFT, SIGMOID_INPUT, SLOPE, Layer, Network, bias_bits

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "fast_hadamard_transform")
    import brevitas.graph
    import brevitas.nn as qnn
    from brevitas import quant
    from brevitas.inject.enum import ScalingImplType
assert brevitas.graph


@dataclass(frozen=True)
class Formats:
    """A layer without its numbers."""

    inputs: int
    outputs: int
    activation: str
    input: Fixed
    weight: Fixed
    output: Fixed


def _activation_quantizer(format: Fixed) -> Any:
    base = quant.Int8ActPerTensorFixedPoint if format.signed else quant.Uint8ActPerTensorFixedPoint
    reach = (format.high + 1) / 2**format.frac
    return base.let(
        bit_width=format.bits,
        scaling_impl_type=ScalingImplType.CONST,
        min_val=-reach if format.signed else 0.0,
        max_val=reach,
    )


def _quantizer(format: Fixed, module: Any = qnn.QuantIdentity) -> nn.Module:
    return module(act_quant=_activation_quantizer(format), return_quant_tensor=True)


class QuantPReLU(nn.Module):
    """Rounds, then applies slopes that lie on their own grid, then rounds again."""

    def __init__(self, size: int, format: Fixed) -> None:
        super().__init__()
        self.before, self.after = _quantizer(format), _quantizer(format)
        self.weight = nn.Parameter(torch.full((size,), 0.25))

    def slopes(self) -> Tensor:
        on_grid = (self.weight * 2**SLOPE.frac).round().clamp(-SLOPE.high, SLOPE.high).detach()
        return on_grid / 2**SLOPE.frac + (self.weight - self.weight.detach())

    def forward(self, values: Tensor) -> Tensor:
        return self.after(nn.functional.prelu(self.before(values).value, self.slopes()))


def _activation(formats: Formats) -> nn.Module:
    if formats.activation == "prelu":
        return QuantPReLU(formats.outputs, formats.output)
    if formats.activation == "sigmoid":
        return nn.Sequential(
            _quantizer(SIGMOID_INPUT), _quantizer(formats.output, qnn.QuantSigmoid)
        )
    return _quantizer(formats.output, qnn.QuantIdentity if formats.output.signed else qnn.QuantReLU)


def _linear(formats: Formats) -> nn.Module:
    weight = quant.Int8WeightPerTensorFixedPoint.let(
        bit_width=formats.weight.bits,
        narrow_range=False,
        scaling_impl_type=ScalingImplType.CONST,
        scaling_const=-formats.weight.low / 2**formats.weight.frac,
    )
    bias = quant.Int16Bias.let(bit_width=bias_bits(formats.inputs, formats.input, formats.weight))
    return qnn.QuantLinear(formats.inputs, formats.outputs, weight_quant=weight, bias_quant=bias)


class QuantNetwork(nn.Module):
    """Takes and gives real numbers, which its formats turn into integers.

    While it trains, `centre` is taken off the inputs as in `Dense`; `export` puts it in the bias.
    In training mode a last linear or ReLU layer leaves its rounding to the caller.
    """

    centre: Tensor | None

    def __init__(self, formats: Sequence[Formats], centre: Tensor | None = None) -> None:
        super().__init__()
        self.formats = list(formats)
        first = formats[0].input
        self.register_buffer("centre", centre)
        self.entry = _quantizer(
            first if centre is None else Fixed(first.bits + 1, True, first.frac)
        )
        with torch.random.fork_rng(devices=[]):
            self.linears = nn.ModuleList(map(_linear, formats))
        self.activations = nn.ModuleList(map(_activation, formats))

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.entry(inputs if self.centre is None else inputs - self.centre)
        for linear, activation in zip(self.linears, self.activations, strict=True):
            values = linear(values)
            last = linear is self.linears[-1]
            if last and self.training and self.formats[-1].activation != "sigmoid":
                return values
            values = activation(values)
        return values.value

    @torch.no_grad()
    def integers(self, inputs: NDArray[np.integer]) -> list[NDArray[np.int64]]:
        """Each layer's outputs in evaluation mode, as integers."""
        outputs = []
        hooks = [
            activation.register_forward_hook(lambda _, __, result: outputs.append(result.value))
            for activation in self.activations
        ]
        self.eval()(as_tensor(inputs) / 2 ** self.formats[0].input.frac)
        for hook in hooks:
            hook.remove()
        return [
            _integers(values, formats.output.frac, np.int64)
            for values, formats in zip(outputs, self.formats, strict=True)
        ]

    @classmethod
    @torch.no_grad()
    def from_float(
        cls, dense: Dense, sample: Tensor, input: Fixed, output: Fixed, weight_bits: int, bits: int
    ) -> Self:
        """Choose the scales that lose least on `sample`. Hidden activations get `bits` bits."""
        centre = (dense.centre * 2**input.frac).round() / 2**input.frac
        values, formats = sample - dense.centre, []
        for index, kind in enumerate(dense.kinds):
            linear = dense.linear(index)
            values = dense.activations[index](linear(values))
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
            formats.append(
                Formats(linear.in_features, linear.out_features, kind, input, weight, result)
            )
            input = result
        network = cls(formats, centre)
        values = sample - dense.centre
        for index in range(len(formats)):
            weights, bias = dense.linear(index).parameters()
            rounded = _round_with_feedback(weights, values, formats[index].weight)
            mean = values.mean(dim=0)
            moved = rounded @ (centre - dense.centre) if index == 0 else 0
            network._assign(index, rounded, bias + (weights - rounded) @ mean + moved)
            values = dense.activations[index](dense.linear(index)(values))
            if isinstance(prelu := network.activations[index], QuantPReLU):
                prelu.weight.copy_(dense.activations[index].get_parameter("weight"))
        return network

    @classmethod
    @torch.no_grad()
    def from_integers(cls, network: Network) -> Self:
        rebuilt = cls(
            [
                Formats(
                    each.inputs, each.outputs, each.activation, each.input, each.weight, each.output
                )
                for each in network.layers
            ]
        )
        for index, layer in enumerate(network.layers):
            step = 2.0**-layer.weight.frac
            bias = as_tensor(layer.bias) * step / 2**layer.input.frac
            rebuilt._assign(index, as_tensor(layer.weights) * step, bias)
            if isinstance(prelu := rebuilt.activations[index], QuantPReLU):
                prelu.weight.copy_(as_tensor(np.asarray(layer.table)) / 2**SLOPE.frac)
        return rebuilt.eval()

    def _assign(self, index: int, weights: Tensor, bias: Tensor) -> None:
        linear: Any = self.linears[index]
        linear.weight.copy_(weights)
        linear.bias.copy_(bias)

    @torch.no_grad()
    def export(self) -> Network:
        self.eval()
        return Network(tuple(self._export_layer(index) for index in range(len(self.formats))))

    def _export_layer(self, index: int) -> Layer:
        formats, activation = self.formats[index], self.activations[index]
        linear: Any = self.linears[index]
        weights = _integers(linear.quant_weight().value, formats.weight.frac, np.int8)
        limit = 1 << bias_bits(formats.inputs, formats.input, formats.weight) - 1
        bias = _integers(linear.bias, formats.input.frac + formats.weight.frac, np.int64)
        bias = bias.clip(-limit, limit - 1)
        if index == 0 and self.centre is not None:
            bias -= weights @ _integers(self.centre, formats.input.frac, np.int64)
        table = None
        if isinstance(activation, QuantPReLU):
            table = _integers(activation.slopes(), SLOPE.frac, np.int16)
        elif formats.activation == "sigmoid":
            grid = torch.arange(SIGMOID_INPUT.low, SIGMOID_INPUT.high + 1) / 2**SIGMOID_INPUT.frac
            table = _integers(activation(grid).value, formats.output.frac, np.int16)
        return Layer(
            weights,
            bias.astype(np.int32),
            formats.activation,
            formats.input,
            formats.weight,
            formats.output,
            table,
        )


def _integers(values: Tensor, frac: int, dtype: type) -> NDArray[Any]:
    return (values.double() * 2**frac).round().numpy().astype(dtype)


def _round_with_feedback(weights: Tensor, inputs: Tensor, format: Fixed) -> Tensor:
    """Round one input's weights at a time; correlated inputs that remain make up for the error."""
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
        return (
            float((scaled.round().clamp(format.low, format.high) - scaled).square().sum())
            / 4.0**format.frac
        )

    return min(
        (Fixed(bits, signed, bits - signed - whole + finer) for finer in range(-1, 4)), key=error
    )
