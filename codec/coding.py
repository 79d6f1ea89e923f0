"""Readings to frames of any kind, and back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.parallel import in_blocks, in_shares
from meterpress.codec.exact.coding import (
    decode_runs,
    encode_fitting,
    encode_runs,
    lengths_and_gaps,
    predictor_of,
)
from meterpress.codec.exact.encoder import Asked, Runs
from meterpress.codec.exact.fitting import SMALLEST_PACKET
from meterpress.codec.exact.header import LARGEST_BOUND, LONGEST_FRAME, PREDICTED
from meterpress.codec.exact.lattice import Counts, clipped
from meterpress.codec.exact.prediction import Context
from meterpress.codec.frames import BadFrame, Decoded, Fault, Frames
from meterpress.codec.sketch.coding import classifier_inputs, decode_sketches, sketch_fields
from meterpress.codec.sketch.header import SKETCH_WITH_GAPS, mask_bytes
from meterpress.codec.sketch.packing import Fields, pack, unpack
from meterpress.quant.model import TAG_BITS, Classifier, Model


class Kind(NamedTuple):
    """The options that choose the kind of frame, as `encode` names them."""

    max_error: Any = None
    max_bytes: int | None = None
    sketch: bool = False
    exact_totals: bool = False


def encode(
    model: Model,
    counts: ArrayLike,
    missing: ArrayLike | None = None,
    *,
    max_error: int | None = None,
    max_bytes: int | None = None,
    sketch: bool = False,
    exact_totals: bool = False,
    context: ArrayLike | None = None,
) -> Frames:
    """One frame for each row of signed 32-bit counts. Each row needs a reading that is present.

    A count is `model.grid.resolution` of the readings' unit. A row starts where a window does, and
    may have any length; a sketch's is one window. `missing` marks absent readings, as does the mask
    of a masked array. Frames are exact unless `max_error` (in counts), `max_bytes` or `sketch` is
    given. With `exact_totals`, each window of a bounded frame decodes to its true total.

    `context` makes exact and bounded frames smaller. For each row it has the counts of the slots
    just before, as they were decoded, and masked where they are unknown. `decode` needs the same.

    Example:
        counts = np.rint(kwh / model.grid.resolution).astype(int).reshape(-1, model.grid.length)
        payloads = list(meterpress.encode(model, counts, max_error=10))
    """
    kind, period = Kind(max_error, max_bytes, sketch, exact_totals), model.grid.length
    if max_error is not None and 0 <= max_error < np.inf and max_error != int(max_error):
        raise MeterpressError("max_error must be a whole number of counts")
    readings, absent = _checked(counts, missing)
    frames, length = readings.shape
    if sketch and length != period:
        raise MeterpressError(f"for sketches, counts must have rows of {period} readings")
    if spare := -length % period:
        readings = np.pad(readings, ((0, 0), (0, spare)))
        absent = np.pad(absent, ((0, 0), (0, spare)), constant_values=True)
    firsts = np.arange(frames) * ((length + spare) // period)
    runs = Runs(
        readings.reshape(-1, period), absent.reshape(-1, period), firsts, np.full(frames, length)
    )
    return _encode(model, runs, kind, _context_of(model, context, frames))[0]


def encode_windows(
    model: Model, counts: Counts, missing: Mask, spans: Longs, kind: Kind
) -> tuple[Frames, Longs]:
    """Frame i covers the next `spans[i]` windows. Also returns each window's decoded total."""
    spans = np.asarray(spans, np.int64)
    windows = np.ascontiguousarray(counts, np.int32), np.ascontiguousarray(missing)
    runs = Runs(*windows, np.cumsum(spans) - spans, spans * model.grid.length)
    frames, lost = _encode(model, runs, kind, Context.none(len(spans)))
    return frames, counts.sum(axis=1, dtype=np.int64, where=~missing) - lost


