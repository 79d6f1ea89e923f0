"""A tight bound at which each frame fits a packet, found in two or three encodings.

Bounds are tried from a ladder of 16 rungs to an octave. A rough size, from the readings' steps,
picks the first rung. Each real size then calibrates it.
"""

from collections.abc import Callable

import numpy as np

from meterpress.base.arrays import Longs, Mask
from meterpress.base.kernels import bit_length, inlined, kernel
from meterpress.codec.exact.lattice import Counts
from meterpress.codec.frames import Frames

SMALLEST_PACKET = 8
RUNG_BITS, RUNGS = 4, 416
# A step's rough size is its logarithm in eighths, less that of twice the bound, plus `MARGIN`.
MARGIN, ROUGH_A_BYTE, HEADER_BYTES = 32, 96, 4
ENOUGH_TRIES = 3

Encoder = Callable[[Longs, Longs], Frames]
"""Encodes these rows at these bounds."""


def fitting_bounds(
    encode: Encoder, counts: Counts, missing: Mask, limits: Longs
) -> tuple[Longs, list[tuple[Longs, Frames]]]:
    """Each row's bound, or -1 if none fits; and the frames that fitted, the best last."""
    steps, rows = _steps(counts, missing), np.arange(len(counts))
    too_tight, fitting = np.full(len(rows), -1), np.full(len(rows), RUNGS)
    goals, made, tries = ROUGH_A_BYTE * (limits - HEADER_BYTES).clip(min=0), [], 0
    rungs, rough = _choose(steps, rows, too_tight, fitting, goals, tries)
    while len(rows):
        frames, tries = encode(rows, bound_at(rungs)), tries + 1
        sizes, limit = frames.sizes, limits[rows]
        fits = sizes <= limit
        made.append((rows[fits], frames.take(fits)))
        fitting[rows[fits]], too_tight[rows[~fits]] = rungs[fits], rungs[~fits]
        # After two misses it aims a little lower.
        found = fitting[rows] < RUNGS
        aim = limit - HEADER_BYTES - np.where(found | (tries < 2), 0, 1 + (limit >> 5))
        goals[rows] = rough * aim.clip(min=0) // (sizes - HEADER_BYTES).clip(min=1)
        good = (fits & (sizes >= limit - (limit >> 5))) | (found & (tries >= ENOUGH_TRIES))
        untried = fitting[rows] - too_tight[rows] > 1
        rows, good = rows[untried], good[untried]
        rungs, rough = _choose(steps, rows, too_tight, fitting, goals, tries)
        # An exact frame that may fit is always worth a try.
        rows, rungs, rough = (each[~good | (rungs == 0)] for each in (rows, rungs, rough))
    return np.where(fitting < RUNGS, bound_at(fitting), -1), made


def bound_at(rungs: Longs) -> Longs:
    octaves = ((rungs >> RUNG_BITS) - 1).clip(min=0)
    return rungs - (octaves << RUNG_BITS) << octaves


@inlined
def _logarithm(size: int) -> int:
    """log2(size + 1) in eighths."""
    octave = bit_length(size + 1) - 1
    return int(8 * octave + (size + 1 << 3 >> octave & 7))


@kernel
def _steps(counts: Counts, missing: Mask) -> Counts:
    """The logarithm of each present reading's distance from the one before, or else from 0."""
    steps = np.zeros(counts.shape, np.int32)
    for row in range(len(counts)):
        before = 0
        for slot in range(counts.shape[1]):
            if not missing[row, slot]:
                steps[row, slot] = _logarithm(min(abs(counts[row, slot] - before), 2**31 - 1))
                before = counts[row, slot]
    return steps


@inlined
def _rough(steps: Counts, rung: int) -> int:
    octaves = max((rung >> RUNG_BITS) - 1, 0)
    level, size = _logarithm(rung - (octaves << RUNG_BITS) << octaves + 1) - MARGIN, 0
    for slot in range(len(steps)):
        size += max(steps[slot] - level, 0) if steps[slot] else 0
    return size


@kernel
def _choose(
    steps: Counts, rows: Longs, too_tight: Longs, fitting: Longs, goals: Longs, tries: int
) -> tuple[Longs, Longs]:
    """For each of the rows, the lowest untried rung within its goal, and its rough size."""
    rungs, sizes = np.empty_like(rows), np.empty_like(rows)
    for number, row in enumerate(rows):
        # While nothing fits, each try is at least twice as far from the last.
        stride = 1 << min(tries, 9) if tries > 1 and fitting[row] == RUNGS else 1
        high, goal = fitting[row] - 1, goals[row]
        low = min(too_tight[row] + stride, high)
        if low == 0 and _rough(steps[row], 0) <= goal + (goal >> 2):
            high = 0
        while low < high:
            middle = low + high >> 1
            if _rough(steps[row], middle) <= goal:
                high = middle
            else:
                low = middle + 1
        rungs[number], sizes[number] = low, _rough(steps[row], low)
    return rungs, sizes
