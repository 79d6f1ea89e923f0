"""Accuracy on folds of whole meters: both classifiers through the command line, and MiniRocket."""

import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Workspace, command, print_table
from benchmarks.peers.minirocket import minirocket_scores
from meterpress.flows.analytics.filling import fill_days
from meterpress.flows.data.loading import read_table
from meterpress.readings.gridding import float_grid, to_float_windows

Guesses = tuple[pl.DataFrame, pl.DataFrame, float]
"""Each day's and each meter's label, and the seconds of training."""

_KINDS = {"biGRU": ("--kind", "bigru", "--holdout", 0), "Softmax on the sketch": ()}


def report(space: Workspace) -> None:
    if space.labels is None:
        return
    labels = pl.read_csv(space.labels, infer_schema=False)
    labels = labels.rename({labels.columns[1]: "truth"})
    readings = pl.read_parquet([space.train, space.test])
    seen, unseen = space.folder / "seen.parquet", space.folder / "unseen.parquet"

    def row(method: str) -> dict[str, object]:
        results = []
        for _, fold in labels.sort("fold").group_by("fold", maintain_order=True):
            in_fold = pl.col("meter").is_in(fold["meter"].to_list())
            readings.filter(~in_fold).write_parquet(seen)
            readings.filter(in_fold).write_parquet(unseen)
            ours = method in _KINDS
            results.append(
                _ours(space, seen, unseen, method) if ours else _peer(seen, unseen, labels)
            )
        days, meters, seconds = zip(*results, strict=True)
        right = (pl.col("label") == pl.col("truth")).mean()
        shares = (
            pl.concat(each).join(labels, "meter").select(right).item() for each in (days, meters)
        )
        named = {
            name: f"{share:.3f}" for name, share in zip(("Days", "Meters"), shares, strict=True)
        }
        return {"Method": method, **named, "Training, s a fold": f"{np.mean(seconds):.0f}"}

    methods = "biGRU", "MiniRocket", "Softmax on the sketch"
    print_table("Share right, on meters that training did not see", map(row, methods))


def _ours(space: Workspace, seen: Path, unseen: Path, method: str) -> Guesses:
    model, table, tables = space.folder / "fold.safetensors", space.folder / "classes.parquet", []
    _, seconds = command("train", seen, "-o", model, *space.label_options(), *_KINDS[method])
    for options in ([], ["--per-meter"]):
        command("classify", unseen, "--model", model, "-o", table, *options)
        tables.append(pl.read_parquet(table))
    return tables[0], tables[1], seconds


def _peer(seen: Path, unseen: Path, labels: pl.DataFrame) -> Guesses:
    tables = [read_table(path) for path in (seen, unseen)]
    taught, asked = (
        fill_days(to_float_windows(each, float_grid(each)), "linear") for each in tables
    )
    truth = taught.keys.join(labels, "meter", "left", maintain_order="left")["truth"]
    taught, names = taught[truth.is_not_null().to_numpy()], truth.drop_nulls().to_numpy()
    started = time.perf_counter()
    scores = minirocket_scores(taught.values, names, taught.meters, asked.values)
    seconds, classes = time.perf_counter() - started, np.unique(names).astype(str)
    sums = np.array([np.bincount(asked.meters, each) for each in scores.T])
    meters = asked.keys.select("meter").unique(maintain_order=True)
    return (
        asked.keys.with_columns(label=classes[scores.argmax(axis=1)]),
        meters.with_columns(label=classes[sums.argmax(axis=0)]),
        seconds,
    )
