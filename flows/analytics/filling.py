"""Gap filling over a whole calendar, block by block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from meterpress.algos.gaps.completer import Completer
from meterpress.algos.gaps.intervals import Estimates, Widening
from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.parallel import on_cores
from meterpress.flows.analytics.blocks import Block, Calendar
from meterpress.readings.windows import Windows

METHODS = ("default", "latc", "linear")
_READINGS_TO_LEARN_FROM, _MOST_BLOCKS = 1_500_000, 24

Wanted = Callable[[Block], Mask]
"""The cells of a block that should be filled."""


class Filled(NamedTuple):
    """The estimates, with their meters and slots. `method` and `given_totals` are `Completer`'s."""

    meters: Longs
    slots: Longs
    estimates: Estimates
    method: str
    given_totals: Widening


def fill(calendar: Calendar, wanted: Wanted, method: str, seed: int) -> Filled:
    """Estimates are means, which keep the energy."""
    if method not in METHODS:
        raise MeterpressError(f"the way to fill gaps must be one of {', '.join(METHODS)}")
    period = calendar.grid.length

    def with_cells(planned: tuple[Longs, range]) -> tuple[Block, Mask]:
        block = calendar.block(*planned)
        days = block.slots // period
        own = (days >= block.own.start) & (days < block.own.stop)
        return block, np.isnan(block.readings) & own & wanted(block)

    if not (plan := [each for each in calendar.plan() if with_cells(each)[1].any()]):
        none = np.zeros(0, np.int64)
        return Filled(none, none, Estimates(*np.zeros((3, 0))), method, Widening())
    chosen = np.random.default_rng(seed).permutation(len(plan))
    sizes = np.cumsum([len(plan[n][0]) * period for n in chosen])
    count = min(np.searchsorted(sizes, _READINGS_TO_LEARN_FROM) + 1, _MOST_BLOCKS)
    blocks = (with_cells(plan[n]) for n in chosen[:count])
    completer = Completer(method, period, [(n.readings, cells) for n, cells in blocks], seed)

    def estimated(planned: tuple[Longs, range]) -> tuple[np.ndarray, ...]:
        block, cells = with_cells(planned)
        rows, columns = np.nonzero(cells)
        estimates = completer.estimate(block.readings, cells)
        progress.update()
        return block.meters[rows], block.slots[columns], *estimates

    with tqdm(desc="filling gaps", total=len(plan), leave=False, disable=None) as progress:
        parts = on_cores(estimated, plan)
    meters, slots, *estimates = map(np.concatenate, zip(*parts, strict=True))
    return Filled(meters, slots, Estimates(*estimates), completer.method, completer.given_totals)


def fill_days(days: Windows, method: str, seed: int = 0) -> Windows:
    """The same windows with no gaps. Windows that had no reading are not added."""
    calendar, length = Calendar(days), days.grid.length

    def wanted(block: Block) -> Mask:
        read = ~np.isnan(block.readings.reshape(len(block.meters), -1, length))
        return read.any(axis=2).repeat(length, axis=1)

    values = calendar.values.copy()
    span = calendar.numbers.max() + 1
    keys = calendar.meters * span + calendar.numbers
    meters, slots, estimates, *_ = fill(calendar, wanted, method, seed)
    windows = np.searchsorted(keys, meters * span + slots // length)
    values[windows, slots % length] = estimates.value
    return days.with_values(values)
