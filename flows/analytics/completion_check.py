"""The `complete --check` job: hide known readings, and measure how well they come back."""

import numpy as np
from scipy.interpolate import CubicSpline

from meterpress.base.account import accounted
from meterpress.base.arrays import Floats, Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.stamps import spell_interval
from meterpress.flows.analytics.blocks import Block, Calendar
from meterpress.flows.analytics.filling import Filling
from meterpress.flows.analytics.options import CheckCompletionOptions
from meterpress.flows.data.loading import read_sample
from meterpress.readings.gridding import float_grid, to_float_windows

_SHARE_HIDDEN_PER_LENGTH = 0.015
_MOST_READINGS = 4_000_000


@takes(CheckCompletionOptions)
@accounted
def check_completion(options: CheckCompletionOptions) -> Summary:
    """Hide known readings, fill them as `complete` would, and measure the error.

    `check` has a row for each length of gap, with the mean absolute error in the readings' unit
    beside that of linear and of cubic-spline interpolation, the root mean square error, and the
    sum of the estimates over the true sum.

    Example:
        print(meterpress.check_completion("readings.csv")["check"])
    """
    method, seed = options.method, options.seed
    table = read_sample(options.data, options.reading)
    days = to_float_windows(table, float_grid(table, options.window))
    meters, length = days.meters, days.grid.length
    days = days[meters <= meters[: _MOST_READINGS // length][-1]]
    calendar = Calendar(days)
    windows, places = np.nonzero(~days.missing)
    # Each reading's place in all the meters' series, end to end with a day between them.
    span = (int(calendar.numbers.max()) + 2) * length
    keys = calendar.meters[windows] * span + calendar.numbers[windows] * length + places
    lengths = sorted({1, *(max(length * hours // 24, 1) for hours in (1, 4, 12, 24, 72))})
    gap = _hide(keys, lengths, np.random.default_rng(seed))
    if not (hidden := gap > 0).any():
        raise MeterpressError(f"{table.source} has too few readings in a row to hide any")

    truth = days.values[windows, places]
    calendar.values = days.values.copy()
    calendar.values[windows[hidden], places[hidden]] = np.nan
    asked = keys[hidden]

    def wanted(block: Block) -> Mask:
        return np.isin(block.meters[:, None] * span + block.slots, asked)

    filling = Filling(calendar, wanted, method, seed)
    guesses = np.full(len(asked), np.nan)
    for meters, slots, estimates in filling:
        guesses[np.searchsorted(asked, meters * span + slots)] = estimates
    methods = {"mae": guesses, **_interpolations(keys, truth, hidden, span)}
    by_gap = []
    for size in lengths:
        if (chosen := gap[hidden] == size).any():
            true = truth[hidden][chosen]
            errors = {name: each[chosen] - true for name, each in methods.items()}
            row = {"gap": spell_interval(size * days.grid.interval), "readings": len(true)}
            row |= {name: float(np.abs(each).mean()) for name, each in errors.items()}
            row["rmse"] = float(np.sqrt(np.mean(errors["mae"] ** 2)))
            row["sum_over_truth"] = (
                float(guesses[chosen].sum() / true.sum()) if true.sum() else None
            )
            by_gap.append(row)
    return {"method": filling.method, "check": by_gap}


def _hide(keys: Longs, lengths: list[int], random: np.random.Generator) -> Longs:
    """The length of the new gap that each reading is in, or 0. A gap has readings on both sides."""
    gap = np.zeros(len(keys), np.int64)
    for size in reversed([each for each in lengths if 10 * each <= len(keys) + 2]):
        count = max(round(_SHARE_HIDDEN_PER_LENGTH * len(keys) / size), 1)
        for start in random.integers(1, len(keys) - size, count).tolist():
            unbroken = keys[start + size] - keys[start - 1] == size + 1
            if unbroken and not gap[start - 1 : start + size + 1].any():
                gap[start : start + size] = size
    return gap


def _interpolations(keys: Longs, truth: Floats, hidden: Mask, span: int) -> dict[str, Floats]:
    splines = []
    for own in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(keys // span)) + 1):
        if len(asked := own[hidden[own]]):
            kept = own[~hidden[own]]
            splines.append(CubicSpline(keys[kept], truth[kept])(keys[asked]))
    linear = np.interp(keys[hidden], keys[~hidden], truth[~hidden])
    return {"linear": linear, "spline": np.concatenate(splines)}