def _encode(model: Model, runs: Runs, kind: Kind, context: Context) -> tuple[Frames, Longs]:
    check_kind(model, kind)
    bounds = np.full(len(runs.firsts), min(int(kind.max_error or 0), LARGEST_BOUND))
    asked = Asked(bounds, np.full(len(bounds), kind.exact_totals), context)
    lost = np.zeros(len(runs.counts), np.int64)

    def sketches(rows: slice) -> Frames:
        return pack(model, sketch_fields(model, runs.counts[rows], runs.missing[rows]))

    def exact(rows: slice) -> Frames:
        if kind.max_bytes is None:
            return encode_runs(model, runs.of(rows), asked.of(rows), lost)
        try:
            return encode_fitting(model, runs.of(rows), asked.of(rows), kind.max_bytes, lost)
        except BadFrame as bad:
            raise BadFrame(rows.start + bad.row, bad.reason) from None

    parts = (
        in_blocks(sketches, *runs.counts.shape) if kind.sketch else in_shares(exact, runs.lengths)
    )
    return Frames.joined(parts), lost


def check_bound(max_error: float) -> None:
    if not 0 <= max_error < np.inf:
        raise MeterpressError(f"--max-error must be 0 or more, not {max_error}")


def check_kind(model: Model, kind: Kind) -> None:
    if (kind.max_error is not None) + (kind.max_bytes is not None) + kind.sketch > 1:
        raise MeterpressError("give only one of --max-error, --max-bytes and --sketch")
    check_bound(kind.max_error or 0)
    if kind.sketch and model.sketch is None:
        raise MeterpressError("--sketch needs a model that was trained without --exact-only")
    if kind.max_bytes is not None and kind.max_bytes < SMALLEST_PACKET:
        raise MeterpressError(f"--max-bytes must be at least {SMALLEST_PACKET}")


