"""One partition of readings or frames through the meter's classifier or the host's."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.base.arrays import Longs
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError
from meterpress.base.parallel import in_blocks
from meterpress.codec.archive.readings import Restored, raw_of, window_totals
from meterpress.codec.archive.rows import Archive
from meterpress.codec.coding import classifier_of, sketches_of
from meterpress.codec.exact.lattice import clipped
from meterpress.codec.frames import BadFrame
from meterpress.codec.sketch.coding import classifier_inputs, sketch_fields
from meterpress.codec.sketch.packing import Fields
from meterpress.flows.analytics.scale import Scale, levels_from, levels_of
from meterpress.flows.fleet.job import TaskResult
from meterpress.quant.model import HostModel, Model
from meterpress.quant.sketch.softmax import PROBABILITY
from meterpress.quant.storage import AnyModel
from meterpress.readings.gridding import to_float_windows, to_windows
from meterpress.readings.labels import mostly_missing
from meterpress.readings.options import ReadOptions
from meterpress.readings.raw import RawRows
from meterpress.readings.runs import RUNS
from meterpress.readings.table import Table
from meterpress.readings.tidy.steps import to_table
from meterpress.readings.windows import Windows


def of_readings(model: AnyModel, rounding: bool, table: Table) -> TaskResult:
    """The table `rows` has each window's keys, class `code`, probability `shares` and `level`.

    Its column `sparse` marks the windows that are mostly missing.
    """
    if isinstance(model, HostModel):
        rows = _on_the_host(model, to_float_windows(table, model.grid))
    else:
        rows, _ = _sketched(model, to_windows(table, model.grid, round_values=rounding))
    return _result(model, rows, table.unit, table.meta.channels)


def of_archives(model: AnyModel | None, archives: list[Archive], source: str) -> TaskResult:
    """As `of_readings`. Unless `model` is a host classifier, each archive's own model is used."""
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
    archive, grid = archives[0], archives[0].grid
    same_windows = (grid.interval, grid.length) == (model.grid.interval, model.grid.length)
    if len(archives) > 1 or not same_windows or RUNS.keys() & archive.rows.columns:
        # The readings must be cut anew or their flags read, as for any other file.
        raws = [raw_of(Restored.of(each, source), each.channels, source) for each in archives]
        raw = RawRows.gathered(raws, source)
        table = to_table(raw, ReadOptions(to=model.grid.unit if len(raw.meta.units) > 1 else None))
        totals = table.totals_in + table.totals("out")
        return of_readings(model, False, table).with_facts(totals=totals)
    windows = Restored.of(archive, source).windows
    counts = to_values(windows.counts, grid.resolution)
    counts /= model.grid.in_unit(grid.unit, source).resolution
    rows = _on_the_host(model, replace(windows, grid=model.grid, counts=counts))
    totals = window_totals(windows.keys, grid, windows.counts.sum(axis=1), "in", "out")
    return _result(model, rows, grid.unit, archive.channels).with_facts(totals=totals)


def _of_frames(archive: Archive, source: str) -> TaskResult:
    """A sketch is only unpacked. Any other frame is decoded, and its windows are sketched."""
    model, grid, parts, totals = archive.model, archive.grid, [], []
    if len((sketches := archive.only(archive.sketches)).rows):
        fields = partial(sketches_of, model, sketches.frames)
        try:
            rows, sums = _as_the_meter(model, sketches.keys, fields)
        except BadFrame as bad:
            raise bad.at(sketches.keys, source) from None
        parts.append(rows)
        totals += window_totals(sketches.rows, grid, sums, "in", "out")
    if len((others := archive.only(~archive.sketches)).rows):
        restored = Restored.of(others, source)
        rows, sums = _sketched(model, restored.windows)
        parts.append(rows)
        totals += window_totals(restored.rows, grid, sums, "in", "out")
    return _result(model, pl.concat(parts), archive.unit, archive.channels).with_facts(
        totals=totals
    )


def _sketched(model: Model, windows: Windows) -> tuple[pl.DataFrame, Longs]:
    def sketches(block: slice) -> Fields:
        return sketch_fields(model, clipped(windows.counts[block]), windows.missing[block])

    return _as_the_meter(model, windows.keys, sketches)


def _as_the_meter(
    model: Model, keys: pl.DataFrame, sketches: Callable[[slice], Fields]
) -> tuple[pl.DataFrame, Longs]:
    """The rows from the meter's own classifier, and each window's total in counts."""
    classifier = classifier_of(model)

    def work(block: slice) -> tuple[NDArray[Any], ...]:
        fields = sketches(block)
        sums = fields.header.total
        levels = levels_from(sums * model.grid.resolution, fields.missing)
        logits = classifier.network(classifier_inputs(fields))
        return logits, sums, levels, mostly_missing(fields.missing)

    blocks = in_blocks(work, len(keys), model.grid.length)
    logits, sums, levels, sparse = map(np.concatenate, zip(*blocks, strict=True))
    shares = classifier.softmax(logits) / (1 << PROBABILITY.frac)
    rows = keys.with_columns(code=logits.argmax(axis=1), shares=shares, level=levels, sparse=sparse)
    return rows, sums


def _on_the_host(model: HostModel, windows: Windows) -> pl.DataFrame:
    from meterpress.flows.train.bigru import probabilities

    shares = probabilities(model, windows).astype(float).round(6)
    rows = windows.keys.with_columns(code=shares.argmax(axis=1), shares=shares)
    return rows.with_columns(level=levels_of(windows), sparse=mostly_missing(windows.missing))


def classes_of(model: AnyModel) -> list[str]:
    if isinstance(model, HostModel):
        return list(model.network["classes"])
    return list(model.classifier.classes) if model.classifier else []


def _result(model: AnyModel, rows: pl.DataFrame, unit: str | None, channels: bool) -> TaskResult:
    scale = Scale.of(model)
    facts = {"classes": classes_of(model), "channels": channels, "scale": scale and asdict(scale)}
    facts |= {"units": [unit, model.grid.unit], "calibration": model.training.get("calibration")}
    return TaskResult({"rows": rows}, facts)
