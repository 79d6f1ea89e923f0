"""A network to hls4ml by way of the QONNX file that Brevitas exports."""

from collections import Counter
from pathlib import Path
from typing import Any

import hls4ml
import numpy as np
import onnx
from hls4ml.converters.onnx_to_hls import get_onnx_attribute, layer_handlers
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.gemm_to_matmul import GemmToMatMul
from qonnx.util.cleanup import cleanup_model

from meterpress.hls.vitis import types
from meterpress.quant.layers import Network
from meterpress.quant.training.qonnx_files import export_qonnx

_FUNCTIONS = {"prelu": "PRelu", "sigmoid": "Sigmoid"}


def convert(network: Network, softmax: bool, reuse: int | None, stem: Path, output: str) -> Any:
    """Also saves the QONNX file as `stem`.onnx. Its Quant nodes give most of the formats."""
    export_qonnx(network, path := stem.with_suffix(".onnx"))
    graph = cleanup_model(ModelWrapper(str(path)).transform(GemmToMatMul()))
    layers = {"global_in": {"Precision": {"result": types.exact(network.input)}}}
    seen = Counter[str]()
    for index, layer in enumerate(network.layers):
        dense = types.dense_settings(layer, reuse)
        layers[f"MatMul_{index}"] = dense | {"Precision": {"accum": dense["Precision"]["accum"]}}
        if function := _FUNCTIONS.get(layer.activation):
            layers[f"{function}_{seen[function]}"] = types.activation_settings(layer)
            seen[function] += 1
    if softmax:
        _add_softmax(graph, network.sizes[-1])
        layers["softmax"] = types.softmax_settings(network.sizes[-1])
    graph = _with_prelu_mended(graph)
    # With any other granularity, hls4ml silently narrows its sums.
    config = hls4ml.utils.config_from_onnx_model(graph, granularity="name", backend="Vitis")
    return hls4ml.converters.convert_from_onnx_model(
        graph,
        hls_config=types.with_settings(config, layers),
        **types.project_settings(stem.name, output),
    )


def _add_softmax(graph: Any, classes: int) -> None:
    """As a second output, since the class is taken from the logits."""
    node = onnx.helper.make_node("Softmax", [graph.graph.output[0].name], ["shares"], "softmax")
    graph.graph.node.append(node)
    graph.graph.output.append(
        onnx.helper.make_tensor_value_info("shares", onnx.TensorProto.FLOAT, [1, classes])
    )


def _with_prelu_mended(graph: Any) -> Any:
    """Moves PReLU's slopes into an attribute: as an input, hls4ml ignores them and crashes."""
    layer_handlers["PRelu"] = _parse_prelu
    for node in graph.get_nodes_by_op_type("PRelu"):
        slopes = graph.get_initializer(node.input.pop()).ravel().tolist()
        node.attribute.append(onnx.helper.make_attribute("slopes", slopes))
    return graph.cleanup()


def _parse_prelu(node: Any, inputs: list[str], shapes: Any, graph: Any) -> dict[str, Any]:
    return {
        "name": node.name,
        "class_name": "PReLU",
        "activation": "prelu",
        "inputs": inputs,
        "outputs": list(node.output),
        "param_data": np.array(get_onnx_attribute(node, "slopes")),
    }
