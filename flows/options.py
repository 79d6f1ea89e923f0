"""Options that jobs of several kinds have."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from meterpress.base.options import Help, Options
from meterpress.base.outputs import PathLike
from meterpress.readings.options import PIECE_READINGS

if TYPE_CHECKING:
    from meterpress.quant.storage import AnyModel
    from meterpress.readings.formats.files import Source

ANY_FORMAT = "CSV, Parquet, Excel, NEM12, Green Button or an archive, or a folder of them"

Data = Annotated["Source", Help(f"readings: {ANY_FORMAT}", "DATA")]
ModelFile = Annotated["AnyModel | PathLike", Help("a model from train", "MODEL")]
TableFile = Annotated[PathLike, Help("the .csv or .parquet file to write", "TABLE")]
Folder = Annotated[PathLike, Help("the folder to write", "DIR")]
Window = Annotated[int | None, Help("readings a window (a day's; 256 under a minute)", "N")]
Resolution = Annotated[float | None, Help("what one count is worth (from the data)", "R")]
Seed = Annotated[int, Help("the same seed gives the same result", "N", (0, 2**32 - 1))]


@dataclass(frozen=True, kw_only=True)
class Labels(Options):
    """labels"""

    labels: Annotated["Source | None", Help("a table of meter, maybe start, and labels", "CSV")] = (
        None
    )
    label: Annotated[str | None, Help("the column of the labels to use", "COLUMN")] = None


@dataclass(frozen=True, kw_only=True)
class Spread(Options):
    """large jobs"""

    scheduler: Annotated[str | None, Help("run on this Dask cluster", "ADDRESS")] = None
    partition: Annotated[int, Help("readings worked on at once", "N", (1000, float("inf")))] = (
        PIECE_READINGS
    )

    @property
    def spread(self) -> Spread:
        return self.part(Spread)
