"""FINN's transformations, from a graph to folded RTL layers. It runs in FINN's environment.

    worker.py GRAPH FOLDER CYCLES SIMD_BITS PART PERIOD

The layers' sources go to FOLDER, and layers.json in the working folder describes them. FINN's own
builder and command line are not used, since they need Vivado and download from GitHub.
"""

import importlib
import json
import os
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def fold(path: Path, cycles: int, simd_bits: int, part: str, period: float) -> Any:
    from finn.transformation.fpgadataflow import (
        minimize_accumulator_width,
        minimize_weight_bit_width,
        prepare_ip,
        set_folding,
        specialize_layers,
    )
    from finn.transformation.fpgadataflow.convert_to_hw import (
        quantized_matrix_vector_activation,
        thresholding,
    )
    from finn.transformation.streamline.round_thresholds import RoundAndClipThresholds
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.custom_op.registry import getCustomOp
    from qonnx.transformation.general import GiveUniqueNodeNames
    from qonnx.transformation.infer_data_layouts import InferDataLayouts
    from qonnx.transformation.infer_datatypes import InferDataTypes

    def through(graph: Any, *transformations: Any) -> Any:
        for each in transformations:
            graph = graph.transform(each)
        return graph

    # Thresholds are converted first, so that they stay out of the MVAUs and both can be RTL.
    graph = through(
        ModelWrapper(str(path)),
        InferDataLayouts(),
        thresholding.InferThresholdingLayer(),
        quantized_matrix_vector_activation.InferQuantizedMatrixVectorActivation(),
        minimize_accumulator_width.MinimizeAccumulatorWidth(),
        InferDataTypes(),
        RoundAndClipThresholds(),
        minimize_weight_bit_width.MinimizeWeightBitWidth(),
    )
    for node in graph.graph.node:
        getCustomOp(node).set_nodeattr("preferred_impl_style", "rtl")
        _make_narrow(graph, node)
    graph = through(
        graph,
        specialize_layers.SpecializeLayers(part),
        set_folding.SetFolding(cycles, mvau_wwidth_max=simd_bits, two_pass_relaxation=False),
        GiveUniqueNodeNames(prefix=f"{path.stem}_"),
    )
    if others := [node.name for node in graph.graph.node if not node.op_type.endswith("_rtl")]:
        sys.exit(f"error: FINN has no RTL form of {', '.join(others)}")
    for node in graph.get_nodes_by_op_type("Thresholding_rtl"):
        # Extra registers would only help a far faster clock.
        getCustomOp(node).set_nodeattr("deep_pipeline", 0)
    return through(graph, prepare_ip.PrepareIP(part, period))


def _make_narrow(graph: Any, node: Any) -> None:
    """Widen a node's type where its weights or thresholds reach that type's lowest value.

    The 7 series' MVAU cannot take that value as a weight. As a threshold, it would be reached by
    a lower sum that saturates to it.
    """
    from qonnx.core.datatype import DataType
    from qonnx.custom_op.registry import getCustomOp

    layer, values = getCustomOp(node), graph.get_initializer(node.input[1])
    bits = max(int(abs(values).max()).bit_length() + 1, 2)
    if node.op_type == "MVAU" or bits <= layer.get_input_datatype(0).bitwidth():
        layer.set_nodeattr("weightDataType", f"INT{bits}")
        graph.set_tensor_datatype(node.input[1], DataType[f"INT{bits}"])


def collect(graph: Any, part: str, folder: Path) -> list[dict[str, Any]]:
    """Copy each layer's sources, and describe it."""
    from finn.analysis.fpgadataflow.res_estimation import res_estimation
    from finn.util.settings import get_settings
    from qonnx.custom_op.registry import getCustomOp

    library = Path(get_settings().finn_rtllib)
    for source in (*library.glob("dwc/hdl/*.sv"), *library.glob("memstream/hdl/*.sv")):
        shutil.copy(source, folder)
    estimates, layers = res_estimation(graph, part), []
    for node in graph.graph.node:
        layer = getCustomOp(node)
        made = Path(layer.get_nodeattr("code_gen_dir_ipgen"))
        for source in map(Path, layer.get_rtl_file_list(abspath=True)):
            shutil.copy(source, folder)
        for table in made.glob("*_threshs_*.dat"):
            shutil.copy(table, folder)
        if multiplies := node.op_type == "MVAU_rtl":
            wrapper, weights = f"{node.name}_memstream_wrapper.v", f"{node.name}_weights.dat"
            shutil.copy(made / "memblock.dat", folder / weights)
            text = re.sub(r'"[^"]*memblock.dat"', f'"./{weights}"', (made / wrapper).read_text())
            (folder / wrapper).write_text(text)
        folding = ("PE", "SIMD") if multiplies else ("PE",)
        layers.append(
            {
                "name": node.name,
                "folding": {key: layer.get_nodeattr(key) for key in folding},
                "input_bits": layer.get_instream_width(0),
                "input_beats": int(layer.get_folded_input_shape(0)[-2]),
                "weight_bits": layer.get_instream_width(1) if multiplies else 0,
                "output_bits": layer.get_outstream_width(),
                "cycles": int(layer.get_exp_cycles()),
                "estimates": {
                    key: int(estimates[node.name][key]) for key in ("LUT", "BRAM_18K", "DSP")
                },
            }
        )
    return layers


def main(path: str, folder: str, cycles: str, simd_bits: str, part: str, period: str) -> None:
    Path("settings.yaml").write_text("{}\n")
    os.environ |= {
        "FINN_SETTINGS": str(Path("settings.yaml").resolve()),
        "FINN_BUILD_DIR": str(Path.cwd()),
    }
    from finn.util.settings import initialize_dummy_settings

    initialize_dummy_settings()
    # FINN imports torch only for its LayerNorm, so empty modules save a second installation.
    unused = ["torch", "torch.nn", "torch.nn.functional"]
    sys.modules |= {name: ModuleType(name) for name in unused}
    importlib.import_module("finn.custom_op.fpgadataflow")
    for name in unused:
        del sys.modules[name]
    graph = fold(Path(path), int(cycles), int(simd_bits), part, float(period))
    Path("layers.json").write_text(json.dumps(collect(graph, part, Path(folder))))


if __name__ == "__main__":
    main(*sys.argv[1:])
