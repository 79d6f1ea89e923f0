"""The network's outputs and a reading's centres to the range coder's counts."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.mixture import (
    FARTHEST,
    FRACTION_BITS,
    HALVING_BITS,
    HIGHEST_SHARPNESS,
    HIGHEST_WEIGHT,
    OUTPUT,
    SUM_SHIFT,
    WEIGHT_SHIFT,
    WHOLE,
)
from meterpress.quant.exact.spec import SYMBOL_BITS, SYMBOLS
from meterpress.rtl.exact.arithmetic import added, flipped_if, multiply_step, shifted_left
from meterpress.rtl.exact.ports import COUNT_BITS, COUNTS, POINTS, SYMBOL, WORD
from meterpress.rtl.streams import moves, no_reset, register, vector

# Each pass sums the mixture from one symbol up. Every second sum is subtracted. The first gives the
# total, the second then the counts below the symbol, and the last two give its own.
_LOWEST, _SYMBOL, _SYMBOL_AGAIN, _ABOVE = range(4)
# A weight or a sharpness is a mantissa of this many bits, shifted. A beat multiplies by one bit.
_MANTISSA_BITS = 4
_BEATS = _MANTISSA_BITS + 1
LARGEST_WEIGHT_SHIFT = (HIGHEST_WEIGHT >> 3) - WEIGHT_SHIFT
WEIGHT_BITS = _MANTISSA_BITS + LARGEST_WEIGHT_SHIFT
FAR_BITS = FARTHEST.bit_length() - 1
MOST_HALVINGS = FARTHEST >> HALVING_BITS

# Goes down the pipeline with a component's share.
_LABEL = data.StructLayout({"live": 1, "passes": 2, "first": 1, "final": 1})


def weight_parts(weight: Value) -> tuple[Value, Value]:
    """A weight in eighths of an octave, as a mantissa and its shift to the left."""
    octave, eighths = weight[3:], Cat(weight[:3], 1)
    light = octave < WEIGHT_SHIFT
    cut = (eighths << octave[:2])[WEIGHT_SHIFT:]
    return Mux(light, cut, eighths), Mux(light, 0, (octave - WEIGHT_SHIFT)[: len(octave)])


class Mixture(wiring.Component):
    """Takes 20 cycles for each centre. The last count follows about 10 cycles after those.

    The components go round a ring four times. Their shares pass through a pipeline of two
    multiplications, one share every 5 cycles, and it stalls while a count waits. The next reading's
    `outputs` and `points` can enter once the last share has left the ring.
    """

    def __init__(self, centres: int) -> None:
        self._centres = centres
        inputs = {"outputs": In(vector(OUTPUT)), "points": In(POINTS)}
        super().__init__({**inputs, "counts": Out(COUNTS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self._flowing = ~self.counts.valid
        self._beat = beat = Signal(_BEATS, init=1)
        self._tick = self._flowing & beat[-1]
        with m.If(self._flowing):
            m.d.sync += beat.eq(beat.rotate_left(1))
        self._symbol, self._negative = no_reset("symbol", SYMBOL), no_reset("negative")
        self._add_up(m, *self._tails(m, *self._circulate(m)))
        return m

    def _stage(self, m: Module, name: str, value: Any, *, reset: bool = False) -> Any:
        """`value`, as it was at the last tick."""
        held = Signal.like(value, name=name, reset_less=not reset)
        with m.If(self._tick):
            m.d.sync += held.eq(value)
        return held

    def _multiplied(
        self, m: Module, name: str, mantissa: Value, factor: Value, carry: Value | None = None
    ) -> Signal:
        """The product is whole at the tick."""
        product = no_reset(name, len(factor) + _MANTISSA_BITS)
        bit = (mantissa[::-1] & self._beat).any()
        with m.If(self._flowing):
            grown = multiply_step(product, bit, factor, carry)
            m.d.sync += product.eq(Mux(self._beat[-1], 0, grown))
        return product

    def _circulate(self, m: Module) -> tuple[Any, Value, Value, Value]:
        """For each share: its label, x - centre - 1, and its weight and sharpness in eighths."""
        outputs, points = self.outputs, self.points
        has_outputs, has_points, odd = Signal(), Signal(), Signal()
        top, passes = Signal(OUTPUT.bits), Signal(2)
        component = Signal(range(max(self._centres, 2)))
        running, final = has_outputs & has_points, component == self._centres - 1
        turning = running & self._tick

        def ring(name: str, port: Any, entering: Value) -> Signal:
            places = [
                no_reset(f"{name}{n}", port.payload.data.shape()) for n in range(self._centres)
            ]
            with m.If(entering | turning):
                newest = Mux(running, places[0], port.payload.data)
                m.d.sync += [a.eq(b) for a, b in zip(places, [*places[1:], newest], strict=True)]
            return places[0]

        weight = ring("weight", outputs, moves(outputs) & ~odd)
        sharpness = ring("sharpness", outputs, moves(outputs) & odd)
        centre = ring("centre", points, moves(points))
        m.d.comb += [outputs.ready.eq(~has_outputs), points.ready.eq(~has_points)]
        with m.If(moves(outputs)):
            m.d.sync += [odd.eq(~odd), has_outputs.eq(outputs.payload.last)]
            with m.If(~odd & (outputs.payload.data > top)):
                m.d.sync += top.eq(outputs.payload.data)
        with m.If(moves(points)):
            # The lowest symbol and the reading's own go through the ring, ahead of the centres.
            m.d.sync += [self._symbol.eq(centre), self._negative.eq(self._symbol[-1])]
            m.d.sync += has_points.eq(points.payload.last)
        with m.If(turning):
            m.d.sync += [component.eq(Mux(final, 0, component + 1)), passes.eq(passes + final)]
            with m.If(final & (passes == _ABOVE)):
                m.d.sync += [each.eq(0) for each in (has_outputs, has_points, top)]

        label = Signal(_LABEL)
        m.d.comb += label.eq(Cat(running, passes, component == 0, final))
        x, opposite = Signal(WORD), Signal(WORD)
        lowest = Mux(self._negative, -SYMBOLS, 0)
        m.d.comb += x.eq(Mux(passes == _LOWEST, lowest, self._symbol))
        m.d.comb += opposite.eq(~centre)
        offset = added(x, opposite, passes == _ABOVE)[: WORD.width]
        eighths = weight + register(m, HIGHEST_WEIGHT - top, "lift")
        return (
            self._stage(m, "label", label, reset=True),
            self._stage(m, "offset", offset.as_signed()),
            self._stage(m, "weight", Mux(eighths < 0, 0, eighths[: HIGHEST_WEIGHT.bit_length()])),
            self._stage(
                m, "sharpness", Mux(sharpness > HIGHEST_SHARPNESS, HIGHEST_SHARPNESS, sharpness)
            ),
        )

    def _tails(
        self, m: Module, label: Any, offset: Value, weight: Value, sharpness: Value
    ) -> tuple[Any, Value, Value, Value]:
        """For each share: its label, whether x is at most the centre, its weight, and its tail."""
        halves = Cat(1, flipped_if(offset[:-1], offset[-1]))
        scaled = self._multiplied(m, "scaled", Cat(sharpness[:3], 1), halves)
        far, too_far = shifted_left(m, scaled, sharpness[3:], FAR_BITS)
        fraction = far[HALVING_BITS - FRACTION_BITS : HALVING_BITS]
        not_fraction = self._stage(m, "not_fraction", ~Mux(too_far, 0, fraction))
        halvings = self._stage(m, "halvings", Mux(too_far, MOST_HALVINGS, far[HALVING_BITS:]))

        mantissa, shift = weight_parts(weight)
        mantissa, shift = self._stage(m, "mantissa", mantissa), self._stage(m, "shift", shift)
        lower = self._stage(m, "lower", offset[-1])
        label = self._stage(m, "later_label", label, reset=True)

        # WHOLE less the fraction is its complement, plus 1.
        weighted = self._multiplied(m, "weighted", mantissa, Cat(not_fraction, 1), Const(1))
        amount = register(m, (halvings + LARGEST_WEIGHT_SHIFT - shift)[:5], "amount")
        tail = weighted.shift_left(LARGEST_WEIGHT_SHIFT - 1) >> amount
        return label, lower, (mantissa << shift)[:WEIGHT_BITS], tail

    def _add_up(self, m: Module, label: Any, lower: Value, weight: Value, tail: Value) -> None:
        """A share is its tail or, from the centre down, the component's whole less the tail."""
        beat, total = self._beat, no_reset("total", SUM_SHIFT + COUNT_BITS)
        whole = weight.shift_left(WHOLE.bit_length() - 1)
        term, adding = no_reset("term", len(whole)), Signal()
        minus, carry, subtracts = no_reset("minus"), no_reset("carry"), label.passes[0]
        opens = beat[1] & label.live & label.first
        closes = label.live & label.final & (label.passes != _SYMBOL_AGAIN)
        closes = self._stage(m, "closes", closes, reset=True)
        # Each symbol from x up has a count of 1 besides its share. A carry completes this number.
        x = Mux(subtracts, self._symbol, Mux(self._negative, -SYMBOLS, 0))
        symbols = Cat(Const(-1, SUM_SHIFT), ~x[:SYMBOL_BITS], x[SYMBOL_BITS])
        signed_term = flipped_if(Cat(term, Const(0, len(total) - len(term))), minus)
        m.d.comb += self.counts.payload.eq(total[SUM_SHIFT:])
        with m.If(self._flowing):
            adds = opens & (label.passes <= _SYMBOL) | label.live & (beat[2] & lower | beat[-1])
            m.d.sync += [
                term.eq(Mux(beat[-1], tail, Mux(beat[1], symbols, whole))),
                minus.eq(subtracts ^ (beat[-1] & lower)),
                carry.eq(subtracts ^ (beat[-1] & lower) ^ beat[1]),
                adding.eq(adds),
                self.counts.valid.eq(beat[0] & closes),
            ]
            with m.If(adding):
                m.d.sync += total.eq(added(total, signed_term, carry))
            with m.If(opens & (label.passes == _LOWEST)):
                m.d.sync += total.eq(0)
            with m.If(opens & (label.passes == _SYMBOL_AGAIN)):
                # The low bits stay, so that this count ends where the next symbol's starts.
                m.d.sync += total[SUM_SHIFT:].eq(1)
        with m.Elif(self.counts.ready):
            m.d.sync += self.counts.valid.eq(0)
