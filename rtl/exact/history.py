"""A frame's symbols so far, as the predictor's features and its mixture's centres."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.history import (
    CENTRE_AGES,
    FEATURE,
    FEATURES,
    LOOK_BACK,
    MIDDLE,
    MOST_COUNTED,
    RECENT,
    STEPS,
    SYMBOL_BITS,
)
from meterpress.rtl import streams
from meterpress.rtl.activation import choose
from meterpress.rtl.store import ram
from meterpress.rtl.streams import register

SYMBOL = signed(SYMBOL_BITS + 1)
# `first` starts a frame. `coarseness` is in 16ths of its feature.
SYMBOLS = streams.stream_of(symbol=SYMBOL, position=8, coarseness=4, first=1)
# Centres are sent inverted, so that the mixture subtracts them with a plain adder.
CENTRES = streams.stream_of(inverted=SYMBOL, last=1)

_RING = 128
# An operand is a symbol's age, or one of these.
_LEAST, _GREATEST, _MATCH, _ZERO = range(_RING, _RING + 4)
_DIFFERENCES = [
    *((age, 1) for age in range(2, RECENT + 1)),
    *((age, age + 1) for age in range(1, STEPS + 1)),
    *((each, 1) for each in (_MATCH, _LEAST, _GREATEST)),
    (1, _ZERO),
]
_CENTRES = [(each, _ZERO) for each in (*CENTRE_AGES, _MATCH, _LEAST, _GREATEST)]
_OPERANDS = [*_DIFFERENCES, *[(_ZERO, _ZERO)] * (FEATURES - len(_DIFFERENCES)), *_CENTRES]
_SIZE_BITS = SYMBOL_BITS + 4


class History(wiring.Component):
    """Sends the features and centres for the offered symbol, then stores it: about 1,500 cycles."""

    def __init__(self) -> None:
        features = Out(streams.vector(FEATURE))
        super().__init__({"symbols": In(SYMBOLS), "features": features, "centres": Out(CENTRES)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        preset = streams.Presets(m)
        offered = self.symbols.payload
        newest = Signal(range(_RING), reset_less=True)
        count = Signal(range(_RING), reset_less=True)
        match = Signal(range(_RING), reset_less=True)
        age = Signal.like(match, name="age", reset_less=True)

        # Every step reads two operands, which takes five cycles, and leaves their difference.
        first, second = (Signal(8, name=each) for each in ("first", "second"))
        phase = Signal(3)
        reading = Signal()
        done = phase[2]
        m.d.sync += phase.eq(Mux(reading & ~done, phase + 1, 0))
        operand = register(m, Mux(phase[0], second, first), "operand")
        wanted = Mux(operand == _MATCH, match, operand[:7])
        is_extreme = operand.matches(_LEAST, _GREATEST)
        memory = ram(m, "symbols", SYMBOL, 2 * _RING)
        read, write = memory.read_port(), memory.write_port()
        in_ring = (newest + 1 - Mux(wanted > count, count, wanted))[:7]
        m.d.comb += read.addr.eq(Mux(is_extreme, operand, in_ring))
        value = Signal(SYMBOL)
        is_zero = register(m, (operand == _ZERO) | (count == 0), "is_zero")
        m.d.comb += value.eq(Mux(is_zero, 0, read.data))
        not_kept = Signal(SYMBOL, reset_less=True)
        difference = Signal(signed(SYMBOL_BITS + 2), reset_less=True)
        with m.If(phase == 2):
            m.d.sync += not_kept.eq(~value)
        with m.If(phase == 3):
            m.d.sync += difference.eq(~(not_kept + value))

        # `size` sums absolute differences, plus 1. Normalising it by shifts gives its logarithm.
        size = Signal(_SIZE_BITS, reset_less=True)
        octave = Signal(range(_SIZE_BITS), reset_less=True)
        logarithm = Cat(size[-4:-1], octave)
        not_best = Signal.like(size, name="not_best", reset_less=True)
        activity = Signal(10, reset_less=True)
        item = Signal(range(len(_OPERANDS)), reset_less=True)
        place = Signal(2, reset_less=True)
        sign = difference[-1]
        ending = Signal()
        flipped = difference[:-1] ^ sign.replicate(SYMBOL_BITS + 1)
        gathered = (Cat(1, sign, size) + Cat(ending, flipped))[1:]
        measuring_activity = Signal(reset_less=True)

        def operands(one: Any, other: Any) -> None:
            m.d.comb += [first.eq(one), second.eq(other), reading.eq(1)]

        by_item = [
            choose(m, item, each, 8, name)
            for each, name in zip(zip(*_OPERANDS, strict=True), "ab", strict=True)
        ]
        signed_logarithm = (logarithm ^ sign.replicate(8) ^ MIDDLE) + sign
        counted = Mux(count > MOST_COUNTED, MOST_COUNTED, count)[:4]
        features = [
            *[signed_logarithm] * (RECENT - 1),
            *[Cat(Const(0, 1), logarithm)] * STEPS,
            *[signed_logarithm] * 4,
            *(logarithm, activity[2:], offered.position, offered.coarseness << 4, counted << 4),
        ]
        m.d.comb += [
            self.features.payload.data.eq(choose(m, item, features, 8, "feature")),
            self.features.payload.last.eq(item == FEATURES - 1),
            self.centres.payload.inverted.eq(not_kept),
            self.centres.payload.last.eq(item == len(_OPERANDS) - 1),
            write.addr.eq(second),
            write.data.eq(~not_kept),
        ]

        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [item.eq(0), place.eq(1), age.eq(LOOK_BACK)]
                preset(size)
                preset(not_best)
                m.d.sync += measuring_activity.eq(1)
                with m.If(self.symbols.valid):
                    with m.If(offered.first):
                        m.d.sync += [count.eq(0), newest.eq(0)]
                        preset(activity)
                    m.next = "LEAST"
            for state, extreme, following in (
                ("LEAST", _LEAST, "GREATEST"),
                ("GREATEST", _GREATEST, "MATCH"),
            ):
                with m.State(state):
                    operands(1, extreme)
                    with m.If(done):
                        m.d.comb += write.en.eq((count <= 1) | (sign == (extreme == _LEAST)))
                        m.next = following
            with m.State("MATCH"):
                operands(age + place, place)
                m.d.comb += ending.eq(place == 3)
                with m.If(done):
                    m.d.sync += [size.eq(gathered), place.eq(place + 1)]
                    with m.If(place == 3):
                        m.next = "COMPARE"
            with m.State("COMPARE"):
                m.d.sync += [place.eq(1), age.eq(age - 1)]
                preset(size)
                with m.If(~(size + not_best)[-1]):
                    m.d.sync += [not_best.eq(~size), match.eq(age)]
                m.next = "MATCH"
                with m.If(age == 1):
                    m.next = "READ"
            with m.State("READ"):
                one, other = by_item
                operands(Mux(measuring_activity, 1, one), Mux(measuring_activity, 2, other))
                m.d.comb += ending.eq(1)
                with m.If(done):
                    m.d.sync += size.eq(Mux(item == len(_DIFFERENCES), ~not_best, gathered))
                    m.d.sync += octave.eq(_SIZE_BITS - 1)
                    m.next = "LOGARITHM"
                    with m.If(item >= FEATURES):
                        m.next = "CENTRE"
            with m.State("LOGARITHM"):
                with m.If(~size[-1]):
                    m.d.sync += [size.eq(size << 1), octave.eq(octave - 1)]
                with m.Elif(measuring_activity):
                    m.d.sync += activity.eq(activity - activity[3:] + logarithm)
                    m.d.sync += measuring_activity.eq(0)
                    preset(size)
                    m.next = "READ"
                with m.Else():
                    m.d.comb += self.features.valid.eq(1)
                    with m.If(self.features.ready):
                        m.d.sync += item.eq(item + 1)
                        preset(size)
                        m.next = "READ"
            with m.State("CENTRE"):
                m.d.comb += self.centres.valid.eq(1)
                with m.If(self.centres.ready):
                    m.d.sync += item.eq(item + 1)
                    m.next = "READ"
                    with m.If(self.centres.payload.last):
                        m.next = "APPEND"
            with m.State("APPEND"):
                m.d.comb += [write.addr.eq((newest + 1)[:7]), write.data.eq(offered.symbol)]
                m.d.comb += [write.en.eq(1), self.symbols.ready.eq(1)]
                m.d.sync += [newest.eq(newest + 1), count.eq(count + ~count.all())]
                m.next = "IDLE"
        preset.apply()
        return m
