"""The archive: frames in a Parquet file that also holds the model which decodes them."""

import base64
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.outputs import PathLike, whole_file
from meterpress.base.stamps import zone_of
from meterpress.codec.frames import Frames
from meterpress.quant import storage
from meterpress.quant.model import Model
from meterpress.readings.ids import join_channels, meter_of, split_channels
from meterpress.readings.runs import RUNS, flat

FORMAT_VERSION = 2
GROUP_READINGS = 1 << 19
_DESCRIPTION, _MODEL = b"meterpress", b"meterpress.model"
_DAMAGE = (
    *(pa.ArrowException, pl.exceptions.PolarsError),
    *(OSError, ValueError, LookupError, TypeError, AttributeError),
)


@dataclass(frozen=True)
class Archive:
    """Frames in memory. `rows` has `meter` (a series' id), `start`, `payload` and any of `RUNS`."""

    model: Model
    rows: pl.DataFrame
    unit: str | None = None
    channels: bool = False

    @classmethod
    def of(cls, model: Model, keys: pl.DataFrame, frames: Frames) -> Self:
        return cls(model, keys.with_columns(payload=frames.to_series()))

    @property
    def keys(self) -> pl.DataFrame:
        return self.rows["meter", "start"]

    @property
    def frames(self) -> Frames:
        return Frames.from_series(self.rows["payload"])

    @property
    def grid(self) -> Grid:
        return self.model.grid.in_unit(self.unit)

    @property
    def offset(self) -> int:
        """The UTC offset, in microseconds, of the clock on which its windows start at midnight."""
        span = self.model.grid.interval * self.model.grid.length
        return (span // 2 - self.rows["start"].to_physical()[0]) % span - span // 2

    def only(self, rows: pl.Series | pl.Expr | slice) -> Self:
        chosen = self.rows[rows] if isinstance(rows, slice) else self.rows.filter(rows)
        return replace(self, rows=chosen)

    def with_runs(self, columns: Collection[str]) -> Self:
        """With just these columns of `RUNS`, and an empty list wherever it had none."""
        runs = {
            name: (pl.col(name) if name in self.rows else pl.lit(None, dtype)).fill_null([])
            for name, dtype in RUNS.items()
            if name in columns
        }
        return replace(self, rows=self.rows.select("meter", "start", "payload", **runs))


def write_archive(parts: Iterable[Archive], path: PathLike, runs: Collection[str] = ()) -> None:
    """The parts are in order, and differ only in their rows. `runs` are those that any has."""
    parts = (each.with_runs(runs) for each in parts)
    first = next(parts)
    groups = []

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
                group = {"meters": [meters.min(), meters.max()]}
                group["starts"] = [starts.min(), starts.max()]
                groups.append(group | {"frames": len(rows), "sha256": _digest(rows, "")})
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


class ArchiveFile:
    """An archive on disk, which is read by row group.

    Each of `groups` has its number of `frames` and its range of `meters` and `starts`. Format 1 is
    a single group, whose ranges are not known.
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
            channels = "channel" in self.columns
            self.empty = Archive(model, pl.DataFrame(), description.get("unit"), channels)
        self.model, self.grid = model, self.empty.grid

    def read(self, groups: Sequence[int]) -> Archive:
        parts = []
        with self._opened() as file:
            for number in groups:
                if self._description["format"] == 1:
                    table, sealed = file.read(), self._description["sha256"]
                    prefix = f"{storage.model_hash(self.model)} {self.zone or ''}"
                else:
                    table, sealed = file.read_row_group(number), self.groups[number]["sha256"]
                    prefix = ""
                table.validate(full=True)
                parts.append(rows := join_channels(pl.DataFrame(table)))
                self._check(_digest(rows, prefix) == sealed)
        return replace(self.empty, rows=pl.concat(parts))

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


def _digest(rows: pl.DataFrame, prefix: str) -> str:
    """Covers what the page checksums do not, such as that no row is missing."""
    meters, frames = rows["meter"], Frames.from_series(rows["payload"])
    digest = hashlib.sha256((prefix + meters.str.join("").item()).encode())
    starts = rows["start"].dt.epoch("us").to_numpy()
    for numbers in (meters.str.len_bytes().to_numpy(), starts, frames.sizes):
        digest.update(numbers.astype("<i8").tobytes())
    digest.update(frames.data.tobytes())
    if "quality" in rows.columns:
        _, slots, flags = flat(rows["quality"])
        for each in (rows["quality"].list.len(), slots, flags.str.len_bytes().fill_null(0)):
            digest.update(each.to_numpy().astype("<i8").tobytes())
        digest.update(flags.str.join("").item().encode())
    if "marks" in rows.columns:
        _, slots, lengths, kinds, amounts = flat(rows["marks"])
        for each in (rows["marks"].list.len(), slots, lengths):
            digest.update(each.to_numpy().astype("<i8").tobytes())
        digest.update(amounts.fill_null(-1).to_numpy().astype("<f8").tobytes())
        digest.update(kinds.str.join(",").item().encode())
    return digest.hexdigest()
