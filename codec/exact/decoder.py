"""The decoder of exact and bounded frames. Its time is bounded, whatever a frame contains."""

from typing import Any

import numpy as np

from meterpress.base.arrays import Bytes, Longs, Mask
from meterpress.base.kernels import bit_length, inlined, kernel, wide
from meterpress.codec.exact.energy import move_of
from meterpress.codec.exact.header import (
    HEADER,
    NUMBER_ORDER,
    SIGNED,
    Header,
    step_of,
    take_gaps,
    take_opening,
)
from meterpress.codec.exact.lattice import is_escape, point_of
from meterpress.codec.exact.prediction import (
    Context,
    Mixtures,
    blocks_of,
    counts_below,
    new_mixtures,
    predict,
    start_history,
)
from meterpress.codec.exact.range_coder import (
    CODER,
    Coder,
    fail,
    is_finished,
    peek,
    start_reading,
    take,
    take_bits,
    take_flag,
    take_number,
)
from meterpress.codec.frames import Decoded, Fault, Frames
from meterpress.quant.exact.history import Columns, Program, advance
from meterpress.quant.exact.mixture import Sums
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.exact.spec import SYMBOLS
from meterpress.quant.model import TAG_BITS

_DAMAGED = Fault.DAMAGED.value


def read_headers(predictor: Predictor, frames: Frames, period: int) -> tuple[Header, Coder, Mask]:
    """Each frame's header, its coder after that, and whether it has gaps. None may be empty."""
    return _open(frames.data, frames.offsets, period, predictor.bound)


