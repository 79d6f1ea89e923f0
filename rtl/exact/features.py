"""A window's symbols to each reading's features and centres, by a predictor's specification."""

from dataclasses import fields
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.exact.spec import AVERAGE_FRAC, FEATURE, MOST_COUNTED, Spec
from meterpress.rtl.exact.arithmetic import (
    added,
    eighths_of_octaves,
    flipped_if,
    is_symbol,
    of_logarithm,
)
from meterpress.rtl.exact.matcher import Matcher
from meterpress.rtl.exact.ports import POINTS, TRAILER, WORD, WORDS
from meterpress.rtl.exact.schedule import Action, Instruction, Schedule, Source
from meterpress.rtl.store import ram, small_rom
from meterpress.rtl.streams import no_reset, register, vector

_CONTROL = data.StructLayout({"action": Action, "store": 1, "feature": 1, "point": 1, "last": 1})
_LOGARITHMS = Action.APART, Action.ABOVE, Action.DIFFERS
_STAGES = 5


class Features(wiring.Component):
    """Takes a window's `symbols` and their trailer, and then runs its `Schedule` for each reading.

    The pipeline fetches, reads, picks the operand, acts, and stores or sends. It takes a cycle for
    each instruction and 3 more for a logarithm, and 12 between readings. That comes to 9 cycles
    for each candidate within the window, and about 5 for each step of the program.
    """

    def __init__(self, spec: Spec, length: int) -> None:
        self._schedule, self._length = Schedule(spec, length), length
        outputs = {"features": Out(vector(FEATURE)), "points": Out(POINTS)}
        super().__init__({"symbols": In(WORDS), **outputs})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        schedule, length, pruned = self._schedule, self._length, self._schedule.pruned
        self._slot, self._last = no_reset("slot", range(length)), no_reset("last", WORD)
        # The number of the reading among the present ones, from 1.
        self._count = no_reset("count", range(length + 1))
        self._fresh, self._position = no_reset("fresh", 4), no_reset("position", 16)
        self._advancing, self._starting = Signal(name="advancing"), Signal(name="starting")
        self._matcher = None
        if pruned.matches:
            m.submodules.matcher = self._matcher = Matcher(
                pruned.candidates, pruned.matches, length
            )
            m.d.comb += self._matcher.clear.eq(self._starting)

        memory = ram(m, "memory", WORD, len(schedule.memory), schedule.memory)
        write = memory.write_port()
        running, instruction, candidate_age = self._fetch(m)
        control, operand, known = self._read(m, memory.read_port(), instruction, candidate_age)
        accumulator, storing = self._act(m, control, operand, known)

        address = no_reset("address", len(write.addr))
        m.d.comb += [write.addr.eq(address), write.data.eq(accumulator), write.en.eq(storing)]
        with m.If(write.en):
            m.d.sync += address.eq(address + 1)
        # While no program runs, the operand is the slot's own symbol.
        idle, described = Signal(_STAGES), Signal()
        with m.If(self._advancing):
            m.d.sync += idle.eq(Mux(running, 0, Cat(1, idle)))
        slot, fresh, position = self._slot, self._fresh, self._position
        with m.FSM():
            with m.State("CLEAR"):
                m.d.sync += [each.eq(0) for each in (address, slot, fresh, position, self._last)]
                m.d.sync += self._count.eq(1)
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.comb += [write.data.eq(self.symbols.payload), write.en.eq(self.symbols.valid)]
                m.d.comb += self.symbols.ready.eq(1)
                m.d.sync += idle.eq(0)
                with m.If(self.symbols.valid & (address == length + TRAILER - 1)):
                    m.next = "RUN"
            with m.State("RUN"), m.If(idle[-1]):
                m.d.sync += [idle.eq(0), address.eq(length + TRAILER)]
                m.d.sync += described.eq(self._starting)
                m.d.comb += self._starting.eq(known & ~described)
                with m.If(~self._starting):
                    m.d.sync += [
                        self._last.eq(operand),
                        self._count.eq(self._count + known),
                        fresh.eq(Mux(known, fresh + (fresh != MOST_COUNTED), 0)),
                        position.eq(position + (1 << 16) // length),
                        slot.eq(slot + 1),
                    ]
                    with m.If(slot == length - 1):
                        m.next = "CLEAR"
        return m

    def _uses(self, *wanted: Action | Source) -> bool:
        used = [part for each in self._schedule.instructions for part in (each.action, each.source)]
        return any(each in used for each in wanted)

    def _fetch(self, m: Module) -> tuple[Value, Any, Value]:
        """Whether the program runs; and a cycle later, its instruction and the candidate's age."""
        schedule, candidates = self._schedule, self._schedule.pruned.candidates
        at = Signal(range(len(schedule.instructions)))
        candidate = Signal(range(max(len(candidates), 2)))
        running = at != 0
        with m.If(self._advancing):
            m.d.sync += at.eq(Mux(at == len(schedule.instructions) - 1, 0, at + running))
            for first, last in schedule.loops:
                with m.If((at == last) & (candidate == len(candidates) - 1)):
                    m.d.sync += candidate.eq(0)
                with m.Elif(at == last):
                    m.d.sync += [candidate.eq(candidate + 1), at.eq(first)]
        with m.If(self._starting):
            m.d.sync += at.eq(1)

        names = [each.name for each in fields(Instruction)]
        rows = [{name: getattr(each, name) for name in names} for each in schedule.instructions]
        instruction = small_rom(m, "program", schedule.layout, rows, at, self._advancing)
        ages = [{"age": each.slots} for each in candidates]
        layout = data.StructLayout({"age": range(self._length)})
        return (
            running,
            instruction,
            small_rom(m, "ages", layout, ages, candidate, self._advancing).age,
        )

    def _held(self, m: Module, name: str, value: Any, *, reset: bool = False) -> Any:
        """`value`, in the pipeline's next stage."""
        held = Signal.like(value, name=name, reset_less=not reset)
        with m.If(self._advancing):
            m.d.sync += held.eq(value)
        return held

    def _read(
        self, m: Module, read: Any, instruction: Any, candidate_age: Value
    ) -> tuple[Any, Signal, Signal]:
        """Two stages later: the instruction's control, its operand, and whether that is known."""
        source, number = instruction.source, instruction.number
        age, otherwise = Signal(range(2 * self._length)), Signal(WORD)
        m.d.comb += age.eq(number + Mux(source == Source.CANDIDATE, candidate_age, 0))
        m.d.comb += otherwise.eq(self._last)
        others = {Source.FRESH: self._fresh << 4, Source.POSITION: self._position[8:]}
        for each, value in others.items():
            if self._uses(each):
                with m.If(source == each):
                    m.d.comb += otherwise.eq(value)
        for rank, match in enumerate(self._matcher.best if self._matcher else ()):
            has_rank = number[: (self._schedule.pruned.matches - 1).bit_length()] == rank
            with m.If(has_rank & (source == Source.MATCH)):
                m.d.comb += age.eq(match.age)
            if any(
                (n.source, n.number) == (Source.DISTANCE, rank) for n in self._schedule.instructions
            ):
                with m.If(has_rank & (source == Source.DISTANCE)):
                    m.d.comb += otherwise.eq(match.distance[2:])
        earlier, addressed = self._slot - age, source == Source.ADDRESS
        m.d.comb += [read.addr.eq(Mux(addressed, number, earlier)), read.en.eq(self._advancing)]
        in_window = source.as_value().matches(Source.AGE, Source.CANDIDATE, Source.MATCH)
        in_window = self._held(m, "in_window", in_window & (earlier >= 0))

        # No reset reaches the ROM's register, so its first word after one is ignored.
        control, fetched = Signal(_CONTROL), Signal()
        m.d.sync += fetched.eq(1)
        with m.If(fetched):
            m.d.comb += [control[name].eq(instruction[name]) for name in _CONTROL.members]
        counted = Cat(self._count[place:].any() for place in range(len(self._count)))
        too_soon = ~counted.bit_select(number[: len(counted).bit_length()], 1)
        with m.If((instruction.action == Action.HALVE) & too_soon):
            m.d.comb += control.action.eq(Action.NONE)

        known = self._held(m, "addressed", addressed) | in_window & is_symbol(read.data)
        operand = Mux(known, read.data, self._held(m, "otherwise", otherwise))
        control = self._held(m, "acting", self._held(m, "picking", control, reset=True), reset=True)
        return control, self._held(m, "operand", operand), self._held(m, "known", known)

    def _act(self, m: Module, control: Any, operand: Signal, known: Value) -> tuple[Signal, Value]:
        """Returns the accumulator, and whether to store it."""
        accumulator, done = no_reset("accumulator", WORD), Signal(_CONTROL)
        for port, sending in ((self.features, done.feature), (self.points, done.point)):
            m.d.comb += [port.payload.data.eq(accumulator), port.payload.last.eq(done.last)]
            m.d.comb += port.valid.eq(sending)
        blocked = done.feature & ~self.features.ready | done.point & ~self.points.ready
        action, phase, all_known = control.action, Signal(2), no_reset("all_known")
        slow = action.as_value().matches(*_LOGARITHMS)
        m.d.comb += self._advancing.eq(~blocked & (~slow | phase.all()))

        subtracts = action != Action.ADD
        wide = [Cat(each, each[-1]) for each in (accumulator, operand)]
        result = Signal(signed(WORD.width + 1))
        m.d.comb += result.eq(added(wide[0], flipped_if(wide[1], subtracts), subtracts))
        sign = accumulator[-1]
        size = register(m, added(flipped_if(accumulator, sign), sign, Value.cast(1))[:16], "size")
        logarithm = register(m, eighths_of_octaves(m, size), "logarithm")
        state = Mux(self._count[1:].any(), operand[AVERAGE_FRAC:][: FEATURE.bits], 0)
        values = {
            Action.LOAD: operand,
            Action.HALVE: accumulator >> 1,
            Action.SCALE: operand[: FEATURE.bits] << AVERAGE_FRAC,
            Action.UNSCALE: state,
            **{Action[op.name]: value for op, value in of_logarithm(logarithm, sign).items()},
        }
        with m.If(~blocked):
            m.d.sync += [done.eq(Mux(self._advancing, control, 0)), phase.eq(phase + slow)]
            adds = action.as_value().matches(Action.ADD, Action.SUBTRACT, Action.COMPARE)
            with m.If(adds | slow & (phase == 0)):
                m.d.sync += accumulator.eq(result)
            with m.If(Mux(result[-1], action == Action.MAX, action == Action.MIN)):
                m.d.sync += accumulator.eq(operand)
            for each, value in values.items():
                if self._uses(each):
                    with m.If((action == each) & (phase.all() if each in _LOGARITHMS else 1)):
                        m.d.sync += accumulator.eq(value)
        with m.If(action.as_value().matches(Action.CHECK, Action.LOAD)):
            m.d.sync += all_known.eq(known & (all_known | (action == Action.CHECK)))
        if matcher := self._matcher:
            m.d.comb += matcher.valid.eq(done.action == Action.COMPARE)
            m.d.comb += [matcher.difference.eq(accumulator), matcher.known.eq(all_known)]
        return accumulator, done.store & ~blocked
