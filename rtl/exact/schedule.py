"""Compiles a predictor's specification for `Features`, an ALU with one accumulator.

Its memory holds the window's symbols, their trailer, the values that the program stores, and then
the constants. The nth instruction that stores writes the nth of those values.
"""

from dataclasses import dataclass
from typing import Any

from amaranth.lib import data

from meterpress.quant.exact.spec import COMPARED, SYMBOLS, Op, Spec, Step
from meterpress.rtl.exact.ports import TRAILER, Enum
from meterpress.rtl.exact.pruning import Pruned

# Instructions from one that stores a value, or ends the search, to the first that can read it.
_STORE_DELAY, _SEARCH_DELAY = 4, 8


class Action(Enum, shape=4):
    """What an instruction does with the accumulator and its operand."""

    NONE = 0
    LOAD = 1
    ADD = 2
    SUBTRACT = 3
    MIN = 4
    MAX = 5
    HALVE = 6
    """Only from the (2 ** `number`)th present reading on."""
    CHECK = 7
    """Starts a candidate, which is no match unless this and each later `LOAD` is known."""
    COMPARE = 8
    """Subtracts, and gives the difference to the matcher."""
    SCALE = 9
    """Loads a byte, as the state of an average."""
    UNSCALE = 10
    """Loads the state of an average, as a byte."""
    APART = 12
    ABOVE = 13
    DIFFERS = 14


class Source(Enum, shape=3):
    """The operand, and what its `number` means. An unknown symbol reads as `last`."""

    AGE = 0
    CANDIDATE = 1
    """That many slots before the loop's candidate."""
    MATCH = 2
    ADDRESS = 3
    LAST = 4
    DISTANCE = 5
    FRESH = 6
    POSITION = 7


@dataclass(eq=False)
class Instruction:
    """After its action, the accumulator may be stored, and sent as a feature or a point.

    Until the addresses are known, `number` may be the instruction that stores the operand, or
    the step of a constant.
    """

    action: Action = Action.NONE
    source: Source = Source.AGE
    number: Any = 0
    store: bool = False
    feature: bool = False
    point: bool = False
    last: bool = False


Operand = tuple[Source, Any]
_SOURCES = {
    Op.LAST: Source.LAST,
    Op.MATCH: Source.MATCH,
    Op.DISTANCE: Source.DISTANCE,
    Op.FRESH: Source.FRESH,
    Op.POSITION: Source.POSITION,
}
_ACTIONS = {
    **dict.fromkeys((Op.MIN, Op.LEAST), Action.MIN),
    **dict.fromkeys((Op.MAX, Op.GREATEST), Action.MAX),
    **dict.fromkeys((Op.PLUS, Op.MEAN), Action.ADD),
    Op.MINUS: Action.SUBTRACT,
    Op.APART: Action.APART,
    Op.ABOVE: Action.ABOVE,
    Op.DIFFERS: Action.DIFFERS,
}


