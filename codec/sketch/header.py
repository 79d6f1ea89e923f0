"""The sketch header's two forms, and the room that each leaves for latents."""

import numpy as np
from numpy.typing import NDArray

from meterpress.quant.model import MAGNITUDE_BITS, TAG_BITS, Framing
from meterpress.quant.sketch.normaliser import Header

KIND_BITS = 2
SKETCH, SKETCH_WITH_GAPS = 0, 1
FORM_BITS = 3
LONG_FORM = 7
GAIN_BITS = 2
LARGEST_SKETCH = 255
LARGEST_TOTAL_EXTRA = 15

# Everything before the total, but for the section.
SHORT_BITS = KIND_BITS + TAG_BITS + FORM_BITS + GAIN_BITS
LONG_BITS = SHORT_BITS + 1 + 2 * MAGNITUDE_BITS


def widest_total(length: int) -> int:
    return 32 + (length - 1).bit_length()


def smallest_sketch(length: int, section_bits: int = 0) -> int:
    """Bytes that hold the header of any window."""
    return -(-(LONG_BITS + section_bits + widest_total(length)) // 8)


def mask_bytes(length: int) -> int:
    return -(-length // 8)


def is_short(framing: Framing, header: Header) -> NDArray[np.bool_]:
    form = header.exponent - framing.first_exponent
    fits = header.total_bits - 1 <= header.exponent + framing.total_extra
    return (form >= 0) & (form < LONG_FORM) & fits & ~header.negative


def room(framing: Framing, header: Header) -> NDArray[np.int64]:
    """Bits left for latents."""
    short = SHORT_BITS + header.exponent + framing.total_extra
    used = np.where(is_short(framing, header), short, LONG_BITS + header.total_bits)
    return 8 * framing.size - framing.section_bits - used


def best_framing(size: int, header: Header, section_bits: int = 0) -> Framing:
    """The short form that leaves these windows the most room."""
    options = (
        Framing(size, first, extra, section_bits)
        for first in range(1, 33 - LONG_FORM + 1)
        for extra in range(LARGEST_TOTAL_EXTRA + 1)
    )
    return max(options, key=lambda framing: room(framing, header).sum())


def context(framing: Framing, header: Header, present: NDArray[np.integer]) -> NDArray[np.int16]:
    """The decoder's view of the header: the scale, and the mean reading against it."""
    octaves = header.exponent - framing.first_exponent - 3
    mean = (header.total * header.gain * 32 // present >> header.exponent) - 32
    both = np.stack([16 * octaves + 4 * (7 - header.gain), mean], axis=1)
    return both.clip(-127, 127).astype(np.int16)


def magnitudes(header: Header) -> NDArray[np.int16]:
    """The classifier's view of the header."""
    return np.stack([header.exponent, header.total_bits], axis=1).astype(np.int16)
