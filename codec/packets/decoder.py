"""Decodes packets under one model. Its time is bounded, whatever they contain."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from meterpress.base.arrays import Bytes, Longs
from meterpress.base.kernels import inlined, kernel, wide
from meterpress.codec.exact.decoder import find_symbols, take_rest
from meterpress.codec.exact.energy import Counts
from meterpress.codec.exact.prediction import BLOCK, Context, new_mixtures, predict
from meterpress.codec.exact.range_coder import (
    CODER,
    Coder,
    fail,
    is_finished_before_zeros,
    peek,
    start_reading,
    take,
    take_flag,
)
from meterpress.codec.packets.blob import Profile
from meterpress.codec.packets.check import CHECK_BYTES, check_alone, digest_of, with_number
from meterpress.codec.packets.held import HELD, Held, Store, gather, run_ending_at
from meterpress.codec.packets.layout import (
    MOST_READINGS,
    MOST_RUNS,
    REGISTER_MASK,
    RUN,
    Run,
    end_of,
    is_predicted,
    take_header,
    take_place,
)
from meterpress.codec.packets.planning import history_before
from meterpress.quant.exact.history import Program, advance


class Refusal(IntEnum):
    """Why a packet was not decoded, from the least to the most that is known of it."""

    NONE = 0
    SIZE = 1
    """No packet is so short, or so long."""
    CHECK = 2
    """It is damaged, or of another model."""
    CONTEXT = 3
    """It says that it follows readings that are not among these packets. It may also be damaged."""
    TIME = 4
    """Its check holds only for a time that is too far from when it was received."""


_CHECK, _CONTEXT = Refusal.CHECK.value, Refusal.CONTEXT.value


class Packets(NamedTuple):
    """Packet i is `data[starts[i] : ends[i]]`. `received` is in seconds since 1970."""

    data: Bytes
    starts: Longs
    ends: Longs
    received: Longs
    meters: Longs


@inlined
def _stated_check(packets: Packets, row: int) -> int:
    return int(wide(packets.data[packets.ends[row] - 2]) << 8 | packets.data[packets.ends[row] - 1])


@kernel
def _check_alone(profile: Profile, packets: Packets, row: int, end: int) -> int:
    body = packets.data[packets.starts[row] : packets.ends[row] - CHECK_BYTES]
    return check_alone(profile.identity, body, end)


@kernel
def glance(profile: Profile, packets: Packets, rows: Longs, cycles: int) -> Longs:
    """Of each packet: its first run's start and length, and whether it passes without context.

    The time that is checked lies so many `cycles` after the one that the packet is placed at.
    """
    found = np.empty((3, len(rows)), np.int64)
    coder, runs = np.empty(1, CODER)[0], np.zeros(2, RUN)
    runs[0].channel = -1
    for number, row in enumerate(rows):
        start_reading(coder, packets.data, packets.starts[row], packets.ends[row] - CHECK_BYTES)
        take_place(coder, packets.data, profile, runs[1], runs[0], packets.received[row])
        crc = _check_alone(profile, packets, row, end_of(runs[1]) + (cycles << profile.time_bits))
        found[0, number], found[1, number] = runs[1].start, runs[1].length
        found[2, number] = crc == _stated_check(packets, row)
    return found


@kernel
def decode_rows(
    profile: Profile, program: Program, layers: Any, packets: Packets, rows: Longs, store: Store,
    rivals: int,
) -> list[tuple[Longs, Held, Counts]]:  # fmt: skip
    """For each block: its packets' refusals, and the runs and readings of those that have none.

    Where several runs end at a context's last slot, `rivals` says how many of them to pass over.
    """
    return [
        _decode_block(profile, program, layers, packets, rows[first : first + BLOCK], store, rivals)
        for first in range(0, len(rows), BLOCK)
    ]


@kernel
def _decode_block(
    profile: Profile, program: Program, layers: Any, packets: Packets, rows: Longs, store: Store,
    rivals: int,
) -> tuple[Longs, Held, Counts]:  # fmt: skip
    coders, refusals = np.empty(len(rows), CODER), np.zeros(len(rows), np.int64)
    for n, row in enumerate(rows):
        start_reading(coders[n], packets.data, packets.starts[row], packets.ends[row] - CHECK_BYTES)
    counts = np.empty((len(rows), MOST_READINGS), np.int32)
    used, totals, with_context = np.zeros((3, len(rows)), np.int64)

    # Each round reads one run of every packet that is still open. The first stands for none.
    rounds: list[Run] = [np.zeros(len(rows), RUN)]
    open_ones: Any = np.arange(len(rows))
    for run in rounds[0]:
        run.channel = -1
    while len(open_ones):
        runs, any_context = np.zeros(len(rows), RUN), False
        for n in open_ones:
            coder, run = coders[n], runs[n]
            take_header(coder, packets.data, profile, run, rounds[-1][n], packets.received[rows[n]])
            if used[n] + run.length > MOST_READINGS or len(rounds) > MOST_RUNS:
                fail(coder)
            any_context |= run.context > 0
            with_context[n] |= run.context
        shape = len(open_ones), profile.depth if any_context else 0
        context = Context(np.empty(shape, np.int64), np.ones(shape, np.bool_))
        predicted = np.empty(len(open_ones), np.int64)
        columns = 0
        for n in open_ones:
            run, meter = runs[n], packets.meters[rows[n]]
            if coders[n].end < 0:
                refusals[n] = _CONTEXT if with_context[n] else _CHECK
            elif run.context and not _find_context(store, meter, run, rivals, context, columns):
                refusals[n] = _CONTEXT
            elif is_predicted(run):
                predicted[columns], columns = n, columns + 1
            else:
                counts[n, used[n] : used[n] + run.length] = 0
        if columns:
            given = runs[predicted[:columns]], context, predicted[:columns]
            _take_readings(program, layers, coders, packets.data, *given, counts, used)
        still = 0
        for n in open_ones:
            used[n], totals[n] = used[n] + runs[n].length, totals[n] + 1
            if not refusals[n] and take_flag(coders[n], packets.data):
                open_ones[still], still = n, still + 1
        rounds.append(runs)
        open_ones = open_ones[:still]

    for n, row in enumerate(rows):
        if not refusals[n]:
            crc = _check(profile, packets, row, rounds[1 : totals[n] + 1], n)
            if crc != _stated_check(packets, row) or not is_finished_before_zeros(coders[n]):
                refusals[n] = _CONTEXT if with_context[n] else _CHECK
        if refusals[n]:
            used[n], totals[n] = 0, 0
    held, readings = _kept(packets, rows, rounds, totals, counts, used)
    return refusals, held, readings


@kernel
def _check(profile: Profile, packets: Packets, row: int, rounds: Any, n: int) -> int:
    """Of a packet whose runs are the nth of each round."""
    crc = _check_alone(profile, packets, row, end_of(rounds[0][n]))
    for runs in rounds:
        if runs[n].context:
            crc = with_number(crc, runs[n].digest, CHECK_BYTES)
    return crc


@kernel
def _find_context(
    store: Store, meter: int, run: Run, rivals: int, context: Context, column: int
) -> bool:
    """Completes the run's register and digest, and fills a row of the context."""
    end = run.start - run.lag
    number = run_ending_at(store, meter, run.channel, end) if end > 0 else -1
    for _ in range(rivals):
        if number >= 0 and store.runs[number].rival >= 0:
            number = store.runs[number].rival
    if number < 0:
        return False
    counts = np.empty(run.span, np.int64)
    if gather(store, number, counts) < run.span:
        return False
    run.base = store.runs[number].end_register
    run.register = run.base + run.register & REGISTER_MASK
    run.digest = digest_of(run.channel, end, run.base, counts)
    if is_predicted(run):
        row, missing = context.counts[column], context.missing[column]
        last = len(row) - run.lag - 1
        for back in range(min(run.span, last + 1)):
            row[last - back], missing[last - back] = counts[run.span - 1 - back], False
    return True


