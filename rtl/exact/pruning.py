"""What is left of a predictor's specification for a window that is coded alone.

Without context, every age of a window's length or more is unknown. Steps that read only those give
`last` or a constant, and the steps after them often fold too.
"""

from meterpress.quant.exact.spec import COMPARED, TOO_FAR, Candidate, Op, Spec, Step, age_of

_LAST, _ZERO = Step(Op.LAST), Step(Op.CONSTANT)
_OF_EQUALS = {Op.MINUS: 0, Op.APART: 0, Op.DIFFERS: 0, Op.ABOVE: 128}


class Pruned:
    """Has the parts of a `Spec`, but any value may be a feature, and every age is in slots."""

    def __init__(self, spec: Spec, length: int) -> None:
        aged = [Candidate(0, age_of(d, s, length), factor) for d, s, factor in spec.candidates]
        self.candidates = [each for each in aged if each.slots < length]
        self.length, self._numbers = length, dict[Step, int]()
        self.program: list[Step] = []
        numbers: list[int] = []
        for step in spec.program:
            op, _, b = step
            if operands := [numbers[each] for each in step.operands]:
                step = Step(op, operands[0], b if op == Op.AVERAGE else operands[1])
            numbers.append(self._number(self._folded(step)))
        self.features = [numbers[each] for each in spec.features]
        self.centres = [numbers[each] for each in spec.centres]

        needed = {*self.features, *self.centres}
        for number in reversed(range(len(self.program))):
            if number in needed:
                needed.update(self.program[number].operands)
        self.needed = {number: self.program[number] for number in sorted(needed)}
        """The steps that a feature or a centre depends on, by their numbers."""
        ranks = [a for op, a, _ in self.needed.values() if op in (Op.MATCH, Op.DISTANCE)]
        self.matches = max(ranks, default=-1) + 1

    def _number(self, step: Step) -> int:
        if step not in self._numbers:
            self._numbers[step] = len(self.program)
            self.program.append(step)
        return self._numbers[step]

    def _folded(self, step: Step) -> Step:
        op, a, b = step
        possible_matches = sum(each.slots + COMPARED < self.length for each in self.candidates)
        match op:
            case Op.BACK:
                age = age_of(a, b, self.length)
                return Step(op, 0, age) if 1 < age < self.length else _LAST
            case Op.MATCH if a >= possible_matches:
                return _LAST
            case Op.DISTANCE if a >= possible_matches:
                return Step(Op.CONSTANT, TOO_FAR >> 2)
            case Op.LEAST | Op.GREATEST if not self.candidates:
                return _LAST
            case Op.DAYS:
                return _ZERO
            case Op.MIN | Op.MAX | Op.MEAN if a == b:
                return self.program[a]
            case Op.PLUS | Op.MINUS if self.program[b] == _ZERO:
                return self.program[a]
            case _ if op in _OF_EQUALS and a == b:
                return Step(Op.CONSTANT, _OF_EQUALS[op])
        return step
