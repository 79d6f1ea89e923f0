"""The biGRU beside MiniRocket on other series: appliances by plug, and sets of the UCR archive.

Such a set is an `.npz` of `train` and `test`, with the class in column 0.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.harness import Workspace, print_table
from benchmarks.peers.minirocket import Array, minirocket_scores
from meterpress.algos.classes.balancing import Balancer
from meterpress.algos.classes.bigru import BiGRUClassifier

Split = tuple[Array, Array, Array | None, Array, Array]

_FITS = 3
_STEP, _WINDOW, _ACTIVE_WATTS, _MOST_A_PLUG = "5s", 120, 5, 60


def report(space: Workspace) -> None:
    sets: dict[str, list[Split]] = {}
    for path in sorted(space.data.glob("*.npz")):
        seen, unseen = (np.load(path)[part].astype(float) for part in ("train", "test"))
        sets[path.stem] = [(seen[:, 1:], seen[:, 0], None, unseen[:, 1:], unseen[:, 0])]
    if (space.data / "readings.parquet").exists() and (space.data / "labels.csv").exists():
        sets["Appliances, by plug"] = list(_by_plug(space))
    print_table("Share of series right", (row for each in sets.items() for row in _rows(*each)))


def _rows(name: str, splits: list[Split]) -> Iterator[dict[str, object]]:
    """The mean over folds, or else over seeds. A member counts only in the fits that kept it."""
    right, seconds = defaultdict[str, list[float]](list), []
    for (series, labels, groups, unseen, truth), seed in product(
        splits, range(_FITS // len(splits))
    ):
        started = time.perf_counter()
        classifier = BiGRUClassifier(balancer=Balancer(random_state=seed), random_state=seed)
        classifier.fit(series, labels, groups)
        seconds.append(time.perf_counter() - started)
        votes = classifier.votes(unseen)
        scores = {"biGRU": votes.mixed()}
        if seed == 0:
            scores["MiniRocket"] = minirocket_scores(series, labels, groups, unseen)
        for kind, alone in votes.probabilities.items():
            scores |= {f"{kind} alone": alone, f"without {kind}": votes.mixed(without=kind)}
        for method, each in scores.items():
            right[method].append(np.mean(classifier.classes_[each.argmax(axis=1)] == truth))
    for method, shares in right.items():
        yield {
            "Set": name,
            "Method": method,
            "Right": f"{np.mean(shares):.3f}",
            "Each fit": ", ".join(f"{each:.3f}" for each in shares),
            "Training, s": f"{np.mean(seconds):.0f}" if method == "biGRU" else "",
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
