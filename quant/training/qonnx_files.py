"""The meter's networks as QONNX files, exported by Brevitas and run by the qonnx package."""

import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from meterpress.quant.layers import Network
from meterpress.quant.training.brevitas_network import BrevitasNetwork
from meterpress.quant.training.calibration import Calibrated


def export_qonnx(network: Network, path: Path) -> None:
    """Inputs and outputs are real numbers: the integers over 2 ** frac."""
    from brevitas.export import export_qonnx as export
    from qonnx.util.cleanup import cleanup

    with warnings.catch_warnings():
        # Tracing warns about every constant that it folds.
        warnings.simplefilter("ignore")
        example = torch.zeros(1, network.sizes[0])
        rebuilt = BrevitasNetwork(Calibrated.from_integers(network))
        export(rebuilt, example, export_path=str(path), dynamo=False)
        cleanup(str(path), out_file=str(path))


def run_qonnx(path: Path, network: Network, inputs: NDArray[np.integer]) -> NDArray[np.int64]:
    """The file's outputs, as integers in the format of `network`."""
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.core.onnx_exec import execute_onnx
    from qonnx.util.cleanup import cleanup_model

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        graph = cleanup_model(ModelWrapper(str(path)), override_inpsize=len(inputs))
        real = (inputs / 2**network.input.frac).astype(np.float32)
        [outputs] = execute_onnx(graph, {graph.graph.input[0].name: real}).values()
    return np.rint(outputs * 2**network.output.frac).astype(np.int64)
