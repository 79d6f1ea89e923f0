"""What a classifier of either kind makes of one partition of readings or frames."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError
from meterpress.base.parallel import in_blocks
from meterpress.codec.archive.file import Archive
from meterpress.codec.archive.readings import raw_of, window_totals
from meterpress.codec.coding import decode
from meterpress.codec.frames import BadFrame
from meterpress.codec.sketch.coding import classifier_inputs, sketch_fields
from meterpress.codec.sketch.packing import unpack
from meterpress.flows.analytics.scale import Scale, levels_from, levels_of
from meterpress.flows.fleet.job import TaskResult
from meterpress.quant.model import HostModel, Model
from meterpress.quant.sketch.softmax import PROBABILITY
from meterpress.quant.storage import AnyModel
from meterpress.readings.gridding import to_float_windows, to_windows
from meterpress.readings.labels import mostly_missing
from meterpress.readings.options import ReadOptions
from meterpress.readings.raw import RawRows
from meterpress.readings.table import Table
from meterpress.readings.tidy.steps import to_table
from meterpress.readings.windows import Windows


def of_readings(model: AnyModel, rounding: bool, table: Table) -> TaskResult:
    """`rows` has each window's keys, class `code`, `shares`, `level` and whether it is `sparse`."""
    if isinstance(model, HostModel):
        rows = _on_the_host(model, to_float_windows(table, model.grid))
    else:
        windows = to_windows(table, model.grid, round_values=rounding)

        def sketched(block: slice) -> tuple[NDArray[Any], ...]:
            fields = sketch_fields(model, windows.counts[block], windows.missing[block])
            return classifier_inputs(fields), fields.header.total, fields.missing

        rows = _as_the_meter(model, windows.keys, sketched)
    return _part(model, rows, table.unit, table.meta.channels)


def of_archives(model: AnyModel | None, archives: list[Archive], source: str) -> TaskResult:
    """As `of_readings`. Without a model for the host, each archive's own classifies."""
    filled = [each for each in archives if len(each.rows)]
    if isinstance(model, HostModel):
        return _of_decoded(model, filled, source)
    parts = [_of_frames(each, source) for each in filled]
    if any(each.facts["classes"] != parts[0].facts["classes"] for each in parts):
        raise MeterpressError(
            f"{source}: its archives' models have different classes; classify them apart"
        )
    rows = pl.concat(each.tables["rows"] for each in parts).sort("meter", "start")
    totals = [total for each in parts for total in each.facts["totals"]]
    return TaskResult({"rows": rows}, parts[0].facts | {"totals": totals})


def _of_decoded(model: HostModel, archives: list[Archive], source: str) -> TaskResult:
    raw = RawRows.gathered([raw_of(each, source) for each in archives], source)
    table = to_table(raw, ReadOptions(to=model.grid.unit if len(raw.meta.units) > 1 else None))
    part = of_readings(model, False, table)
    return TaskResult(part.tables, part.facts | {"totals": table.taken + table.totals("out")})


def _of_frames(archive: Archive, source: str) -> TaskResult:
    own, frames, sums = archive.model, archive.frames, np.zeros(len(archive.rows), np.int64)

    def sketched(block: slice) -> tuple[NDArray[Any], ...]:
        """A sketch stays encoded. Any other frame is decoded and sketched."""
        fields, faults = unpack(own, part := frames.part(block))
        inputs, totals, missing = classifier_inputs(fields), fields.header.total, fields.missing
        if (others := faults != 0).any():
            try:
                counts, missing[others] = decode(own, part.take(others))
            except BadFrame as bad:
                row = block.start + int(np.flatnonzero(others)[bad.row])
                raise BadFrame(row, bad.reason).at(archive.keys, source) from None
            readings = counts.clip(-(2**31), 2**31 - 1).astype(np.int32)
            again = sketch_fields(own, readings, missing[others])
            inputs[others], totals[others] = classifier_inputs(again), again.header.total
        sums[block] = totals
        return inputs, totals, missing

    part = _part(own, _as_the_meter(own, archive.keys, sketched), archive.unit, archive.channels)
    totals = window_totals(archive.rows, archive.grid, sums, "in", "out")
    return TaskResult(part.tables, part.facts | {"totals": totals})


def _as_the_meter(
    model: Model, keys: pl.DataFrame, sketched: Callable[[slice], tuple[NDArray[Any], ...]]
) -> pl.DataFrame:
    """`sketched` gives some windows' inputs to the classifier, totals and missing readings."""
    if (classifier := model.classifier) is None:
        raise MeterpressError("this model has no classifier; train it with --labels and --label")

    def work(block: slice) -> tuple[NDArray[Any], ...]:
        inputs, totals, missing = sketched(block)
        levels = levels_from(totals * model.grid.resolution, missing)
        return classifier.network(inputs), levels, mostly_missing(missing)

    blocks = in_blocks(work, len(keys), model.grid.length)
    logits, levels, sparse = map(np.concatenate, zip(*blocks, strict=True))
    shares = classifier.softmax(logits) / (1 << PROBABILITY.frac)
    return keys.with_columns(code=logits.argmax(axis=1), shares=shares, level=levels, sparse=sparse)


def _on_the_host(model: HostModel, days: Windows) -> pl.DataFrame:
    from meterpress.flows.train.bigru import probabilities

    shares = probabilities(model, days).astype(float).round(6)
    return days.keys.with_columns(
        code=shares.argmax(axis=1),
        shares=shares,
        level=levels_of(days),
        sparse=mostly_missing(days.missing),
    )


def _part(model: AnyModel, rows: pl.DataFrame, unit: str | None, channels: bool) -> TaskResult:
    if isinstance(model, HostModel):
        classes = model.network["classes"]
    else:
        classes = list(model.classifier.classes) if model.classifier else []
    scale = Scale.of(model)
    facts = {"classes": classes, "channels": channels, "scale": scale and asdict(scale)}
    return TaskResult({"rows": rows}, facts | {"units": [unit, model.grid.unit]})
