"""The model file: safetensors, with one JSON description and a checksum in its metadata."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import Layer, Network
from meterpress.quant.model import Classifier, Framing, Model, Sketch
from meterpress.quant.softmax import Softmax
from meterpress.readings.errors import MeterpressError
from meterpress.readings.output import PathLike, whole_file
from meterpress.readings.windows import Grid

FORMAT_VERSION = 1
LARGEST_FILE = 64 << 20
_KEY = "meterpress"
_FORMATS = ("input", "weight", "output")

Tensors = dict[str, NDArray[Any]]


def save_model(model: Model, path: PathLike) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(to_bytes(model))


def load_model(model: Model | PathLike) -> Model:
    """Read a model file; a model that is already loaded passes through."""
    if isinstance(model, Model):
        return model
    with Path(model).open("rb") as file:
        return from_bytes(file.read(LARGEST_FILE), str(model))


def model_hash(model: Model) -> str:
    """SHA-256 of everything that the model file says, in hex."""
    return _hash(*_flatten(model))


def to_bytes(model: Model) -> bytes:
    description, tensors = _flatten(model)
    sealed = {**description, "sha256": _hash(description, tensors)}
    return safetensors.numpy.save(tensors, {_KEY: json.dumps(sealed, sort_keys=True)})


def from_bytes(data: bytes, source: str) -> Model:
    try:
        tensors = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        description = json.loads(header["__metadata__"][_KEY])
        sealed = description.pop("sha256")
        if description["format"] > FORMAT_VERSION:
            raise MeterpressError(
                f"{source} has model format {description['format']}; upgrade meterpress to read it"
            )
        if sealed != _hash(description, tensors):
            raise MeterpressError(f"{source} is damaged: its checksum does not match its content")
        return _assemble(description, tensors)
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise MeterpressError(f"{source} is damaged or is not a meterpress model") from error


def _hash(description: dict[str, Any], tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def _flatten(model: Model) -> tuple[dict[str, Any], Tensors]:
    sketch = model.sketch
    tensors: Tensors = {"curve": sketch.curve, "levels": sketch.levels, "fill": sketch.fill}

    def network(name: str, network: Network) -> list[dict[str, Any]]:
        for index, layer in enumerate(network.layers):
            for part in ("weights", "bias", "table"):
                if (tensor := getattr(layer, part)) is not None:
                    tensors[f"{name}.{index}.{part}"] = np.ascontiguousarray(tensor)
        return [
            {"activation": layer.activation}
            | {key: asdict(getattr(layer, key)) for key in _FORMATS}
            for layer in network.layers
        ]

    description = {
        "format": FORMAT_VERSION,
        "grid": asdict(model.grid),
        "tag": model.tag,
        "framing": asdict(sketch.framing),
        "encoder": network("encoder", sketch.encoder),
        "decoder": [network(f"decoder{n}", branch) for n, branch in enumerate(sketch.decoder)],
        "training": model.training,
    }
    if sketch.refiner:
        description["refiner"] = network("refiner", sketch.refiner)
    if classifier := model.classifier:
        description["classifier"] = network("classifier", classifier.network)
        description["classes"] = list(classifier.classes)
        tensors["softmax.exp"] = classifier.softmax.exp
        tensors["softmax.inverse"] = classifier.softmax.inverse
    return description, tensors


def _assemble(description: dict[str, Any], tensors: Tensors) -> Model:
    def network(name: str, layers: list[dict[str, Any]]) -> Network:
        return Network(
            tuple(
                Layer(
                    weights=tensors[f"{name}.{index}.weights"],
                    bias=tensors[f"{name}.{index}.bias"],
                    table=tensors.get(f"{name}.{index}.table"),
                    activation=layer["activation"],
                    **{key: Fixed(**layer[key]) for key in _FORMATS},
                )
                for index, layer in enumerate(layers)
            )
        )

    sketch = Sketch(
        Framing(**description["framing"]),
        tensors["curve"],
        network("encoder", description["encoder"]),
        tensors["levels"],
        tensors["fill"],
        tuple(network(f"decoder{n}", branch) for n, branch in enumerate(description["decoder"])),
        network("refiner", description["refiner"]) if "refiner" in description else None,
    )
    classifier = None
    if "classifier" in description:
        classifier = Classifier(
            network("classifier", description["classifier"]),
            Softmax(tensors["softmax.exp"], tensors["softmax.inverse"]),
            tuple(description["classes"]),
        )
    grid = Grid(**description["grid"])
    return Model(grid, description["tag"], sketch, classifier, description["training"])
