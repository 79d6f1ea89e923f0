"""The networks in Brevitas, and the QONNX files that it exports."""

from pathlib import Path

from meterpress.base.arrays import Integers
from meterpress.quant.model import Model
from meterpress.quant.training.brevitas_network import BrevitasNetwork
from meterpress.quant.training.calibration import Calibrated
from meterpress.quant.training.qonnx_files import export_qonnx, run_qonnx
from meterpress.rtl.contents import exported_networks
from meterpress.sim.backends.base import NetworkBackend, NoOptions
from meterpress.sim.compare import layer_stage, output_stage


class Brevitas(NetworkBackend):
    """Brevitas networks in evaluation mode, rebuilt from the integer model."""

    concurrent = has_sources = False

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._rebuilt = {
            name: BrevitasNetwork(Calibrated.from_integers(each))
            for name, each in self.networks.items()
        }

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        pass

    def network_stages(self, name: str) -> list[str]:
        return [layer_stage(name, n, "outputs") for n in range(len(self.networks[name].layers))]

    def run_network(self, name: str, inputs: Integers, stall_seed: int) -> list[Integers]:
        return list(self._rebuilt[name].integers(inputs))


class Qonnx(NetworkBackend):
    concurrent = False

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        for name, network in exported_networks(model).items():
            export_qonnx(network, folder / f"{name}.onnx")

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        return {f"{name}.onnx" for name in exported_networks(model)}

    def network_stages(self, name: str) -> list[str]:
        return [output_stage(self.model, name)]

    def run_network(self, name: str, inputs: Integers, stall_seed: int) -> list[Integers]:
        return [run_qonnx(self.folder / f"{name}.onnx", self.networks[name], inputs)]
