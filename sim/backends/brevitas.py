"""The networks in Brevitas, and the QONNX files that it exports."""

from pathlib import Path

from meterpress.quant.brevitas_network import BrevitasNetwork
from meterpress.quant.draft import Draft
from meterpress.quant.model import Model
from meterpress.quant.qonnx_files import export_qonnx, run_qonnx
from meterpress.rtl.design import design_file
from meterpress.sim.backends.base import Backend, Counts, Mask, NoOptions
from meterpress.sim.compare import Stages, layer_stage, network_inputs, output_stage


class Brevitas(Backend):
    """In evaluation mode, rebuilt from the model."""

    concurrent = has_sources = False

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._networks = {
            name: BrevitasNetwork(Draft.from_integers(each))
            for name, each in model.networks.items()
        }

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        pass

    def runs(self, counts: Counts, missing: Mask, stall_seed: int) -> dict[str, Stages]:
        inputs = network_inputs(self.model, counts, missing)
        stages: Stages = {
            layer_stage(name, index, "outputs"): outputs
            for name, network in self._networks.items()
            for index, outputs in enumerate(network.integers(inputs[name]))
        }
        return {"": stages}


class Qonnx(Backend):
    concurrent = False

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        for name, network in model.networks.items():
            export_qonnx(network, folder / f"{name}.onnx")

    def runs(self, counts: Counts, missing: Mask, stall_seed: int) -> dict[str, Stages]:
        inputs = network_inputs(self.model, counts, missing)
        stages: Stages = {
            output_stage(self.model, name): run_qonnx(
                design_file(self.folder, f"{name}.onnx"), network, inputs[name]
            )
            for name, network in self.model.networks.items()
        }
        return {"": stages}
