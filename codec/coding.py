"""Windows to frames of any kind, and back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.parallel import in_blocks
from meterpress.codec.exact.decoder import bounds_of, decode_exact
from meterpress.codec.exact.encoder import encode_exact, left_over
from meterpress.codec.exact.fitting import SMALLEST_PACKET, encode_fitting
from meterpress.codec.exact.plan import FORM_BITS, LARGEST_BOUND, USUAL, WITH_HEADER, mask_sizes
from meterpress.codec.frames import BadFrame, Decoded, Fault, Frames
from meterpress.codec.sketch.coding import classifier_inputs, decode_sketches, sketch_fields
from meterpress.codec.sketch.header import SKETCH_WITH_GAPS, mask_bytes
from meterpress.codec.sketch.packing import Fields, pack, unpack
from meterpress.quant.model import TAG_BITS, Classifier, Model


def encode(
    model: Model,
    counts: ArrayLike,
    missing: ArrayLike | None = None,
    *,
    max_error: int | None = None,
    max_bytes: int | None = None,
    sketch: bool = False,
    exact_totals: bool = False,
) -> Frames:
    """One frame for each row of signed 32-bit counts. Each row needs a reading that is present.

    A count is `model.grid.resolution` of the readings' unit. `missing` marks absent readings, as
    does the mask of a masked array. Frames are exact unless `max_error` (in counts), `max_bytes` or
    `sketch` is given. With `exact_totals`, a bounded frame also carries its row's true total.

    Example:
        counts = np.rint(kwh / model.grid.resolution).astype(int).reshape(-1, model.grid.length)
        payloads = list(meterpress.encode(model, counts, max_error=10))
    """
    check_kind(model, max_error, max_bytes, sketch)
    if max_error is not None and max_error != int(max_error):
        raise MeterpressError("max_error must be a whole number of counts")
    readings, absent = _checked(model, counts, missing)
    bounds = np.full(len(readings), min(int(max_error or 0), LARGEST_BOUND))

    def work(rows: slice) -> Frames:
        if sketch:
            return pack(model, sketch_fields(model, readings[rows], absent[rows]))
        if max_bytes is not None:
            return encode_fitting(model, readings[rows], absent[rows], max_bytes, exact_totals)
        return encode_exact(model, readings[rows], absent[rows], bounds[rows], exact_totals)

    frames = Frames.joined(in_blocks(work, *readings.shape))
    if max_bytes is not None:
        allowed = max_bytes + mask_sizes(absent)
        if (over := frames.sizes > allowed).any():
            raise BadFrame(int(over.argmax()), f"fits {max_bytes} bytes at no bound; allow more")
    return frames


def rounded_off(model: Model, frames: Frames, counts: NDArray[Any], missing: Mask) -> Longs:
    """How many counts of its window's total each bounded frame loses, without decoding it."""

    def work(rows: slice) -> Longs:
        return left_over(counts[rows], missing[rows], bounds_of(model, frames.part(rows)))

    return np.concatenate(in_blocks(work, *counts.shape))


def check_bound(max_error: float) -> None:
    if not 0 <= max_error < np.inf:
        raise MeterpressError(f"--max-error must be 0 or more, not {max_error}")


def check_kind(model: Model, max_error: float | None, max_bytes: int | None, sketch: bool) -> None:
    if (max_error is not None) + (max_bytes is not None) + sketch > 1:
        raise MeterpressError("give only one of --max-error, --max-bytes and --sketch")
    check_bound(max_error or 0)
    if sketch and model.sketch is None:
        raise MeterpressError("--sketch needs a model that was trained without --exact-only")
    if max_bytes is not None and max_bytes < SMALLEST_PACKET:
        raise MeterpressError(f"--max-bytes must be at least {SMALLEST_PACKET}")
    if max_bytes is not None and model.predictor is None:
        raise MeterpressError("--max-bytes needs a model with a predictor; train this one again")


def decode(model: Model, frames: Frames) -> tuple[NDArray[np.int64], Mask]:
    """Each frame's row of counts, and which of them are missing. A bad frame is refused.

    Example:
        counts, missing = meterpress.decode(model, meterpress.Frames.of(payloads))
        kwh = np.where(missing, np.nan, counts * model.grid.resolution)
    """
    decoded = decode_checked(model, frames)
    return decoded.counts, decoded.missing


def decode_checked(model: Model, frames: Frames) -> Decoded:
    """As `decode_all`, but the first bad frame raises `BadFrame`."""
    decoded = decode_all(model, frames)
    if decoded.faults.any():
        row = int(decoded.faults.nonzero()[0][0])
        raise BadFrame(row, explain(model, frames[row], decoded.faults[row]))
    return decoded


