"""The `classify` job."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.codec import coding
from meterpress.codec.archive import Archive
from meterpress.codec.frames import BadFrame
from meterpress.flows.coding import encode_windows
from meterpress.flows.decoding import decode_archives, windows_of
from meterpress.flows.fleet.archives import Selection, holds_archives, over_archives
from meterpress.flows.fleet.job import Job, Part, Spread
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.quant.model import HostModel, Model
from meterpress.quant.softmax import PROBABILITY
from meterpress.quant.storage import AnyModel, load_model, model_hash
from meterpress.readings.days import Days, days_of, to_days
from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.files import Source, name_of
from meterpress.readings.gridding import to_windows
from meterpress.readings.ids import split_channels
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.table import Table
from meterpress.readings.writer import check_extension, write_table


def classify(
    data: Source,
    model: AnyModel | PathLike | None = None,
    output: PathLike | None = None,
    **options: Any,
) -> pl.DataFrame:
    """The label of each window of readings or of an archive.

    With `per_meter`, each meter gets the label with the highest mean probability.
    """
    with _classifying(data, model, output, **options) as (_, tables):
        table = pl.concat(tables)
        if output is not None:
            write_table([table], output)
    return table


def classify_to(
    data: Source, output: PathLike, *, model: AnyModel | PathLike | None = None, **options: Any
) -> dict[str, Any]:
    """As `classify`, but written part by part; returns a summary."""
    labels = Counter[str]()

    def counted(table: pl.DataFrame) -> pl.DataFrame:
        labels.update(dict(table["label"].value_counts().iter_rows()))
        return table

    with _classifying(data, model, output, **options) as (job, tables):
        rows = write_table(map(counted, tables), output)
    return {
        "rows": rows,
        "labels": dict(sorted(labels.items())),
        **job.summary(),
        "table": str(output),
    }


@contextmanager
def _classifying(
    data: Source,
    model: AnyModel | PathLike | None,
    output: PathLike | None,
    *,
    per_meter: bool = False,
    **options: Any,
) -> Iterator[tuple[Job, Iterator[pl.DataFrame]]]:
    if output is not None:
        check_extension(output)
    check_output(output, data, model)
    loaded, spread = None if model is None else load_model(model), Spread.take(options)
    reading, identity = Reading(**options), ("classify", loaded and model_hash(loaded))
    if holds_archives(data):
        own = [loaded] if isinstance(loaded, Model) else []
        work = partial(_of_archives, loaded)
        opened = over_archives(data, own, Selection(), work, output, spread, *identity)
    elif loaded is None:
        raise MeterpressError(f"{name_of(data)} is not a readable archive; readings need --model")
    else:
        on_table = partial(_of_readings, loaded, reading.round)
        opened = over_readings(data, reading, on_table, output, spread, *identity)
    with opened as (job, parts):
        yield job, iter([_by_meter(parts)]) if per_meter else map(_by_window, parts)


def _of_readings(model: AnyModel, rounding: bool, table: Table) -> Part:
    if isinstance(model, HostModel):
        return _on_the_host(model, to_days(table, model.grid), table.facts.channels)
    windows = to_windows(table, model.grid, round_values=rounding)
    frames = encode_windows(model, windows, table.source, sketch=True)
    archive = Archive.of(model, windows.keys, frames, channels=table.facts.channels)
    return _as_the_meter(archive, table.source)


def _of_archives(model: AnyModel | None, archives: list[Archive], source: str) -> Part:
    if not isinstance(model, HostModel):
        return _as_the_meter(archives[0], source)
    [(windows, _, channels)] = windows_of(decode_archives(archives, source))
    return _on_the_host(model, days_of(windows, model.grid, source), channels)


def _as_the_meter(archive: Archive, source: str) -> Part:
    try:
        codes, levels = coding.classify(archive.model, archive.frames)
    except BadFrame as bad:
        raise bad.at(archive.keys, source) from None
    assert archive.model.classifier is not None
    classes, shares = list(archive.model.classifier.classes), levels / (1 << PROBABILITY.frac)
    return _opinion(archive.keys, archive.channels, classes, codes, shares)


def _on_the_host(model: HostModel, days: Days, channels: bool) -> Part:
    from meterpress.flows.host_training import probabilities

    shares = probabilities(model, days).astype(float).round(6)
    return _opinion(days.keys, channels, model.network["classes"], shares.argmax(axis=1), shares)


def _opinion(
    keys: pl.DataFrame,
    channels: bool,
    classes: list[str],
    codes: NDArray[Any],
    shares: NDArray[Any],
) -> Part:
    rows = keys.with_columns(code=codes, shares=shares)
    return Part({"rows": rows}, {"classes": classes, "channels": channels})


def _by_window(part: Part) -> pl.DataFrame:
    rows = part.tables["rows"]
    codes, shares = rows["code"].to_numpy(), rows["shares"].to_numpy()
    return split_channels(rows["meter", "start"], part.facts["channels"]).with_columns(
        label=pl.Series(part.facts["classes"]).gather(codes),
        probability=shares[np.arange(len(codes)), codes],
    )


def _by_meter(parts: Iterator[Part]) -> pl.DataFrame:
    """An archive's parts may share a meter, so each gives its sums."""
    totals = pl.col("start").min(), pl.exclude("meter", "start").sum()
    sums, facts = [], []
    for part in parts:
        rows = part.tables["rows"]
        wide = rows["meter", "start"].with_columns(pl.DataFrame(rows["shares"].to_numpy()), days=1)
        sums.append(wide.group_by("meter", maintain_order=True).agg(totals))
        facts.append(part.facts)
    if any(each["classes"] != facts[0]["classes"] for each in facts):
        raise MeterpressError("--per-meter needs archives whose models have the same classes")
    meters = pl.concat(sums).group_by("meter", maintain_order=True).agg(totals)
    shares = meters[:, 2:-1].to_numpy(order="c") / meters["days"].to_numpy()[:, None]
    channels = any(each["channels"] for each in facts)
    keys, classes = meters["meter", "start"], facts[0]["classes"]
    return _by_window(_opinion(keys, channels, classes, shares.argmax(axis=1), shares))
