"""Registers and multiplexers for a pipeline that starts a job every period and never stalls."""

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth import Const, Module, Signal, Value

from meterpress.rtl.exact.arithmetic import chosen
from meterpress.rtl.streams import no_reset


class Held:
    """A value that each job has. Every copy of it stays for a period, from the time beside it."""

    def __init__(self, register: Any, since: int) -> None:
        self.copies = [(since, register)]


class Timeline:
    """A time is a count of cycles from a job's start. Jobs overlap, so it may exceed the period.

    Its methods add registers, so call them outside any `m.If`.
    """

    def __init__(self, m: Module, period: int) -> None:
        self._m, self.period = m, period
        self._phase = Signal(range(period), name="phase")
        self._pulses: dict[int, Signal] = {}
        m.d.sync += self._phase.eq(self._phase + 1)
        with m.If(self.pulse(period - 1)):
            m.d.sync += self._phase.eq(0)

    def pulse(self, time: int) -> Signal:
        """High at that time, in every period."""
        phase = time % self.period
        if phase not in self._pulses:
            self._pulses[phase] = pulse = Signal(name=f"at{phase}")
            self._m.d.sync += pulse.eq(self._phase == (phase - 1) % self.period)
        return self._pulses[phase]

    def hold(self, name: str, value: Any, time: int, *, reset: bool = False) -> Held:
        """Keeps what `value` is at that time, from the next cycle on."""
        register = Signal.like(value, name=name, reset_less=not reset)
        with self._m.If(self.pulse(time)):
            self._m.d.sync += register.eq(value)
        return Held(register, time + 1)

    def at(self, held: Held | Value, time: int, span: int = 1) -> Any:
        """A register that has the job's value for `span` cycles from `time`.

        Anything but a `Held` is returned as it is.
        """
        if not isinstance(held, Held):
            return held
        while True:
            since, register = max(
                (each for each in held.copies if each[0] <= time), key=lambda each: each[0]
            )
            if time + span <= since + self.period:
                return register
            first = Value.cast(held.copies[0][1])
            copied = since + self.period - 1 if time >= since + self.period else time - 1
            name = f"{first.name}_from{copied + 1}"
            held.copies += self.hold(name, register, copied, reset=not first.reset_less).copies

    def table(self, name: str, numbers: Mapping[int, int], idle: int | None = None) -> Value:
        """Has each of `numbers` at its time. At other times it has `idle`, or any of them."""
        usual = next(iter(numbers.values())) if idle is None else idle
        phases: dict[int, list[int]] = {}
        for time, number in numbers.items():
            if number != usual:
                phases.setdefault(int(number), []).append((time - 1) % self.period)
        if not phases:
            return Const(usual)
        m, register = self._m, no_reset(name, range(max(usual, *phases, 1) + 1))
        with m.Switch(self._phase):
            for number, before in phases.items():
                with m.Case(*before):
                    m.d.sync += register.eq(number)
            with m.Default():
                m.d.sync += register.eq(usual)
        return register

    def pick(self, name: str, shape: Any, sources: Mapping[int, Held | Value]) -> Signal:
        """Reads each of `sources` at its time, and has it in the cycle after."""
        values = {time: self.at(source, time) for time, source in sources.items()}
        distinct = _distinct(list(values.values()))
        places = {id(value): place for place, value in enumerate(distinct)}
        choice = self.table(f"{name}_choice", {t: places[id(v)] for t, v in values.items()})
        register = no_reset(name, shape)
        self._m.d.sync += register.eq(chosen(choice, distinct))
        return register


def _distinct(values: Sequence[Value]) -> list[Value]:
    return list({id(value): value for value in values}.values())
