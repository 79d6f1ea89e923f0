"""Runs a predictor's specification on one slot of many frames at once, a frame to a column.

Values are held in 32-bit floats. All are integers below 2 ** 24, so every result is exact.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy import float32, int32
from numpy.typing import NDArray

from meterpress.base.kernels import bits_of, inlined, kernel, leaf
from meterpress.quant.exact.spec import (
    AVERAGE_FRAC,
    COMPARED,
    DAYS,
    MOST_COUNTED,
    SYMBOLS,
    TOO_FAR,
    Op,
    Spec,
    age_of,
)

Columns = NDArray[np.float32]
Table = NDArray[np.int64]

# A slot that is missing, or lies before the context. It is too far from any symbol to match it.
UNKNOWN = float32(1 << 20)
_LOWEST, _HIGHEST, _MIDDLE = float32(-SYMBOLS), float32(SYMBOLS - 1), float32(128)
# A candidate's key is its distance and then its number, so the least key is the best match.
_NUMBER_BITS = 8
_NO_MATCH = float32(TOO_FAR << _NUMBER_BITS)
# The rows of `History.state`. The first three are the latest symbols, or `LAST` where unknown.
LAST, _SECOND, _THIRD, COUNT, FRESH, COARSENESS, REACH, _LEAST, _GREATEST, _SPILL = range(10)
_STATE_ROWS = 10


class Program(NamedTuple):
    """A specification as arrays, with its ages worked out for windows of `period` slots.

    The features are its first values and the centres follow, so that neither need be gathered.
    """

    steps: Table
    """Rows of the operation, the value that it writes, and its two operands."""
    candidates: Table
    """Rows of the age and the factor."""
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
        tried = [(age_of(days, slots, period), factor) for days, slots, factor in spec.candidates]
        sizes = len(rows), len(spec.features), len(spec.centres), spec.matches
        tables = np.array(steps, np.int64), np.array(tried, np.int64).reshape(-1, 2)
        return cls(*tables, *sizes, period, spec.depth(period))


class History(NamedTuple):
    """Row `start + n` of `past` holds the symbols of slot n; the rows before it are context."""

    past: Columns
    start: int
    state: Columns
    keys: Columns
    values: Columns
    averages: Columns


@kernel
def new_history(program: Program, frames: int, context: int, length: int) -> History:
    """Everything is unknown. Fill in any context, and then call `begin`."""
    return History(
        np.full((context + length, frames), UNKNOWN, float32),
        context,
        np.zeros((_STATE_ROWS, frames), float32),
        np.empty((max(program.matches + program.matches % 2, 2), frames), float32),
        np.empty((program.values, frames), float32),
        np.zeros((program.values, frames), float32),
    )


@leaf
def begin(history: History) -> None:
    for row in range(history.start):
        _take_in(history.past[row], history.state)


@leaf
def _take_in(symbols: Columns, state: Columns) -> None:
    last, fresh = state[LAST], state[FRESH]
    for n in range(len(symbols)):
        symbol, before, run = symbols[n], last[n], fresh[n]
        known = symbol < UNKNOWN
        last[n] = symbol if known else before
        fresh[n] = min(run + float32(1), float32(MOST_COUNTED)) if known else float32(0)


@leaf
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


@leaf
def describe(program: Program, history: History, slot: int) -> None:
    """Fill `history.values` for `slot`."""
    now, values = history.start + slot, history.values
    _look_back(history, now - 2, history.state[_SECOND])
    _look_back(history, now - 3, history.state[_THIRD])
    _search(program, history, now)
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
            _follow(program, history, now, history.keys[a], out)
        elif op == Op.DISTANCE:
            keys = history.keys[a]
            for n in range(len(out)):
                out[n] = np.floor(keys[n] * float32(0.5 ** (_NUMBER_BITS + 2)))
        elif op == Op.DAYS:
            _count_days(history.past, now, program.period, out)
        elif op == Op.POSITION:
            out[:] = position_of(slot % program.period, program.period)
        elif op == Op.CONSTANT:
            out[:] = a
        else:
            _copy_state(op, history.state, out)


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
def _copy_state(op: int, state: Columns, out: Columns) -> None:
    row, scale = LAST, float32(1)
    if op == Op.LEAST:
        row = _LEAST
    elif op == Op.GREATEST:
        row = _GREATEST
    elif op != Op.LAST:
        row, scale = FRESH + op - Op.FRESH.value, float32(16)
    source = state[row]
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


@leaf
def _search(program: Program, history: History, now: int) -> None:
    """The keys of the best candidates in order, and the extremes of all that are known."""
    past, state, keys = history.past, history.state, history.keys
    one, two, three = state[LAST], state[_SECOND], state[_THIRD]
    least, greatest, key = state[_LEAST], state[_GREATEST], state[_SPILL]
    for rank in range(len(keys)):
        keys[rank][:] = _NO_MATCH
    for n in range(len(one)):
        least[n], greatest[n] = one[n], one[n]
    for number in range(len(program.candidates)):
        at, factor = now - program.candidates[number, 0], float32(program.candidates[number, 1])
        if at < 0:
            continue
        symbols = past[at]
        for n in range(len(one)):
            symbol, low, high = symbols[n], least[n], greatest[n]
            least[n] = min(low, symbol)
            greatest[n] = max(high, symbol if symbol < UNKNOWN else _LOWEST)
        if at < COMPARED:
            continue
        first, second, third = past[at - 1], past[at - 2], past[at - 3]
        scale, own = factor * float32(1 << _NUMBER_BITS), float32(number)
        for n in range(len(one)):
            near = float32(4) * abs(first[n] - one[n]) + float32(2) * abs(second[n] - two[n])
            apart = near + abs(third[n] - three[n]) + float32(2)
            key[n] = apart * scale + own if symbols[n] < UNKNOWN else _NO_MATCH
        for rank in range(0, len(keys), 2):
            _insert(key, keys[rank], keys[rank + 1])


@inlined
def _insert(key: Columns, best: Columns, next_best: Columns) -> None:
    """Sorts three keys. The worst is left in `key`."""
    for n in range(len(key)):
        new, first, second = key[n], best[n], next_best[n]
        worse = max(new, first)
        best[n], next_best[n], key[n] = min(new, first), min(worse, second), max(worse, second)


@inlined
def _follow(program: Program, history: History, now: int, keys: Columns, out: Columns) -> None:
    """The symbol of the candidate that each key names."""
    for n in range(len(out)):
        if keys[n] < _NO_MATCH:
            age = program.candidates[np.uint8(int32(keys[n])), 0]
            out[n] = history.past[np.uint64(now - age), n]
        else:
            out[n] = history.state[LAST, n]
