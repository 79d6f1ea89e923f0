"""What flows between the passes: a record for each slot, and one for each window."""

from amaranth import signed
from amaranth.lib import data

from meterpress.codec.exact.energy import TOLERANCE_BITS
from meterpress.codec.exact.header import FORM_BITS
from meterpress.codec.sketch.header import widest_total
from meterpress.quant.exact.predictor import LARGEST_BOUND
from meterpress.rtl.exact.ports import largest_frame

READING_BITS = 32
BOUND_BITS = LARGEST_BOUND.bit_length()
STEP_BITS = BOUND_BITS + 1
WIDTH = range(READING_BITS + 1)

# A missing slot has the size 0, and is not negative.
_SIGNED = {"negative": 1, "missing": 1}
READING = data.StructLayout({"size": READING_BITS, **_SIGNED, "last": 1})
# The size of a reading's multiple, plus the reach, is `size` steps and a `remainder`.
DIVIDED = data.StructLayout({"size": READING_BITS, "remainder": STEP_BITS, "zero": 1, **_SIGNED})
# The quotient's size; and whether the multiple is not its point, and lies below that.
QUANTIZED = data.StructLayout({"size": READING_BITS, "inexact": 1, "below": 1, **_SIGNED})

_ASKED = {"bound": BOUND_BITS, "divisor": READING_BITS, "gaps": 1}
# Here the divisor is the greatest common one, or 1 if every reading is 0.
SURVEY = data.StructLayout({**_ASKED, "exact_total": 1})


def left_bits(length: int) -> int:
    """Of the size of a window's sum of errors."""
    return BOUND_BITS + (length - 1).bit_length()


def extremes(length: int) -> data.StructLayout:
    reading = signed(READING_BITS)
    return data.StructLayout({"least": reading, "greatest": reading, "present": range(length + 1)})


def lattice(length: int) -> data.StructLayout:
    """A window settles if the size of its errors' sum exceeds the `tolerance`."""
    tolerance = widest_total(length) - TOLERANCE_BITS
    return data.StructLayout({**SURVEY.members, "reach": BOUND_BITS, "tolerance": tolerance})


def choices(length: int) -> data.StructLayout:
    """All that a predicted frame's header holds.

    `first_point` is the point of the quotient 1, and `sizes` has the bits of every quotient's size.
    """
    points = {"reach": BOUND_BITS, "lowering": STEP_BITS, "first_point": STEP_BITS}
    settling = {"settles": 1, "left": left_bits(length), "left_negative": 1}
    return data.StructLayout({**_ASKED, **points, **settling, "sizes": READING_BITS, "negative": 1})


def packing(length: int) -> data.StructLayout:
    """The smallest packed frame. A `flat` window has equal readings, and an `empty` one none."""
    form = {"form": FORM_BITS, "gaps": 1, "width": WIDTH, "least": READING_BITS}
    size = range(largest_frame(length) + 1)
    return data.StructLayout({**form, "size": size, "flat": 1, "empty": 1})
