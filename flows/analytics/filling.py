"""Gap filling over a whole calendar, block by block."""

from collections.abc import Callable, Iterator

import numpy as np
from tqdm import tqdm

from meterpress.algos.gaps.masks import interpolate
from meterpress.base.arrays import Floats, Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.flows.analytics.blocks import Block, Calendar
from meterpress.readings.windows import Windows

METHODS = ("default", "latc", "linear")
_READINGS_TO_LEARN_FROM, _MOST_BLOCKS = 2_000_000, 24

Wanted = Callable[[Block], Mask]
"""The cells of a block that should be filled."""


class Filling:
    """Iterates over the estimates of each block. With too little data, `method` becomes linear.

    Estimates are means, which keep the energy. With `typical` they are medians.
    """

    def __init__(
        self, calendar: Calendar, wanted: Wanted, method: str, seed: int, typical: bool = False
    ) -> None:
        if method not in METHODS:
            raise MeterpressError(f"the way to fill gaps must be one of {', '.join(METHODS)}")
        self._calendar, self._wanted, self.method = calendar, wanted, method
        self._period = calendar.grid.length
        self._plan = calendar.plan()
        if method == "default":
            # The filler learns only from blocks that have gaps.
            self._plan = [each for each in self._plan if self._cells(calendar.block(*each)).any()]
        if method == "default" and self._plan:
            from meterpress.algos.gaps.filler import GapFiller

            chosen = np.random.default_rng(seed).permutation(len(self._plan))
            sizes = np.cumsum([len(self._plan[n][0]) * self._period for n in chosen])
            count = min(np.searchsorted(sizes, _READINGS_TO_LEARN_FROM) + 1, _MOST_BLOCKS)
            blocks = [calendar.block(*self._plan[n]) for n in chosen[:count]]
            self._filler = GapFiller(
                self._period, statistic="median" if typical else "mean", random_state=seed
            )
            self._filler.fit_blocks([(each.readings, self._cells(each)) for each in blocks])
            if self._filler.trees_ is None:
                self.method = "linear"

    def __iter__(self) -> Iterator[tuple[Longs, Longs, Floats]]:
        """Meters, slots and their estimates."""
        for planned in tqdm(self._plan, "filling gaps", leave=False, disable=None):
            block = self._calendar.block(*planned)
            if (cells := self._cells(block)).any():
                rows, columns = np.nonzero(cells)
                estimates = self._filled(block.readings, cells)[cells]
                yield block.meters[rows], block.slots[columns], estimates

    def _cells(self, block: Block) -> Mask:
        days = block.slots // self._period
        own = (days >= block.own.start) & (days < block.own.stop)
        return np.isnan(block.readings) & own & self._wanted(block)

    def _filled(self, readings: Floats, cells: Mask) -> Floats:
        if self.method == "default":
            return self._filler.fill(readings, cells)
        if self.method == "linear":
            return interpolate(readings)
        from meterpress.algos.gaps.latc import LATCImputer

        lowest = np.where((readings < 0).any(axis=1, keepdims=True), -np.inf, 0)
        return np.maximum(LATCImputer(self._period).estimate(readings), lowest)


def fill_days(days: Windows, method: str, seed: int = 0, straight: float = 0) -> Windows:
    """The same windows with no gaps. Windows that had no reading are not added.

    A window with at most the share `straight` missing is filled by linear interpolation. Others
    get typical readings, since these windows are for judging shapes, not for adding up.
    """
    calendar, length = Calendar(days), days.grid.length
    lost = days.missing.mean(axis=1)
    if (few := (lost > 0) & (lost <= straight)).any():
        calendar.values = days.values.copy()
        calendar.values[few] = interpolate(days.values[few])

    def wanted(block: Block) -> Mask:
        read = ~np.isnan(block.readings.reshape(len(block.meters), -1, length))
        return read.any(axis=2).repeat(length, axis=1)

    values = calendar.values.copy()
    span = calendar.numbers.max() + 1
    keys = calendar.meters * span + calendar.numbers
    for meters, slots, estimates in Filling(calendar, wanted, method, seed, typical=True):
        values[np.searchsorted(keys, meters * span + slots // length), slots % length] = estimates
    return days.with_values(values)
