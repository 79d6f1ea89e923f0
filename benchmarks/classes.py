"""Accuracy on folds of whole meters: both classifiers through the command line, and MiniRocket."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import StratifiedKFold

import meterpress
from benchmarks.harness import Workspace, command, print_table
from benchmarks.peers.minirocket import Array, minirocket_scores
from meterpress.algos.classes.groups import group_means
from meterpress.flows.analytics.own_days import fill_from_own_days
from meterpress.flows.data.loading import read_table
from meterpress.flows.train.bigru import votes
from meterpress.quant.model import HostModel
from meterpress.readings.gridding import float_grid, to_float_windows
from meterpress.readings.windows import Windows

Guesses = Iterator[tuple[str, str, pl.DataFrame]]
"""A method's name, what it labels (days, meters, or meters from one day), and its labels."""

_KINDS = {"biGRU": ("--kind", "bigru"), "Softmax on the sketch": ()}
_SHUFFLES, _FOLDS = (1, 2), 5
_RIGHT = pl.col("label") == pl.col("truth")


def report(space: Workspace, methods: tuple[str, ...] = (*_KINDS, "MiniRocket")) -> None:
    if space.labels is None:
        return
    labels = pl.read_csv(space.labels, infer_schema=False)
    labels = labels.rename({labels.columns[1]: "truth"})
    readings = pl.read_parquet([space.train, space.test])
    seen, unseen = space.folder / "seen.parquet", space.folder / "unseen.parquet"
    tables, seconds = [], defaultdict[str, list[float]](list)
    for number, meters in _folds(labels):
        readings.filter(~pl.col("meter").is_in(meters)).write_parquet(seen)
        readings.filter(pl.col("meter").is_in(meters)).write_parquet(unseen)
        for method in methods:
            run = _ours if method in _KINDS else _peer
            for name, of, table in run(space, seen, unseen, method, seconds[method]):
                keys = {"method": pl.lit(name), "of": pl.lit(of), "folds": pl.lit(number)}
                tables.append(table.select("meter", "label", "probability", **keys))
    tested = pl.read_parquet(space.test)["meter"].unique().implode()
    guesses = pl.concat(tables, how="vertical_relaxed").join(labels, "meter", maintain_order="left")
    guesses = guesses.with_columns(right=_RIGHT, in_test=pl.col("meter").is_in(tested))
    guesses.write_parquet(space.folder / f"guesses of {methods[0]}.parquet")
    by_method = guesses.partition_by("method", as_dict=True)
    print_table(
        "Share right on meters that training did not see: the mean, and each set of folds",
        (_accuracies(name, own, seconds[name]) for (name,), own in by_method.items()),
    )
    stated = guesses.filter(pl.col("method").is_in(_KINDS), pl.col("of") != "days")
    print_table("The probability that --per-meter states", _reliability(stated))


def _folds(labels: pl.DataFrame) -> Iterator[tuple[int, list[str]]]:
    """The file's own folds are set 0, and the other sets are shuffled."""
    for _, fold in labels.sort("fold").group_by("fold", maintain_order=True):
        yield 0, fold["meter"].to_list()
    for seed in _SHUFFLES:
        splitter = StratifiedKFold(_FOLDS, shuffle=True, random_state=seed)
        for _, rows in splitter.split(labels["meter"], labels["truth"]):
            yield seed, labels["meter"].gather(rows).to_list()


def _accuracies(name: str, guesses: pl.DataFrame, seconds: list[float]) -> dict[str, object]:
    row: dict[str, object] = {"Method": name}
    for of in ("days", "meters"):
        own = guesses.filter(of=of)
        by_set = own.group_by("folds").agg(pl.mean("right")).sort("folds")["right"]
        row[of.title()] = (
            f"{np.mean(by_set.to_list()):.3f} ({', '.join(f'{n:.3f}' for n in by_set)})"
        )
        row[f"{of.title()} of `test`"] = f"{_mean(own.filter('in_test'), 'right'):.3f}"
    return row | {"Training, s": f"{np.mean(seconds):.0f}" if seconds else ""}


def _reliability(guesses: pl.DataFrame) -> Iterator[dict[str, object]]:
    for (name, of), own in guesses.drop_nulls("label").group_by(
        "method", "of", maintain_order=True
    ):
        row: dict[str, object] = {"Method": name, "Of": of}
        for title, band in {"All": (0, 1), "To 0.8": (0, 0.8), "Above": (0.8, 1)}.items():
            part = own.filter(pl.col("probability").is_between(*band, "right"))
            stated, right = (_mean(part, each) for each in ("probability", "right"))
            row[f"{title}: stated, right"] = f"{stated:.3f}, {right:.3f} of {len(part)}"
        yield row


def _mean(table: pl.DataFrame, column: str) -> float:
    return table.select(pl.mean(column)).item() or 0


def _ours(space: Workspace, seen: Path, unseen: Path, method: str, seconds: list[float]) -> Guesses:
    path = space.folder / "fold.safetensors"
    seconds.append(command("train", seen, "-o", path, *space.label_options(), *_KINDS[method])[1])
    model, readings = meterpress.load_model(path), pl.read_parquet(unseen)
    date = pl.col("time").dt.date()
    one_day = readings.filter(date == date.sample(seed=0).first())
    yield method, "days", meterpress.classify(readings, model)
    yield method, "meters", meterpress.classify(readings, model, per_meter=True)
    yield method, "meters, from one day", meterpress.classify(one_day, model, per_meter=True)
    if isinstance(model, HostModel):
        days = _days(unseen)
        own, classes = votes(model, days), model.network["classes"]
        for kind, alone in own.probabilities.items():
            yield from _scored(f"{kind} alone", days, alone, classes)
            yield from _scored(f"without {kind}", days, own.mixed(without=kind), classes)


def _peer(space: Workspace, seen: Path, unseen: Path, method: str, seconds: list[float]) -> Guesses:
    assert space.labels is not None
    labels = pl.read_csv(space.labels, infer_schema=False)
    taught, asked = _days(seen), _days(unseen)
    truth = taught.keys.join(labels, "meter", "left", maintain_order="left")[labels.columns[1]]
    taught, names = taught[truth.is_not_null().to_numpy()], truth.drop_nulls().to_numpy()
    rows, others = (fill_from_own_days(each, copy_long_gaps=True) for each in (taught, asked))
    started = time.perf_counter()
    scores = minirocket_scores(rows, names, taught.meters, others)
    seconds.append(time.perf_counter() - started)
    return _scored(method, asked, scores, np.unique(names).tolist())


def _days(path: Path) -> Windows:
    table = read_table(path)
    return to_float_windows(table, float_grid(table))


def _scored(name: str, days: Windows, scores: Array, classes: list[str]) -> Guesses:
    meters = days.keys.select("meter").unique(maintain_order=True)
    for of, keys, own in (
        ("days", days.keys, scores),
        ("meters", meters, group_means(scores, days.meters)),
    ):
        label = pl.Series(classes).gather(own.argmax(axis=1))
        yield name, of, keys.with_columns(label=label, probability=None)
