"""The networks in Brevitas, and the QONNX files that it exports."""

from pathlib import Path

from meterpress.base.arrays import Integers
from meterpress.quant.model import Model
from meterpress.quant.training.brevitas_network import BrevitasNetwork
from meterpress.quant.training.draft import Draft
from meterpress.quant.training.qonnx_files import export_qonnx, run_qonnx
from meterpress.sim.backends.base import Backend, NoOptions
from meterpress.sim.compare import Feed, Stages, layer_stage, output_stage, sketch_stages
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import Task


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

    def stages(self, way: str) -> list[str]:
        return [stage for stage in sketch_stages(self.model) if stage.endswith("outputs")]

    def run(self, task: Task, batch: Batch, way: str) -> Stages:
        feed = Feed.of(self.model, batch.counts, batch.missing)
        return {
            layer_stage(name, index, "outputs"): outputs
            for name in self.model.networks
            for index, outputs in enumerate(
                feed.through(name, lambda n, rows: self._networks[n].integers(rows))
            )
        }


class Qonnx(Backend):
    concurrent = False

    @classmethod
    def generate(cls, model: Model, options: NoOptions, folder: Path) -> None:
        for name, network in model.all_networks.items():
            export_qonnx(network, folder / f"{name}.onnx")

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        return {f"{name}.onnx" for name in model.all_networks}

    def stages(self, way: str) -> list[str]:
        return [output_stage(self.model, name) for name in self.model.networks]

    def run(self, task: Task, batch: Batch, way: str) -> Stages:
        feed = Feed.of(self.model, batch.counts, batch.missing)
        return {
            output_stage(self.model, n): feed.through(n, self._run)[0] for n in self.model.networks
        }

    def _run(self, name: str, inputs: Integers) -> list[Integers]:
        return [run_qonnx(self.folder / f"{name}.onnx", self.model.all_networks[name], inputs)]
