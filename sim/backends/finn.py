"""FINN's RTL under Verilator."""

import json
import tempfile
from pathlib import Path

import numpy as np

from meterpress.base import tools
from meterpress.base.arrays import Integers
from meterpress.hls.finn import environment, open_tools, project
from meterpress.quant.layers import Network
from meterpress.quant.model import Model
from meterpress.rtl.contents import exported_networks
from meterpress.sim.backends.base import Figures, NetworkBackend
from meterpress.sim.compare import CLASS, output_stage, until_last
from meterpress.sim.harness.compilers import STREAM_MAIN, compile_verilator

# Frames that FINN's buffers may still hold when the last input is taken, for each layer.
_FRAMES_PER_LAYER = 8


class Dataflow:
    """One network's folder, compiled in `scratch`."""

    def __init__(self, name: str, network: Network, folder: Path, scratch: Path) -> None:
        self._network, self._rtl, self._scratch = network, folder / "rtl", scratch
        scratch.mkdir()
        names = open_tools.copy_sources(self._rtl, scratch)
        top = project.top_name(name)
        compile_verilator(names, top, STREAM_MAIN, scratch, environment.verilator())
        self.cycles_a_frame = 0

    def run(self, inputs: Integers, stall_seed: int) -> tuple[Integers, Integers]:
        """Each frame's outputs, and its label."""
        layers = self._network.layers
        patience = _FRAMES_PER_LAYER * len(layers) * max(4 * n.weights.size + 100 for n in layers)
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            files = Path(name, "inputs"), Path(name, "outputs")
            inputs.astype(np.uint8).tofile(files[0])
            arguments = map(str, (*files, stall_seed, patience))
            tools.run(str(self._scratch / "main"), *arguments, folder=self._rtl)
            words = np.fromfile(files[1], np.int64)
        last = words >> 8 & 1
        ends = words[last == 1]
        if not stall_seed and len(ends) > 1:
            self.cycles_a_frame = int(np.median(np.diff(ends >> 24)))
        values = words.astype(np.int8 if self._network.output.signed else np.uint8)
        return until_last(values.astype(np.int64), last), (ends >> 16 & 0xFF)[:, None]


class Finn(NetworkBackend):
    options = project.Budget

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._designs = {
            name: Dataflow(name, network, folder / name, scratch / name)
            for name, network in self.networks.items()
        }

    @classmethod
    def generate(cls, model: Model, options: project.Budget, folder: Path) -> None:
        project.write_projects(model, options, folder)

    @staticmethod
    def estimates(folder: Path) -> Figures:
        found = sorted(folder.glob(f"*/{project.ESTIMATES}"), reverse=True)
        return {"estimated_by_finn": {n.parent.name: json.loads(n.read_text()) for n in found}}

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        names = exported_networks(model)
        return {f"{n}/rtl/{path.name}" for n in names for path in folder.glob(f"{n}/rtl/*")}

    def network_stages(self, name: str) -> list[str]:
        outputs = output_stage(self.model, name)
        return [outputs, CLASS] if name == "classifier" else [outputs]

    def run_network(self, name: str, inputs: Integers, stall_seed: int) -> list[Integers]:
        outputs, labels = self._designs[name].run(inputs, stall_seed)
        return [outputs, labels] if name == "classifier" else [outputs]

    def figures(self) -> Figures:
        simulated = {name: design.cycles_a_frame for name, design in self._designs.items()}
        return {"cycles_a_frame": simulated, **self.estimates(self.folder)}
