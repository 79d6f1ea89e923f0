"""The `cluster` job: a labels file from readings alone."""

from pathlib import Path

import numpy as np
import polars as pl

from meterpress.base.account import accounted
from meterpress.base.arrays import Floats
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output, check_picture, whole_file
from meterpress.flows.analytics.class_plots import class_names, draw_classes, peak_time
from meterpress.flows.analytics.options import ClusterOptions
from meterpress.flows.analytics.profiles import of_days, of_meters
from meterpress.quant.sketch.softmax import MOST_CLASSES
from meterpress.readings.formats.files import name_of
from meterpress.readings.writer import check_extension, write_table

_SHARE_OF_DAYS = 0.8


@takes(ClusterOptions)
@accounted
def cluster(options: ClusterOptions) -> Summary:
    """Find classes of days or meters by k-means, write them as labels for `train`, and plot them.

    The table has `meter`, `start` and `label`, for the days nearest each centre. With `per_meter`
    it has `meter`, `days` and `label`, for every meter.

    Example:
        print(meterpress.cluster("readings.csv", "labels.csv", k=4)["classes"])
    """
    from meterpress.algos.classes.labelling import KMeansLabeller

    output, k, keep = options.output, options.k, options.keep
    if keep is None:
        keep = 1 if options.per_meter else _SHARE_OF_DAYS
    check_extension(output)
    plot = Path(output).with_suffix(".png") if options.plot is None else options.plot
    check_picture(plot)
    if not 0 < keep <= 1 or not (k is None or 2 <= k <= MOST_CLASSES):
        raise MeterpressError(f"--keep must be above 0 and at most 1, and -k 2 to {MOST_CLASSES}")
    check_output(output, options.data)
    check_output(plot, options.data)

    members, profiles_of = ("meters", of_meters) if options.per_meter else ("days", of_days)
    profiles = profiles_of(options)
    rows, measure = profiles.values, profiles.grid.unit or "reading"
    if options.by == "shape":
        rows, measure = day_shapes(rows), "share of the day's largest reading"
    labeller = KMeansLabeller(keep=keep, random_state=options.seed, **({"k": k} if k else {}))
    try:
        labels = labeller.fit(rows).labels_
    except ValueError:
        raise MeterpressError(
            f"{name_of(options.data)} has too few different {members} that are at least half read "
            f"for {k or 2} classes"
        ) from None

    names = class_names(len(labeller.cluster_centers_))
    with whole_file(plot) as scratch:
        draw_classes(profiles.grid, rows, labels, measure, members).savefig(scratch, dpi=120)
    labelled = profiles.keys.with_columns(label=pl.Series(names).gather(labels))
    write_table([labelled.filter(labeller.near_)], output)

    def described(label: int) -> Summary:
        own = labels == label
        return {
            "label": names[label],
            members: int(own.sum()),
            "kept": int(labeller.near_[own].sum()),
            "peak_at": peak_time(rows[own].mean(axis=0), profiles.grid),
            "mean_reading": float(profiles.values[own].mean()),
        }

    return {
        "k": len(names),
        "scores": [{"k": each} | scores for each, scores in labeller.scores_.items()],
        "classes": [described(label) for label in range(len(names))],
        "sampled": profiles.sampled or None,
        f"{members}_too_gappy": profiles.too_gappy,
        "labels": str(output),
        "plot": str(plot),
    }


def day_shapes(values: Floats) -> Floats:
    """Each day divided by its largest reading. Dividing by its range would magnify a flat day."""
    peaks = np.abs(values).max(axis=1, keepdims=True)
    return values / np.where(peaks > 0, peaks, 1)
