"""The archive: frames in a Parquet file that also holds the model which decodes them."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from meterpress.codec.frames import Frames
from meterpress.quant import storage
from meterpress.quant.model import Model
from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.files import is_parquet
from meterpress.readings.ids import join_channels, meter_of, split_channels
from meterpress.readings.output import PathLike, whole_file
from meterpress.readings.stamps import zone_of
from meterpress.readings.windows import Grid

FORMAT_VERSION = 2
GROUP_READINGS = 1 << 19
_DESCRIPTION, _MODEL = b"meterpress", b"meterpress.model"
_DAMAGE = (
    *(pa.ArrowException, pl.exceptions.PolarsError),
    *(OSError, ValueError, LookupError, TypeError, AttributeError),
)


@dataclass(frozen=True)
class Archive:
    """`rows` has `meter`, the id of a series; `start`; `payload`; and maybe runs of `quality`."""

    model: Model
    rows: pl.DataFrame
    unit: str | None = None
    channels: bool = False

    @classmethod
    def of(cls, model: Model, keys: pl.DataFrame, frames: Frames, **rest: Any) -> Self:
        return cls(model, keys.with_columns(payload=frames.to_series()), **rest)

    @property
    def keys(self) -> pl.DataFrame:
        return self.rows["meter", "start"]

    @property
    def frames(self) -> Frames:
        return Frames.from_series(self.rows["payload"])

    @property
    def grid(self) -> Grid:
        return self.model.grid.in_unit(self.unit)


def write_archive(parts: Iterable[Archive], path: PathLike) -> None:
    """The parts are in order, and differ only in their rows."""
    first, groups = next(parts := iter(parts)), []

    def stored(rows: pl.DataFrame) -> pa.Table:
        return split_channels(rows, first.channels).to_arrow(compat_level=pl.CompatLevel.oldest())

    schema = stored(first.rows.clear()).schema
    options = {"compression": "zstd", "use_dictionary": ["meter", "channel", "start"]}
    with (
        whole_file(path) as scratch,
        pq.ParquetWriter(scratch, schema, write_page_checksum=True, **options) as writer,
    ):
        for part in chain([first], parts):
            for rows in part.rows.iter_slices(GROUP_READINGS // first.model.grid.length):
                writer.write_table(stored(rows))
                meters, starts = meter_of(rows["meter"]), rows["start"].to_physical()
                extent = {
                    "meters": [meters.min(), meters.max()],
                    "starts": [starts.min(), starts.max()],
                }
                groups.append(extent | {"frames": len(rows), "sha256": _digest(rows, "")})
        description = {
            "format": FORMAT_VERSION,
            "model": storage.model_hash(first.model),
            "zone": zone_of(first.rows["start"]),
            "unit": first.unit,
            "columns": schema.names,
            "groups": groups,
        }
        sealed = json.dumps(description | {"sha256": _seal(description)})
        model = base64.b64encode(storage.to_bytes(first.model))
        writer.add_key_value_metadata({_DESCRIPTION: sealed, _MODEL: model})


def is_archive(path: object) -> bool:
    """Whether a file's Parquet footer can be read, and says that it is one."""
    if not isinstance(path, str | Path) or not Path(path).is_file() or not is_parquet(path):
        return False
    try:
        return _DESCRIPTION in (pq.read_metadata(path).metadata or {})
    except _DAMAGE:
        return False


class ArchiveFile:
    """Each of `groups` counts its `frames`, and has its least and greatest `meters` and `starts`.

    Format 1 is one group, of which nothing is known before it is read.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with self._opened() as file:
            metadata = file.metadata.metadata or {}
            self._description = description = json.loads(metadata[_DESCRIPTION])
            if description["format"] > FORMAT_VERSION:
                raise MeterpressError(
                    f"{path} has archive format {description['format']}; upgrade meterpress"
                )
            model = storage.from_bytes(base64.b64decode(metadata[_MODEL]), f"the model in {path}")
            # Polars panics on a damaged zone name, so look it up first.
            ZoneInfo((zone := file.schema_arrow.field("start").type.tz) or "UTC")
            self.zone: str | None = zone
            self.columns: list[str] = file.schema_arrow.names
            self.groups: list[dict[str, Any]] = [{"frames": file.metadata.num_rows}]
            if description["format"] != 1:
                found = {"model": storage.model_hash(model), "zone": zone, "columns": self.columns}
                self._check(description.pop("sha256") == _seal(description | found))
                self.groups = description["groups"]
                self._check(len(self.groups) == file.num_row_groups)
            self._empty = Archive(
                model, pl.DataFrame(), description.get("unit"), "channel" in self.columns
            )
        self.model, self.grid = model, self._empty.grid

    def read(self, groups: Sequence[int]) -> Archive:
        parts = []
        with self._opened() as file:
            for number in groups:
                if self._description["format"] == 1:
                    table, sealed = file.read(), self._description["sha256"]
                    opening = f"{storage.model_hash(self.model)} {self.zone or ''}"
                else:
                    table, sealed = file.read_row_group(number), self.groups[number]["sha256"]
                    opening = ""
                table.validate(full=True)
                parts.append(rows := join_channels(pl.DataFrame(table)))
                self._check(_digest(rows, opening) == sealed)
        return replace(self._empty, rows=pl.concat(parts))

    def _check(self, intact: bool) -> None:
        if not intact:
            raise MeterpressError(
                f"{self.path} is damaged: its checksum does not match its content"
            )

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        with Path(self.path).open("rb") as handle:
            try:
                yield pq.ParquetFile(handle, page_checksum_verification=True)
            except _DAMAGE as error:
                raise MeterpressError(
                    f"{self.path} is damaged or is not a meterpress archive"
                ) from error


def _seal(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()


def _digest(rows: pl.DataFrame, opening: str) -> str:
    """Covers what the page checksums do not, such as that no row is missing."""
    meters, frames = rows["meter"], Frames.from_series(rows["payload"])
    digest = hashlib.sha256((opening + meters.str.join("").item()).encode())
    starts = rows["start"].dt.epoch("us").to_numpy()
    for numbers in (meters.str.len_bytes().to_numpy(), starts, frames.sizes):
        digest.update(numbers.astype("<i8").tobytes())
    digest.update(frames.data.tobytes())
    if "quality" in rows.columns:
        slots, flags = rows["quality"].explode().struct.unnest()
        for each in (rows["quality"].list.len(), slots, flags.str.len_bytes().fill_null(0)):
            digest.update(each.to_numpy().astype("<i8").tobytes())
        digest.update(flags.str.join("").item().encode())
    return digest.hexdigest()
