"""Networks as a model file holds them: a description of each layer, and its tensors."""

from dataclasses import asdict

import numpy as np

from meterpress.quant.container import Description, Tensors
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import Layer, Network

_FORMATS = ("input", "weight", "output")


def put_network(network: Network, name: str, tensors: Tensors) -> list[Description]:
    for index, layer in enumerate(network.layers):
        for part in ("weights", "bias", "table"):
            if (tensor := getattr(layer, part)) is not None:
                tensors[f"{name}.{index}.{part}"] = np.ascontiguousarray(tensor)
    return [
        {"activation": layer.activation} | {key: asdict(getattr(layer, key)) for key in _FORMATS}
        for layer in network.layers
    ]


def get_network(layers: list[Description], name: str, tensors: Tensors) -> Network:
    def layer(own: Description, prefix: str) -> Layer:
        formats = {key: Fixed(**own[key]) for key in _FORMATS}
        weights, bias = tensors[prefix + "weights"], tensors[prefix + "bias"]
        table = tensors.get(prefix + "table")
        return Layer(weights, bias, own["activation"], **formats, table=table)

    return Network(tuple(layer(own, f"{name}.{index}.") for index, own in enumerate(layers)))
