"""The reference encoder of exact and bounded frames."""

from typing import Any, NamedTuple

import numpy as np

from meterpress.base.arrays import Bytes, Longs, Mask
from meterpress.base.kernels import bit_length, inlined, kernel, wide
from meterpress.codec.exact.energy import WINDOW, Window, move_of, plan_windows
from meterpress.codec.exact.header import (
    HEADER,
    NUMBER_ORDER,
    PACKED,
    PREDICTED,
    Header,
    packed_size,
    put_packed,
    put_predicted,
)
from meterpress.codec.exact.lattice import (
    Counts,
    is_escape,
    plan_packed,
    plan_predicted,
    point_of,
    quotient_of,
    symbol_of,
)
from meterpress.codec.exact.prediction import (
    Context,
    blocks_of,
    counts_below,
    new_mixtures,
    predict,
    start_history,
)
from meterpress.codec.exact.range_coder import (
    CODER,
    Coder,
    finish,
    put,
    put_bits,
    put_flag,
    put_number,
    start_writing,
)
from meterpress.codec.frames import Frames
from meterpress.quant.exact.history import UNKNOWN, History, Program, advance
from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.model import TAG_BITS


class Runs(NamedTuple):
    """Readings in windows, a row to each. Frame i has `lengths[i]` slots, from row `firsts[i]`."""

    counts: Counts
    missing: Mask
    firsts: Longs
    lengths: Longs

    @classmethod
    def of_rows(cls, counts: Counts, missing: Mask) -> Runs:
        return cls(counts, missing, np.arange(len(counts)), np.full(len(counts), counts.shape[1]))

    def of(self, frames: Any) -> Runs:
        return Runs(self.counts, self.missing, self.firsts[frames], self.lengths[frames])


class Asked(NamedTuple):
    """For each frame: its bound in counts, and whether its windows' totals must be exact."""

    bounds: Longs
    totals: Mask
    context: Context

    def of(self, frames: Any) -> Asked:
        return Asked(self.bounds[frames], self.totals[frames], self.context.of(frames))


