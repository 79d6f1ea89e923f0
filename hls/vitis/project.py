"""A Vitis HLS project per network: hls4ml's firmware, a stream top level, and its test bench."""

import importlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.base.errors import MeterpressError
from meterpress.base.quiet import quietly
from meterpress.hls.xilinx import CLOCK_PERIOD_NS, PART, TclTemplate
from meterpress.quant.layers import Network
from meterpress.quant.model import Model
from meterpress.rtl.contents import exported_networks

_VECTORS = 40


@dataclass(frozen=True)
class Reuse:
    """hls4ml's reuse factor: products per multiplier. None gives each neuron one multiplier."""

    reuse: int | None = None

    def __post_init__(self) -> None:
        if self.reuse is not None and self.reuse < 1:
            raise MeterpressError(f"--reuse must be at least 1, not {self.reuse}")


def write_projects(
    model: Model, front_end: str, options: Reuse, inputs: dict[str, Integers], folder: Path
) -> None:
    """`front_end` is qonnx or qkeras. Each test bench gets the first rows of its `inputs`."""
    for name, network in exported_networks(model).items():
        (project := folder / name).mkdir()
        with tempfile.TemporaryDirectory() as scratch, quietly():
            converter = importlib.import_module(f"{__package__}.from_{front_end}")
            softmax = name == "classifier"
            converted = converter.convert(network, softmax, options.reuse, project / name, scratch)
            _write_firmware(converted)
            shutil.copytree(Path(scratch, "firmware"), project / "firmware")
        _write_templates(name, network, converted, project)
        given = inputs[name][:_VECTORS]
        write_vectors(given, expected_words(model, name, given), project)


def write_vectors(inputs: Integers, expected: Integers, project: Path) -> None:
    (project / "tb_data").mkdir()
    for name, values in (("inputs", inputs), ("expected", expected)):
        np.savetxt(project / "tb_data" / f"{name}.txt", values, "%d")


def expected_words(model: Model, name: str, inputs: Integers) -> Integers:
    """The top level's output words, as templates/stream.h lays them out."""
    outputs = exported_networks(model)[name](inputs).astype(np.int64)
    if name != "classifier" or model.classifier is None:
        return outputs & 0xFF
    probabilities = model.classifier.softmax(outputs).astype(np.int64)
    return outputs & 0xFF | probabilities << 8 | outputs.argmax(axis=1)[:, None] << 16


def _write_firmware(converted: Any) -> None:
    """hls4ml's `write`, less its test bench, which cannot fail, and its TensorFlow settings."""
    writer = converted.config.backend.writer
    for part in (
        *("project_dir", "project_cpp", "project_header", "weights", "defines", "parameters"),
        *("nnet_utils", "generated_code", "nnet_utils_overrides"),
    ):
        getattr(writer, f"write_{part}")(converted)


def _write_templates(name: str, network: Network, converted: Any, project: Path) -> None:
    [input], outputs = converted.get_input_variables(), converted.get_output_variables()
    values = {
        "name": name,
        "inputs": network.sizes[0],
        "outputs": network.sizes[-1],
        "classifies": int(len(outputs) > 1),
        "input_type": input.type.name,
        "output_type": outputs[0].type.name,
        "probability_type": outputs[-1].type.name,
        "part": PART,
        "period": CLOCK_PERIOD_NS,
    }
    templates = Path(__file__).with_name("templates")
    (project / "without_vitis").mkdir()
    for template in templates.iterdir():
        place = "without_vitis" if template.name == "ap_axi_sdata.h" else ""
        text = TclTemplate(template.read_text()).substitute(values)
        (project / place / template.name).write_text(text)
