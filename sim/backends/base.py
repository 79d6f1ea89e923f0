"""What a back end answers: windows in, and the stages that it computes out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from meterpress.base.arrays import Integers
from meterpress.quant.model import Model
from meterpress.rtl.contents import exported_networks, main_networks
from meterpress.sim.compare import Feed, Stages
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import TASKS, Task

Figures = dict[str, Any]


@dataclass(frozen=True)
class NoOptions:
    pass


class Backend(ABC):
    """Checks the sources in `folder` as they stand, and builds what it needs in `scratch`."""

    options: ClassVar[type] = NoOptions
    """The dataclass of what `generate` lets a user choose."""
    simulators: ClassVar[tuple[str, ...]] = ()
    ways: tuple[str, ...] = ("",)
    """The names of its builds, if it has several. Each is compared."""
    exact_readings = 0
    """How many readings it runs as exact frames in a few seconds."""
    concurrent = True
    has_sources = True

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        self.model, self.folder, self.scratch = model, folder, scratch
        self.networks = exported_networks(model)
        self.model_stages = {task: task.stages(model) for task in TASKS}

    @classmethod
    @abstractmethod
    def generate(cls, model: Model, options: Any, folder: Path) -> None: ...

    @staticmethod
    def estimates(folder: Path) -> Figures:
        """What generating found out about the design."""
        return {}

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        """The design's files that it runs. The others that it generates must keep their digests."""
        return set()

    @abstractmethod
    def stages(self, way: str) -> list[str]:
        """The stages that it computes. `run` must give those of its task, and no others."""

    @abstractmethod
    def run(self, task: Task, batch: Batch, way: str) -> Stages: ...

    def figures(self) -> Figures:
        return {}

    def write_waveform(self, batch: Batch, path: Path) -> None:
        raise NotImplementedError


class NetworkBackend(Backend):
    """Holds only the networks, so it is given the reference's inputs to each."""

    @abstractmethod
    def network_stages(self, name: str) -> list[str]:
        """The stages that it computes for one of the main networks."""

    @abstractmethod
    def run_network(self, name: str, inputs: Integers, stall_seed: int) -> list[Integers]:
        """One array for each of `network_stages`. `name` may be that of any section's encoder."""

    def stages(self, way: str) -> list[str]:
        return [stage for name in main_networks(self.model) for stage in self.network_stages(name)]

    def run(self, task: Task, batch: Batch, way: str) -> Stages:
        feed, stages = Feed.of(self.model, batch.counts, batch.missing), Stages()
        for name in main_networks(self.model):
            results = feed.through(
                name, lambda n, rows: self.run_network(n, rows, batch.stall_seed)
            )
            stages.update(zip(self.network_stages(name), results, strict=True))
        return stages