def largest_frame(length: Any) -> Any:
    return 8 + 4 * length + -(-length // 8)


def encode_exact(predictor: Predictor, tag: int, runs: Runs, asked: Asked, lost: Longs) -> Frames:
    """Bit packing, which is exact, wins if it is no larger.

    `lost` has an entry for each window, which gets its true total less its decoded one.
    """
    program = Program.of(predictor.spec, runs.counts.shape[1])
    layers, starts = predictor.layers, np.zeros(len(runs.lengths) + 1, np.int64)
    np.cumsum(largest_frame(runs.lengths), out=starts[1:])
    data, coders = np.empty(starts[-1], np.uint8), np.empty(len(runs.lengths), CODER)
    for block in blocks_of(runs.lengths):
        own, places = coders[block], (starts[block], starts[block + 1])
        given = runs.of(block), asked.of(block), predictor.bound, tag
        _encode(program, layers, *given, own, data, *places, lost)
        coders[block] = own
    sizes = coders["at"] - starts[:-1]
    return Frames.from_sizes(_joined(data, starts, sizes), sizes)


@kernel
def _joined(data: Bytes, starts: Longs, sizes: Longs) -> Bytes:
    joined, at = np.empty(sizes.sum(), np.uint8), 0
    for frame, size in enumerate(sizes):
        into, source = joined[at : at + size], data[starts[frame] : starts[frame] + size]
        for byte in range(size):
            into[byte] = source[byte]
        at += size
    return joined


@inlined
def _slots(windows: Any, runs: Runs, frame: int) -> Any:
    first = runs.firsts[frame] * runs.counts.shape[1]
    return windows[first : first + runs.lengths[frame]]


@kernel
def _encode(
    program: Program, layers: Any, runs: Runs, asked: Asked, usual_bound: int, tag: int,
    coders: Coder, data: Bytes, starts: Longs, ends: Longs, lost: Longs,
) -> None:  # fmt: skip
    """One block of frames. The predictor runs over all of them, and then each is coded."""
    frames, period = len(coders), program.period
    counts, missing = runs.counts.ravel(), runs.missing.ravel()
    headers: Header = np.zeros(frames, HEADER)
    packings = np.zeros(frames, HEADER)
    multiples = np.empty((frames, runs.lengths.max()), np.int32)
    spans = -(-runs.lengths // period)
    windows: Window = np.zeros((frames, spans.max()), WINDOW)
    for frame, header in enumerate(headers):
        header.bound, header.context = asked.bounds[frame], not asked.context.missing[frame].all()
        own = _slots(counts, runs, frame), _slots(missing, runs, frame)
        its_multiples = multiples[frame, : len(own[0])]
        plan_predicted(*own, period, header, its_multiples)
        if header.reach:
            plan_windows(
                header, its_multiples, period, asked.totals[frame], windows[frame, : spans[frame]]
            )

    past = start_history(program, headers, asked.context)
    for frame, header in enumerate(headers):
        _enter(
            past,
            frame,
            header,
            windows[frame],
            period,
            multiples[frame],
            _slots(missing, runs, frame),
        )
    ranges = ranges_of(program, layers, past, headers)

    for frame, header in enumerate(headers):
        coder, packing = coders[frame], packings[frame]
        own = _slots(counts, runs, frame), _slots(missing, runs, frame)
        flat = plan_packed(*own, period, packing)
        first = runs.firsts[frame]
        losses = lost[first : first + spans[frame]]
        if not flat:
            _open(coder, data, starts[frame], ends[frame], PREDICTED << TAG_BITS | tag)
            put_predicted(coder, data, header, own[1], period, usual_bound)
            given = multiples[frame, : header.length], own[1], ranges[frame]
            _put_readings(coder, data, header, *given, period, windows[frame], losses)
            finish(coder, data)
        # A flat frame is always packed, so that it comes back exactly.
        if flat or packed_size(packing, period) <= coder.at - starts[frame]:
            _open(coder, data, starts[frame], ends[frame], PACKED << TAG_BITS | tag)
            _put_plainly(coder, data, packing, *own, period)
            losses[:] = 0


@kernel
def _open(coder: Coder, data: Bytes, start: int, end: int, first_byte: int) -> None:
    data[start] = first_byte
    start_writing(coder, start + 1, end)


@kernel
def _enter(
    past: History, frame: int, header: Header, windows: Window, period: int, multiples: Counts,
    missing: Mask,
) -> None:  # fmt: skip
    symbols = past.past[past.start :]
    for first in range(0, len(missing), period):
        header.lowering = windows[first // period].lowering
        for slot in range(first, min(first + period, len(missing))):
            if not missing[slot]:
                quotient = quotient_of(header, wide(multiples[slot]))
                symbols[slot, frame] = symbol_of(header, quotient)
    header.lowering = windows[0].lowering


@kernel
def ranges_of(program: Program, layers: Any, past: History, headers: Header) -> Any:
    """By frame and slot: the counts below its symbol, its own, and the total."""
    frames, slots = past.past.shape[1], len(past.past) - past.start
    mixtures, ranges = (
        new_mixtures(program, layers, past, headers),
        np.empty((frames, slots, 3), np.int32),
    )
    tried, (below, above) = np.empty(frames, np.float32), np.empty((2, frames), np.int32)
    totals = mixtures.total
    for slot in range(slots):
        predict(program, layers, past, slot, mixtures)
        symbols = past.past[past.start + slot]
        for n in range(frames):
            tried[n] = symbols[n] if symbols[n] < UNKNOWN else np.float32(0)
        counts_below(mixtures, tried, below)
        for n in range(frames):
            tried[n] += np.float32(1)
        counts_below(mixtures, tried, above)
        for n in range(frames):
            ranges[n, slot, 0], ranges[n, slot, 1] = below[n], above[n] - below[n]
            ranges[n, slot, 2] = totals[n]
        advance(program, past, slot)
    return ranges


@kernel
def _put_readings(
    coder: Coder, data: Bytes, header: Header, multiples: Counts, missing: Mask, ranges: Counts,
    period: int, windows: Window, losses: Longs,
) -> None:  # fmt: skip
    plain = not (header.width or header.escapes)
    for number in range(len(losses)):
        window = windows[number]
        if header.reach:
            _put_window(coder, data, header, window, number == 0)
        left = window.left if window.settles else 0
        losses[number] = (window.left - left) * header.divisor
        for slot in range(number * period, min((number + 1) * period, len(multiples))):
            if not missing[slot]:
                put(
                    coder, data, wide(ranges[slot, 0]), wide(ranges[slot, 1]), wide(ranges[slot, 2])
                )
                if left or not plain:
                    left = put_rest(coder, data, header, wide(multiples[slot]), left)


@kernel
def _put_window(coder: Coder, data: Bytes, header: Header, window: Window, first: bool) -> None:
    changes = window.lowering != header.lowering
    put_flag(coder, data, changes or window.settles > 0)
    if not first and (changes or window.settles):
        put_bits(coder, data, wide(changes), 1)
        if changes:
            header.lowering = window.lowering
            put_bits(coder, data, window.lowering, bit_length(2 * header.reach))
            put_bits(coder, data, window.settles, 1)
    if window.settles:
        put_bits(coder, data, wide(window.left < 0), 1)
        put_number(coder, data, abs(window.left), bit_length(header.reach))


@kernel
def put_rest(coder: Coder, data: Bytes, header: Header, multiple: int, left: int) -> int:
    """What follows a reading's symbol. Returns what is then `left` to settle."""
    quotient = quotient_of(header, multiple)
    symbol = symbol_of(header, quotient)
    if is_escape(header, symbol):
        put_number(coder, data, abs((quotient >> header.width) - symbol), NUMBER_ORDER)
    if header.width and not symbol:
        put_flag(coder, data, quotient != 0)
    if quotient:
        put_bits(coder, data, quotient, header.width)
    if not left:
        return 0
    point = point_of(header, quotient)
    moves = multiple != point and (multiple < point) == (left < 0)
    if point:
        put_bits(coder, data, wide(moves), 1)
    else:
        put_flag(coder, data, moves)
    return left - move_of(header, point, left) if moves else left


@kernel
def _put_plainly(
    coder: Coder, data: Bytes, header: Header, counts: Counts, missing: Mask, period: int
) -> None:
    put_packed(coder, data, header, missing, period)
    for slot in range(len(counts)):
        if not missing[slot]:
            put_bits(coder, data, counts[slot] - header.base, header.width)
    finish(coder, data)
