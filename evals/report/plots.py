"""The report's pictures. Users' text is drawn as it is, never as mathematics."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from numpy.typing import ArrayLike, NDArray

from meterpress.base.counts import to_values
from meterpress.base.errors import CHANNEL_MARK
from meterpress.base.stamps import SECOND
from meterpress.readings.windows import Windows

Curves = Mapping[str, tuple[ArrayLike, ArrayLike]]

GREY, BLUE, ORANGE = "#b9c2cd", "#1f62b5", "#d9710f"


def new_axes(across: int = 1, down: int = 1, height: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure((9 if across > 1 else 7, height), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False).flat)
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def lines(curves: Curves, x: str, y: str, logarithmic: str = "", dots: bool = True) -> Figure:
    """`logarithmic` names the axes with a log scale, as "y" or "xy"."""
    figure, [axes] = new_axes()
    for name, (xs, ys) in curves.items():
        if np.size(xs) == 1:
            axes.plot(xs, ys, label=name, marker="*", markersize=14, zorder=3)
        else:
            axes.plot(xs, ys, label=name, marker="o" if dots else "", markersize=4)
    for name in logarithmic:
        axes.set(**{f"{name}scale": "log"})
        axis = getattr(axes, f"{name}axis")
        axis.set_major_formatter(ScalarFormatter())
        decades = np.ptp(np.log10(axis.get_view_interval()))
        axis.set_minor_formatter(ScalarFormatter() if decades < 1 else NullFormatter())
    axes.set(xlabel=x, ylabel=y)
    axes.legend(frameon=False)
    return figure


def reconstructions(windows: Windows, restored: NDArray[Any], label: str) -> Figure:
    """One panel a window."""
    grid, down = windows.grid, -(-len(windows) // 2)
    figure, panels = new_axes(min(len(windows), 2), down, 2.3 * down + 0.4)
    hours = np.arange(grid.length + 1) * grid.interval / SECOND / 3600
    for axes, row in zip(panels, range(len(windows)), strict=False):
        given, back = (
            np.where(windows.missing[row], np.nan, to_values(each[row], grid.resolution))
            for each in (windows.counts, restored)
        )
        axes.stairs(given, hours, fill=True, color=GREY, label="readings")
        axes.stairs(back, hours, baseline=None, color=BLUE, linewidth=1.3, label=label)
        meter, start = windows.keys.row(row)
        title = f"{meter.replace(CHANNEL_MARK, ' ')[:30]}, {start:%Y-%m-%d %H:%M}"
        axes.set_title(title, size="medium", loc="left", parse_math=False)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper right", ncols=2, frameon=False)
    figure.supxlabel("hours from the window's start", size="medium")
    figure.supylabel(grid.unit or "reading", size="medium", parse_math=False)
    return figure


def confusion(counts: NDArray[Any], classes: Sequence[str]) -> Figure:
    side = min(2.6 + 0.45 * len(classes), 9)
    figure = Figure((side + 1, side), layout="constrained")
    axes, shares = figure.add_subplot(), counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts if len(classes) <= 16 else []):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    names, places = [name[:24] for name in classes], range(len(classes))
    axes.set_xticks(places, names, rotation=30, ha="right", parse_math=False)
    axes.set_yticks(places, names, parse_math=False)
    axes.set(xlabel="classified as", ylabel="label")
    return figure


def shares(used: Mapping[str, tuple[float, float]]) -> Figure:
    """A bar for each pair of what is used and what there is."""
    figure, [axes] = new_axes(height=0.7 + 0.45 * len(used))
    axes.barh(list(used), 100, color="#e8ecf1")
    axes.barh(list(used), [100 * taken / most for taken, most in used.values()], color=BLUE)
    for place, (taken, most) in enumerate(used.values()):
        axes.text(101, place, f"{taken:,} of {most:,}", va="center")
    axes.set(xlim=(0, 100), xlabel="share of the board, %")
    axes.invert_yaxis()
    return figure
