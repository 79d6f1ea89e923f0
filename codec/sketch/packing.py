"""A sketch's fields to its bytes and back. docs/format.md has the layout."""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Bytes, Integers
from meterpress.codec.frames import Fault, Frames
from meterpress.codec.sketch.header import (
    FORM_BITS,
    GAIN_BITS,
    KIND_BITS,
    LONG_FORM,
    SKETCH,
    SKETCH_WITH_GAPS,
    is_short,
    mask_bytes,
    widest_total,
)
from meterpress.quant.model import MAGNITUDE_BITS, TAG_BITS, Model
from meterpress.quant.sketch.normaliser import GAINS, Header

_EMPTY, _TAG, _SIZE, _DAMAGED = (Fault[name].value for name in ("EMPTY", "TAG", "SIZE", "DAMAGED"))


@dataclass(frozen=True)
class Fields:
    """The contents of sketches, one row each. A latent that is not sent has the model's fill."""

    header: Header
    latents: Bytes
    missing: NDArray[np.bool_]
    section: NDArray[np.int64]

    def __getitem__(self, rows: slice | Integers) -> Fields:
        header = Header(*(each[rows] for each in vars(self.header).values()))
        return Fields(header, self.latents[rows], self.missing[rows], self.section[rows])

    def __setitem__(self, rows: NDArray[np.bool_], other: Fields) -> None:
        for name, column in vars(self.header).items():
            column[rows] = getattr(other.header, name)
        for name in ("latents", "missing", "section"):
            getattr(self, name)[rows] = getattr(other, name)


def pack(model: Model, fields: Fields) -> Frames:
    framing, header = model.framing, fields.header
    gaps = np.count_nonzero(fields.missing, axis=1) > 0
    sizes = framing.size + gaps * mask_bytes(model.grid.length)
    frames = Frames.from_sizes(np.zeros(sizes.sum(), np.uint8), sizes)
    short = is_short(framing, header)
    _pack(
        frames.data, frames.offsets, framing.size, model.tag,
        np.where(short, header.exponent - framing.first_exponent, LONG_FORM),
        np.where(short, header.exponent + framing.total_extra, header.total_bits),
        header.total, header.exponent, header.gain, header.negative,
        fields.section, framing.section_bits, fields.latents, _layouts(model), fields.missing,
    )  # fmt: skip
    return frames


def unpack(model: Model, frames: Frames) -> tuple[Fields, Bytes]:
    """With each frame's fault. A bad frame, or one of another kind, reads as a window of zeros."""
    framing, length = model.framing, model.grid.length
    numbers, faults = np.zeros((5, len(frames)), np.int64), np.zeros(len(frames), np.uint8)
    latents = np.zeros((len(frames), len(model.required_sketch.levels)), np.uint8)
    missing = np.zeros((len(frames), length), np.bool_)
    _unpack(
        frames.data, frames.offsets, framing.size, model.tag,
        framing.first_exponent, framing.total_extra, widest_total(length),
        framing.section_bits, mask_bytes(length), numbers, latents, _layouts(model),
        missing, faults,
    )  # fmt: skip
    bad = faults.nonzero()[0]
    numbers[:, bad], numbers[2, bad], latents[bad], missing[bad] = 0, GAINS[0], 0, False
    header = Header(numbers[0], numbers[1], numbers[2], numbers[3] != 0)
    return Fields(header, latents, missing, numbers[4]), faults


def _layouts(model: Model) -> Integers:
    """For each section: its latents' levels, fill, and the three rows of its groups."""
    return np.array(
        [[n.levels, n.fill, *vars(n.groups).values()] for n in model.sections], np.int64
    )


@numba.njit(cache=True, nogil=True, inline="always")
def _put(data: Bytes, position: int, value: int, width: int) -> int:
    """Write the low `width` bits of `value`, highest first, into zeroed bytes."""
    while width:
        free = 8 - (position & 7)
        step = min(free, width)
        width -= step
        data[position >> 3] |= ((value >> width) & ((1 << step) - 1)) << (free - step)
        position += step
    return position


@numba.njit(cache=True, nogil=True, inline="always")
def _get(data: Bytes, position: int, width: int) -> tuple[int, int]:
    value = 0
    while width:
        left = 8 - (position & 7)
        step = min(left, width)
        value = (value << step) | (int(data[position >> 3]) >> (left - step)) & ((1 << step) - 1)
        width -= step
        position += step
    return value, position


