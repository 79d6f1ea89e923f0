"""Writes packets for many meters at once, a run of each at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from meterpress.base.arrays import Bytes, Longs
from meterpress.base.kernels import kernel, wide
from meterpress.codec.exact.encoder import put_rest, ranges_of
from meterpress.codec.exact.energy import Counts, left_over
from meterpress.codec.exact.lattice import point_of, quotient_of, symbol_of
from meterpress.codec.exact.prediction import Context
from meterpress.codec.exact.range_coder import (
    CODER,
    Coder,
    finish_before_zeros,
    put,
    put_flag,
    shifts_written,
    start_writing,
)
from meterpress.codec.packets.blob import Codec, Profile
from meterpress.codec.packets.check import CHECK_BYTES, check_alone, with_number
from meterpress.codec.packets.layout import MOST_RUNS, RUN, Run, end_of, put_header
from meterpress.codec.packets.planning import history_before, plan
from meterpress.quant.exact.history import Program

# A bound's own bits outweigh what it saves on fewer readings.
LEAST_BOUNDED = 4


class Acknowledged(NamedTuple):
    """`span` readings up to the slot `end`, where the register was `base`."""

    end: int
    span: int
    base: int
    digest: int


class Offer(NamedTuple):
    """Readings that wait, of which the packet takes the first so many. With none it is a mark."""

    channel: int
    net: bool
    size: int
    start: int
    register: int
    gains: Sequence[int] = ()
    bound: int = 0
    context: Acknowledged | None = None
    earlier: Sequence[int] = ()
    """The latest of the acknowledged readings, as far back as the predictor sees."""


Odds = Callable[[Codec, Run, Counts, Context], Counts]
"""From planned runs and their multiples to each symbol's counts below it, own count and total."""


def predicted_odds(codec: Codec, runs: Run, multiples: Counts, context: Context) -> Counts:
    return _predicted(codec.program, codec.layers, runs, multiples, context)


class Drafts:
    """Unfinished packets of at most `max_bytes`, a row to each."""

    def __init__(self, codec: Codec, count: int, max_bytes: int, odds: Odds) -> None:
        self._codec, self._odds = codec, odds
        self._data = np.zeros((count, max_bytes), np.uint8)
        self._coders = _started(count, max_bytes - CHECK_BYTES)
        # Each row's runs follow one that stands for none.
        self._runs = np.zeros((count, MOST_RUNS + 1), RUN)
        self._runs["channel"][:, 0] = -1
        self._written = np.zeros(count, np.int64)

    def add(self, rows: Sequence[int], offers: Sequence[Offer]) -> list[list[int] | None]:
        """For each offer, the readings that were taken, as they decode; None if nothing fitted."""
        runs, counts, context = _as_arrays(offers, self._codec.profile.depth)
        _plan_each(runs, counts)
        odds = np.empty((*counts.shape, 3), np.int32)
        if len(chosen := np.flatnonzero(runs["divisor"])):
            found = self._odds(self._codec, runs[chosen], counts[chosen], context.of(chosen))
            odds[chosen, : found.shape[1]] = found[: len(chosen)]
        drafts = self._coders, self._data, self._runs, self._written
        decoded = np.zeros_like(counts)
        _add_each(self._codec.profile, *drafts, np.array(rows), runs, counts, odds, decoded)
        taken = runs["length"].tolist()
        return [None if n < 0 else decoded[row, :n].tolist() for row, n in enumerate(taken)]

    def finished(self) -> list[bytes]:
        """A row with no run gives no bytes."""
        drafts = self._coders, self._data, self._runs, self._written
        sizes = _finish_each(self._codec.profile, *drafts).tolist()
        return [row[:size].tobytes() for row, size in zip(self._data, sizes, strict=True)]


