"""What the reference says each stage gives, and the first place where a back end differs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from meterpress.codec.packing import Fields, pack
from meterpress.codec.sketch import classifier_inputs, sketch_fields
from meterpress.quant.model import Model
from meterpress.quant.normaliser import normalise
from meterpress.readings.errors import MeterpressError

Integers = NDArray[np.integer]
Stages = dict[str, Integers]

NORMALISER, FRAME, CLASS, PROBABILITIES = "normaliser", "frame bytes", "class", "probabilities"
# Pads the bytes of a frame, and stands for a value that never came.
NOTHING = -(1 << 40)


class Mismatch(MeterpressError):
    """A back end differs from the reference."""


@dataclass(frozen=True)
class Difference:
    frame: int
    stage: str
    position: int
    expected: int
    got: int

    def __str__(self) -> str:
        expected, got = (
            "nothing" if each == NOTHING else each for each in (self.expected, self.got)
        )
        return f"{self.stage}, value {self.position}: expected {expected}, got {got}"


def layer_stage(network: str, index: int, part: str) -> str:
    return f"{network} layer {index + 1} {part}"


def output_stage(model: Model, network: str) -> str:
    return layer_stage(network, len(model.networks[network].layers) - 1, "outputs")


def network_inputs(model: Model, counts: NDArray[np.integer], missing: NDArray[np.bool_]) -> Stages:
    return _inputs(model, counts, missing, sketch_fields(model, counts, missing))


def _inputs(model: Model, counts: Integers, missing: NDArray[np.bool_], fields: Fields) -> Stages:
    shapes = model.sketch.curve[normalise(counts, missing)[0]]
    return {"encoder": shapes, "classifier": classifier_inputs(fields)}


def reference_stages(
    model: Model, counts: NDArray[np.integer], missing: NDArray[np.bool_]
) -> Stages:
    """One row a frame, in the order in which the meter works."""
    fields = sketch_fields(model, counts, missing)
    inputs = _inputs(model, counts, missing, fields)
    stages = {NORMALISER: inputs["encoder"]}
    for name, network in model.networks.items():
        for index, (sums, outputs) in enumerate(network.trace(inputs[name])):
            stages[layer_stage(name, index, "accumulators")] = sums
            stages[layer_stage(name, index, "outputs")] = outputs
        if name == "encoder":
            frames = pack(model, fields)
            stages[FRAME] = padded(frames.data, frames.sizes)
    if model.classifier:
        stages[CLASS] = outputs.argmax(axis=1)[:, None]
        stages[PROBABILITIES] = model.classifier.softmax(outputs)
    return stages


def padded(values: Integers, sizes: Integers) -> Integers:
    """Runs of different lengths as rows."""
    rows = np.full((len(sizes), sizes.max(initial=0)), NOTHING)
    rows[np.arange(rows.shape[1]) < sizes[:, None]] = values[: sizes.sum()]
    return rows


def until_last(values: Integers, last: Integers) -> Integers:
    """Rows that end at `last`. One that never ends gets a value too many, so that it differs."""
    if len(values) and not last[-1]:
        values, last = np.append(values, -1), np.append(last, 1)
    sizes = np.diff(np.flatnonzero(last), prepend=-1)
    return padded(values, sizes) if len(sizes) else np.empty((0, 1), np.int64)


def agreed(labels: Integers) -> Integers:
    """Every result of a frame carries the class, so any that disagree count as none."""
    return np.where((labels == labels[:, :1]).all(axis=1)[:, None], labels[:, :1], NOTHING)


def first_difference(expected: Stages, got: Mapping[str, Integers]) -> Difference | None:
    """Over the stages in `got`: the earliest frame, and in it the earliest stage."""
    differences = []
    for stage in filter(got.__contains__, expected):
        shape = np.maximum(expected[stage].shape, got[stage].shape)
        ours, theirs = (_grown(each[stage], shape) for each in (expected, got))
        if (unequal := ours != theirs).any():
            at = divmod(int(unequal.argmax()), int(shape[1]))
            differences.append(Difference(at[0], stage, at[1], int(ours[at]), int(theirs[at])))
    return min(differences, key=lambda each: each.frame, default=None)


def _grown(rows: Integers, shape: Integers) -> Integers:
    if rows.shape == tuple(shape):
        return rows
    growth = [(0, extra) for extra in shape - rows.shape]
    return np.pad(rows.astype(np.int64), growth, constant_values=NOTHING)
