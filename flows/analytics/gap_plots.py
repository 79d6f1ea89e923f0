"""The picture of `complete --check`: a hidden gap of each length, and its estimates."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from meterpress.base.errors import CHANNEL_MARK
from meterpress.base.stamps import SECOND, spell, spell_interval
from meterpress.flows.analytics.trials import Trial, Trials

_GREY, _BLACK, _BLUE = "#8a94a0", "#1b1f24", "#1f62b5"


def draw_examples(trials: Trials, trial: Trial, zone: str | None) -> Figure:
    """Of each length, the gap whose mean absolute error is the median."""
    sizes = np.unique(trial.lengths)
    errors = np.abs(trial.estimates.value - trial.truth)
    errors = np.bincount(trial.gaps, errors) / np.bincount(trial.gaps)
    across = min(len(sizes), 2)
    down = -(-len(sizes) // across)
    figure = Figure((6 * across, 2.5 * down + 0.8), layout="constrained")
    for place, size in enumerate(sizes, 1):
        own = np.flatnonzero(trial.lengths == size)
        first = trial.firsts[own[np.argsort(errors[own])[len(own) // 2]]]
        _draw_gap(figure.add_subplot(down, across, place), trials, trial, first, size, zone)
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper right", ncols=4, frameon=False)
    figure.supxlabel("hours from the gap's start", size="medium")
    figure.supylabel(trials.days.grid.unit or "reading", size="medium", parse_math=False)
    return figure


def _draw_gap(
    axes: Axes, trials: Trials, trial: Trial, first: int, size: int, zone: str | None
) -> None:
    grid, (meter, start) = trials.days.grid, divmod(first, trials.span)
    context = max(size // 3, grid.length // 8, 2)
    slots = np.arange(max(-context, -start), min(size + context, trials.span - start))
    found = np.searchsorted(trials.keys, first + slots).clip(max=len(trials.keys) - 1)
    truth = np.where(trials.keys[found] == first + slots, trials.truth[found], np.nan)
    hours = np.append(slots, slots[-1] + 1) * grid.interval / SECOND / 3600
    inside, edges = (slots >= 0) & (slots < size), hours[-slots[0] :][: size + 1]
    at = np.searchsorted(trial.asked, first)
    value, low, high = (each[at : at + size] for each in trial.shown)

    axes.stairs(
        np.where(inside, np.nan, truth), hours, baseline=None, color=_GREY, label="readings"
    )
    axes.stairs(truth[inside], edges, baseline=None, color=_BLACK, label="hidden readings")
    axes.stairs(value, edges, baseline=None, color=_BLUE, linewidth=1.6, label="estimates")
    axes.stairs(high, edges, baseline=low, fill=True, color=_BLUE, alpha=0.2, label="80% interval")
    axes.use_sticky_edges = False
    name = trials.days.keys["meter"][int(np.searchsorted(trials.calendar.meters, meter))]
    time = spell(trials.calendar.origin + int(start) * grid.interval, zone)
    length = spell_interval(int(size) * grid.interval)
    title = f"{length}: {name.replace(CHANNEL_MARK, ' ')[:30]}, {time}"
    axes.set_title(title, size="medium", loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
