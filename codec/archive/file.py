"""The archive: frames in a Parquet file that also holds the model which decodes them."""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike, whole_file
from meterpress.base.stamps import zone_of
from meterpress.codec.archive import trailer
from meterpress.codec.archive.rows import Archive
from meterpress.codec.archive.trimming import trimmed
from meterpress.codec.frames import Frames
from meterpress.quant import storage
from meterpress.quant.model import Model
from meterpress.readings.ids import join_channels, meter_of, split_channels
from meterpress.readings.runs import RUNS, flat

FORMAT_VERSION = 3
GROUP_READINGS = 1 << 20
_DESCRIPTION, _MODEL = b"meterpress", b"meterpress.model"
_ENCODINGS = {
    "meter": "DELTA_BYTE_ARRAY",
    "channel": "DELTA_BYTE_ARRAY",
    "start": "DELTA_BINARY_PACKED",
    "payload": "DELTA_LENGTH_BYTE_ARRAY",
}
_PLAIN = {"meter": pl.String, "channel": pl.String, "start": pl.Int64, "payload": pl.Binary}
_COLUMNS = pl.Schema(_PLAIN | RUNS).to_arrow(compat_level=pl.CompatLevel.oldest())
_NEVER_NULL = ("meter", "start", "payload")
_WINDOW_FLAGS = pl.List(pl.Struct({"slot": pl.UInt16, "flag": pl.String}))
_DAMAGE = (
    *(pa.ArrowException, pl.exceptions.PolarsError),
    *(OSError, ValueError, LookupError, TypeError, AttributeError),
)


def write_archive(
    parts: Iterable[Archive], path: PathLike, model_hash: str | None = None, span: int | None = None
) -> int:
    """Write parts that are in order and differ only in their rows. Returns the windows covered.

    `model_hash` is the whole model's, if the parts have a trimmed one. `span` is the `--span` that
    was asked for, in windows.
    """
    first = next(parts := iter(parts))
    groups, sizes, runs, has_sketches = [], [], set[str](), False
    # The columns are known only after the last part, so the row groups wait on disk.
    with whole_file(path) as scratch, TemporaryFile(dir=scratch.parent) as waiting:
        for group in _row_groups(chain([first], parts)):
            rows = group.rows
            runs |= {n for n in RUNS if n in rows.columns and rows[n].list.len().sum()}
            has_sketches |= bool(group.sketches.any())
            groups.append(_extent(group))
            sizes.append(waiting.write(rows.write_ipc_stream(None).getvalue()))
        waiting.seek(0)
        per_window = all(each["frames"] == each["windows"] for each in groups)
        schema = _stored(first.only(slice(0)).with_runs(runs), per_window).schema
        with _writer(scratch, schema, per_window) as writer:
            for extent, size in zip(groups, sizes, strict=True):
                group = replace(first, rows=pl.read_ipc_stream(waiting.read(size))).with_runs(runs)
                writer.write_table(_stored(group, per_window), len(group.rows))
                extent["sha256"] = _digest(group.rows)[: trailer.CHECKSUM_DIGITS]
            model = trimmed(first.model, has_sketches)
            whole = model_hash or storage.model_hash(first.model)
            description = {
                "model": None if whole == storage.model_hash(model) else whole,
                "zone": zone_of(first.rows["start"]),
                "unit": first.unit,
                "span": span,
                "groups": groups,
            }
            stated = {name: each for name, each in description.items() if each is not None}
            packed, keys = trailer.pack(stated, storage.to_bytes(model))
            footer = trailer.compact_json({"format": FORMAT_VERSION} | keys)
            writer.add_key_value_metadata({_DESCRIPTION: footer})
        trailer.insert(scratch, packed)
    return sum(each["windows"] for each in groups)


def _row_groups(parts: Iterable[Archive]) -> Iterator[Archive]:
    """The same groups, however the rows were cut into parts."""
    waiting = []
    for part in parts:
        waiting.append(part.rows)
        rest = replace(part, rows=pl.concat(waiting, how="diagonal"))
        slots, first, done = np.cumsum(rest.spans * part.model.grid.length), 0, 0
        while (last := int(np.searchsorted(slots, done + GROUP_READINGS))) < len(slots):
            yield rest.only(slice(first, last + 1))
            first, done = last + 1, slots[last]
        waiting = [rest.rows[first:]]
    if len(waiting[0]):
        yield replace(part, rows=waiting[0])


def _extent(group: Archive) -> dict[str, Any]:
    extents, grid = group.extents, group.model.grid
    meters = meter_of(extents["meter"])
    last_window = int(extents["end"].to_numpy().max()) - grid.interval * grid.length
    return {
        "frames": len(extents),
        "windows": int(group.spans.sum()),
        "meters": [meters.min(), meters.max()],
        "starts": [extents["start"].min(), last_window],
    }


def _stored(group: Archive, per_window: bool) -> pa.Table:
    rows = split_channels(group.rows, group.channels)
    if per_window and "quality" in rows.columns:
        rows = rows.cast({"quality": _WINDOW_FLAGS})
    table = rows.to_arrow(compat_level=pl.CompatLevel.oldest())
    return table.cast(pa.schema(n.with_nullable(n.name not in _NEVER_NULL) for n in table.schema))


