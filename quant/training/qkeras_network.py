"""QKeras networks that equal integer networks exactly, and the bridge that trains them.

QKeras, under TensorFlow, computes the quantized layers and their gradients. The decoder, the cost
and the optimiser are those of the Brevitas route, so the bridge presents it as a torch module.
"""

import os
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from meterpress.base.errors import MeterpressError
from meterpress.base.quiet import quietly
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import SIGMOID_INPUT, SLOPE, Network
from meterpress.quant.training.calibration import Calibrated, Formats, Trainable

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
try:
    with quietly():
        import keras
        import qkeras
        import tensorflow as tf
except ModuleNotFoundError as error:
    raise MeterpressError(
        f"QKeras needs {error.name}; in a clone, run make install-all or pip install '.[qkeras]'"
    ) from None


def _quantizer(format: Fixed, *, symmetric: bool = False) -> Any:
    whole = format.bits - format.signed - format.frac
    return qkeras.quantized_bits(format.bits, whole, symmetric, format.signed, alpha=1)


def _activation_layers(formats: Formats, number: int) -> list[Any]:
    """Only the last is called output_<number>."""
    output = qkeras.QActivation(_quantizer(formats.output), name=f"output_{number}")
    if formats.activation == "linear":
        return [output]
    if formats.activation == "relu":
        return [keras.layers.ReLU(name=f"relu_{number}"), output]
    if formats.activation == "prelu":
        rounded, function = formats.output, keras.layers.PReLU(name=f"prelu_{number}")
    else:
        rounded = SIGMOID_INPUT
        function = keras.layers.Activation("sigmoid", name=f"sigmoid_{number}")
    return [qkeras.QActivation(_quantizer(rounded), name=f"rounded_{number}"), function, output]


def keras_model(calibrated: Calibrated) -> Any:
    """A chain of layers, numbered from 1, that takes inputs without their centre."""
    inputs = values = keras.Input((calibrated.layers[0].formats.inputs,), name="inputs")
    for number, layer in enumerate(calibrated.layers, start=1):
        dense = qkeras.QDense(
            layer.formats.outputs,
            kernel_quantizer=_quantizer(layer.formats.weight),
            bias_quantizer=_quantizer(layer.formats.bias),
            kernel_initializer="zeros",
            name=f"dense_{number}",
        )
        for each in (dense, *_activation_layers(layer.formats, number)):
            values = each(values)
    model = keras.Model(inputs, values)
    model.set_weights([each.detach().numpy() for each in _in_keras_order(calibrated)])
    return model


def _in_keras_order(calibrated: Calibrated) -> list[Tensor]:
    parts = (
        part for each in calibrated.layers for part in (each.weights.T, each.bias, each.slopes)
    )
    return [part for part in parts if part is not None]


class _ThroughTensorFlow(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, compute: Any, differentiate: Any, *tensors: Tensor) -> Tensor:
        context.differentiate = differentiate
        context.values = [tf.constant(each.detach().numpy()) for each in tensors]
        return _to_torch(compute(context.values))

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        gradients = context.differentiate(context.values, tf.constant(slopes[0].numpy()))
        return None, None, *map(_to_torch, gradients)


def _to_torch(values: Any) -> Tensor:
    return torch.from_numpy(np.array(values))


class QKerasNetwork(Trainable):
    def __init__(self, calibrated: Calibrated) -> None:
        super().__init__(calibrated)
        self.linears, self.slopes = nn.ModuleList(), nn.ParameterDict()
        for index, layer in enumerate(calibrated.layers):
            linear = nn.Linear(layer.formats.inputs, layer.formats.outputs, device="meta")
            linear.weight = nn.Parameter(layer.weights.clone())
            linear.bias = nn.Parameter(layer.bias.clone())
            self.linears.append(linear)
            if layer.slopes is not None:
                self.slopes[str(index)] = nn.Parameter(layer.slopes.clone())
        chain, count = keras_model(calibrated), len(calibrated.layers)
        names = [*(f"output_{n + 1}" for n in range(count)), f"dense_{count}"]
        # As a list, so that torch does not take it for a part of this module.
        self._keras = [keras.Model(chain.input, [chain.get_layer(n).output for n in names])]
        self._routes = {rounds: self._traced(-2 if rounds else -1) for rounds in (False, True)}
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        tensors = self.centred(inputs), *_in_keras_order(self._current())
        return _ThroughTensorFlow.apply(*self._routes[self.rounds_last], *tensors)

    def layer_outputs(self, inputs: Tensor) -> list[Tensor]:
        tensors = self.centred(inputs), *_in_keras_order(self._current())
        outputs = self._call([tf.constant(each.detach().numpy()) for each in tensors])
        return list(map(_to_torch, outputs[:-1]))

    def export(self) -> Network:
        def sigmoid(index: int, grid: Tensor) -> Tensor:
            return _to_torch(_quantizer(self.formats[index].output)(tf.sigmoid(grid.numpy())))

        return self._current().rounded(sigmoid)

    def _slopes(self, index: int) -> Tensor | None:
        return self.slopes.get(str(index))

    def _call(self, values: list[Any]) -> list[Any]:
        """Each layer's outputs and the last one's sums, from the inputs and the weights."""
        [model], (inputs, *weights) = self._keras, values
        # QKeras has no quantized PReLU, so the slopes reach Keras's already on their grid.
        weights = [
            _quantizer(SLOPE, symmetric=True)(value) if variable.name == "alpha" else value
            for variable, value in zip(model.trainable_variables, weights, strict=True)
        ]
        return model.stateless_call(weights, model.non_trainable_variables, inputs)[0]

    def _traced(self, output: int) -> tuple[Any, Any]:
        def compute(values: list[Any]) -> Any:
            return self._call(values)[output]

        def differentiate(values: list[Any], slope: Any) -> list[Any]:
            return tf.gradients(compute(values), values, slope)

        options = {"reduce_retracing": True, "autograph": False}
        return tf.function(compute, **options), tf.function(differentiate, **options)
