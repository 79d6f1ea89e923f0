"""The networks in Brevitas, and the QONNX files that it exports."""

from pathlib import Path

from meterpress.quant.brevitas_network import BrevitasNetwork
from meterpress.quant.draft import Draft
from meterpress.quant.model import Model
from meterpress.quant.qonnx_files import export_qonnx, run_qonnx
from meterpress.readings.arrays import Integers, Mask
from meterpress.rtl.design import design_file
from meterpress.sim.backends.base import Backend, NoOptions
from meterpress.sim.compare import Feed, Stages, layer_stage, output_stage


class Brevitas(Backend):
    """In evaluation mode, rebuilt from the model."""

    concurrent = has_sources = False

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self._networks = {
            name: BrevitasNetwork(Draft.from_integers(each))
            for name, each in model.all_networks.items()
        }

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        pass

    def runs(self, counts: Integers, missing: Mask, stall_seed: int) -> dict[str, Stages]:
        feed = Feed.of(self.model, counts, missing)
        stages: Stages = {
            layer_stage(name, index, "outputs"): outputs
            for name in self.model.networks
            for index, outputs in enumerate(
                feed.through(name, lambda n, rows: self._networks[n].integers(rows))
            )
        }
        return {"": stages}


class Qonnx(Backend):
    concurrent = False

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        for name, network in model.all_networks.items():
            export_qonnx(network, folder / f"{name}.onnx")

    def runs(self, counts: Integers, missing: Mask, stall_seed: int) -> dict[str, Stages]:
        feed = Feed.of(self.model, counts, missing)
        stages = {
            output_stage(self.model, n): feed.through(n, self._run)[0] for n in self.model.networks
        }
        return {"": stages}

    def _run(self, name: str, inputs: Integers) -> list[Integers]:
        path = design_file(self.folder, f"{name}.onnx")
        return [run_qonnx(path, self.model.all_networks[name], inputs)]
