"""The `complete` job: a table's gaps filled with flagged estimates."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from meterpress.flows.blocks import Block, Calendar
from meterpress.flows.filling import Filling
from meterpress.flows.fleet.job import Job, Part, Spread
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import Tally
from meterpress.readings.arrays import Floats, Longs, Mask
from meterpress.readings.days import day_grid, to_days
from meterpress.readings.errors import MeterpressWarning, some
from meterpress.readings.formats.files import Source
from meterpress.readings.ids import split_channels
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.stamps import spell, to_stamps
from meterpress.readings.table import Table
from meterpress.readings.writer import check_extension, write_table

_DIGITS = 6


def complete(data: Source, **options: Any) -> pl.DataFrame:
    """The readings and the estimates, told apart by the column `estimated`."""
    with _completing(data, None, **options) as (_, parts):
        return pl.concat(part.tables["rows"] for part in parts)


def complete_to(data: Source, output: PathLike, **options: Any) -> dict[str, Any]:
    """As `complete`, but written part by part; returns a summary."""
    check_extension(output)
    check_output(output, data)
    tally = Tally()
    with _completing(data, output, **options) as (job, parts):
        write_table((part.tables["rows"] for part in map(tally.add, parts)), output)
    return {**tally.counts, "method": tally.last["method"], **job.summary(), "table": str(output)}


@contextmanager
def _completing(
    data: Source,
    output: PathLike | None,
    *,
    method: str = "default",
    empty_days: bool = False,
    window: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Iterator[tuple[Job, Iterator[Part]]]:
    spread, settings, messages = Spread.take(options), (method, empty_days, window, seed), []

    def noted(part: Part) -> Part:
        messages.extend(part.facts["warnings"])
        return part

    work, reading = partial(_complete, *settings), Reading(**options)
    with over_readings(data, reading, work, output, spread, "complete", settings) as (job, parts):
        yield job, map(noted, parts)
    for message in dict.fromkeys(messages):
        warnings.warn(MeterpressWarning(message), stacklevel=4)


def _complete(method: str, empty_days: bool, window: int | None, seed: int, table: Table) -> Part:
    days = to_days(table, day_grid(table, window))
    calendar, length = Calendar(days), days.grid.length
    ids = days.keys["meter"].unique(maintain_order=True)
    first, last = _service(table, calendar, ids)
    read_days = np.unique(calendar.numbers)

    def wanted(block: Block) -> Mask:
        slots = block.first * length + np.arange(block.readings.shape[1])
        served = (first[block.meters, None] <= slots) & (slots <= last[block.meters, None])
        return served & (empty_days | np.isin(slots // length, read_days))

    def rows(meters: Longs, slots: Longs, values: Floats, estimated: bool) -> pl.DataFrame:
        times = to_stamps(calendar.origin + slots * days.grid.interval, table.zone)
        columns = {"meter": ids.gather(meters), "time": times, "value": values}
        return pl.DataFrame(columns).with_columns(estimated=estimated, order=meters)

    windows, places = np.nonzero(~np.isnan(days.values))
    slots = calendar.numbers[windows] * length + places
    read = rows(calendar.meters[windows], slots, days.values[windows, places], False)
    filling = Filling(calendar, wanted, method, seed)
    estimates = [
        rows(*each, True).with_columns(pl.col("value").round_sig_figs(_DIGITS)) for each in filling
    ]
    whole = pl.concat([read, *estimates]).sort("order", "time")
    left = last - first + 1 - np.bincount(whole["order"].to_numpy())
    counts = {
        "readings": read.height,
        "estimated": whole.height - read.height,
        "left_missing": int(left.sum()),
    }
    messages = _warnings(table, calendar, ids, ids.filter(left > 0), empty_days)
    facts = Tally.facts(ids, counts) | {"method": filling.method, "warnings": messages}
    return Part({"rows": _with_other_columns(whole.drop("order"), table)}, facts)


def _with_other_columns(rows: pl.DataFrame, table: Table) -> pl.DataFrame:
    if table.unit:
        rows = rows.with_columns(unit=pl.lit(table.unit))
    if table.facts.quality:
        flags = table.present.select(pl.col("meter").cast(pl.String), "time", "quality")
        flags = flags.unique(["meter", "time"], keep="last")
        rows = rows.join(flags, ["meter", "time"], "left", maintain_order="left")
    return split_channels(rows, table.facts.channels)


def _service(table: Table, calendar: Calendar, ids: pl.Series) -> tuple[Longs, Longs]:
    """The first and last slot that each meter should have.

    They are those of its rows, empty ones included. They are the table's where that adds no more
    than the longest gap seen between readings; beyond that, the meter was probably not yet, or no
    longer, installed.
    """
    grid = calendar.days.grid
    slot = (pl.col("time").to_physical() - calendar.origin) // grid.interval
    ends = table.rows.group_by(pl.col("meter").cast(pl.String)).agg(
        first=slot.min(), last=slot.max()
    )
    ends = ids.to_frame().join(ends, on="meter", how="left", maintain_order="left")
    first, last = ends["first"].to_numpy(), ends["last"].to_numpy()
    reach = (calendar.longest_gap() + 1) * grid.length
    return (
        np.where(first - first.min() < reach, first.min(), first),
        np.where(last.max() - last < reach, last.max(), last),
    )


def _warnings(
    table: Table, calendar: Calendar, ids: pl.Series, gappy: pl.Series, empty_days: bool
) -> list[str]:
    messages = []
    if silent := sorted(set(table.meters) - set(ids)):
        messages.append(f"meter {some(silent)} has no readings at all, so it stays missing")
    days = np.unique(calendar.numbers)
    if len(gappy) and not empty_days and len(before := days[:-1][np.diff(days) > 1]):
        grid = calendar.days.grid
        start = spell(calendar.origin + (before[0] + 1) * grid.length * grid.interval, table.zone)
        messages.append(
            f"no meter has a reading on {days[-1] + 1 - len(days)} day(s), the first from {start}, "
            "so they stay missing; --empty-days estimates them from the days around"
        )
    elif len(gappy):
        messages.append(
            f"meter {some(gappy.to_list())} has gaps too far from any reading, so they stay missing"
        )
    return [f"{table.source}: {message}" for message in messages]
