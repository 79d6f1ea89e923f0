"""The pipelines that the steps of a predictor's program share."""

from collections.abc import Callable, Mapping
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from meterpress.quant.exact.spec import AVERAGE_FRAC, FEATURE, SLOWEST_AVERAGE, SYMBOLS, Op, Step
from meterpress.rtl.dataflow.delays import Delays
from meterpress.rtl.exact.arithmetic import (
    NORMALISING_STEPS,
    added,
    eighths_of_octaves,
    flipped_if,
    named,
    normalised,
    of_logarithm,
)
from meterpress.rtl.exact.folded.history import READ_CYCLES, History
from meterpress.rtl.exact.folded.timeline import Held, Timeline
from meterpress.rtl.exact.ports import SYMBOL, WORD
from meterpress.rtl.streams import no_reset, register

type Source = Held | Value


class Unit:
    """Starts each of `steps` at its time. The comments count the cycles from that start.

    A kind's method builds the pipeline, and returns what gives the steps' values in turn.
    """

    def __init__(
        self,
        m: Module,
        timeline: Timeline,
        name: str,
        steps: Mapping[int, Step],
        values: Mapping[int, Source],
    ) -> None:
        self._m, self._timeline, self._name = m, timeline, name
        self._steps, self._values = steps, values

    def _pick(self, name: str, shape: Any, source: Callable[[Step], Source], lag: int = 0) -> Any:
        """Has each step's source, `lag` + 1 cycles after its start."""
        sources = {time + lag: source(step) for time, step in self._steps.items()}
        return self._timeline.pick(f"{self._name}_{name}", shape, sources)

    def _operands(self) -> tuple[Signal, Signal]:
        x = self._pick("x", SYMBOL, lambda step: self._values[step.a])
        return x, self._pick("y", SYMBOL, lambda step: self._values[step.b])

    def _runs(self, lag: int, *ops: Op) -> Value:
        """Whether the step that started `lag` cycles ago is one of `ops`."""
        flags = {time + lag: step.op in ops for time, step in self._steps.items()}
        return self._timeline.table(f"{self._name}_is_{ops[0].name.lower()}", flags)

    def _next(self, name: str, value: Value) -> Signal:
        return register(self._m, value, f"{self._name}_{name}")

    def recall(
        self, history: History, place: Held, last: Held, age: Callable[[Step], Source], length: int
    ) -> Value:
        layout = place.copies[0][1].shape()
        symbol, known = history.read(
            self._name,
            self._pick("place", layout, lambda _: place),
            self._pick("age", length.bit_length(), age),
        )
        otherwise = self._pick("last", SYMBOL, lambda _: last, READ_CYCLES)
        return self._next("value", Mux(known, symbol, otherwise))

    def arithmetic(self) -> Value:
        x, y = self._operands()
        subtracts = self._runs(1, Op.MINUS, Op.MIN, Op.MAX)
        total = added(Cat(x, x[-1]), flipped_if(Cat(y, y[-1]), subtracts), subtracts)
        total = self._next("total", total[: WORD.width].as_signed())  # 2
        x, y = self._next("later_x", x), self._next("later_y", y)
        limit = Mux(total < 0, -SYMBOLS, SYMBOLS - 1)
        clipped = Mux(total[-1] == total[-2], total[:-1].as_signed(), limit)
        computed = Mux(self._runs(2, Op.MEAN), total[1:].as_signed(), clipped)
        extreme = Mux((total < 0) ^ self._runs(2, Op.MAX), x, y)
        return self._next("value", Mux(self._runs(2, Op.MIN, Op.MAX), extreme, computed))  # 3

    def logarithm(self) -> Value:
        m, (x, y) = self._m, self._operands()
        difference = self._next("difference", x - y)  # 2
        sign = difference[-1]
        size = added(flipped_if(difference, sign), sign, Value.cast(1))[: WORD.width]
        size, octaves = normalised(m, self._next("size", size), NORMALISING_STEPS[:2])  # 3
        size, octaves = self._next("coarse", size), self._next("octaves", octaves)  # 4
        eighths = eighths_of_octaves(m, size, NORMALISING_STEPS[2:])
        logarithm = self._next("eighths", Cat(eighths, octaves))  # 5
        results = of_logarithm(logarithm, Delays(m, sign, f"{self._name}_sign")[3])
        value = Mux(self._runs(5, Op.APART), results[Op.APART], results[Op.ABOVE])
        return self._next("value", Mux(self._runs(5, Op.DIFFERS), results[Op.DIFFERS], value))  # 6

    def averages(self, octave: Held, present: Held) -> Value:
        """A step's value is its old state, which is replaced 4 cycles after its start.

        A window's first reading replaces the whole state, so nothing needs to clear it.
        """
        m, timeline, bits = self._m, self._timeline, FEATURE.bits + AVERAGE_FRAC
        states = {time: no_reset(f"{self._name}_state{time}", bits) for time in self._steps}
        x = self._pick("x", FEATURE.bits, lambda step: self._values[step.a])
        old = timeline.pick(f"{self._name}_old", bits, states)
        seen = self._pick("octave", range(SLOWEST_AVERAGE + 2), lambda _: octave)
        slowest = {time + 1: step.b for time, step in self._steps.items()}
        limit = timeline.table(f"{self._name}_slowest", slowest)
        shift = Mux(seen < limit, seen, limit)[: max(slowest.values()).bit_length()]
        change = self._next("change", x.shift_left(AVERAGE_FRAC) - old)  # 2
        moved = self._next("moved", change >> self._next("shift", shift))  # 3
        new = named(m, f"{self._name}_new", moved + Delays(m, old, f"{self._name}_older")[2])
        for time, state in states.items():
            updates = timeline.pulse(time + 3) & timeline.at(present, time + 3)
            with m.If(updates):
                m.d.sync += state.eq(new)
        return Mux(seen == 0, 0, old[AVERAGE_FRAC:])  # 1
