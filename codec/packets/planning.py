"""How the encoder rounds a run's readings, and the predictor's start on a block of runs."""

import numpy as np

from meterpress.base.kernels import bit_length, kernel, wide
from meterpress.codec.exact.energy import Counts, balancing
from meterpress.codec.exact.header import COMMON_DIVISOR
from meterpress.codec.exact.lattice import MEAN_BITS, common_divisor, is_worth_stating, quotient_of
from meterpress.codec.exact.prediction import Context, start_history
from meterpress.codec.packets.layout import Run
from meterpress.quant.exact.history import PHASE, History, Program
from meterpress.quant.exact.spec import SYMBOL_BITS

# Fewer readings than this often share a divisor by chance, and it is not worth its bits.
LEAST_FOR_ANY_DIVISOR = 8


@kernel
def plan(run: Run, counts: Counts) -> None:
    """Completes a run that has its `bound`, and divides its `counts` by the divisor.

    The plan also holds for any run of the first of these readings.
    """
    least, greatest = wide(counts.min()), wide(counts.max())
    largest = max(greatest, -least)
    if least == greatest or largest + run.bound >= 1 << 31:
        run.bound = 0
    divisor = common_divisor(counts, np.zeros(len(counts), np.bool_))
    if not divisor:
        return
    if len(counts) < LEAST_FOR_ANY_DIVISOR:
        divisor = 1 if divisor % COMMON_DIVISOR else COMMON_DIVISOR
    run.divisor = divisor if is_worth_stating(divisor, run.bound) else 1
    run.reach, run.escapes = run.bound // run.divisor, 1

    has_zero = False
    for slot in range(len(counts)):
        counts[slot] //= run.divisor
        has_zero |= counts[slot] == 0
    largest //= run.divisor
    # At so wide a bound, telling zeros from the rest could cost more than all else in the run.
    if run.reach and not (has_zero and 2 * run.reach >= largest):
        run.lowering = balancing(counts, run.reach, wide(0))
    run.negative = quotient_of(run, least // run.divisor) < 0

    sizes = 0
    for multiple in counts:
        sizes += abs(quotient_of(run, wide(multiple)))
    for_the_largest = bit_length(quotient_of(run, largest)) - SYMBOL_BITS
    for_the_mean = bit_length(sizes) - bit_length(len(counts)) - MEAN_BITS
    run.width = max(min(for_the_largest, for_the_mean), 0)


@kernel
def history_before(program: Program, runs: Run, context: Context) -> History:
    """`context` has a row for each run, which ends where that starts."""
    past = start_history(program, runs, context)
    for column, run in enumerate(runs):
        past.state[PHASE, column] = run.start % program.period
    return past