@kernel
def _take_readings(
    program: Program, layers: Any, coders: Coder, data: Bytes, runs: Run, context: Context,
    rows: Longs, counts: Counts, used: Longs,
) -> None:  # fmt: skip
    """Run n is of the packet `rows[n]`, whose readings follow the `used` ones."""
    past = history_before(program, runs, context)
    mixtures, units = new_mixtures(program, layers, past, runs), np.zeros(len(runs), np.int64)
    columns = len(mixtures.total)
    found, sums = np.zeros((2, columns), np.float32), np.zeros((4, columns), np.int32)
    symbols, goals, below, above = found[0], sums[0], sums[1], sums[2]
    for slot in range(runs.length.max()):
        predict(program, layers, past, slot, mixtures)
        for n, row in enumerate(rows):
            goals[n], units[n] = 0, 0
            if slot < runs[n].length:
                goals[n], units[n] = peek(coders[row], wide(mixtures.total[n]))
        find_symbols(mixtures, found, sums)
        for n, row in enumerate(rows):
            if units[n]:
                coder, run = coders[row], runs[n]
                take(coder, data, wide(below[n]), wide(above[n] - below[n]), units[n])
                past.past[past.start + slot, n] = symbols[n]
                point, run.left = take_rest(coder, data, run, wide(symbols[n]), run.left)
                if abs(point) >= 1 << 31 or abs(point * run.divisor) >= 1 << 31:
                    fail(coder)
                counts[row, used[row] + slot] = point * run.divisor
        advance(program, past, slot)
    for n, row in enumerate(rows):
        if runs[n].left:
            fail(coders[row])


@kernel
def _kept(
    packets: Packets, rows: Longs, rounds: Any, totals: Longs, counts: Counts, used: Longs
) -> tuple[Held, Counts]:
    held: Held = np.zeros(totals.sum(), HELD)
    readings, number, at = np.empty(used.sum(), np.int32), 0, 0
    for n, row in enumerate(rows):
        first = at
        for runs in rounds[1 : totals[n] + 1]:
            run, own, total = runs[n], held[number], 0
            own.packet, own.meter, own.channel = row, packets.meters[row], run.channel
            own.rival, own.before = -1, -1
            own.start, own.length = run.start, run.length
            own.bound, own.net, own.size = run.reach * run.divisor, run.net, run.size
            for _ in range(run.length):
                readings[at] = counts[n, at - first]
                total, at = total + readings[at], at + 1
            own.register, own.end_register = run.register, run.register + total & REGISTER_MASK
            number += 1
    return held, readings
