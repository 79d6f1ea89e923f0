"""The `complete --check` job: hide known readings, and measure how well they come back."""

import numpy as np
from numpy.random import Generator
from scipy.special import stdtrit

from meterpress.base.account import accounted
from meterpress.base.arrays import Floats
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output, check_picture, whole_file
from meterpress.base.stamps import spell_interval
from meterpress.flows.analytics.options import CheckCompletionOptions
from meterpress.flows.analytics.trials import Trial, Trials
from meterpress.flows.data.loading import read_sample
from meterpress.readings.gridding import float_grid, to_float_windows

_MOST_READINGS = 4_000_000
_FEWEST_GAPS, _RESAMPLES, _CONFIDENCE = 10, 300, 0.95
# A reading that went through float32 may differ by this share from the bound that it equals.
_NOISE = 2e-7


@takes(CheckCompletionOptions)
@accounted
def check_completion(options: CheckCompletionOptions) -> Summary:
    """Hide known readings, fill them as `complete` would, and measure the error.

    `check` has a row for each length of gap. It gives `mae` and `rmse` in the readings' unit,
    `sum_over_truth`, and the `coverage` of the 80% intervals. For comparison, `linear` and `spline`
    are the MAE of interpolation, and `linear_rmse` its RMSE. Each figure has a `_margin`: half its
    95% confidence interval. Lengths with under 10 gaps get no row, and are in `too_few_gaps`.

    Example:
        print(meterpress.check_completion("readings.csv", plot="examples.png")["check"])
    """
    if (plot := options.plot) is not None:
        check_picture(plot)
        check_output(plot, options.data)
    table = read_sample(options.data, options.reading)
    days = to_float_windows(table, float_grid(table, options.window))
    days = days[days.meters <= days.meters[: _MOST_READINGS // days.grid.length][-1]]
    trials = Trials(days, options.method, options.seed)
    if not (done := list(trials)):
        raise MeterpressError(f"{table.source} has too few readings in a row to hide any")

    random, rows, too_few = np.random.default_rng(options.seed), [], []
    lengths = np.concatenate([each.lengths for each in done])
    sums = np.concatenate([gap_sums(each) for each in done])
    for size in trials.lengths:
        gap = spell_interval(size * days.grid.interval)
        if len(own := sums[lengths == size]) < _FEWEST_GAPS:
            too_few.append(gap)
        else:
            rows.append({"gap": gap} | scores(own, random))
    summary = {"method": done[0].method, "check": rows, "too_few_gaps": too_few}
    if plot is None:
        return summary
    from meterpress.flows.analytics.gap_plots import draw_examples

    with whole_file(plot) as scratch:
        draw_examples(trials, done[0], table.meta.zone).savefig(scratch, dpi=120)
    return summary | {"plot": str(plot)}


def gap_sums(trial: Trial) -> Floats:
    """A row for each gap, of the sums that `_figures` takes."""
    truth, (value, low, high) = trial.truth, trial.estimates
    slack = _NOISE * np.abs(truth)
    terms = (
        *(np.ones(len(truth)), truth, value, (low - slack <= truth) & (truth <= high + slack)),
        *(np.abs(each - truth) for each in (value, trial.linear, trial.spline)),
        *((each - truth) ** 2 for each in (value, trial.linear)),
    )
    return np.stack([np.bincount(trial.gaps, each) for each in terms], axis=1)


def _figures(sums: Floats) -> dict[str, Floats]:
    count, truth, value, covered, error, linear, spline, square, linear_square = sums.T
    return {
        "mae": error / count,
        "rmse": np.sqrt(square / count),
        "sum_over_truth": value / np.where(truth == 0, np.nan, truth),
        "coverage": covered / count,
        "linear": linear / count,
        "linear_rmse": np.sqrt(linear_square / count),
        "spline": spline / count,
    }


def scores(sums: Floats, random: Generator) -> Summary:
    """The figures of these gaps. A gap's errors go together, so margins resample whole gaps."""
    count = len(sums)
    draws = (random.integers(count, size=count) for _ in range(_RESAMPLES))
    resampled = _figures(np.array([np.bincount(each, minlength=count) @ sums for each in draws]))
    factor = stdtrit(count - 1, (1 + _CONFIDENCE) / 2) * np.sqrt(count / (count - 1))
    row: Summary = {"gaps": count, "readings": int(sums[:, 0].sum())}
    for name, figure in _figures(sums.sum(axis=0)).items():
        for key, each in (name, figure), (f"{name}_margin", factor * resampled[name].std()):
            row[key] = None if np.isnan(each) else float(each)
    return row
