"""The options of `convert`, `compress`, `decompress` and `inspect`."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal

from meterpress.base.errors import MeterpressError
from meterpress.base.options import Help, Options
from meterpress.base.outputs import PathLike
from meterpress.flows.options import Data, Spread, TableFile
from meterpress.readings.options import OnConflict, ReadOptions, listed

if TYPE_CHECKING:
    from meterpress.quant.model import Model
    from meterpress.quant.storage import AnyModel
    from meterpress.readings.formats.files import Source

_Frames = Annotated[
    "Source",
    Help("an archive, a log of packets, a table of frames, or a folder of them", "ARCHIVE|LOG"),
]
_Models = Annotated[
    "Model | PathLike | Sequence[Model | PathLike] | None",
    Help("for packets or frames: each model that is in use", "MODEL"),
]


@dataclass(frozen=True)
class ConvertOptions(ReadOptions, Spread):
    data: Data
    output: TableFile


@dataclass(frozen=True)
class CompressOptions(ReadOptions, Spread):
    data: Data
    model: Annotated[
        "AnyModel | PathLike | None", Help("a model from train (the built-in one)", "MODEL")
    ] = None
    output: Annotated[PathLike | None, Help("the Parquet archive to write", "ARCHIVE")] = None
    _: KW_ONLY
    span: Annotated[
        str | None,
        Help(
            "each frame's length: window, or a time such as 30d (8,192 readings)", "window|DURATION"
        ),
    ] = None
    resolution: Annotated[
        float | None, Help("with no model, what one count is worth (from the data)", "R")
    ] = None
    max_error: Annotated[
        float | None, Help("keep every reading within this much, in its own unit", "E")
    ] = None
    max_bytes: Annotated[
        int | None, Help("fit each window in this many bytes, with the least error", "N")
    ] = None
    exact_totals: Annotated[
        bool, Help("each window's bounded readings add up to its true total")
    ] = False
    sketch: Annotated[bool, Help("lossy frames of a fixed size that keep each total")] = False
    append: Annotated[bool, Help("add to the archive if it exists")] = False
    overwrite: Annotated[bool, Help("replace the archive if it exists")] = False


@dataclass(frozen=True, kw_only=True)
class Picking(Spread):
    """which readings"""

    meter: Annotated[str | Sequence[str], Help("only these meters", "ID")] = ()
    since: Annotated[str | date | None, Help("only from this date or time on", "TIME")] = None
    until: Annotated[str | date | None, Help("only before this date or time", "TIME")] = None
    on_conflict: OnConflict = None


@dataclass(frozen=True, kw_only=True)
class Logs(Options):
    """logs of packets"""

    port: Annotated[int | None, Help("only uplinks on this LoRaWAN port", "N", (1, 255))] = None
    ids: Annotated[
        Literal["eui", "name"] | None, Help("what names a meter (what its server addresses it by)")
    ] = None
    channels: Annotated[str | Sequence[str], Help("the channels' names, from 0 on", "A,B")] = ()
    timezone: Annotated[str | None, Help("give times in this zone, as Europe/Zurich", "ZONE")] = (
        None
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.channel_names
        if len(set(names)) < len(names) or not all(n and n.isprintable() for n in names):
            raise MeterpressError("--channels takes a different name for each, as import,export")

    @property
    def channel_names(self) -> list[str]:
        return [name.strip() for each in listed(self.channels) for name in re.split("[,;]", each)]


@dataclass(frozen=True)
class DecompressOptions(Picking, Logs):
    archive: _Frames
    model: _Models = None


@dataclass(frozen=True)
class DecompressToOptions(Picking, Logs):
    archive: _Frames
    output: TableFile
    model: _Models = None
    _: KW_ONLY
    totals: Annotated[PathLike | None, Help("also write each window's total here", "TABLE")] = None
    acks: Annotated[
        PathLike | None, Help("also write each meter's acknowledgement here", "TABLE")
    ] = None


@dataclass(frozen=True)
class InspectOptions(ReadOptions):
    source: Annotated[
        "Source | AnyModel", Help("a model, an archive or readings", "MODEL|ARCHIVE|DATA")
    ]
    output: Annotated[PathLike | None, Help("the table of meters to write", "TABLE")] = None
    _: KW_ONLY
    per_meter: Annotated[
        bool, Help("write each meter's span, interval, share missing, total and suspect values")
    ] = False
