"""Models to their files and back. A file has the oldest format that can hold its model."""

from dataclasses import asdict

from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.base.outputs import PathLike, refuse_url, whole_file
from meterpress.quant.container import Description, Tensors, checksum, read_file, seal, unseal
from meterpress.quant.exact.builtin import BUILT_IN, builtin_predictor
from meterpress.quant.exact.predictor import OldPredictor, Predictor
from meterpress.quant.layers import Network
from meterpress.quant.model import (
    Classifier,
    Framing,
    HostModel,
    Model,
    Sketch,
    Upsampler,
)
from meterpress.quant.networks import get_network, put_network
from meterpress.quant.sketch.softmax import Softmax

_TABLES = ("curve", "levels", "fill")

AnyModel = Model | HostModel


def save_model(model: AnyModel, path: PathLike) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(to_bytes(model))


def load_model(model: AnyModel | PathLike) -> AnyModel:
    """Read a model file, and check its checksum. A model that is already loaded passes through.

    Example:
        model = meterpress.load_model("model.safetensors")
        print(model.grid.length, model.grid.resolution)  # readings a window; what a count is worth
    """
    refuse_url(model)
    return model if isinstance(model, AnyModel) else unseal(read_file(model), str(model), _assemble)


def load_meter_model(model: AnyModel | PathLike) -> Model:
    """As `load_model`, for jobs that need the meter's side."""
    source = "the model" if isinstance(model, AnyModel) else str(model)
    return _for_the_meter(load_model(model), source)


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
    grid = {name: value for name, value in asdict(model.grid).items() if value is not None}
    description: Description = {"grid": grid, "training": model.training}
    if isinstance(model, HostModel):
        version = 3 if "shares" in model.network else 2
        parts = {"format": version, "kind": "bigru", "fill": model.fill, "network": model.network}
        return description | parts, model.arrays
    tensors: Tensors = {}
    description["tag"] = model.tag
    if model.sketch:
        framing = asdict(model.sketch.framing)
        del framing["section_bits"]
        description |= {"framing": framing, **_put_sketch(model.sketch, "", tensors)}
    if model.thresholds:
        description["sections"] = [
            {"threshold": model.thresholds[n], **_put_sketch(each, f"section{n + 1}.", tensors)}
            for n, each in enumerate(model.later_sections)
        ]
    if classifier := model.classifier:
        description["classifier"] = put_network(classifier.network, "classifier", tensors)
        description["classes"] = list(classifier.classes)
        tensors["softmax.exp"] = classifier.softmax.exp
        tensors["softmax.inverse"] = classifier.softmax.inverse
    if predictor := model.predictor:
        stored = {"built_in": BUILT_IN} if predictor.built_in else predictor.stored(tensors)
        return description | stored | {"format": 3}, tensors
    if old := model.old_predictor:
        description["predictor"] = put_network(old.network, "predictor", tensors)
        description["bound"] = old.bound
    needs_format_2 = model.grid.unit or old or model.thresholds
    if needs_format_2 or any(n.upsampler or n.encoder.output.signed for n in model.sections):
        return description | {"format": 2}, tensors
    return description | {"format": 1}, tensors


def _put_sketch(sketch: Sketch, prefix: str, tensors: Tensors) -> Description:
    tensors |= {prefix + name: getattr(sketch, name) for name in _TABLES}
    branches = enumerate(sketch.decoder)
    description: Description = {
        "encoder": put_network(sketch.encoder, f"{prefix}encoder", tensors),
        "decoder": [put_network(each, f"{prefix}decoder{n}", tensors) for n, each in branches],
    }
    if sketch.refiner:
        description["refiner"] = put_network(sketch.refiner, f"{prefix}refiner", tensors)
    if sketch.upsampler:
        description["slider"] = put_network(sketch.upsampler.network, f"{prefix}slider", tensors)
        description["segments"] = sketch.upsampler.segments
    return description


def _assemble(description: Description, tensors: Tensors) -> AnyModel:
    grid, training = Grid(**description["grid"]), description["training"]
    if description.get("kind") == "bigru":
        return HostModel(grid, description["fill"], description["network"], tensors, training)
    later = description.get("sections", [])

    def sketch(own: Description, prefix: str) -> Sketch:
        framing = Framing(**description["framing"], section_bits=len(later).bit_length())
        return _get_sketch(own, framing, prefix, tensors)

    classifier = None
    if "classifier" in description:
        classifier = Classifier(
            get_network(description["classifier"], "classifier", tensors),
            Softmax(tensors["softmax.exp"], tensors["softmax.inverse"]),
            tuple(description["classes"]),
        )
    predictor, old = None, None
    if "built_in" in description:
        predictor = builtin_predictor(description["built_in"])
    elif "spec" in description:
        predictor = Predictor.from_stored(description, tensors)
    elif "predictor" in description:
        network = get_network(description["predictor"], "predictor", tensors)
        old = OldPredictor(network, description["bound"])
    return Model(
        grid,
        description["tag"],
        sketch(description, "") if "framing" in description else None,
        classifier=classifier,
        predictor=predictor,
        old_predictor=old,
        training=training,
        thresholds=tuple(each["threshold"] for each in later),
        later_sections=tuple(sketch(each, f"section{n}.") for n, each in enumerate(later, start=1)),
    )


def _get_sketch(own: Description, framing: Framing, prefix: str, tensors: Tensors) -> Sketch:
    def network(name: str) -> Network:
        return get_network(own[name], prefix + name, tensors)

    branches = enumerate(own["decoder"])
    return Sketch(
        framing,
        encoder=network("encoder"),
        decoder=tuple(get_network(each, f"{prefix}decoder{n}", tensors) for n, each in branches),
        refiner=network("refiner") if "refiner" in own else None,
        upsampler=Upsampler(network("slider"), own["segments"]) if "slider" in own else None,
        **{name: tensors[prefix + name] for name in _TABLES},
    )