def decode_all(model: Model, frames: Frames) -> Decoded:
    """Decode every frame. A bad one gets a `Fault`, and does not affect the others."""
    decoded = Decoded.empty(len(frames), model.grid.length)

    def work(rows: slice) -> None:
        part, result = frames.part(rows), decoded[rows]
        kinds, tags = np.divmod(part.first_bytes, 1 << TAG_BITS)
        result.faults[:] = np.select([part.sizes == 0, tags != model.tag], [Fault.EMPTY, Fault.TAG])
        sketches = kinds < USUAL
        if model.sketch is None:
            result.faults[sketches & (result.faults == 0)] = Fault.DAMAGED
        for decoder, own in ((decode_sketches, sketches), (decode_exact, ~sketches)):
            if not (chosen := own & (result.faults == 0)).any():
                continue
            if chosen.all():
                result[:] = decoder(model, part)
            else:
                result[chosen] = decoder(model, part.take(chosen))

    in_blocks(work, len(frames), model.grid.length)
    return decoded


def has_gaps(frames: Frames) -> Mask:
    kinds = frames.first_bytes >> TAG_BITS
    second_bytes = frames.data.take(frames.offsets[:-1] + 1, mode="clip")
    gaps_bit = (second_bytes >> (7 - FORM_BITS)) & 1
    return (kinds == SKETCH_WITH_GAPS) | ((kinds == WITH_HEADER) & (gaps_bit == 1))


def explain(model: Model, frame: bytes, fault: int) -> str:
    """The fault in words that follow "the frame"."""
    if fault == Fault.EMPTY:
        return "is empty"
    kind, tag = divmod(frame[0], 1 << TAG_BITS)
    if fault == Fault.TAG:
        return f"has the model tag {tag}, not {model.tag}; use the model that made it"
    if fault == Fault.SIZE:
        size = model.framing.size + kind * mask_bytes(model.grid.length)
        return f"has {len(frame)} bytes, not {size}"
    if kind < USUAL and model.sketch is None:
        return "is a sketch, but this model was trained with --exact-only and decodes none"
    return "is damaged or cut short: no encoder writes it"


def classifier_of(model: Model) -> Classifier:
    if model.classifier is None:
        also = "" if model.sketch else ", and without --exact-only"
        raise MeterpressError(
            f"this model has no classifier; train it with --labels and --label{also}"
        )
    return model.classifier


def classify(model: Model, frames: Frames) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Each frame's class number, and its probabilities in 256ths."""
    classifier = classifier_of(model)

    def work(rows: slice) -> NDArray[np.integer]:
        return classifier.network(classifier_inputs(sketches_of(model, frames, rows)))

    logits = np.concatenate(in_blocks(work, len(frames), model.grid.length))
    return logits.argmax(axis=1), classifier.softmax(logits)


def sketches_of(model: Model, frames: Frames, rows: slice) -> Fields:
    """A sketch is only unpacked. Any other frame among the `rows` is decoded and then sketched."""
    part = frames.part(rows)
    fields, faults = unpack(model, part)
    if (others := faults != 0).any():
        try:
            counts, missing = decode(model, part.take(others))
        except BadFrame as bad:
            raise BadFrame(rows.start + int(np.flatnonzero(others)[bad.row]), bad.reason) from None
        readings = counts.clip(-(2**31), 2**31 - 1).astype(np.int32)
        fields[others] = sketch_fields(model, readings, missing)
    return fields


def _checked(
    model: Model, counts: ArrayLike, missing: ArrayLike | None
) -> tuple[NDArray[np.int32], Mask]:
    masked: np.ma.MaskedArray[Any, Any] = np.ma.asarray(counts)
    given = np.asarray(masked.filled(0))
    absent = np.zeros(given.shape, np.bool_) if missing is None else np.asarray(missing, np.bool_)
    if given.shape[1:] != (model.grid.length,) or absent.shape != given.shape:
        raise MeterpressError(f"counts and missing must have rows of {model.grid.length} readings")
    absent = absent | np.ma.getmask(masked)
    readings = given.astype(np.int32, order="C", copy=False) if given.dtype.kind in "iu" else None
    if readings is None or (readings is not given and not np.array_equal(readings, given)):
        raise MeterpressError("counts must be integers that fit 32 signed bits")
    if (empty := absent.all(axis=1)).any():
        raise MeterpressError(f"window {empty.argmax()} has no readings, so it has no frame")
    return readings, np.ascontiguousarray(absent)
