"""The steps of docs/format.md that the serial components and the fast ones both compute."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from meterpress.codec.sketch.header import LONG_FORM
from meterpress.quant.model import MAGNITUDE_BITS
from meterpress.quant.sketch.normaliser import GAIN_FRAC, GAINS, SHAPE
from meterpress.quant.sketch.softmax import DISTANCE, ENTRY, LOGIT, PROBABILITY
from meterpress.rtl.store import Store

# The low bits of a product of two table entries that a probability rounds away.
PRODUCT_DROP = 2 * ENTRY.frac - PROBABILITY.frac
PRODUCT_HALF = 1 << PRODUCT_DROP - 1


def pick_gain(m: Module, gain: Signal, top: Value) -> None:
    """Sets `gain` to the largest, less 4, that keeps the range's `top` within a shape."""
    for each in GAINS:
        with m.If(top < -(-(1 << SHAPE.bits + GAIN_FRAC) // each)):
            m.d.sync += gain.eq(each - GAINS[0])


def amplified(top: Value, gain: Value) -> Value:
    """A reading's shape. `gain` is the gain less 4."""
    return (top * Cat(gain, 1) >> GAIN_FRAC)[: SHAPE.bits]


def short_form(exponent: Value, store: Store) -> tuple[Value, Value]:
    """The form and the total's width that a short header would have."""
    form = exponent - store.setting("first_exponent")
    return form[:MAGNITUDE_BITS], (exponent + store.setting("total_extra"))[:MAGNITUDE_BITS]


def is_short(negative: Value, total_bits: Value, form: Value, short_bits: Value) -> Value:
    return ~negative & (form < LONG_FORM) & (total_bits <= short_bits + 1)


def capped(output: Value, top: Value) -> Value:
    """The latent for an encoder's output: that less the lowest of its format, and at most `top`."""
    if output.shape().signed:
        output = Cat(output[:-1], ~output[-1])
    return Mux(output > top, top, output)


def distance(largest: Value, logit: Value) -> Value:
    """Where a logit's exponential lies in the table."""
    below = (largest - logit)[: LOGIT.bits]
    return Mux(below[-1], Const(DISTANCE.high), below[: DISTANCE.bits])


def probability(biased: Any) -> Value:
    """Rounds and saturates a product that has PRODUCT_HALF added; only a tie's low bit is left."""
    rounded = Cat(biased[PRODUCT_DROP] & biased[:PRODUCT_DROP].any(), biased[PRODUCT_DROP + 1 :])
    return Mux(rounded[PROBABILITY.bits :], PROBABILITY.high, rounded)[: PROBABILITY.bits]