def decode_exact(
    predictor: Predictor, frames: Frames, period: int, spans: Longs, context: Context
) -> Decoded:
    """Frame i must cover `spans[i]` windows, of which the last may be short."""
    decoded, firsts = Decoded.empty(int(spans.sum()), period), np.cumsum(spans) - spans
    headers, coders, gaps = read_headers(predictor, frames, period)
    lacks_context = (headers["context"] > 0) & context.missing.all(axis=1)
    faults = np.select(
        [coders["end"] < 0, -(-headers["length"] // period) != spans, lacks_context],
        [Fault.DAMAGED, Fault.LENGTH, Fault.CONTEXT],
    )
    counts, missing = decoded.counts.ravel(), decoded.missing.ravel()
    missing[:] = True
    _take_plain(coders, frames.data, headers, gaps, faults, firsts * period, counts, missing)
    program, layers = Program.of(predictor.spec, period), predictor.layers
    predicted = np.flatnonzero((headers["form"] == 0) & (faults == 0))
    decoded.has_total[:] = True
    for block in (predicted[each] for each in blocks_of(headers["length"][predicted])):
        own, into = coders[block], (counts, missing, decoded.has_total)
        given = own, frames.data, headers[block], context.of(block), firsts[block]
        _take_predicted(program, layers, *given, *into)
        coders[block] = own
    _close(coders, frames.data, faults)
    decoded.faults[:] = faults.repeat(spans)
    decoded.bounds[:] = (headers["divisor"] * headers["reach"]).repeat(spans)
    decoded.totals[:] = decoded.counts.sum(axis=1)
    return decoded


@kernel
def _open(data: Bytes, ends: Longs, period: int, usual_bound: int) -> tuple[Header, Coder, Mask]:
    frames = len(ends) - 1
    headers: Header = np.zeros(frames, HEADER)
    coders, gaps = np.empty(frames, CODER), np.empty(frames, np.bool_)
    for frame, header in enumerate(headers):
        start_reading(coders[frame], data, ends[frame] + 1, ends[frame + 1])
        header.bound = usual_bound
        kind = wide(data[ends[frame]] >> TAG_BITS)
        gaps[frame] = take_opening(coders[frame], data, kind, header, period)
    return headers, coders, gaps


@kernel
def _take_plain(
    coders: Coder, data: Bytes, headers: Header, gaps: Mask, faults: Longs, starts: Longs,
    counts: Longs, missing: Mask,
) -> None:  # fmt: skip
    """Reads every frame's gaps, and the readings of those that are packed."""
    for frame, header in enumerate(headers):
        if faults[frame]:
            continue
        coder, slots = coders[frame], slice(starts[frame], starts[frame] + header.length)
        take_gaps(coder, data, header, gaps[frame], missing[slots])
        for slot in range(slots.start, slots.stop if header.form else 0):
            if not missing[slot]:
                value = take_bits(coder, data, header.width)
                sign = value >> header.width - 1 if header.form == SIGNED else 0
                counts[slot] = header.base + value - (sign << header.width)
                if counts[slot] >= 1 << 31:
                    fail(coder)


@kernel
def _close(coders: Coder, data: Bytes, faults: Longs) -> None:
    for frame, coder in enumerate(coders):
        if not faults[frame] and not is_finished(coder, data):
            faults[frame] = _DAMAGED


@kernel
def _take_predicted(
    program: Program, layers: Any, coders: Coder, data: Bytes, headers: Header, context: Context,
    firsts: Longs, counts: Longs, missing: Mask, has_total: Mask,
) -> None:  # fmt: skip
    frames, period = len(headers), program.period
    past = start_history(program, headers, context)
    mixtures = new_mixtures(program, layers, past, headers)
    units, lefts = np.zeros((2, frames), np.int64)
    columns = len(mixtures.total)
    found, sums = np.zeros((2, columns), np.float32), np.zeros((4, columns), np.int32)
    symbols, goals, below, above = found[0], sums[0], sums[1], sums[2]
    totals, taken = mixtures.total, past.past[past.start :]
    for slot in range(headers.length.max()):
        predict(program, layers, past, slot, mixtures)
        if slot % period == 0:
            for n, header in enumerate(headers):
                if slot < header.length and header.reach:
                    settles, lefts[n] = _open_window(coders[n], data, header, lefts[n], slot == 0)
                    has_total[firsts[n] + slot // period] = settles
        for n in range(frames):
            goals[n], units[n] = 0, 0
            if slot < headers[n].length and not missing[firsts[n] * period + slot]:
                goals[n], units[n] = peek(coders[n], wide(totals[n]))
        find_symbols(mixtures, found, sums)
        for n in range(frames):
            if units[n]:
                header = headers[n]
                take(coders[n], data, wide(below[n]), wide(above[n] - below[n]), units[n])
                taken[slot, n] = symbols[n]
                point = wide(symbols[n])
                if header.reach or header.width or header.escapes:
                    point, lefts[n] = take_rest(coders[n], data, header, point, lefts[n])
                counts[firsts[n] * period + slot] = point * header.divisor
                if abs(point) > 1 << 32 or abs(point * header.divisor) > (1 << 31) + header.bound:
                    fail(coders[n])
        advance(program, past, slot)
    for n in range(frames):
        if lefts[n]:
            fail(coders[n])


@kernel
def _open_window(
    coder: Coder, data: Bytes, header: Header, left: int, first: bool
) -> tuple[bool, int]:
    """Whether it settles its errors, and how much they come to."""
    if left:
        fail(coder)
    if not take_flag(coder, data):
        return False, 0
    if not first and take_bits(coder, data, 1):
        header.lowering = take_bits(coder, data, bit_length(2 * header.reach))
        if header.lowering > 2 * header.reach:
            fail(coder)
        if not take_bits(coder, data, 1):
            return False, 0
    negative = take_bits(coder, data, 1)
    size = take_number(coder, data, bit_length(header.reach))
    return True, -size if negative else size


@kernel
def take_rest(coder: Coder, data: Bytes, header: Header, symbol: int, left: int) -> tuple[int, int]:
    """A symbol's reading over the divisor, and what is then `left` to settle."""
    quotient = symbol
    if is_escape(header, symbol):
        beyond = min(take_number(coder, data, NUMBER_ORDER), 1 << 32)
        quotient += -beyond if symbol < 0 else beyond
    if header.width and (symbol or take_flag(coder, data)):
        quotient = quotient << header.width | take_bits(coder, data, header.width)
    if abs(quotient) > (1 << 33) // step_of(header):
        fail(coder)
        return 0, left
    point = point_of(header, quotient)
    if left and (take_bits(coder, data, 1) > 0 if point else take_flag(coder, data)):
        move = move_of(header, point, left)
        return point + move, left - move
    return point, left


@kernel
def find_symbols(mixtures: Mixtures, found: Columns, sums: Sums) -> None:
    """Bisect for each symbol whose cumulative counts, `below` and `above`, enclose its goal."""
    symbols, trial = found[0], found[1]
    goals, below, above, counts = sums[0], sums[1], sums[2], sums[3]
    # Most blocks hold only small symbols. Trying a narrow range first saves several steps.
    step = 2
    for centre in mixtures.centres[0]:
        step = max(step, wide(centre))
    step = min(2 << bit_length(step), SYMBOLS)
    while True:
        trial[:] = step
        counts_below(mixtures, trial, above)
        if step == SYMBOLS or _all_above(above, goals):
            break
        step = min(4 * step, SYMBOLS)
    negative = False
    for n in range(len(goals)):
        symbols[n], below[n] = mixtures.lowest[n], 0
        negative |= symbols[n] < 0
    if negative:
        trial[:] = SYMBOLS
        counts_below(mixtures, trial, above)
        trial[:], step = 0, SYMBOLS
        counts_below(mixtures, trial, counts)
        _narrow(found, sums)
    while step > 1:
        step >>= 1
        for n in range(len(goals)):
            trial[n] = symbols[n] + np.float32(step)
        counts_below(mixtures, trial, counts)
        _narrow(found, sums)


@inlined
def _all_above(counts: Sums, goals: Sums) -> bool:
    short = 0
    for n in range(len(goals)):
        short += counts[n] <= goals[n]
    return short == 0


@kernel
def _narrow(found: Columns, sums: Sums) -> None:
    """One step of `find_symbols`. It loads all values first and never branches, to vectorise."""
    symbols, trial = found[0], found[1]
    goals, below, above, counts = sums[0], sums[1], sums[2], sums[3]
    for n in range(len(goals)):
        count, tried = counts[n], trial[n]
        symbol, lower, upper = symbols[n], below[n], above[n]
        passed = count <= goals[n]
        symbols[n] = tried if passed else symbol
        below[n] = count if passed else lower
        above[n] = upper if passed else count
