"""An integer network as the MatMul and MultiThreshold nodes that FINN builds hardware from.

FINN's own import of Quant nodes rounds ties up, so the thresholds come from the model instead.
"""

from pathlib import Path

import numpy as np

from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError
from meterpress.quant.fixed import Fixed, signed_bits
from meterpress.quant.layers import Layer, Network

# FINN keeps integers in 32-bit floats.
_WIDEST_SUM = 24


def write_graph(network: Network, path: Path) -> None:
    from onnx import TensorProto, helper
    from qonnx.core.datatype import DataType
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.transformation.infer_shapes import InferShapes
    from qonnx.util.basic import qonnx_make_model

    constants: dict[str, Longs] = {}
    nodes, types = [], {"values_0": _type(network.input)}
    for index, (weights, thresholds, output) in enumerate(threshold_layers(network)):
        names = [f"{part}_{index}" for part in ("values", "weights", "sums", "thresholds")]
        nodes += [
            helper.make_node("MatMul", names[:2], [names[2]]),
            helper.make_node(
                *("MultiThreshold", names[2:], [f"values_{index + 1}"]),
                domain="qonnx.custom_op.general",
                data_layout="NC",
                out_dtype=_type(output),
                out_bias=float(output.low),
            ),
        ]
        constants |= {names[1]: weights.T, names[3]: thresholds}
        types |= {
            names[1]: f"INT{max(signed_bits(weights.min(), weights.max()), 2)}",
            names[2]: "INT32",
            names[3]: "INT32",
            f"values_{index + 1}": _type(output),
        }
    first = [helper.make_tensor_value_info("values_0", TensorProto.FLOAT, [1, network.sizes[0]])]
    final = nodes[-1].output[0]
    last = [helper.make_tensor_value_info(final, TensorProto.FLOAT, [1, network.sizes[-1]])]
    graph = ModelWrapper(qonnx_make_model(helper.make_graph(nodes, path.stem, first, last)))
    for name, values in constants.items():
        graph.set_initializer(name, values.astype(np.float32))
    graph = graph.transform(InferShapes())
    for name, datatype in types.items():
        graph.set_tensor_datatype(name, DataType[datatype])
    graph.save(str(path))


def _type(format: Fixed) -> str:
    return f"{'INT' if format.signed else 'UINT'}{format.bits}"


def threshold_layers(network: Network) -> list[tuple[Longs, Longs, Fixed]]:
    """Each layer's weights, thresholds and format. An output counts the thresholds its sum reaches.

    Such a count only rises, but a PReLU with a negative slope also falls. That neuron becomes two
    channels, its rising part and its negated falling part, and the next layer subtracts them.
    """
    layers, mixing = [], np.eye(network.sizes[0], dtype=np.int64)
    for layer in network.layers:
        if layer.accumulator_bits > _WIDEST_SUM:
            raise MeterpressError(
                f"FINN holds sums of {_WIDEST_SUM} bits exactly, and a layer of this model needs "
                f"{layer.accumulator_bits}; train with fewer --weight-bits"
            )
        rounded = np.arange(layer.rounded.low, layer.rounded.high + 1)
        curves = layer.activate(np.tile(rounded, (layer.outputs, 1))).astype(np.int64)
        falling = np.flatnonzero((np.diff(curves) < 0).any(axis=1))
        if len(falling) and layer is network.layers[-1]:
            raise MeterpressError("FINN cannot end on a PReLU with a negative slope; use hls4ml")
        falls = curves[falling] * (rounded < 0)
        curves[falling] -= falls
        neurons = np.concatenate([np.arange(layer.outputs), falling])
        thresholds = _thresholds(layer, neurons, np.vstack([curves, -falls]))
        layers.append((layer.weights[neurons] @ mixing, thresholds, layer.output))
        same = np.eye(layer.outputs, dtype=np.int64)
        mixing = np.hstack([same, -same[:, falling]])
    return layers


def _thresholds(layer: Layer, neurons: Longs, curves: Longs) -> Longs:
    """`curves` has each channel's output for each rounded value."""
    levels = np.arange(layer.output.low + 1, layer.output.high + 1)
    least = np.array([np.searchsorted(curve, levels) for curve in curves]) + layer.rounded.low
    # A tie rounds to even, so an odd value needs a sum that is one above the tie.
    sums = (least << layer.shift) - layer.half + (least & 1) * (layer.shift > 0)
    reach = 1 << layer.accumulator_bits - 1
    ends = np.where(least == layer.rounded.low, -reach, reach)
    inside = (least > layer.rounded.low) & (least <= layer.rounded.high)
    return np.where(inside, sums - layer.bias[neurons, None], ends).clip(-reach, reach)
