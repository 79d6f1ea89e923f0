"""The predictor's outputs to the counts that the range coder needs for one symbol."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.history import SYMBOL_BITS, SYMBOLS
from meterpress.quant.exact.mixture import (
    FARTHEST,
    FRACTION_BITS,
    HALVING_BITS,
    HIGHEST_SHARPNESS,
    HIGHEST_WEIGHT,
    OUTPUT,
    WEIGHT_SHIFT,
    WHOLE,
)
from meterpress.rtl import streams
from meterpress.rtl.exact.history import CENTRES, SYMBOL
from meterpress.rtl.exact.range_coder import COUNT_BITS, COUNTS, multiply_step

_LOWEST, _TOP, _SYMBOL, _NEXT = range(4)


class Mixture(wiring.Component):
    """Takes about 200 cycles per component, on one serial multiplier.

    `symbol` and `negative` must hold still until the last of the three `counts` has moved.
    """

    def __init__(self) -> None:
        given = {"outputs": In(streams.vector(OUTPUT)), "centres": In(CENTRES)}
        super().__init__({**given, "symbol": In(SYMBOL), "negative": In(1), "counts": Out(COUNTS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset = streams.Presets(m)
        output = self.outputs.payload.data
        weight = Signal(12, reset_less=True)
        sharpness = Mux(output > HIGHEST_SHARPNESS, HIGHEST_SHARPNESS, output)

        # Highest bit first: `factor` is added wherever `bits` shifts a one out.
        product = Signal(COUNT_BITS, reset_less=True)
        factor, bits = (Signal(16, name=each, reset_less=True) for each in ("factor", "bits"))
        steps = Signal(5, reset_less=True)
        too_far = Signal(reset_less=True)
        busy = steps != 0
        with m.If(busy):
            m.d.sync += product.eq(multiply_step(product << 1, bits[-1], factor))
            m.d.sync += bits.eq(bits << 1)
            m.d.sync += steps.eq(steps - 1)
            m.d.sync += too_far.eq(too_far | product[FARTHEST.bit_length() - 1 :].any())

        def multiply(one: Any, other: Any, count: Any) -> None:
            preset(product)
            m.d.sync += [too_far.eq(0), factor.eq(one), steps.eq(count)]
            m.d.sync += bits.eq(Cat(Const(0, 16 - len(other)), other))

        # Three sums rotate past one adder: the total, the counts below the symbol, and its own.
        sums = [Signal(COUNT_BITS, name=f"sum{n}") for n in range(3)]

        def turn(back: Any) -> None:
            m.d.sync += Cat(sums).eq(Cat(sums[1:], back[:COUNT_BITS]))

        point = Signal(2)
        uniform = Signal()
        at = Signal(SYMBOL)
        m.d.comb += at.eq(Mux(point == _LOWEST, Mux(self.negative, -SYMBOLS, 0), self.symbol))
        # The point less the centre, less one. So the distance in halves is |2 * apart + 1|.
        apart = Signal(signed(SYMBOL_BITS + 2), reset_less=True)
        centre = Cat(point == _NEXT, self.centres.payload.inverted).as_signed()
        m.d.sync += apart.eq((Cat(1, at).as_signed() + centre)[1:])
        below = Signal(reset_less=True)
        halvings = Signal(5, reset_less=True)
        level = Signal(16, reset_less=True)
        not_reference = Signal(16, reset_less=True)
        m.d.comb += self.counts.payload.eq(sums[0])

        with m.FSM():
            with m.State("WEIGHT"):
                capped = Mux(output > HIGHEST_WEIGHT, HIGHEST_WEIGHT, output)
                m.d.sync += weight.eq(Cat(capped[:3], 1) << capped[3:7] >> WEIGHT_SHIFT)
                m.d.comb += self.outputs.ready.eq(1)
                with m.If(self.outputs.valid):
                    m.next = "POINT"
            with m.State("POINT"):
                with m.If(uniform | self.outputs.valid & self.centres.valid):
                    m.next = "DISTANCE"
            with m.State("DISTANCE"):
                m.d.sync += below.eq(apart[-1])
                with m.If(uniform | (point == _TOP)):
                    top = Mux(uniform, 2 * SYMBOLS, WHOLE)
                    from_lowest = Cat(at[:SYMBOL_BITS], ~at[SYMBOL_BITS])
                    m.d.sync += level.eq(Mux(point == _TOP, top, from_lowest))
                    m.next = "WEIGH"
                with m.Else():
                    halves = Cat(1, apart[:-1] ^ apart[-1].replicate(SYMBOL_BITS + 1))
                    multiply(halves, Cat(sharpness[:3], 1), 4 + sharpness[3:])
                    m.next = "SQUARE"
            with m.State("SQUARE"):
                fraction = product[HALVING_BITS - FRACTION_BITS : HALVING_BITS]
                left = ((2 << FRACTION_BITS) - fraction)[:16]
                with m.If(~busy):
                    beyond = too_far | product[FARTHEST.bit_length() - 1 :].any()
                    m.d.sync += halvings.eq(Mux(beyond, 16, product[HALVING_BITS:][:4]))
                    multiply(left, left, 16)
                    m.next = "TAIL"
            with m.State("TAIL"):
                m.d.sync += level.eq(product[16:] + (2 << 2 * FRACTION_BITS - 16))
                with m.If(~busy):
                    m.next = "HALVE"
            with m.State("HALVE"):
                with m.If(halvings != 0):
                    m.d.sync += [level.eq(level[1:]), halvings.eq(halvings - 1)]
                with m.Else():
                    m.d.sync += level.eq(Mux(below, level, WHOLE - level))
                    m.next = "WEIGH"
            with m.State("WEIGH"):
                rise = (Cat(1, level) + Cat(1, not_reference))[1:]
                multiply(rise | uniform & (point == _NEXT), weight, len(weight))
                with m.If(point != _TOP):
                    m.d.sync += not_reference.eq(~level)
                m.next = "ADD"
            with m.State("ADD"):
                with m.If(~busy):
                    m.d.sync += point.eq(point + 1)
                    m.next = "POINT"
                    with m.If(point != _LOWEST):
                        turn(sums[0] + product)
                    with m.If((point == _NEXT) & uniform):
                        m.next = "SEND"
                    with m.Elif(point == _NEXT):
                        m.next = "NEXT"
            with m.State("NEXT"):
                m.d.comb += [self.outputs.ready.eq(1), self.centres.ready.eq(1)]
                # A uniform component comes last, so that every symbol has at least one count.
                m.d.sync += [uniform.eq(self.centres.payload.last), weight.eq(1)]
                m.next = "WEIGHT"
                with m.If(self.centres.payload.last):
                    m.next = "POINT"
            with m.State("SEND"):
                m.d.comb += self.counts.valid.eq(1)
                with m.If(self.counts.ready):
                    turn(Const(0, COUNT_BITS))
                    m.d.sync += point.eq(point + 1)
                    with m.If(point == 2):
                        m.d.sync += [point.eq(0), uniform.eq(0)]
                        m.next = "WEIGHT"
        preset.apply()
        return m
