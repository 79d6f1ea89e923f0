"""The interface of a back end: it generates a design, and runs windows through it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from meterpress.base.arrays import Integers
from meterpress.quant.model import Model
from meterpress.rtl.contents import exported_networks, main_networks
from meterpress.sim.compare import NetworkInputs, Stages
from meterpress.sim.packets.stimulus import Case, Result
from meterpress.sim.stimulus import Batch
from meterpress.sim.tasks import TASKS, Task

Figures = dict[str, Any]
Output = dict[str, Any]
"""What a decoder makes of one packet, by stage."""


@dataclass(frozen=True)
class NoOptions:
    pass


class Backend(ABC):
    """Checks the sources in `folder` as they stand, and builds what it needs in `scratch`."""

    options: ClassVar[type] = NoOptions
    """The dataclass of what `generate` lets a user choose."""
    simulators: ClassVar[tuple[str, ...]] = ()
    variants: tuple[str, ...] = ("",)
    """The names of its builds, such as native and Cortex-M4. Each is compared."""
    exact_readings = 0
    """How many readings `verify` encodes as exact frames by default: a few seconds' worth."""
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
        """Resource estimates that `generate` left in the folder."""
        return {}

    @staticmethod
    def sources(model: Model, folder: Path) -> set[str]:
        """The files that the simulation runs. `verify` checks the others by their digests."""
        return set()

    @abstractmethod
    def stages(self, variant: str) -> list[str]:
        """The stages that it computes. `run` must give those of its task, and no others."""

    @abstractmethod
    def run(self, task: Task, batch: Batch, variant: str) -> Stages: ...

    def figures(self) -> Figures:
        return {}

    def costs(self, batch: Batch) -> Figures:
        """What a window of the batch takes, where that depends on its readings."""
        return {}

    def write_waveform(self, batch: Batch, path: Path) -> None:
        raise NotImplementedError


class PacketDecoder(Backend):
    """Decodes each packet by itself, under one of its `models`. It takes no windows."""

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        super().__init__(model, folder, scratch, simulator)
        self.models = [model]

    @abstractmethod
    def expected(self, result: Result) -> Output:
        """The reference's result, in the form that this back end promises."""

    @abstractmethod
    def decode(self, cases: Sequence[Case]) -> list[Output]: ...

    def run(self, task: Task, batch: Batch, variant: str) -> Stages:
        raise NotImplementedError


class NetworkBackend(Backend):
    """Holds only the networks, so it is given the reference's inputs to each."""

    @abstractmethod
    def network_stages(self, name: str) -> list[str]:
        """The stages that it computes for one of the main networks."""

    @abstractmethod
    def run_network(self, name: str, inputs: Integers, stall_seed: int) -> list[Integers]:
        """One array for each of `network_stages`. `name` may be that of any section's encoder."""

    def stages(self, variant: str) -> list[str]:
        return [stage for name in main_networks(self.model) for stage in self.network_stages(name)]

    def run(self, task: Task, batch: Batch, variant: str) -> Stages:
        feed, stages = NetworkInputs.of(self.model, batch.counts, batch.missing), Stages()
        for name in main_networks(self.model):
            results = feed.through(
                name, lambda n, rows: self.run_network(n, rows, batch.stall_seed)
            )
            stages.update(zip(self.network_stages(name), results, strict=True))
        return stages
