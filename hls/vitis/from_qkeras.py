"""A network to hls4ml by way of a QKeras model."""

from pathlib import Path
from typing import Any

import hls4ml
from hls4ml.converters.keras_v3._base import KerasV3LayerHandler
from hls4ml.converters.keras_v3.core import DenseHandler

from meterpress.hls.vitis import types
from meterpress.quant.layers import Network
from meterpress.quant.training.calibration import Calibrated
from meterpress.quant.training.qkeras_network import keras, keras_model


def convert(network: Network, softmax: bool, reuse: int | None, stem: Path, output: str) -> Any:
    """Also saves the QKeras model as `stem`.keras."""
    model = keras_model(Calibrated.from_integers(network))
    model.save(stem.with_suffix(".keras"))
    layers = {"inputs": {"Precision": {"result": types.exact(network.input)}}}
    # Each layer is given its format, so no quantizer has anything left to do.
    for number, layer in enumerate(network.layers, start=1):
        layers |= {
            f"dense_{number}": types.dense_settings(layer, reuse),
            f"rounded_{number}": {"Precision": {"result": types.rounding(layer.rounded)}},
            f"{layer.activation}_{number}": types.activation_settings(layer),
            f"output_{number}": {"Precision": {"result": types.rounding(layer.output)}},
        }
    if softmax:
        shares = keras.layers.Softmax(name="softmax")(model.output)
        model = keras.Model(model.input, [model.output, shares])
        layers["softmax"] = types.softmax_settings(network.sizes[-1])
    config = hls4ml.utils.config_from_keras_model(model, granularity="name", backend="Vitis")
    return hls4ml.converters.convert_from_keras_model(
        model,
        hls_config=types.with_settings(config, layers),
        **types.project_settings(stem.name, output),
    )


# hls4ml has no Keras 3 handlers for QKeras. Defining one registers it.
class _QDenseHandler(DenseHandler):
    handles = ("qkeras.qlayers.QDense",)


class _QActivationHandler(KerasV3LayerHandler):
    handles = ("qkeras.qlayers.QActivation",)

    def handle(self, layer: Any, inputs: Any, outputs: Any) -> tuple[dict[str, Any]]:
        linear = {"class_name": "Activation", "activation": "linear", "n_in": inputs[0].shape[1]}
        return (self.default_config | linear,)
