"""What a back end answers: windows in, and the stages that it computes out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from meterpress.quant.model import Model
from meterpress.readings.arrays import Integers, Mask
from meterpress.sim.compare import Stages

Figures = dict[str, Any]


@dataclass(frozen=True)
class NoOptions:
    pass


class Backend(ABC):
    """Checks the sources in `folder` as they stand, and builds what it needs in `scratch`."""

    options: ClassVar[type] = NoOptions
    """The dataclass of what `generate` lets a user choose."""
    simulators: ClassVar[tuple[str, ...]] = ()
    concurrent = True
    has_sources = True

    def __init__(self, model: Model, folder: Path, scratch: Path, simulator: str | None) -> None:
        self.model, self.folder, self.scratch = model, folder, scratch

    @classmethod
    @abstractmethod
    def generate(cls, model: Model, options: Any, folder: Path) -> None: ...

    @staticmethod
    def estimates(folder: Path) -> Figures:
        """What generating found out about the design."""
        return {}

    @abstractmethod
    def runs(self, counts: Integers, missing: Mask, stall_seed: int) -> dict[str, Stages]:
        """By the words that tell one way of running from another after the target's name."""

    def exact_readings(self) -> int:
        """How many readings it is worth running as exact frames: 0 if the design makes none."""
        return 0

    def exact_runs(self, counts: Integers, missing: Mask, modes: Integers) -> dict[str, Stages]:
        raise NotImplementedError

    def figures(self) -> Figures:
        return {}

    def write_waveform(self, counts: Integers, missing: Mask, stall_seed: int, path: Path) -> None:
        raise NotImplementedError
