"""What every model file is: safetensors, with one JSON description and a checksum of both."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike

NEWEST_FORMAT = 3
LARGEST_FILE = 64 << 20
_KEY = "meterpress"

Description = dict[str, Any]
Tensors = dict[str, NDArray[Any]]


def read_file(path: PathLike) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(LARGEST_FILE)


def seal(description: Description, tensors: Tensors) -> bytes:
    sealed = {**description, "sha256": checksum(description, tensors)}
    return safetensors.numpy.save(tensors, {_KEY: json.dumps(sealed, sort_keys=True)})


def unseal[Content](
    data: bytes, source: str, assemble: Callable[[Description, Tensors], Content]
) -> Content:
    try:
        tensors = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        description = json.loads(header["__metadata__"][_KEY])
        sealed = description.pop("sha256")
        if description["format"] > NEWEST_FORMAT:
            raise MeterpressError(
                f"{source} has model format {description['format']}; upgrade meterpress to read it"
            )
        if sealed != checksum(description, tensors):
            raise MeterpressError(f"{source} is damaged: its checksum does not match its content")
        return assemble(description, tensors)
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise MeterpressError(f"{source} is damaged or is not a meterpress model") from error


def checksum(description: Description, tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()
