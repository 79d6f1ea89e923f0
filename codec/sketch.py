"""The reference encoder, decoder and classifier of sketch frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meterpress.codec import header as headers
from meterpress.codec.blocks import in_blocks
from meterpress.codec.decoder import decode_shapes
from meterpress.codec.frames import BadFrame, Frames
from meterpress.codec.packing import Fields, pack, unpack
from meterpress.codec.restore import restore
from meterpress.quant.gate import section_of
from meterpress.quant.model import Model, Sketch
from meterpress.quant.normaliser import normalise
from meterpress.readings.errors import MeterpressError

Mask = NDArray[np.bool_]


def encode(model: Model, counts: ArrayLike, missing: ArrayLike | None = None) -> Frames:
    """One frame for each row of signed 32-bit counts. Each row needs a reading that is present."""
    readings, absent = _checked(model, counts, missing)

    def work(rows: slice) -> Frames:
        return pack(model, sketch_fields(model, readings[rows], absent[rows]))

    return Frames.joined(in_blocks(work, *readings.shape))


def decode(model: Model, frames: Frames) -> tuple[NDArray[np.int64], Mask]:
    """Counts, and which of them are missing."""
    counts = np.empty((len(frames), model.grid.length), np.int64)
    missing = np.empty(counts.shape, np.bool_)

    def work(rows: slice) -> None:
        fields = _unpack(model, frames, rows)
        shapes = np.empty(fields.missing.shape, np.int32)
        for sketch, own in by_section(model, fields.section):
            shapes[own] = decode_shapes(sketch, fields[own])
        counts[rows], missing[rows] = restore(shapes, fields.header, fields.missing), fields.missing

    in_blocks(work, *counts.shape)
    return counts, missing


def classify(model: Model, frames: Frames) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Each frame's class number, and its probabilities in 256ths, without decoding."""
    if (classifier := model.classifier) is None:
        raise MeterpressError("this model has no classifier; train it with --labels and --label")

    def work(rows: slice) -> NDArray[np.integer]:
        return classifier.network(classifier_inputs(_unpack(model, frames, rows)))

    logits = np.concatenate(in_blocks(work, len(frames), model.grid.length))
    return logits.argmax(axis=1), classifier.softmax(logits)


def sketch_fields(model: Model, counts: NDArray[np.integer], missing: Mask) -> Fields:
    shapes, header = normalise(counts, missing)
    section, room = section_of(shapes, model.thresholds), headers.room(model.sketch.framing, header)
    latents = np.empty((len(shapes), len(model.sketch.levels)), np.uint8)
    for sketch, own in by_section(model, section):
        outputs = sketch.encoder(sketch.curve.take(shapes[own])) - sketch.encoder.output.low
        sent = np.arange(len(sketch.levels)) < sketch.groups.fitting(room[own])[:, None]
        latents[own] = np.where(sent, np.minimum(outputs, sketch.levels - 1), sketch.fill)
    return Fields(header, latents, missing, section)


def by_section(model: Model, section: NDArray[np.int64]) -> Iterator[tuple[Sketch, Any]]:
    """Each section that has rows, and their index."""
    for number, sketch in enumerate(model.sections):
        if not model.thresholds:
            yield sketch, slice(None)
        elif len(rows := np.flatnonzero(section == number)):
            yield sketch, rows


def classifier_inputs(fields: Fields) -> NDArray[np.int16]:
    return np.hstack([headers.magnitudes(fields.header), fields.latents])


def _unpack(model: Model, frames: Frames, rows: slice) -> Fields:
    try:
        return unpack(model, frames.part(rows))
    except BadFrame as bad:
        raise BadFrame(rows.start + bad.row, bad.reason) from None


def _checked(
    model: Model, counts: ArrayLike, missing: ArrayLike | None
) -> tuple[NDArray[np.int32], Mask]:
    given = np.asarray(counts)
    absent = np.zeros(given.shape, np.bool_) if missing is None else np.asarray(missing, np.bool_)
    if given.shape[1:] != (model.grid.length,) or absent.shape != given.shape:
        raise MeterpressError(f"counts and missing must have rows of {model.grid.length} readings")
    readings = given.astype(np.int32, order="C", copy=False) if given.dtype.kind in "iu" else None
    if readings is None or (readings is not given and not np.array_equal(readings, given)):
        raise MeterpressError("counts must be integers that fit 32 signed bits")
    if (empty := absent.all(axis=1)).any():
        raise MeterpressError(f"window {empty.argmax()} has no readings, so it has no frame")
    return readings, np.ascontiguousarray(absent)
