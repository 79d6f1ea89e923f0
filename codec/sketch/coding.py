"""Windows to a sketch's fields, and sketches back to readings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Mask
from meterpress.codec.frames import NO_BOUND, Decoded, Frames
from meterpress.codec.sketch import header as headers
from meterpress.codec.sketch.decoder import decode_shapes
from meterpress.codec.sketch.packing import Fields, unpack
from meterpress.codec.sketch.restore import restore
from meterpress.quant.model import Model, Sketch
from meterpress.quant.sketch.gate import section_of
from meterpress.quant.sketch.normaliser import normalise


def decode_sketches(model: Model, frames: Frames) -> Decoded:
    fields, faults = unpack(model, frames)
    shapes = np.empty(fields.missing.shape, np.int32)
    for sketch, own in by_section(model, fields.section):
        shapes[own] = decode_shapes(sketch, fields[own])
    counts, header = restore(shapes, fields.header, fields.missing), fields.header
    bounds, has_total = np.full(len(frames), NO_BOUND), np.ones(len(frames), np.bool_)
    return Decoded(counts, fields.missing, bounds, header.total, has_total, faults)


def sketch_fields(model: Model, counts: NDArray[np.integer], missing: Mask) -> Fields:
    shapes, header = normalise(counts, missing)
    section, room = section_of(shapes, model.thresholds), headers.room(model.framing, header)
    latents = np.empty((len(shapes), len(model.required_sketch.levels)), np.uint8)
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
