"""A predictor's specification as the C statements of `meterpress_predict`."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from meterpress.hls.c.layers import array
from meterpress.quant.exact.spec import COMPARED, DAYS, Op, Spec, age_of

# The operations whose operands need no working out. `x` and `y` are earlier values.
_FORMULAS = {
    Op.CONSTANT: "{a}",
    Op.LAST: "past->last",
    Op.MATCH: "match(&best, {a})",
    Op.DISTANCE: "distance(&best, {a})",
    Op.LEAST: "least_of(range)",
    Op.GREATEST: "greatest_of(range)",
    Op.FRESH: "16 * past->fresh",
    Op.COARSENESS: "16 * past->coarseness",
    Op.REACH: "16 * past->reach",
    Op.MIN: "smaller({x}, {y})",
    Op.MAX: "larger({x}, {y})",
    Op.PLUS: "clipped({x} + {y})",
    Op.MINUS: "clipped({x} - {y})",
    Op.MEAN: "({x} + {y}) >> 1",
    Op.APART: "apart({x}, {y})",
    Op.ABOVE: "above({x}, {y})",
    Op.DIFFERS: "differs({x}, {y})",
}


def _runs(ages: Iterable[int]) -> list[range]:
    groups = groupby(enumerate(sorted(set(ages))), lambda pair: pair[1] - pair[0])
    runs = [[age for _, age in group] for _, group in groups]
    return [range(run[0], run[-1] + 1) for run in runs]


@dataclass(frozen=True)
class Row:
    """The ages of the symbols that a predictor reads, in the order of their places."""

    ages: list[int]
    period: int

    @classmethod
    def of(cls, spec: Spec, period: int) -> Self:
        ages = set(range(1, COMPARED + 1))
        for days, slots, _ in spec.candidates:
            first = age_of(days, slots, period)
            ages.update(range(first, first + COMPARED + 1))
        for op, a, b in spec.program:
            if op == Op.BACK:
                ages.add(age_of(a, b, period))
            elif op == Op.DAYS:
                ages.update(day * period for day in range(1, DAYS + 1))
        return cls(sorted(ages), period)

    @property
    def stretches(self) -> list[range]:
        return _runs(self.ages)

    def place(self, slots: int, days: int = 0) -> int:
        return self.ages.index(age_of(days, slots, self.period))


def program_source(spec: Spec, row: Row, width: int) -> tuple[list[str], list[str]]:
    """Any tables, and the lines that fill `width` features and the centres."""
    needed = {*spec.features, *spec.centres}
    for number in reversed(range(len(spec.program))):
        if number in needed:
            needed.update(spec.program[number].operands)
    ops = {spec.program[number].op for number in needed}
    places = [row.place(slots, days) for days, slots, _ in spec.candidates]

    tables, lines = [], [f"ALIGNED int16_t features[{width}];"]
    if ops & {Op.MATCH, Op.DISTANCE}:
        tried = zip([*places, 0], [*(each.factor for each in spec.candidates), 0], strict=True)
        tables.append(array("static const candidate candidates", [f"CANDIDATE{n}" for n in tried]))
        lines += ["matches best;", "search(past, candidates, &best);"]
    if ops & {Op.LEAST, Op.GREATEST}:
        lines += ["extremes range;", "start_extremes(&range, (uint32_t)(past->last + SYMBOLS));"]
        lines += [f"widen(&range, past->row + {run.start}, {len(run)});" for run in _runs(places)]
    lines.append("")
    for number in sorted(needed):
        lines.append(f"const int32_t v{number} = {_formula(spec, row, number)};")
        for name, numbers in (("features", spec.features), ("next->centres", spec.centres)):
            own = (index for index, each in enumerate(numbers) if each == number)
            lines += [f"{name}[{index}] = (int16_t)v{number};" for index in own]
    lines += [f"features[{index}] = 0;" for index in range(len(spec.features), width)]
    return tables, lines


def _formula(spec: Spec, row: Row, number: int) -> str:
    op, a, b = spec.program[number]
    match op:
        case Op.BACK:
            return f"back(past, {row.place(b, a)})"
        case Op.POSITION:
            return f"(int32_t)slot * {(1 << 16) // row.period} >> 8"
        case Op.DAYS:
            known = (f"is_known(past, {row.place(0, day)})" for day in range(1, DAYS + 1))
            return f"32 * ({' + '.join(known)})"
        case Op.AVERAGE:
            index = sum(step.op == Op.AVERAGE for step in spec.program[:number])
            return f"average(past, {index}, v{a}, {b})"
    return _FORMULAS[op].format(a=a, x=f"v{a}", y=f"v{b}")
