"""The `classify` job."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from meterpress.algos.classes.calibration import Calibration
from meterpress.base.account import accounted, book
from meterpress.base.errors import MeterpressError, MeterpressWarning, some
from meterpress.base.notes import note
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output
from meterpress.flows.analytics.options import ClassifyOptions, ClassifyToOptions
from meterpress.flows.analytics.predictions import of_archives, of_readings
from meterpress.flows.analytics.scale import Scale, meter_levels
from meterpress.flows.fleet.archives import Selection, holds_archives, over_archives
from meterpress.flows.fleet.job import Job, TaskResult
from meterpress.flows.fleet.shuffle import Parts, over_readings
from meterpress.quant.model import Model
from meterpress.quant.storage import load_model, model_hash
from meterpress.readings.formats.files import name_of
from meterpress.readings.ids import split_channels
from meterpress.readings.writer import check_extension, write_table


@takes(ClassifyOptions)
def classify(options: ClassifyOptions) -> pl.DataFrame:
    """Label each window of readings or of an archive: `meter`, `start`, `label`, `probability`.

    With `per_meter`, each meter gets the label with the highest mean probability, a calibrated
    `probability` that it is right, and the number of `days` behind it.

    A window that is mostly missing has a null label. So has one far above the size of the readings
    that the model learned from; if most are far off it, the data is refused, since its unit is
    probably wrong.

    Example:
        classes = meterpress.classify("readings.csv", "model.safetensors", per_meter=True)
    """
    with _classifying(options) as (tables, _):
        table = pl.concat(tables)
        if options.output is not None:
            write_table([table], options.output)
    return table


@takes(ClassifyToOptions)
@accounted
def classify_to(options: ClassifyToOptions) -> Summary:
    """As `classify`, but the table is written in parts, so that it need not fit in memory.

    Example:
        print(meterpress.classify_to("archive.parquet", "classes.csv")["labels"])
    """
    labels = Counter[str]()

    def counted(table: pl.DataFrame) -> pl.DataFrame:
        labels.update(dict(table["label"].drop_nulls().value_counts().iter_rows()))
        return table

    with _classifying(options) as (tables, summary):
        rows = write_table(map(counted, tables), options.output)
    counts = {"rows": rows, "labels": dict(sorted(labels.items()))}
    return {**counts, **summary(), "table": str(options.output)}


@contextmanager
def _classifying(
    options: ClassifyOptions | ClassifyToOptions,
) -> Iterator[tuple[Iterator[pl.DataFrame], Callable[[], dict[str, int]]]]:
    """Yields the tables, and a function that gives the summary once they have all been read."""
    data, model, output = options.data, options.model, options.output
    if output is not None:
        check_extension(output)
    check_output(output, data, model)
    loaded = None if model is None else load_model(model)
    reading, spread = options.reading, options.spread
    identity = "classify", loaded and model_hash(loaded)
    opened: AbstractContextManager[tuple[Job, Iterator[TaskResult] | Parts]]
    if holds_archives(data):
        own = [loaded] if isinstance(loaded, Model) else []
        work = partial(of_archives, loaded)
        selection = Selection(on_conflict=reading.on_conflict)
        opened = over_archives(data, own, selection, work, output, spread, *identity)
    elif loaded is None:
        raise MeterpressError(f"{name_of(data)} is not a readable archive; readings need --model")
    else:
        on_table = partial(of_readings, loaded, reading.round)
        opened = over_readings(data, reading, on_table, output, spread, *identity)
    with opened as (job, parts):
        screen = _Screen(name_of(data), options.any_scale)
        judged = screen.judged(parts.results if isinstance(parts, Parts) else parts)
        tables = iter([_by_meter(judged)]) if options.per_meter else map(_by_window, judged)
        yield tables, lambda: screen.summary() | job.summary()


@dataclass
class _Screen:
    """Decides which windows get a label, and counts the others."""

    source: str
    any_scale: bool
    sparse: int = 0
    too_large: int = 0
    large_meters: set[str] = field(default_factory=set)

    def judged(self, parts: Iterable[TaskResult]) -> Iterator[TaskResult]:
        """Add the column `labelled`. After the last part, refuse data that is off the scale."""
        levels = defaultdict[tuple[Any, ...], list[pl.DataFrame]](list)
        for part in parts:
            rows = part.tables["rows"]
            unit, model_unit = part.facts["units"]
            labelled = ~rows["sparse"].to_numpy()
            self.sparse += int((~labelled).sum())
            if part.facts["scale"] and not self.any_scale:
                scale = Scale(**part.facts["scale"])
                own = np.where(labelled, rows["level"], 0)
                levels[scale, unit, model_unit].append(meter_levels(rows, own))
                large = labelled & scale.too_large(rows, own, bool(unit and model_unit))
                self.too_large += int(large.sum())
                self.large_meters.update(rows["meter"].filter(large).unique())
                labelled &= ~large
            yield TaskResult({"rows": rows.with_columns(labelled=labelled)}, part.facts)
        for (scale, unit, model_unit), meters in levels.items():
            scale.check(pl.concat(meters), unit, model_unit, self.source)
        book(notes=note("windows left without a label", self.sparse + self.too_large))
        if self.too_large:
            message = (
                f"{self.too_large} window(s) of meter {some(sorted(self.large_meters))} got no "
                "label, as they are far above the classifier's scale; check their unit, or pass "
                "--any-scale"
            )
            warnings.warn(MeterpressWarning(message), stacklevel=2)

    def summary(self) -> dict[str, int]:
        counts = {"windows_mostly_missing": self.sparse, "windows_off_scale": self.too_large}
        return {name: count for name, count in counts.items() if count}


def _by_window(part: TaskResult) -> pl.DataFrame:
    rows = part.tables["rows"]
    codes, shares = rows["code"].to_numpy(), rows["shares"].to_numpy()
    verdicts = {
        "label": pl.Series(part.facts["classes"]).gather(codes),
        "probability": pl.Series(shares[np.arange(len(codes)), codes]),
    }
    return split_channels(rows["meter", "start"], part.facts["channels"]).with_columns(
        pl.when(rows["labelled"]).then(column).alias(name) for name, column in verdicts.items()
    )


def _by_meter(parts: Iterator[TaskResult]) -> pl.DataFrame:
    """Average each meter's labelled windows. A meter may span parts, so sums are added up first."""
    totals = pl.col("start").min(), pl.exclude("meter", "start").sum()
    sums, facts = [], []
    for part in parts:
        rows = part.tables["rows"]
        votes = pl.DataFrame(rows["shares"].to_numpy() * rows["labelled"].to_numpy()[:, None])
        wide = rows["meter", "start"].with_columns(votes, days=rows["labelled"].cast(pl.Int64))
        sums.append(wide.group_by("meter", maintain_order=True).agg(totals))
        facts.append(part.facts)
    if any(each["classes"] != facts[0]["classes"] for each in facts):
        raise MeterpressError("--per-meter needs archives whose models have the same classes")
    meters = pl.concat(sums).group_by("meter", maintain_order=True).agg(totals)
    days = meters["days"].to_numpy()
    means = meters[:, 2:-1].to_numpy(order="c") / days.clip(min=1)[:, None]
    shares = Calibration(**facts[0]["calibration"] or {})(means, days.clip(min=1)).round(6)
    rows = meters.with_columns(code=means.argmax(axis=1), shares=shares, labelled=days > 0)
    channels = any(each["channels"] for each in facts)
    table = _by_window(TaskResult({"rows": rows}, facts[0] | {"channels": channels}))
    return table.with_columns(meters["days"])
