"""The `complete` job: a table's gaps filled with flagged estimates."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from meterpress.algos.gaps import Floats, Mask
from meterpress.flows.blocks import Block, Calendar, Integers
from meterpress.flows.filling import Filling
from meterpress.readings.columns import Source
from meterpress.readings.days import day_grid, to_days
from meterpress.readings.errors import MeterpressWarning, some
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.stamps import spell, to_stamps
from meterpress.readings.table import Table
from meterpress.readings.writer import check_extension, write_table

_DIGITS = 6


def complete(data: Source, **options: Any) -> pl.DataFrame:
    """The readings and the estimates, told apart by the column `estimated`."""
    return _complete(data, **options)[0]


def complete_to(data: Source, output: PathLike, **options: Any) -> dict[str, Any]:
    """As `complete`, but written to a file; returns a summary."""
    check_extension(output)
    check_output(output, data)
    table, summary = _complete(data, **options)
    write_table([table], output)
    return summary | {"table": str(output)}


def _complete(
    data: Source,
    *,
    method: str = "default",
    empty_days: bool = False,
    window: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> tuple[pl.DataFrame, dict[str, Any]]:
    table = Reading(**reading).table(data)
    days = to_days(table, day_grid(table, window))
    calendar, length = Calendar(days), days.grid.length
    ids = days.keys["meter"].unique(maintain_order=True)
    first, last = _service(table, calendar, ids)
    read_days = np.unique(calendar.numbers)

    def wanted(block: Block) -> Mask:
        slots = block.first * length + np.arange(block.readings.shape[1])
        served = (first[block.meters, None] <= slots) & (slots <= last[block.meters, None])
        return served & (empty_days | np.isin(slots // length, read_days))

    def rows(meters: Integers, slots: Integers, values: Floats, estimated: bool) -> pl.DataFrame:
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
    _warn(table, calendar, ids, ids.filter(left > 0), empty_days)
    summary = {
        "meters": len(ids),
        "readings": read.height,
        "estimated": whole.height - read.height,
        "left_missing": int(left.sum()),
        "method": filling.method,
    }
    return whole.drop("order"), summary


def _service(table: Table, calendar: Calendar, ids: pl.Series) -> tuple[Integers, Integers]:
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


def _warn(
    table: Table, calendar: Calendar, ids: pl.Series, gappy: pl.Series, empty_days: bool
) -> None:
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
    for message in messages:
        warnings.warn(f"{table.source}: {message}", MeterpressWarning, stacklevel=4)
