"""Brevitas networks that equal integer networks exactly."""

from typing import Any

import torch
from torch import Tensor, nn

from meterpress.base.quiet import quietly
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import SIGMOID_INPUT, SLOPE, Network
from meterpress.quant.training.calibration import Calibrated, Formats, Trainable

# Importing Brevitas reports on CUDA and on optional packages, none of which we use.
with quietly():
    import brevitas.graph
    import brevitas.nn as qnn
    from brevitas import quant
    from brevitas.inject.enum import ScalingImplType
assert brevitas.graph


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
        sigmoid = _quantizer(formats.output, qnn.QuantSigmoid)
        return nn.Sequential(_quantizer(SIGMOID_INPUT), sigmoid)
    return _quantizer(formats.output, qnn.QuantIdentity if formats.output.signed else qnn.QuantReLU)


def _linear(formats: Formats) -> nn.Module:
    weight = quant.Int8WeightPerTensorFixedPoint.let(
        bit_width=formats.weight.bits,
        narrow_range=False,
        scaling_impl_type=ScalingImplType.CONST,
        scaling_const=-formats.weight.low / 2**formats.weight.frac,
    )
    bias = quant.Int16Bias.let(bit_width=formats.bias.bits)
    return qnn.QuantLinear(formats.inputs, formats.outputs, weight_quant=weight, bias_quant=bias)


class BrevitasNetwork(Trainable):
    @torch.no_grad()
    def __init__(self, calibrated: Calibrated) -> None:
        super().__init__(calibrated)
        first = self.formats[0].input
        centred = Fixed(first.bits + 1, True, first.frac)
        self.entry = _quantizer(first if calibrated.centre is None else centred)
        with torch.random.fork_rng(devices=[]):
            self.linears = nn.ModuleList(map(_linear, self.formats))
        self.activations = nn.ModuleList(map(_activation, self.formats))
        for ours, given in zip(self._current().layers, calibrated.layers, strict=True):
            ours.weights.copy_(given.weights)
            ours.bias.copy_(given.bias)
            if ours.slopes is not None and given.slopes is not None:
                ours.slopes.copy_(given.slopes)
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layer_outputs(inputs)[-1]

    def layer_outputs(self, inputs: Tensor) -> list[Tensor]:
        values, outputs = self.entry(self.centred(inputs)), list[Tensor]()
        for linear, activation in zip(self.linears, self.activations, strict=True):
            values = linear(values)
            if linear is self.linears[-1] and not self.rounds_last:
                return [*outputs, values]
            values = activation(values)
            outputs.append(values.value)
        return outputs

    def export(self) -> Network:
        self.eval()
        return self._current().rounded(lambda index, grid: self.activations[index](grid).value)

    def _slopes(self, index: int) -> Tensor | None:
        activation = self.activations[index]
        return activation.weight if isinstance(activation, QuantPReLU) else None
