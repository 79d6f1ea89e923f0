"""A predictor's specification as the C statements of `meterpress_predict`."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Self

from meterpress.hls.c.layers import array
from meterpress.quant.exact.spec import BYTE_OPS, COMPARED, DAYS, Candidate, Op, Spec, age_of

# `x` and `y` are earlier values. In the C, all values but bytes have SYMBOLS added.
_FORMULAS = {
    Op.CONSTANT: "SYMBOLS + {a}",
    Op.LAST: "past->last",
    Op.MATCH: "symbol_of(best[{a}])",
    Op.DISTANCE: "SYMBOLS + (distance_of(best[{a}]) >> 2)",
    Op.LEAST: "range.least",
    Op.GREATEST: "range.greatest",
    Op.FRESH: "16 * past->fresh",
    Op.COARSENESS: "16 * past->coarseness",
    Op.REACH: "16 * past->reach",
    Op.MIN: "smaller({x}, {y})",
    Op.MAX: "larger({x}, {y})",
    Op.PLUS: "clipped({x} + {y} - SYMBOLS)",
    Op.MINUS: "clipped({x} - {y} + SYMBOLS)",
    Op.MEAN: "({x} + {y}) >> 1",
    Op.APART: "apart(table, {x}, {y})",
    Op.ABOVE: "above(table, {x}, {y})",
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

    def runs(self, spec: Spec) -> list[range]:
        """The places of the candidates."""
        return _runs(self.place(slots, days) for days, slots, _ in spec.candidates)

    def place(self, slots: int, days: int = 0) -> int:
        return self.ages.index(age_of(days, slots, self.period))


def by_factor(spec: Spec) -> list[tuple[int, list[Candidate]]]:
    """The candidates in their order, in parts of one factor. There is always a part."""
    parts = groupby(spec.candidates, lambda each: each.factor)
    return [(factor, list(part)) for factor, part in parts] or [(1, [])]


def program_source(spec: Spec, row: Row, width: int) -> tuple[list[str], list[str]]:
    """Any tables, and the lines that fill `width` features and the centres."""
    needed = {*spec.features, *spec.centres}
    for number in reversed(range(len(spec.program))):
        if number in needed:
            needed.update(spec.program[number].operands)
    ops = {spec.program[number].op for number in needed}

    tables, lines = [], [f"ALIGNED uint16_t features[{width}];"]
    matching, ranging = ops & {Op.MATCH, Op.DISTANCE}, ops & {Op.LEAST, Op.GREATEST}
    if matching or ranging:
        listed = []
        for _, part in by_factor(spec):
            listed += [*(f"CANDIDATE({row.place(n.slots, n.days)})" for n in part), "0"]
        tables.append(array("static const candidate candidates", listed))
    if matching:
        tables.append(array("static const uint8_t factors", [n for n, _ in by_factor(spec)]))
        lines += ["match best[MATCHES];", "search(past, candidates, factors, best);"]
    if ranging:
        runs = [f"{{{run.start}, {len(run)}}}" for run in row.runs(spec)]
        tables.append(array("static const run runs", runs or ["{0, 0}"]))
        lines.append("const extremes range = extremes_of(past, runs, candidates);")
    lines.append("")
    for number in sorted(needed):
        lines.append(f"const int32_t v{number} = {_formula(spec, row, number)};")
        for index in _indices(spec.features, number):
            lines.append(f"features[{index}] = (uint16_t)v{number};")
        for index in _indices(spec.centres, number):
            lines.append(
                f"next->values[CENTRES_AT + {2 * index}] = CENTRE({_raised(spec, number)});"
            )
    lines += [f"features[{index}] = 0;" for index in range(len(spec.features), width)]
    return tables, lines


def _indices(numbers: tuple[int, ...], number: int) -> list[int]:
    return [index for index, each in enumerate(numbers) if each == number]


def _raised(spec: Spec, number: int) -> str:
    return f"(SYMBOLS + v{number})" if spec.program[number].op in BYTE_OPS else f"v{number}"


def _formula(spec: Spec, row: Row, number: int) -> str:
    op, a, b = spec.program[number]
    match op:
        case Op.BACK:
            return f"back(past, {row.place(b, a)})"
        case Op.POSITION:
            return f"(int32_t)slot * {(1 << 16) // row.period} >> 8"
        case Op.DAYS:
            unknown = (f"unknown(past, {row.place(0, day)})" for day in range(1, DAYS + 1))
            return f"32 * ({DAYS} - {' - '.join(unknown)})"
        case Op.AVERAGE:
            index = sum(step.op == Op.AVERAGE for step in spec.program[:number])
            return f"average(past, {index}, v{a}, {b})"
    operands = (_raised(spec, each) for each in spec.program[number].operands)
    return _FORMULAS[op].format(a=a, **dict(zip("xy", operands, strict=False)))
