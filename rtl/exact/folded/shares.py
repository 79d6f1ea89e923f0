"""One component's share of a mixture, in a pipeline that takes a share a cycle."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.mixture import (
    FRACTION_BITS,
    HALVING_BITS,
    HIGHEST_SHARPNESS,
    HIGHEST_WEIGHT,
    OUTPUT,
    WHOLE,
)
from meterpress.rtl.dataflow.delays import Delays
from meterpress.rtl.exact.arithmetic import (
    PRODUCT_CYCLES,
    added,
    flipped_if,
    multiplied,
    shifted_left,
)
from meterpress.rtl.exact.mixture import (
    FAR_BITS,
    LARGEST_WEIGHT_SHIFT,
    MOST_HALVINGS,
    WEIGHT_BITS,
    weight_parts,
)
from meterpress.rtl.exact.ports import SYMBOL, WORD
from meterpress.rtl.streams import register

# The cycles until the scaled distance, the rest of a halving, and the tail before its shift.
_SCALED = 1 + PRODUCT_CYCLES
_REST = _SCALED + 3
_WEIGHTED = _REST + PRODUCT_CYCLES
SHARE_CYCLES = _WEIGHTED + 3
# One bit wider than an output, so that a component can be made too light to count.
WEIGHT = signed(OUTPUT.bits + 1)
_WHOLE_BITS = WHOLE.bit_length() - 1


class Share(wiring.Component):
    """SHARE_CYCLES after its inputs, `upper` is the component's share from `x` + `after` up.

    That is its whole less the share(x) of docs/frames.md. `weight` and `sharpness` are the
    network's outputs, and `lift` brings the heaviest component to HIGHEST_WEIGHT.
    """

    def __init__(self) -> None:
        component = {"centre": SYMBOL, "weight": WEIGHT, "sharpness": OUTPUT.bits}
        inputs = {"x": SYMBOL, "after": 1, "lift": WEIGHT, **component}
        ports = {name: In(shape) for name, shape in inputs.items()}
        super().__init__({**ports, "upper": Out(WEIGHT_BITS + _WHOLE_BITS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        wide = [Cat(each, each[-1]) for each in (self.x, self.centre)]
        offset = register(m, added(wide[0], ~wide[1], self.after)[: WORD.width], "offset")
        rest, halvings = self._decay(m, offset)

        eighths = register(m, self.weight + self.lift, "lifted")
        eighths = Mux(eighths < 0, 0, eighths[: HIGHEST_WEIGHT.bit_length()])
        mantissa, shift = weight_parts(Delays(m, eighths, "eighths")[_REST - 2])
        mantissa, shift = register(m, mantissa, "mantissa"), register(m, shift, "shift")
        weighted = multiplied(m, "weighted", mantissa, rest)

        amount = (halvings + LARGEST_WEIGHT_SHIFT - shift)[:5]
        amount = Delays(m, amount, "amount")[PRODUCT_CYCLES]
        tail = weighted.shift_left(LARGEST_WEIGHT_SHIFT - 1)[: len(self.upper) - 1]
        tail = register(m, tail >> Cat(Const(0, 2), amount[2:]), "coarse_tail")
        tail >>= register(m, amount[:2], "fine_amount")

        # From the centre down, the share is the whole less the tail.
        lower = Delays(m, offset[-1], "lower")[_WEIGHTED]
        parts = Delays(m, Cat(mantissa, shift), "parts")[PRODUCT_CYCLES + 1]
        weight = (parts[: len(mantissa)] << parts[len(mantissa) :])[:WEIGHT_BITS]
        whole = register(m, Mux(lower, weight, 0), "whole").shift_left(_WHOLE_BITS)
        signed_tail = register(m, flipped_if(Cat(tail, 0), lower), "signed_tail")
        upper = added(whole, signed_tail, register(m, lower, "carry"))[: len(self.upper)]
        m.d.comb += self.upper.eq(register(m, upper, "share"))
        return m

    def _decay(self, m: Module, offset: Value) -> tuple[Signal, Signal]:
        """From x - centre - 1: WHOLE less the fraction of a halving, and the whole halvings."""
        too_sharp = self.sharpness > HIGHEST_SHARPNESS
        sharpness = register(m, Mux(too_sharp, HIGHEST_SHARPNESS, self.sharpness), "sharp")
        halves = Cat(1, flipped_if(offset[:-1], offset[-1]))
        far = multiplied(m, "scaled", Cat(sharpness[:3], 1), halves)

        octave = Delays(m, sharpness[3:], "octave")[PRODUCT_CYCLES]
        far, coarse_overflow = shifted_left(m, far, Cat(Const(0, 2), octave[2:]), FAR_BITS)
        far, fine_octave = register(m, far, "coarse_far"), register(m, octave[:2], "fine_octave")
        far, overflow = shifted_left(m, far, fine_octave, FAR_BITS)
        overflow |= register(m, coarse_overflow, "coarse_overflow")
        far, too_far = register(m, far, "far"), register(m, overflow, "too_far")

        fraction = far[HALVING_BITS - FRACTION_BITS : HALVING_BITS]
        rest = Mux(too_far, WHOLE, (WHOLE - fraction)[: WHOLE.bit_length()])
        halvings = Mux(too_far, MOST_HALVINGS, far[HALVING_BITS:])
        return register(m, rest, "rest"), register(m, halvings, "halvings")
