"""The `cluster` job: a labels file from readings alone."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray

from meterpress.base.account import accounted
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output, check_picture, whole_file
from meterpress.base.stamps import SECOND
from meterpress.flows.analytics.filling import fill_days
from meterpress.flows.analytics.options import ClusterOptions
from meterpress.flows.data.loading import read_sample
from meterpress.quant.sketch.softmax import MOST_CLASSES
from meterpress.readings.gridding import float_grid, to_float_windows
from meterpress.readings.ids import split_channels
from meterpress.readings.windows import Windows
from meterpress.readings.writer import check_extension, write_table

MEASURES = {"shape": "share of the day's largest reading", "value": "reading"}
_MOST_MISSING = 0.5
# So few estimates hardly move a day, and the default filler would take most of the time.
_FEW_MISSING = 0.1


@takes(ClusterOptions)
@accounted
def cluster(options: ClusterOptions) -> Summary:
    """Find classes of days by k-means, write them as labels for `train`, and plot their centres.

    The table has `meter`, `start` and `label`, for the days nearest each centre.

    Example:
        print(meterpress.cluster("readings.csv", "labels.csv", k=4)["classes"])
    """
    from meterpress.algos.classes.labelling import KMeansLabeller

    data, output = options.data, options.output
    k, by, keep, seed = options.k, options.by, options.keep, options.seed
    check_extension(output)
    plot = Path(output).with_suffix(".png") if options.plot is None else options.plot
    check_picture(plot)
    if not 0 < keep <= 1 or not (k is None or 2 <= k <= MOST_CLASSES):
        raise MeterpressError(f"--keep must be above 0 and at most 1, and -k 2 to {MOST_CLASSES}")
    check_output(output, data)
    check_output(plot, data)
    table = read_sample(data, options.reading)
    given = to_float_windows(table, float_grid(table, options.window))
    usable = given[given.missing.mean(axis=1) <= _MOST_MISSING]
    days = fill_days(usable, "default", seed, _FEW_MISSING) if len(usable) else usable
    rows = day_shapes(days.values) if by == "shape" else days.values
    labeller = KMeansLabeller(keep=keep, random_state=seed, **({} if k is None else {"k": k}))
    try:
        labeller.fit(rows)
    except ValueError:
        raise MeterpressError(
            f"{table.source} has too few different days that are at least half read "
            f"for {k or 2} classes"
        ) from None
    names = np.array(_class_names(len(labeller.cluster_centers_)))
    with whole_file(plot) as scratch:
        draw_centres(days, rows, labeller.labels_, MEASURES[by]).savefig(scratch, dpi=120)
    labels = days.keys.with_columns(label=pl.Series(names[labeller.labels_]))
    write_table([split_channels(labels.filter(labeller.near_), table.meta.channels)], output)
    sizes, kept = (np.bincount(labeller.labels_, each) for each in (None, labeller.near_))
    return {
        "k": len(names),
        "scores": [{"k": each} | scores for each, scores in labeller.scores_.items()],
        "classes": [
            {"label": name, "days": int(size), "kept": int(near)}
            for name, size, near in zip(names.tolist(), sizes, kept, strict=True)
        ],
        "sampled": table.meta.sampled or None,
        "days_too_gappy": len(given) - len(days),
        "labels": str(output),
        "plot": str(plot),
    }


def day_shapes(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Each day divided by its largest reading. Dividing by its range would magnify a flat day."""
    peaks = np.abs(values).max(axis=1, keepdims=True)
    return values / np.where(peaks > 0, peaks, 1)


def _class_names(count: int) -> list[str]:
    return [f"class {n + 1}" for n in range(count)]


def draw_centres(days: Windows, rows: NDArray[Any], labels: NDArray[Any], unit: str) -> Figure:
    names = _class_names(labels.max() + 1)
    hours = (np.arange(days.grid.length) + 0.5) * days.grid.interval / SECOND / 3600
    across = min(len(names), 4)
    down = -(-len(names) // across)
    figure = Figure((3.2 * across, 2.6 * down + 0.6), layout="constrained")
    for label, name in enumerate(names):
        own, axes = rows[labels == label], figure.add_subplot(down, across, label + 1)
        axes.fill_between(hours, *np.quantile(own, [0.1, 0.9], axis=0), alpha=0.2, linewidth=0)
        axes.plot(hours, own.mean(axis=0))
        axes.set(title=f"{name}: {len(own):,} days", ylim=(min(own.min(), 0), None))
    figure.suptitle("Class centres, with the 10th to 90th percentile")
    figure.supxlabel("hours from the window's start", size="medium")
    figure.supylabel(unit, size="medium")
    return figure