@numba.njit(cache=True, nogil=True)
def _pack(
    data: Bytes, offsets: Integers, size: int, tag: int, form: Integers, total_width: Integers,
    total: Integers, exponent: Integers, gain: Integers, negative: NDArray[np.bool_],
    section: Integers, section_bits: int, latents: Bytes, layouts: Integers,
    missing: NDArray[np.bool_],
) -> None:  # fmt: skip
    for row in range(len(total)):
        levels, _, opens, width, end = layouts[section[row]]
        stop = 8 * (offsets[row] + size)
        gaps = stop < 8 * offsets[row + 1]
        at = _put(data, 8 * offsets[row], SKETCH_WITH_GAPS if gaps else SKETCH, KIND_BITS)
        at = _put(data, at, tag, TAG_BITS)
        at = _put(data, at, section[row], section_bits)
        at = _put(data, at, form[row], FORM_BITS)
        at = _put(data, at, gain[row] - GAINS[0], GAIN_BITS)
        if form[row] == LONG_FORM:
            at = _put(data, at, 1 if negative[row] else 0, 1)
            at = _put(data, at, exponent[row], MAGNITUDE_BITS)
            at = _put(data, at, total_width[row], MAGNITUDE_BITS)
        at = _put(data, at, total[row], total_width[row])
        kept = np.searchsorted(end, stop - at, side="right")
        number = 0
        for index in range(kept):
            number = number * levels[index] + latents[row, index]
            if index + 1 == kept or opens[index + 1]:
                at = _put(data, at, number, width[index])
                number = 0
        if gaps:
            for slot in range(missing.shape[1]):
                _put(data, stop + slot, 1 if missing[row, slot] else 0, 1)


@numba.njit(cache=True, nogil=True)
def _unpack(
    data: Bytes, offsets: Integers, size: int, tag: int, first_exponent: int, total_extra: int,
    widest: int, section_bits: int, mask_size: int, numbers: Integers, latents: Bytes,
    layouts: Integers, missing: NDArray[np.bool_], faults: Bytes,
) -> None:  # fmt: skip
    length = missing.shape[1]
    for row in range(len(latents)):
        if offsets[row] == offsets[row + 1]:
            faults[row] = _EMPTY
            continue
        kind, at = _get(data, 8 * offsets[row], KIND_BITS)
        frame_tag, at = _get(data, at, TAG_BITS)
        if kind > SKETCH_WITH_GAPS:
            faults[row] = _DAMAGED
            continue
        if frame_tag != tag:
            faults[row] = _TAG
            continue
        if offsets[row + 1] - offsets[row] != size + kind * mask_size:
            faults[row] = _SIZE
            continue
        stop = 8 * (offsets[row] + size)

        numbers[4, row], at = _get(data, at, section_bits)
        if numbers[4, row] >= len(layouts):
            faults[row] = _DAMAGED
            continue
        levels, fill, opens, width, end = layouts[numbers[4, row]]
        form, at = _get(data, at, FORM_BITS)
        gain, at = _get(data, at, GAIN_BITS)
        negative, exponent = 0, first_exponent + form
        total_width = exponent + total_extra
        if form == LONG_FORM:
            negative, at = _get(data, at, 1)
            exponent, at = _get(data, at, MAGNITUDE_BITS)
            total_width, at = _get(data, at, MAGNITUDE_BITS)
            if not 1 <= total_width <= widest:
                faults[row] = _DAMAGED
                continue
        total, at = _get(data, at, total_width)
        if form == LONG_FORM and total >> (total_width - 1):
            total -= 1 << total_width
        if exponent > 32 or (total < 0 and not negative) or total >= length << 31:
            faults[row] = _DAMAGED
            continue
        numbers[0, row], numbers[1, row] = total, exponent
        numbers[2, row], numbers[3, row] = gain + GAINS[0], negative

        kept = np.searchsorted(end, stop - at, side="right")
        for index in range(kept, len(fill)):
            latents[row, index] = fill[index]
        first = 0
        for index in range(kept):
            if index + 1 == kept or opens[index + 1]:
                number, at = _get(data, at, width[index])
                for digit in range(index, first, -1):
                    number, latents[row, digit] = divmod(number, levels[digit])
                if number >= levels[first]:
                    faults[row] = _DAMAGED
                latents[row, first] = number
                first = index + 1

        absent = 0
        for slot in range(length if kind == SKETCH_WITH_GAPS else 0):
            missing[row, slot] = _get(data, stop + slot, 1)[0]
            absent += missing[row, slot]
        if kind == SKETCH_WITH_GAPS and not 0 < absent < length:
            faults[row] = _DAMAGED