def _writer(path: Path, schema: pa.Schema, per_window: bool) -> pq.ParquetWriter:
    """Only Arrow's schema tells other tools the zone, which a table of packets should keep."""
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=False,
        column_encoding={name: each for name, each in _ENCODINGS.items() if name in schema.names},
        write_statistics=False,
        write_page_checksum=True,
        store_schema=per_window and schema.field("start").type.tz not in (None, "UTC"),
    )


class ArchiveFile:
    """An archive on disk, which is read by row group.

    Each of `groups` has its numbers of `frames` and `windows`, and the ranges of its `meters` and
    of its windows' `starts`. Format 1 is a single group, whose ranges are not known. `model` may be
    trimmed, and `model_hash` is that of the whole one.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        with self._opened() as (file, handle):
            keys = json.loads((file.metadata.metadata or {})[_DESCRIPTION])
            self._format = keys["format"]
            if self._format > FORMAT_VERSION:
                raise MeterpressError(
                    f"{path} has archive format {self._format}; upgrade meterpress"
                )
            self.columns: list[str] = file.schema_arrow.names
            if self._format < FORMAT_VERSION:
                description, model = self._described_in_footer(file, keys)
            elif found := trailer.read(handle, keys):
                description, model = found[0], self._model_from(found[1])
            else:
                raise self._damaged()
            self.zone: str | None = description.get("zone")
            self.span: int | None = description.get("span")
            self.model_hash: str = description.get("model") or storage.model_hash(model)
            self.groups: list[dict[str, Any]] = [
                {"windows": each["frames"]} | each for each in description["groups"]
            ]
            if self._format != 1 and len(self.groups) != file.num_row_groups:
                raise self._damaged()
        channels = "channel" in self.columns
        self.empty = Archive(model, pl.DataFrame(), description.get("unit"), channels)
        self.model, self.grid = model, self.empty.grid

    def read(self, groups: Sequence[int]) -> Archive:
        parts = []
        with self._opened() as (file, _):
            for number in groups:
                table = file.read() if self._format == 1 else file.read_row_group(number)
                table.validate(full=True)
                # Polars panics on a damaged name of a zone or a field, so it gets our own.
                known = pa.schema(_COLUMNS.field(name) for name in self.columns)
                rows = join_channels(pl.DataFrame(table.cast(known)))
                rows = rows.cast({"start": pl.Datetime("us", self.zone)})
                prefix = f"{self.model_hash} {self.zone or ''}" if self._format == 1 else ""
                digits = trailer.CHECKSUM_DIGITS if self._format == FORMAT_VERSION else None
                if _digest(rows, prefix)[:digits] != self.groups[number]["sha256"]:
                    raise self._damaged()
                parts.append(rows)
        return replace(self.empty, rows=pl.concat(parts))

    def _described_in_footer(
        self, file: pq.ParquetFile, keys: dict[str, Any]
    ) -> tuple[dict[str, Any], Model]:
        """Formats 1 and 2."""
        model = self._model_from(base64.b64decode(file.metadata.metadata[_MODEL]))
        ZoneInfo((zone := file.schema_arrow.field("start").type.tz) or "UTC")
        found = {"model": storage.model_hash(model), "zone": zone}
        sealed = keys.pop("sha256")
        if self._format == 1:
            groups = [{"frames": file.metadata.num_rows, "sha256": sealed}]
            return found | {"groups": groups}, model
        description = keys | found | {"columns": self.columns}
        if sealed != hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest():
            raise self._damaged()
        return description, model

    def _model_from(self, data: bytes) -> Model:
        return storage.from_bytes(data, f"the model in {self.path}")

    def _damaged(self) -> MeterpressError:
        return MeterpressError(f"{self.path} is damaged: its checksum does not match its content")

    @contextmanager
    def _opened(self) -> Iterator[tuple[pq.ParquetFile, BinaryIO]]:
        with Path(self.path).open("rb") as handle:
            try:
                yield pq.ParquetFile(handle, page_checksum_verification=True), handle
            except _DAMAGE as error:
                raise MeterpressError(
                    f"{self.path} is damaged or is not a meterpress archive"
                ) from error


def _digest(rows: pl.DataFrame, prefix: str = "") -> str:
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
            digest.update(_as_longs(each))
        digest.update(flags.str.join("").item().encode())
    if "marks" in rows.columns:
        _, slots, lengths, kinds, amounts = flat(rows["marks"])
        for each in (rows["marks"].list.len(), slots, lengths):
            digest.update(_as_longs(each))
        digest.update(amounts.fill_null(-1).to_numpy().astype("<f8").tobytes())
        digest.update(kinds.str.join(",").item().encode())
    return digest.hexdigest()


def _as_longs(numbers: pl.Series) -> bytes:
    """Only damage makes a null."""
    return numbers.cast(pl.Int64).fill_null(-(2**63)).to_numpy().astype("<i8").tobytes()
