"""The picture of `cluster`: each class's size, its spread, and when in the day it draws most."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from meterpress.base.arrays import Floats
from meterpress.base.grid import Grid
from meterpress.base.stamps import DAY, SECOND

_HOUR = 3600 * SECOND
_MOST_ACROSS = 4
_BANDS = {"middle 80%": (0.1, 0.9), "middle 50%": (0.25, 0.75)}


def class_names(count: int) -> list[str]:
    return [f"class {n + 1}" for n in range(count)]


def peak_time(centre: Floats, grid: Grid) -> str:
    """When its largest reading starts, from the start of the window."""
    minutes = int(centre.argmax()) * grid.interval // (60 * SECOND)
    return f"{minutes // 60:02}:{minutes % 60:02}"


def draw_classes(
    grid: Grid, rows: Floats, labels: NDArray[Any], measure: str, members: str = "days"
) -> Figure:
    """A panel for each class. `measure` says what the `rows` hold, and `members` what each is."""
    names = class_names(labels.max() + 1)
    hours = np.arange(grid.length + 1) * grid.interval / _HOUR
    daily = grid.length * grid.interval == DAY
    across = min(len(names), _MOST_ACROSS)
    down = -(-len(names) // across)
    figure = Figure((3.4 * across, 2.8 * down + 0.9), layout="constrained")
    for label, name in enumerate(names):
        own, axes = rows[labels == label], figure.add_subplot(down, across, label + 1)
        for band, shares in _BANDS.items():
            low, high = np.quantile(own, shares, axis=0)
            opacity = 0.5 - 0.4 * (shares[1] - shares[0])
            axes.stairs(high, hours, baseline=low, fill=True, color="C0", alpha=opacity, label=band)
        centre = own.mean(axis=0)
        axes.stairs(centre, hours, baseline=None, color="navy", linewidth=1.5, label="mean")
        size = f"{len(own):,} {members}, {len(own) / len(rows):.0%}"
        axes.set_title(f"{name}: {size}\npeak at {peak_time(centre, grid)}", size="medium")
        axes.set(xlim=(0, hours[-1]), ylim=(min(axes.dataLim.y0, 0), None))
        if daily:
            axes.set_xticks(range(0, 25, 6), [f"{hour:02}:00" for hour in range(0, 25, 6)])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("time of day" if daily else "hours from the window's start", size="medium")
    figure.supylabel(measure, size="medium")
    return figure
