"""Every back end behind one call: windows in, the stages that it computes out."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from meterpress.quant.model import Model
from meterpress.readings.errors import MeterpressError
from meterpress.rtl import design
from meterpress.rtl.contents import Options
from meterpress.sim.compare import Stages, layer_stage, network_inputs
from meterpress.sim.rtl_run import run_windows, stages_of
from meterpress.sim.simulators import Waveform, simulator_called

Counts = NDArray[np.integer]
Mask = NDArray[np.bool_]


class Backend(ABC):
    """Checks the sources in `folder` as they stand, and builds what it needs in `scratch`."""

    concurrent = False

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str) -> None:
        self.model, self.folder, self.scratch = model, folder, scratch

    @staticmethod
    @abstractmethod
    def generate(model: Model, options: Options, folder: Path) -> None: ...

    @abstractmethod
    def stages(self, counts: Counts, missing: Mask, stall_seed: int) -> Stages: ...

    def figures(self) -> dict[str, float]:
        return {}

    def write_waveform(self, counts: Counts, missing: Mask, stall_seed: int, path: Path) -> None:
        raise MeterpressError("only --target rtl has a waveform")


class Rtl(Backend):
    concurrent = True

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._core = design.design_file(folder, design.CORE_FILE).read_text()
        self._simulator = simulator_called(simulator)(self._core, scratch)
        self._unstalled: list[tuple[int, int]] = []

    @staticmethod
    def generate(model: Model, options: Options, folder: Path) -> None:
        design.write_design(model, options, folder)

    def stages(self, counts: Counts, missing: Mask, stall_seed: int) -> Stages:
        run = run_windows(self._simulator, self.model, counts, missing, stall_seed=stall_seed)
        if not stall_seed:
            self._unstalled.append((run.cycles, len(counts)))
        return stages_of(run, self.model)

    def figures(self) -> dict[str, float]:
        cycles, frames = np.sum(self._unstalled, axis=0)
        return {"cycles_a_frame": round(cycles / frames)}

    def write_waveform(self, counts: Counts, missing: Mask, stall_seed: int, path: Path) -> None:
        (folder := self.scratch / "waveform").mkdir()
        run_windows(
            Waveform(self._core, folder), self.model, counts, missing, stall_seed=stall_seed
        )
        path.write_bytes((folder / "bench.vcd").read_bytes())


class Brevitas(Backend):
    """The networks in evaluation mode, rebuilt from the model; there is nothing to generate."""

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str) -> None:
        from meterpress.quant.brevitas_network import QuantNetwork

        super().__init__(model, folder, scratch, simulator)
        self._networks = {
            name: QuantNetwork.from_integers(each) for name, each in model.networks.items()
        }

    @staticmethod
    def generate(model: Model, options: Options, folder: Path) -> None:
        pass

    def stages(self, counts: Counts, missing: Mask, stall_seed: int) -> Stages:
        inputs = network_inputs(self.model, counts, missing)
        return {
            layer_stage(name, index, "outputs"): outputs
            for name, network in self._networks.items()
            for index, outputs in enumerate(network.integers(inputs[name]))
        }


class Qonnx(Backend):
    @staticmethod
    def generate(model: Model, options: Options, folder: Path) -> None:
        from meterpress.quant.qonnx_files import export_qonnx

        for name, network in model.networks.items():
            export_qonnx(network, folder / f"{name}.onnx")

    def stages(self, counts: Counts, missing: Mask, stall_seed: int) -> Stages:
        from meterpress.quant.qonnx_files import run_qonnx

        inputs = network_inputs(self.model, counts, missing)
        return {
            layer_stage(name, len(network.layers) - 1, "outputs"): run_qonnx(
                design.design_file(self.folder, f"{name}.onnx"), network, inputs[name]
            )
            for name, network in self.model.networks.items()
        }


BACKENDS: dict[str, type[Backend]] = {"rtl": Rtl, "qonnx": Qonnx, "brevitas": Brevitas}


def backend_called(target: str) -> type[Backend]:
    if target not in BACKENDS:
        raise MeterpressError(f"--target must be one of {', '.join(BACKENDS)}, not {target!r}")
    return BACKENDS[target]
