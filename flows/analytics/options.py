"""The options of `complete`, `cluster` and `classify`."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from meterpress.base.options import Help
from meterpress.base.outputs import PathLike
from meterpress.flows.options import Data, Seed, Spread, TableFile, Window
from meterpress.readings.options import ReadOptions

if TYPE_CHECKING:
    from meterpress.quant.storage import AnyModel

_Classifier = Annotated[
    "AnyModel | PathLike | None", Help("needed for readings; an archive holds its own", "MODEL")
]


@dataclass(frozen=True)
class _Filling(ReadOptions):
    data: Data
    _: KW_ONLY
    method: Annotated[
        Literal["default", "latc", "linear"], Help("latc is the published tensor completion")
    ] = "default"
    window: Window = None
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class CheckCompletionOptions(_Filling):
    plot: Annotated[PathLike | None, Help("draw a gap of each length here", "PICTURE")] = None


@dataclass(frozen=True, kw_only=True)
class CompleteOptions(_Filling, Spread):
    empty_days: Annotated[bool, Help("also fill days that every meter lacks")] = False


@dataclass(frozen=True)
class CompleteToOptions(CompleteOptions):
    output: TableFile


@dataclass(frozen=True)
class ClusterOptions(ReadOptions):
    data: Data
    output: Annotated[PathLike, Help("the table of labels to write", "LABELS")]
    _: KW_ONLY
    k: Annotated[int | None, Help("the number of classes (the best of 2 to 8)", "N")] = None
    by: Annotated[
        Literal["shape", "value"], Help("value is as published, and sorts mostly by size")
    ] = "shape"
    per_meter: Annotated[bool, Help("group meters by their mean day, not days")] = False
    keep: Annotated[
        float | None,
        Help("label this share of each class, nearest its centre (0.8; per meter: 1)", "SHARE"),
    ] = None
    plot: Annotated[
        PathLike | None, Help("the picture of the classes (LABELS as .png)", "PICTURE")
    ] = None
    window: Window = None
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class Labelling(ReadOptions, Spread):
    """labelling"""

    per_meter: Annotated[bool, Help("one label a meter, not one a window")] = False
    any_scale: Annotated[
        bool, Help("also label readings far larger or smaller than the model learned from")
    ] = False


@dataclass(frozen=True)
class ClassifyOptions(Labelling):
    data: Data
    model: _Classifier = None
    output: Annotated[PathLike | None, Help("also write the table here", "TABLE")] = None


@dataclass(frozen=True)
class ClassifyToOptions(Labelling):
    data: Data
    output: TableFile
    model: _Classifier = None


@dataclass(frozen=True, kw_only=True)
class CompleteOrCheckOptions(CompleteOptions):
    """The command, which is `complete_to`, `check_completion` or both."""

    output: Annotated[PathLike | None, Help("the .csv or .parquet file to write", "TABLE")] = None
    check: Annotated[bool, Help("hide known readings, and report the error")] = False
    plot: Annotated[
        PathLike | None, Help("draw the check's examples here (TABLE as .png)", "PICTURE")
    ] = None
