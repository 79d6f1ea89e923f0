"""Models to their files and back. A file has the oldest format that can hold its model."""

from dataclasses import asdict
from typing import Any

import numpy as np

from meterpress.quant.container import Description, Tensors, checksum, read_file, seal, unseal
from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import Layer, Network
from meterpress.quant.model import Classifier, Framing, HostModel, Model, Sketch
from meterpress.quant.softmax import Softmax
from meterpress.readings.errors import MeterpressError
from meterpress.readings.output import PathLike, whole_file
from meterpress.readings.windows import Grid

_FORMATS = ("input", "weight", "output")

AnyModel = Model | HostModel


def save_model(model: AnyModel, path: PathLike) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(to_bytes(model))


def load_model(model: AnyModel | PathLike) -> AnyModel:
    """Read a model file; a model that is already loaded passes through."""
    return model if isinstance(model, AnyModel) else unseal(read_file(model), str(model), _assemble)


def load_meter_model(model: AnyModel | PathLike) -> Model:
    """As `load_model`, for jobs that need the meter's side."""
    return _for_the_meter(
        load_model(model), "the model" if isinstance(model, AnyModel) else str(model)
    )


def model_hash(model: AnyModel) -> str:
    """SHA-256 of everything that the model file says, in hex."""
    return checksum(*_flatten(model))


def to_bytes(model: AnyModel) -> bytes:
    return seal(*_flatten(model))


def from_bytes(data: bytes, source: str) -> Model:
    return _for_the_meter(unseal(data, source, _assemble), source)


def _for_the_meter(model: AnyModel, source: str) -> Model:
    if isinstance(model, HostModel):
        raise MeterpressError(
            f"{source} is a bigru classifier, which only classifies on the host; "
            "this needs a model from train --kind sae"
        )
    return model


def _flatten(model: AnyModel) -> tuple[Description, Tensors]:
    if isinstance(model, HostModel):
        parts = {"fill": model.fill, "network": model.network, "training": model.training}
        return {"format": 2, "kind": "bigru", "grid": asdict(model.grid), **parts}, model.arrays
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
        "format": 1,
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


def _assemble(description: Description, tensors: Tensors) -> AnyModel:
    grid = Grid(**description["grid"])
    if description.get("kind") == "bigru":
        fill, facts, training = (description[key] for key in ("fill", "network", "training"))
        return HostModel(grid, fill, facts, tensors, training)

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
    return Model(grid, description["tag"], sketch, classifier, description["training"])