class Schedule:
    """The `instructions` that run for each present reading. The first does nothing.

    Each of `loops` has the first and the last of the instructions that run for every candidate.
    """

    def __init__(self, spec: Spec, length: int) -> None:
        self.pruned = pruned = Pruned(spec, length)
        self._length, self._written = length, [Instruction()]
        self._loops: list[tuple[Instruction, Instruction]] = []
        self._makers: dict[int, Instruction] = {}
        # The instruction that stores each average's state.
        self._states = {
            n: Instruction() for n, step in pruned.needed.items() if step.op == Op.AVERAGE
        }
        self._held: int | None = None

        if pruned.matches:
            self._search()
        waiting = list(pruned.features)
        for number, step in pruned.needed.items():
            if step.op in _ACTIONS or step.op == Op.AVERAGE:
                self._compute(number, step)
            while waiting and waiting[0] <= number:
                sender = self._sender(waiting.pop(0))
                sender.feature, sender.last = True, not waiting
        for number in self._states:
            self._update_average(number)
        self._add(Action.LOAD, (Source.ADDRESS, length)).point = True
        self._add(Action.LOAD, (Source.AGE, 0)).point = True
        self._held = None
        for number in pruned.centres:
            self._sender(number).point = True
        self._written[-1].last = True

        self.instructions = self._spaced()
        self.loops = [tuple(map(self.instructions.index, ends)) for ends in self._loops]
        self.memory = self._place()
        """The memory's first contents."""

    @property
    def layout(self) -> data.StructLayout:
        bits = max(each.number for each in self.instructions).bit_length()
        flags = dict.fromkeys(("store", "feature", "point", "last"), 1)
        return data.StructLayout({"action": Action, "source": Source, "number": bits, **flags})

    def _add(self, action: Action, operand: Operand = (Source.AGE, 0)) -> Instruction:
        self._written.append(Instruction(action, *operand))
        return self._written[-1]

    def _operand(self, number: int) -> Operand:
        op, a, b = step = self.pruned.program[number]
        if number in self._makers:
            self._makers[number].store = True
            return Source.ADDRESS, self._makers[number]
        match op:
            case Op.CONSTANT:
                return Source.ADDRESS, step
            case Op.BACK:
                return Source.AGE, b
            case Op.COARSENESS | Op.REACH:
                return Source.ADDRESS, self._length + (1 if op == Op.COARSENESS else 2)
            case Op.MATCH | Op.DISTANCE:
                return _SOURCES[op], a
        return _SOURCES[op], 0

    def _sender(self, number: int) -> Instruction:
        """An instruction that leaves that value in the accumulator, and sends nothing yet."""
        latest = self._written[-1]
        if self._held != number:
            latest = self._add(Action.LOAD, self._operand(number))
        elif latest.feature or latest.point:
            latest = self._add(Action.NONE)
        self._held = number
        return latest

    def _search(self) -> None:
        first = self._add(Action.CHECK, (Source.CANDIDATE, 0))
        for age in range(1, COMPARED + 1):
            self._add(Action.LOAD, (Source.CANDIDATE, age))
            self._add(Action.COMPARE, (Source.AGE, age))
        self._loops.append((first, self._written[-1]))

    def _compute(self, number: int, step: Step) -> None:
        op, a, b = step
        if op == Op.AVERAGE:
            self._add(Action.UNSCALE, (Source.ADDRESS, self._states[number]))
        elif op in (Op.LEAST, Op.GREATEST):
            self._add(Action.LOAD, (Source.LAST, 0))
            body = self._add(_ACTIONS[op], (Source.CANDIDATE, 0))
            self._loops.append((body, body))
            self._add(Action.NONE)
        else:
            if self._held != a:
                self._add(Action.LOAD, self._operand(a))
            self._add(_ACTIONS[op], self._operand(b))
        if op == Op.MEAN:
            self._add(Action.HALVE)
        if op in (Op.PLUS, Op.MINUS):
            self._add(Action.MIN, (Source.ADDRESS, Step(Op.CONSTANT, SYMBOLS - 1)))
            self._add(Action.MAX, (Source.ADDRESS, Step(Op.CONSTANT, -SYMBOLS)))
        self._makers[number], self._held = self._written[-1], number

    def _update_average(self, number: int) -> None:
        _, averaged, slowest = self.pruned.program[number]
        state = self._states[number]
        self._add(Action.SCALE, self._operand(averaged))
        self._add(Action.SUBTRACT, (Source.ADDRESS, state))
        for shift in range(1, min(slowest, self._length.bit_length() - 1) + 1):
            self._add(Action.HALVE, (Source.AGE, shift))
        state.action, state.source, state.number = Action.ADD, Source.ADDRESS, state
        state.store = True
        self._written.append(state)

    def _spaced(self) -> list[Instruction]:
        """The instructions, with idle ones wherever an operand would be read too soon."""
        spaced: list[Instruction] = []
        ready: dict[Instruction | Source, int] = {}
        for each in self._written:
            awaited = each.number if isinstance(each.number, Instruction) else each.source
            spaced += [Instruction() for _ in range(ready.get(awaited, 0) - len(spaced))]
            ready[each] = len(spaced) + _STORE_DELAY
            if each.action == Action.COMPARE:
                ready[Source.MATCH] = ready[Source.DISTANCE] = len(spaced) + _SEARCH_DELAY
            spaced.append(each)
        return spaced

    def _place(self) -> list[int]:
        stores = [each for each in self.instructions if each.store]
        addresses: dict[Any, int] = {
            each: self._length + TRAILER + order for order, each in enumerate(stores)
        }
        memory = [0] * (self._length + TRAILER + len(stores))
        for each in self.instructions:
            if isinstance(each.number, Step) and each.number not in addresses:
                addresses[each.number] = len(memory)
                memory.append(each.number.a)
            each.number = addresses.get(each.number, each.number)
        return memory