def _as_arrays(offers: Sequence[Offer], depth: int) -> tuple[Run, Counts, Context]:
    runs = np.zeros(len(offers), RUN)
    for name in ("channel", "net", "size", "start", "register", "bound"):
        runs[name] = [getattr(each, name) for each in offers]
    runs["length"] = [len(each.gains) for each in offers]
    counts = np.zeros((len(offers), runs["length"].max()), np.int32)
    shape = len(offers), depth if any(each.context for each in offers) else 0
    context = Context(np.zeros(shape, np.int64), np.ones(shape, np.bool_))
    stated = runs[["context", "lag", "span", "base", "digest"]]
    for row, offer in enumerate(offers):
        counts[row, : len(offer.gains)] = offer.gains
        if offer.context:
            lag = offer.start - offer.context.end
            stated[row] = (1, lag, *offer.context[1:])
            known = row, slice(depth - lag - len(offer.earlier), depth - lag)
            context.counts[known], context.missing[known] = offer.earlier, False
    return runs, counts, context


@kernel
def _started(count: int, room: int) -> Coder:
    coders = np.empty(count, CODER)
    for coder in coders:
        start_writing(coder, wide(0), room)
    return coders


@kernel
def _plan_each(runs: Run, counts: Counts) -> None:
    for row, run in enumerate(runs):
        if run.length:
            plan(run, counts[row, : run.length])


@kernel
def _predicted(
    program: Program, layers: Any, runs: Run, multiples: Counts, context: Context
) -> Counts:
    past = history_before(program, runs, context)
    for row, run in enumerate(runs):
        for slot in range(run.length):
            quotient = quotient_of(run, wide(multiples[row, slot]))
            past.past[past.start + slot, row] = symbol_of(run, quotient)
    odds: Counts = ranges_of(program, layers, past, runs)
    return odds


@kernel
def _add_each(
    profile: Profile, coders: Coder, data: Bytes, kept: Run, written: Longs, rows: Longs,
    runs: Run, multiples: Counts, odds: Counts, decoded: Counts,
) -> None:  # fmt: skip
    """Each run is tried, and shortened until it fits. One that never does gets the length -1."""
    for number, row in enumerate(rows):
        run, own = runs[number], (multiples[number], odds[number], decoded[number])
        least = min(run.length, LEAST_BOUNDED if run.reach else 1)
        while run.length >= least:
            coder, tried = coders[row : row + 1].copy()[0], data[row].copy()
            fitted = _put_run(coder, tried, profile, run, kept[row, written[row]], *own)
            if fitted == run.length:
                written[row] += 1
                coders[row], kept[row, written[row]] = coder, run
                for at, byte in enumerate(tried):
                    data[row, at] = byte
                break
            run.length = fitted
        if run.length < least:
            run.length = -1


@kernel
def _put_run(
    coder: Coder, data: Bytes, profile: Profile, run: Run, before: Run, multiples: Counts,
    odds: Counts, decoded: Counts,
) -> int:  # fmt: skip
    """Returns how many readings left room for the packet's last flag; -1 if the header did not."""
    if before.channel >= 0:
        put_flag(coder, data, before.channel >= 0)
    run.left = left_over(multiples[: run.length], run.reach, run.lowering) if run.reach else 0
    put_header(coder, data, profile, run, before)
    if shifts_written(coder) >= 8 * coder.end:
        return -1
    left = run.left
    for slot in range(run.length if run.divisor else 0):
        put(coder, data, wide(odds[slot, 0]), wide(odds[slot, 1]), wide(odds[slot, 2]))
        multiple, was_left = wide(multiples[slot]), left
        left = put_rest(coder, data, run, multiple, left)
        decoded[slot] = (point_of(run, quotient_of(run, multiple)) + was_left - left) * run.divisor
        if shifts_written(coder) >= 8 * coder.end:
            return slot
    return int(run.length)


@kernel
def _finish_each(profile: Profile, coders: Coder, data: Bytes, runs: Run, written: Longs) -> Longs:
    sizes = np.zeros(len(coders), np.int64)
    for row, coder in enumerate(coders):
        if written[row]:
            put_flag(coder, data[row], written[row] == 0)
            finish_before_zeros(coder, data[row])
            crc = check_alone(profile.identity, data[row, : coder.at], end_of(runs[row, 1]))
            for run in runs[row, 1 : written[row] + 1]:
                if run.context:
                    crc = with_number(crc, run.digest, CHECK_BYTES)
            data[row, coder.at], data[row, coder.at + 1] = divmod(crc, 256)
            sizes[row] = coder.at + CHECK_BYTES
    return sizes
