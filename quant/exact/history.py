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
# `PHASE` is the place of a frame's first slot in its window.
LAST, _SECOND, _THIRD, COUNT, FRESH, COARSENESS, REACH, PHASE = range(8)
_STATE_ROWS = 8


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
    past, start, state, _, values, averages = history
    steps, now = program.steps, start + slot
    _take_in(past[now], state)
    for number in range(len(steps)):
        if steps[number, 0] == Op.AVERAGE:
            own, given, slowest = steps[number, 1], steps[number, 2], int32(steps[number, 3])
            for n in range(past.shape[1]):
                # The first readings weigh more, so that the average is right from the start.
                shift = min(int32((bits_of(state[COUNT, n] + float32(1)) >> 23) - 127), slowest)
                change = int32(values[given, n] * float32(1 << AVERAGE_FRAC) - averages[own, n])
                moved = float32(int32(change >> (shift & 31)))
                averages[own, n] += moved if past[now, n] < UNKNOWN else float32(0)
    for n in range(past.shape[1]):
        state[COUNT, n] += float32(past[now, n] < UNKNOWN)


@inlined
def _logarithm(size: Any) -> Any:
    """log2(size + 1) in eighths: the place of its top bit, and the three bits after that."""
    return float32(int32((bits_of(size + float32(1)) >> 20) - 8 * 127))


@inlined
def _clamped(value: Any) -> Any:
    return min(max(value, _LOWEST), _HIGHEST)


@kernel
def describe(program: Program, history: History, slot: int) -> None:
    """Fill `history.values` for `slot`.

    It indexes whole arrays, since counting the references to a view of each row would cost more
    than the arithmetic.
    """
    past, start, state, found, values, averages = history
    steps, ages, now, frames = program.steps, program.ages, start + slot, past.shape[1]
    _look_back(past, now - 2, state, state, _SECOND)
    _look_back(past, now - 3, state, state, _THIRD)
    search(past, now, ages, program.terms, state, program.matches, found)
    for number in range(len(steps)):
        op, out, a, b = steps[number, 0], steps[number, 1], steps[number, 2], steps[number, 3]
        if op == Op.AVERAGE:
            _scale(averages, out, 0.5**AVERAGE_FRAC, values, out)
        elif op >= Op.MIN:
            _combine(op, values, a, b, out)
        elif op == Op.BACK:
            _look_back(past, now - a, state, values, out)
        elif op == Op.MATCH:
            for n in range(frames):
                key, symbol = found[KEYS + a, n], state[LAST, n]
                if key < NO_MATCH:
                    symbol = past[np.uint64(now - ages[np.uint8(int32(key))]), n]
                values[out, n] = symbol
        elif op == Op.DISTANCE:
            _scale(found, KEYS + a, 0.5 ** (NUMBER_BITS + 2), values, out)
        elif op == Op.LEAST or op == Op.GREATEST:
            _scale(found, LEAST if op == Op.LEAST else GREATEST, 1.0, values, out)
        elif op >= Op.FRESH:
            _scale(state, FRESH + op - Op.FRESH.value, 16.0, values, out)
        elif op == Op.LAST:
            _scale(state, LAST, 1.0, values, out)
        elif op == Op.DAYS:
            _count_days(past, now, program.period, values, out)
        elif op == Op.POSITION:
            _place(state, slot, program.period, values, out)
        else:
            for n in range(frames):
                values[out, n] = a


@kernel
def _place(state: Columns, slot: int, period: int, values: Columns, out: int) -> None:
    step, length = float32((1 << 16) // period / 256), float32(period)
    for n in range(values.shape[1]):
        place = state[PHASE, n] + float32(slot % period)
        values[out, n] = np.floor((place if place < length else place - length) * step)


@kernel
def _combine(op: int, values: Columns, a: int, b: int, out: int) -> None:
    frames = range(values.shape[1])
    if op == Op.MIN:
        for n in frames:
            values[out, n] = min(values[a, n], values[b, n])
    elif op == Op.MAX:
        for n in frames:
            values[out, n] = max(values[a, n], values[b, n])
    elif op == Op.ABOVE:
        for n in frames:
            difference = values[a, n] - values[b, n]
            size = _logarithm(abs(difference))
            values[out, n] = _MIDDLE - size if difference < 0 else _MIDDLE + size
    elif op == Op.APART:
        for n in frames:
            values[out, n] = float32(2) * _logarithm(abs(values[a, n] - values[b, n]))
    elif op == Op.DIFFERS:
        for n in frames:
            values[out, n] = float32(0) if values[a, n] == values[b, n] else float32(255)
    elif op == Op.PLUS:
        for n in frames:
            values[out, n] = _clamped(values[a, n] + values[b, n])
    elif op == Op.MINUS:
        for n in frames:
            values[out, n] = _clamped(values[a, n] - values[b, n])
    else:
        for n in frames:
            values[out, n] = np.floor((values[a, n] + values[b, n]) * float32(0.5))


@kernel
def _scale(source: Columns, row: int, factor: float, values: Columns, out: int) -> None:
    for n in range(values.shape[1]):
        values[out, n] = np.floor(source[row, n] * float32(factor))


@kernel
def _look_back(past: Columns, row: int, state: Columns, values: Columns, out: int) -> None:
    limit, row = (UNKNOWN, row) if row >= 0 else (-UNKNOWN, 0)
    for n in range(values.shape[1]):
        symbol, last = past[row, n], state[LAST, n]
        values[out, n] = symbol if symbol < limit else last


@kernel
def _count_days(past: Columns, now: int, period: int, values: Columns, out: int) -> None:
    for n in range(values.shape[1]):
        values[out, n] = 0
    for day in range(1, min(now // period, DAYS) + 1):
        for n in range(values.shape[1]):
            values[out, n] += float32(32) if past[now - day * period, n] < UNKNOWN else float32(0)
