"""Runs a predictor's specification on one slot of many frames at once, a frame to a column.

Values are held in 32-bit floats. All are integers below 2 ** 24, so every result is exact.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy import float32, int32
from numpy.typing import NDArray

from meterpress.base.kernels import bits_of, inlined, kernel
from meterpress.base.vectors import LANES
from meterpress.quant.exact.search import (
    FOUND_ROWS,
    GREATEST,
    KEYS,
    LEAST,
    NO_MATCH,
    NUMBER_BITS,
    search,
)
from meterpress.quant.exact.search import UNKNOWN as UNKNOWN
from meterpress.quant.exact.search import Columns as Columns
from meterpress.quant.exact.spec import (
    AVERAGE_FRAC,
    DAYS,
    MOST_COUNTED,
    SYMBOLS,
    Op,
    Spec,
    age_of,
)

Table = NDArray[np.int64]

_LOWEST, _HIGHEST, _MIDDLE = float32(-SYMBOLS), float32(SYMBOLS - 1), float32(128)
# The rows of `History.state`. The first three are the latest symbols, or `LAST` where unknown.
LAST, _SECOND, _THIRD, COUNT, FRESH, COARSENESS, REACH = range(7)
_STATE_ROWS = 7


class Program(NamedTuple):
    """A specification as arrays, with its ages worked out for windows of `period` slots.

    The features are its first values and the centres follow, so that neither need be gathered.
    """

    steps: Table
    """Rows of the operation, the value that it writes, and its two operands."""
    ages: Table
    terms: Columns
    """Of each candidate, as `search` takes them."""
    values: int
    features: int
    centres: int
    matches: int
    period: int
    depth: int

    @classmethod
    def of(cls, spec: Spec, period: int) -> Self:
        outputs = [*spec.features, *spec.centres]
        inner = [number for number in range(len(spec.program)) if number not in outputs]
        rows = [*outputs, *inner]
        steps = []
        for number, step in enumerate(spec.program):
            op, a, b = step
            a = age_of(a, b, period) if op == Op.BACK else rows.index(a) if step.operands else a
            steps.append((op, rows.index(number), a, rows.index(b) if step.operands[1:] else b))
        copies = [(row, rows.index(n)) for row, n in enumerate(outputs) if rows.index(n) != row]
        steps += [(Op.MIN, row, source, source) for row, source in copies]
        ages = np.array(
            [age_of(days, slots, period) for days, slots, _ in spec.candidates], np.int64
        )
        scales = np.array([each.factor << NUMBER_BITS for each in spec.candidates])
        terms = np.column_stack([scales, 2 * scales + np.arange(len(scales))]).astype(float32)
        sizes = len(rows), len(spec.features), len(spec.centres), spec.matches
        tables = np.array(steps, np.int64), ages, terms
        return cls(*tables, *sizes, period, spec.depth(period))


class History(NamedTuple):
    """Row `start + n` of `past` holds the symbols of slot n; the rows before it are context."""

    past: Columns
    start: int
    state: Columns
    found: Columns
    values: Columns
    averages: Columns


@kernel
def new_history(program: Program, frames: int, context: int, length: int) -> History:
    """Everything is unknown. Fill in any context, and then call `begin`.

    There may be a few more columns than frames.
    """
    frames += -frames % LANES
    return History(
        np.full((context + length, frames), UNKNOWN, float32),
        context,
        np.zeros((_STATE_ROWS, frames), float32),
        np.empty((FOUND_ROWS, frames), float32),
        np.empty((program.values, frames), float32),
        np.zeros((program.values, frames), float32),
    )


@kernel
def begin(history: History) -> None:
    for row in range(history.start):
        _take_in(history.past[row], history.state)


@kernel
def _take_in(symbols: Columns, state: Columns) -> None:
    last, fresh = state[LAST], state[FRESH]
    for n in range(len(symbols)):
        symbol, before, run = symbols[n], last[n], fresh[n]
        known = symbol < UNKNOWN
        last[n] = symbol if known else before
        fresh[n] = min(run + float32(1), float32(MOST_COUNTED)) if known else float32(0)


@kernel
def advance(program: Program, history: History, slot: int) -> None:
    """Move past `slot`, which was described, and whose symbols are now in `past`."""
    symbols, count = history.past[history.start + slot], history.state[COUNT]
    _take_in(symbols, history.state)
    for step in program.steps:
        if step[0] == Op.AVERAGE:
            average, given = history.averages[step[1]], history.values[step[2]]
            for n in range(len(symbols)):
                # The first readings weigh more, so that the average is right from the start.
                shift = min(int32((bits_of(count[n] + float32(1)) >> 23) - 127), int32(step[3]))
                change = int32(given[n] * float32(1 << AVERAGE_FRAC) - average[n]) >> (shift & 31)
                average[n] += float32(int32(change)) if symbols[n] < UNKNOWN else float32(0)
    for n in range(len(symbols)):
        count[n] += float32(symbols[n] < UNKNOWN)


@inlined
def _logarithm(size: Any) -> Any:
    """log2(size + 1) in eighths: the place of its top bit, and the three bits after that."""
    return float32(int32((bits_of(size + float32(1)) >> 20) - 8 * 127))


@inlined
def _clamped(value: Any) -> Any:
    return min(max(value, _LOWEST), _HIGHEST)


@kernel
def describe(program: Program, history: History, slot: int) -> None:
    """Fill `history.values` for `slot`."""
    now, values = history.start + slot, history.values
    _look_back(history, now - 2, history.state[_SECOND])
    _look_back(history, now - 3, history.state[_THIRD])
    search(
        history.past,
        now,
        program.ages,
        program.terms,
        history.state,
        program.matches,
        history.found,
    )
    for step in program.steps:
        op, out, a, b = step[0], values[step[1]], step[2], step[3]
        if op == Op.AVERAGE:
            average = history.averages[step[1]]
            for n in range(len(out)):
                out[n] = np.floor(average[n] * float32(0.5**AVERAGE_FRAC))
        elif op >= Op.MIN:
            _combine(op, values[a], values[b], out)
        elif op == Op.BACK:
            _look_back(history, now - a, out)
        elif op == Op.MATCH:
            _follow(program, history, now, history.found[KEYS + a], out)
        elif op == Op.DISTANCE:
            keys = history.found[KEYS + a]
            for n in range(len(out)):
                out[n] = np.floor(keys[n] * float32(0.5 ** (NUMBER_BITS + 2)))
        elif op == Op.DAYS:
            _count_days(history.past, now, program.period, out)
        elif op == Op.POSITION:
            out[:] = position_of(slot % program.period, program.period)
        elif op == Op.CONSTANT:
            out[:] = a
        else:
            _copy_state(op, history, out)


@inlined
def position_of(slot: int, period: int) -> int:
    return slot * ((1 << 16) // period) >> 8


@inlined
def _combine(op: int, a: Columns, b: Columns, out: Columns) -> None:
    if op == Op.MIN:
        for n in range(len(out)):
            out[n] = min(a[n], b[n])
    elif op == Op.MAX:
        for n in range(len(out)):
            out[n] = max(a[n], b[n])
    elif op == Op.ABOVE:
        for n in range(len(out)):
            size = _logarithm(abs(a[n] - b[n]))
            out[n] = _MIDDLE - size if a[n] < b[n] else _MIDDLE + size
    elif op == Op.APART:
        for n in range(len(out)):
            out[n] = float32(2) * _logarithm(abs(a[n] - b[n]))
    elif op == Op.DIFFERS:
        for n in range(len(out)):
            out[n] = float32(0) if a[n] == b[n] else float32(255)
    elif op == Op.PLUS:
        for n in range(len(out)):
            out[n] = _clamped(a[n] + b[n])
    elif op == Op.MINUS:
        for n in range(len(out)):
            out[n] = _clamped(a[n] - b[n])
    else:
        for n in range(len(out)):
            out[n] = np.floor((a[n] + b[n]) * float32(0.5))


@inlined
def _copy_state(op: int, history: History, out: Columns) -> None:
    source, scale = history.state[LAST], float32(1)
    if op == Op.LEAST:
        source = history.found[LEAST]
    elif op == Op.GREATEST:
        source = history.found[GREATEST]
    elif op != Op.LAST:
        source, scale = history.state[FRESH + op - Op.FRESH.value], float32(16)
    for n in range(len(out)):
        out[n] = source[n] * scale


@inlined
def _look_back(history: History, row: int, out: Columns) -> None:
    last = history.state[LAST]
    symbols = history.past[row] if row >= 0 else last
    for n in range(len(out)):
        symbol, otherwise = symbols[n], last[n]
        out[n] = symbol if symbol < UNKNOWN else otherwise


@inlined
def _count_days(past: Columns, now: int, period: int, out: Columns) -> None:
    out[:] = 0
    for day in range(1, min(now // period, DAYS) + 1):
        symbols = past[now - day * period]
        for n in range(len(out)):
            out[n] += float32(32) if symbols[n] < UNKNOWN else float32(0)


@inlined
def _follow(program: Program, history: History, now: int, keys: Columns, out: Columns) -> None:
    """The symbol of the candidate that each key names."""
    for n in range(len(out)):
        if keys[n] < NO_MATCH:
            age = program.ages[np.uint8(int32(keys[n]))]
            out[n] = history.past[np.uint64(now - age), n]
        else:
            out[n] = history.state[LAST, n]
