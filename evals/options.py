"""The options of `demo`, `evaluate`, `explore` and `reproduce`."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from meterpress.base.options import Help, Options
from meterpress.base.outputs import PathLike
from meterpress.flows.hardware.options import Board
from meterpress.flows.options import Data, Folder, Labels, ModelFile, Resolution, Seed, Window
from meterpress.flows.train.options import STEPS
from meterpress.flows.train.settings import Settings
from meterpress.readings.options import ReadOptions

if TYPE_CHECKING:
    from meterpress.readings.formats.files import Source


@dataclass(frozen=True)
class DemoOptions(Options):
    output: Folder = "meterpress-demo"
    _: KW_ONLY
    steps: Annotated[int, Help("training steps", "N", STEPS)] = Settings.steps


@dataclass(frozen=True)
class EvaluateOptions(Labels, ReadOptions):
    data: Data
    model: ModelFile
    output: Annotated[PathLike | None, Help("also write a report here", "HTML")] = None


@dataclass(frozen=True)
class ExploreOptions(Labels, ReadOptions):
    data: Data
    output: Folder
    _: KW_ONLY
    board: Board
    sketch_bytes: Annotated[int, Help("the most bytes a sketch", "N")] = Settings.sketch_bytes
    cells: Annotated[int | None, Help("the most logic cells or LUTs (the board's)", "N")] = None
    block_rams: Annotated[int | None, Help("the most block RAMs (the board's)", "N")] = None
    cycles: Annotated[
        int | None, Help("the most clock cycles a sketch or, with --exact-only, a reading", "N")
    ] = None
    sketch_only: Annotated[bool, Help("leave exact frames out")] = False
    exact_only: Annotated[bool, Help("leave sketches out")] = False
    confirm: Annotated[int, Help("how many designs of each kind to build and verify", "N")] = 4
    steps: Annotated[int, Help("training steps for each model", "N", STEPS)] = 1500
    window: Window = None
    resolution: Resolution = None
    seed: Seed = 0


@dataclass(frozen=True)
class ReproduceOptions(Labels, ReadOptions):
    paper: Annotated[Literal["sae", "bigru", "fs-ae"], Help("whose experiments to run")]
    output: Folder
    _: KW_ONLY
    data: Annotated[
        "Source | None", Help("readings (the embedded sample; fs-ae needs its own)", "DATA")
    ] = None
    effort: Annotated[
        float, Help("the share of the usual training, for a quick look", "SHARE", (0.001, 100))
    ] = 1
    window: Window = None
