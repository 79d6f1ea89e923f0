"""The archive's description and model, compressed, between the last row group and the footer.

Parquet's own metadata must be text. Readers skip bytes that the footer does not point to, so the
trailer can be binary.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

CHECKSUM_DIGITS = 16
# A Parquet file ends with its footer, the footer's length in 4 bytes, and "PAR1".
_ENDING = 8


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def pack(description: dict[str, Any], model: bytes) -> tuple[bytes, dict[str, Any]]:
    """The trailer, and the keys of the footer that locate and check it."""
    plain = compact_json(description).encode() + b"\n" + model
    trailer = pa.Codec("brotli", 11).compress(plain, asbytes=True)
    return trailer, {"trailer": [len(trailer), len(plain)], "sha256": _checksum(trailer)}


def insert(path: Path, trailer: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(start := _footer_start(file))
        footer = file.read()
        file.seek(start)
        file.write(trailer + footer)


def read(file: BinaryIO, keys: dict[str, Any]) -> tuple[dict[str, Any], bytes] | None:
    """The description and the model, or None if the trailer does not match the footer's `keys`."""
    stored, plain = keys["trailer"]
    file.seek(max(_footer_start(file) - stored, 0))
    if _checksum(trailer := file.read(stored)) != keys["sha256"]:
        return None
    content = pa.Codec("brotli").decompress(trailer, plain).to_pybytes()
    if len(content) != plain:
        return None
    description, _, model = content.partition(b"\n")
    return json.loads(description), model


def _footer_start(file: BinaryIO) -> int:
    end = file.seek(-_ENDING, os.SEEK_END)
    return end - int.from_bytes(file.read(4), "little")


def _checksum(trailer: bytes) -> str:
    return hashlib.sha256(trailer).hexdigest()[:CHECKSUM_DIGITS]
