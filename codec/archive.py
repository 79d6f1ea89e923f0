"""The archive: frames in a Parquet file that also holds the model which decodes them."""

import base64
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from meterpress.codec.frames import Frames
from meterpress.quant import storage
from meterpress.quant.model import Model
from meterpress.readings.columns import is_parquet
from meterpress.readings.errors import MeterpressError
from meterpress.readings.output import PathLike, whole_file
from meterpress.readings.stamps import zone_of

FORMAT_VERSION = 1
_DESCRIPTION, _MODEL = b"meterpress", b"meterpress.model"
_DAMAGE = (
    pa.ArrowException,
    pl.exceptions.PolarsError,
    OSError,
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
)


@dataclass(frozen=True)
class Archive:
    """`keys` has the `meter` and `start` of each frame."""

    model: Model
    keys: pl.DataFrame
    frames: Frames


def write_archive(archive: Archive, path: PathLike) -> None:
    frames = archive.frames
    buffers = [None, pa.py_buffer(frames.offsets), pa.py_buffer(frames.data)]
    payload = pa.Array.from_buffers(pa.large_binary(), len(frames), buffers)
    table = archive.keys.to_arrow(compat_level=pl.CompatLevel.oldest()).append_column(
        "payload", payload
    )
    description = {"format": FORMAT_VERSION, "sha256": _digest(archive)}
    options = {"compression": "zstd", "use_dictionary": ["meter", "start"]}
    with (
        whole_file(path) as scratch,
        pq.ParquetWriter(scratch, table.schema, write_page_checksum=True, **options) as writer,
    ):
        writer.write_table(table)
        model = base64.b64encode(storage.to_bytes(archive.model))
        writer.add_key_value_metadata({_DESCRIPTION: json.dumps(description), _MODEL: model})


def is_archive(path: object) -> bool:
    """Whether a file's Parquet footer can be read, and says that it is one."""
    if not isinstance(path, str | Path) or not Path(path).is_file() or not is_parquet(path):
        return False
    try:
        return _DESCRIPTION in (pq.read_metadata(path).metadata or {})
    except _DAMAGE:
        return False


def read_archive(path: PathLike) -> Archive:
    with Path(path).open("rb") as handle:
        try:
            file = pq.ParquetFile(handle, page_checksum_verification=True)
            metadata = file.metadata.metadata or {}
            description = json.loads(metadata[_DESCRIPTION])
            if description["format"] > FORMAT_VERSION:
                raise MeterpressError(
                    f"{path} has archive format {description['format']}; upgrade meterpress"
                )
            model = storage.from_bytes(base64.b64decode(metadata[_MODEL]), f"the model in {path}")
            table = file.read(["meter", "start", "payload"])
            table.validate(full=True)
            # Polars panics on a damaged zone name, so look it up first.
            ZoneInfo(table["start"].type.tz or "UTC")
            keys = pl.DataFrame(table.select(["meter", "start"]))
            archive = Archive(model, keys, _frames(table["payload"]))
            intact = _digest(archive) == description["sha256"]
        except _DAMAGE as error:
            raise MeterpressError(f"{path} is damaged or is not a meterpress archive") from error
    if not intact:
        raise MeterpressError(f"{path} is damaged: its checksum does not match its content")
    return archive


def _frames(column: pa.ChunkedArray) -> Frames:
    payload = column.cast(pa.large_binary()).combine_chunks()
    _, offsets, data = payload.buffers()
    ends = np.frombuffer(offsets, np.int64, len(payload) + 1)
    return Frames(np.frombuffer(data, np.uint8, ends[-1]).copy(), ends.copy())


def _digest(archive: Archive) -> str:
    """Covers what the page checksums do not: the model, the zone, and that no row is missing."""
    meters, starts = archive.keys["meter"], archive.keys["start"]
    digest = hashlib.sha256(f"{storage.model_hash(archive.model)} {zone_of(starts) or ''}".encode())
    digest.update(meters.str.join("").item().encode())
    for numbers in (
        meters.str.len_bytes().to_numpy(),
        starts.dt.epoch("us").to_numpy(),
        archive.frames.sizes,
    ):
        digest.update(numbers.astype("<i8").tobytes())
    digest.update(archive.frames.data.tobytes())
    return digest.hexdigest()
