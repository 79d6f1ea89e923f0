"""What the reference says each stage gives, and the first place where a back end differs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from meterpress.base.arrays import Integers, Mask
from meterpress.base.errors import MeterpressError
from meterpress.codec.exact.coding import predictor_of
from meterpress.codec.exact.examples import examples_of
from meterpress.codec.exact.prediction import Context
from meterpress.codec.sketch.coding import classifier_inputs, sketch_fields
from meterpress.codec.sketch.packing import Fields, pack
from meterpress.quant.exact.history import Program
from meterpress.quant.model import Model
from meterpress.quant.sketch.normaliser import normalise
from meterpress.rtl.contents import exported_networks, main_networks

Stages = dict[str, Integers]

NORMALISER, FRAME, CLASS, PROBABILITIES = "normaliser", "frame bytes", "class", "probabilities"
_PARTS = "accumulators", "outputs"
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
        expected, got = ("nothing" if n == NOTHING else n for n in (self.expected, self.got))
        return f"{self.stage}, value {self.position}: expected {expected}, got {got}"


def layer_stage(network: str, index: int, part: str) -> str:
    return f"{network} layer {index + 1} {part}"


def output_stage(model: Model, network: str) -> str:
    return layer_stage(network, len(main_networks(model)[network].layers) - 1, "outputs")


@dataclass(frozen=True)
class NetworkInputs:
    """The reference's inputs to each main network, one row a window, and the sketches' fields."""

    model: Model
    inputs: dict[str, Integers]
    fields: Fields | None = None

    @classmethod
    def of(cls, model: Model, counts: Integers, missing: Mask) -> Self:
        if model.sketch is None:
            return cls(model, {"predictor": _predictor_inputs(model, counts, missing)})
        fields = sketch_fields(model, counts, missing)
        curves = np.array([each.curve for each in model.sections])
        shapes = curves[fields.section[:, None], normalise(counts, missing)[0]]
        inputs = dict.fromkeys(model.encoders, shapes) | {"classifier": classifier_inputs(fields)}
        return cls(model, inputs, fields)

    def through(
        self, network: str, run: Callable[[str, Integers], Sequence[Integers]]
    ) -> list[Integers]:
        """What `run(name, inputs)` returns. Each window goes through its own section's encoder."""
        if self.fields is None or network != "encoder" or not self.model.thresholds:
            return list(run(network, self.inputs[network]))
        owners = [np.flatnonzero(self.fields.section == n) for n in range(len(self.model.sections))]
        names = zip(self.model.encoders, owners, strict=True)
        results = [run(name, self.inputs[name][rows]) for name, rows in names if len(rows)]
        owners = [rows for rows in owners if len(rows)]
        return [_merged(owners, parts) for parts in zip(*results, strict=True)]


def _predictor_inputs(model: Model, counts: Integers, missing: Mask) -> Integers:
    """The features of one reading of each window, at a place that moves on with the window."""
    bounds, context = np.resize([0, 0, 5, 300], len(counts)), Context.none(len(counts))
    program = Program.of(predictor_of(model).spec, model.grid.length)
    features = examples_of(program, counts.astype(np.int32), missing, bounds, context)[0]
    # Those are in the order of the readings' slots, and then of their windows.
    slots, windows = np.nonzero(~missing.T)
    places = (~missing).cumsum(axis=1)[windows, slots] - 1
    chosen = places == windows % (~missing).sum(axis=1)[windows]
    return features[chosen][np.argsort(windows[chosen])]


def _merged(owners: Sequence[Integers], parts: Sequence[Integers]) -> Integers:
    """Each section's rows, put back in order. Surplus rows are appended, so that they differ."""
    width, pairs = max(part.shape[1] for part in parts), list(zip(owners, parts, strict=True))
    rows = np.full((sum(map(len, owners)), width), NOTHING)
    for own, part in pairs:
        rows[own[: len(part)], : part.shape[1]] = part[: len(own)]
    extra = sum(max(len(part) - len(own), 0) for own, part in pairs)
    return np.vstack([rows, np.zeros((extra, width), rows.dtype)])


def main_stages(model: Model) -> list[str]:
    """The names in `reference_stages`."""
    stages = [NORMALISER] if model.sketch else []
    for name, network in main_networks(model).items():
        indices = range(len(network.layers))
        stages += [layer_stage(name, index, part) for index in indices for part in _PARTS]
        stages += {"encoder": [FRAME], "classifier": [CLASS, PROBABILITIES]}.get(name, [])
    return stages


def reference_stages(model: Model, counts: Integers, missing: Mask) -> Stages:
    """The main networks and the steps around them, in the meter's order, with one row a window."""

    def trace(name: str, inputs: Integers) -> list[Integers]:
        return [part for pair in exported_networks(model)[name].trace(inputs) for part in pair]

    feed = NetworkInputs.of(model, counts, missing)
    stages = {NORMALISER: feed.inputs["encoder"]} if model.sketch else {}
    for name in main_networks(model):
        for number, rows in enumerate(feed.through(name, trace)):
            stages[layer_stage(name, number // 2, _PARTS[number % 2])] = rows
        if name == "encoder" and feed.fields:
            frames = pack(model, feed.fields)
            stages[FRAME] = padded(frames.data, frames.sizes)
    if model.classifier:
        stages[CLASS] = rows.argmax(axis=1)[:, None]
        stages[PROBABILITIES] = model.classifier.softmax(rows)
    return stages


def padded(values: Integers, sizes: Integers) -> Integers:
    """Splits values into rows of the given sizes, padded with `NOTHING`."""
    rows = np.full((len(sizes), sizes.max(initial=0)), NOTHING)
    rows[np.arange(rows.shape[1]) < sizes[:, None]] = values[: sizes.sum()]
    return rows


def until_last(values: Integers, last: Integers) -> Integers:
    """Splits a stream into rows at `last`. An unfinished row gets an extra value, so it differs."""
    if len(values) and not last[-1]:
        values, last = np.append(values, -1), np.append(last, 1)
    sizes = np.diff(np.flatnonzero(last), prepend=-1)
    return padded(values, sizes) if len(sizes) else np.empty((0, 1), np.int64)


def agreed(labels: Integers) -> Integers:
    """Each frame's class, which all its results repeat, or `NOTHING` if they disagree."""
    return np.where((labels == labels[:, :1]).all(axis=1)[:, None], labels[:, :1], NOTHING)


def first_difference(expected: Stages, got: Mapping[str, Integers]) -> Difference | None:
    """The first frame that differs, at its first stage. Both must have the same stages."""
    if unknown := got.keys() - expected.keys():
        raise Mismatch(f"the back end gave a stage that it does not declare: {min(unknown)}")
    if absent := expected.keys() - got.keys():
        raise Mismatch(f"the back end did not give a stage that it declares: {min(absent)}")
    differences = []
    for stage in expected:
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
