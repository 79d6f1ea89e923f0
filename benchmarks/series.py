"""The biGRU beside MiniRocket on other series: appliances by plug, and the sets that aeon ships."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.harness import Workspace, print_table
from benchmarks.peers.minirocket import Array, minirocket_scores
from meterpress.algos.classes.balancing import Balancer
from meterpress.algos.classes.bigru import BiGRUClassifier

Split = tuple[Array, Array, Array | None, Array, Array]

_STEP, _WINDOW, _ACTIVE_WATTS, _MOST_A_PLUG = "5s", 120, 5, 60


def report(space: Workspace) -> None:
    from aeon.datasets import load_acsf1, load_italy_power_demand

    sets: dict[str, list[Split]] = {}
    for name, load in (("ItalyPowerDemand", load_italy_power_demand), ("ACSF1", load_acsf1)):
        (series, labels), (unseen, truth) = load("train"), load("test")
        sets[name] = [(series[:, 0], labels, None, unseen[:, 0], truth)]
    if (space.data / "readings.parquet").exists() and (space.data / "labels.csv").exists():
        sets["Appliances, by plug"] = list(_by_plug(space))
    print_table("Share of series right", (_row(*each) for each in sets.items()))


def _row(name: str, splits: list[Split]) -> dict[str, object]:
    ours, theirs, seconds = [], [], 0.0
    for series, labels, groups, unseen, truth in splits:
        started = time.perf_counter()
        classifier = BiGRUClassifier(balancer=Balancer(random_state=0), random_state=0)
        ours.append(classifier.fit(series, labels, groups).predict(unseen) == truth)
        seconds += (time.perf_counter() - started) / len(splits)
        scores = minirocket_scores(series, labels, groups, unseen)
        theirs.append(np.unique(labels)[scores.argmax(axis=1)] == truth)
    return {
        "Set": name,
        "Length": series.shape[1],
        "biGRU": f"{np.concatenate(ours).mean():.3f}",
        "MiniRocket": f"{np.concatenate(theirs).mean():.3f}",
        "biGRU, s a fit": f"{seconds:.0f}",
    }


def _by_plug(space: Workspace) -> Iterator[Split]:
    """Three folds of windows of mean power in which the appliance is on."""
    plugs = pl.read_csv(space.data / "labels.csv", new_columns=["meter", "label"])
    time, value = pl.col("time"), pl.col("value")
    windows = (
        pl.read_parquet(space.data / "readings.parquet")
        .group_by("meter", time.dt.truncate(_STEP))
        .agg(value.mean())
        .sort("meter", "time")
        .group_by(
            "meter", window=pl.int_range(pl.len()).over("meter") // _WINDOW, maintain_order=True
        )
        .agg(value)
        .filter(value.list.len() == _WINDOW, value.list.max() >= _ACTIVE_WATTS)
        .filter(pl.int_range(pl.len()).shuffle(0).over("meter") < _MOST_A_PLUG)
        .join(plugs, "meter", maintain_order="left")
    )
    series = windows["value"].list.to_array(_WINDOW).to_numpy()
    labels, meters = (windows[name].to_numpy().astype(str) for name in ("label", "meter"))
    for seen, unseen in StratifiedGroupKFold(3).split(series, labels, meters):
        yield series[seen], labels[seen], meters[seen], series[unseen], labels[unseen]