def decode(
    model: Model, frames: Frames, context: ArrayLike | None = None
) -> tuple[NDArray[np.int64], Mask]:
    """Each frame's row of counts, and which of them are missing. A bad frame is refused.

    The frames must all have one length. Those that were encoded with `context` need it again.

    Example:
        counts, missing = meterpress.decode(model, meterpress.Frames.of(payloads))
        kwh = np.where(missing, np.nan, counts * model.grid.resolution)
    """
    lengths, period = _read_headers(model, frames)[0], model.grid.length
    values, times = np.unique(lengths, return_counts=True)
    length = int(values[times.argmax()]) if len(frames) else period
    spans = np.full(len(frames), -(-length // period))
    decoded = decode_checked(model, frames, spans, _context_of(model, context, len(frames)))
    if (odd := lengths != length).any():
        raise BadFrame(int(odd.argmax()), explain(model, frames[int(odd.argmax())], Fault.LENGTH))
    shape = len(frames), length + -length % period
    return decoded.counts.reshape(shape)[:, :length], decoded.missing.reshape(shape)[:, :length]


def decode_checked(
    model: Model, frames: Frames, spans: Longs | None = None, context: Context | None = None
) -> Decoded:
    """As `decode_all`, but the first bad frame raises `BadFrame`."""
    decoded = decode_all(model, frames, spans, context)
    if decoded.faults.any():
        window = int(decoded.faults.nonzero()[0][0])
        row = window if spans is None else int(np.searchsorted(np.cumsum(spans), window, "right"))
        raise BadFrame(row, explain(model, frames[row], decoded.faults[window]))
    return decoded


def decode_all(
    model: Model, frames: Frames, spans: Longs | None = None, context: Context | None = None
) -> Decoded:
    """A row for each window, of which frame i must cover `spans[i]`, or else one.

    The rows of a bad frame get a `Fault`, and it does not affect the others.
    """
    covered = np.ones(len(frames), np.int64) if spans is None else np.asarray(spans, np.int64)
    earlier, ends = context or Context.none(len(frames)), np.append(0, np.cumsum(covered))
    decoded = Decoded.empty(int(ends[-1]), model.grid.length)

    def work(rows: slice) -> None:
        part, own = frames.part(rows), covered[rows]
        result = decoded[ends[rows.start] : ends[rows.start + len(part)]]
        kinds, tags = np.divmod(part.first_bytes, 1 << TAG_BITS)
        sketches = kinds < PREDICTED
        faults = np.select(
            [
                part.sizes == 0,
                tags != model.tag,
                sketches & (not model.sketch),
                sketches & (own > 1),
            ],
            [Fault.EMPTY, Fault.TAG, Fault.DAMAGED, Fault.LENGTH],
        )
        result.faults[:] = faults.repeat(own)
        if (chosen := sketches & (faults == 0)).any():
            result[_where(chosen, own)] = decode_sketches(model, part.take(chosen))
        if (chosen := ~sketches & (faults == 0)).any():
            given = part.take(chosen), own[chosen], earlier.of(rows).of(chosen)
            result[_where(chosen, own)] = decode_runs(model, *given)

    in_shares(work, covered * model.grid.length)
    return decoded


def _where(chosen: Mask, spans: Longs) -> slice | Mask:
    return slice(None) if chosen.all() else chosen.repeat(spans)


def _read_headers(model: Model, frames: Frames) -> tuple[Longs, Mask]:
    """Each frame's slots, and whether it has gaps."""
    kinds = frames.first_bytes >> TAG_BITS
    lengths, gaps = np.full(len(frames), model.grid.length), kinds == SKETCH_WITH_GAPS
    if (exact := (kinds >= PREDICTED) & (frames.sizes > 0)).any():
        lengths[exact], gaps[exact] = lengths_and_gaps(model, frames.take(exact))
    return lengths, gaps


def spans_of(model: Model, frames: Frames) -> Longs:
    """How many windows each frame says that it covers."""
    return -(-_read_headers(model, frames)[0] // model.grid.length)


def has_gaps(model: Model, frames: Frames) -> Mask:
    return _read_headers(model, frames)[1]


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
    if fault == Fault.LENGTH:
        return "is damaged, or covers another number of readings than the rest"
    if fault == Fault.CONTEXT:
        return "is damaged, or was encoded with earlier readings as context, which it needs"
    if kind < PREDICTED and model.sketch is None:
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
            decoded = decode_checked(model, part.take(others))
        except BadFrame as bad:
            raise BadFrame(rows.start + int(np.flatnonzero(others)[bad.row]), bad.reason) from None
        fields[others] = sketch_fields(model, clipped(decoded.counts), decoded.missing)
    return fields


def _checked(counts: ArrayLike, missing: ArrayLike | None) -> tuple[Counts, Mask]:
    masked: np.ma.MaskedArray[Any, Any] = np.ma.asarray(counts)
    given = np.asarray(masked.filled(0))
    absent = np.zeros(given.shape, np.bool_) if missing is None else np.asarray(missing, np.bool_)
    if given.ndim != 2 or absent.shape != given.shape or not 0 < given.shape[1] <= LONGEST_FRAME:
        raise MeterpressError(
            f"counts and missing must have the same rows, of 1 to {LONGEST_FRAME:,} readings"
        )
    absent = absent | np.ma.getmask(masked)
    readings = given.astype(np.int32, order="C", copy=False) if given.dtype.kind in "iu" else None
    if readings is None or (readings is not given and not np.array_equal(readings, given)):
        raise MeterpressError("counts must be integers that fit 32 signed bits")
    if (empty := absent.all(axis=1)).any():
        raise MeterpressError(f"window {empty.argmax()} has no readings, so it has no frame")
    return np.require(readings, requirements="W"), np.ascontiguousarray(absent)


def _context_of(model: Model, context: ArrayLike | None, frames: int) -> Context:
    if context is None:
        return Context.none(frames)
    masked: np.ma.MaskedArray[Any, Any] = np.ma.asarray(context)
    if masked.ndim != 2 or len(masked) != frames or masked.dtype.kind not in "iu":
        raise MeterpressError(f"context must have {frames} rows of integers, one for each frame")
    whole = Context(np.asarray(masked), np.ma.getmaskarray(masked))
    return whole.latest(predictor_of(model).spec.depth(model.grid.length))
