"""The `complete` job: a table's gaps filled with flagged estimates."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

from meterpress.base.account import accounted, book
from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressWarning, some
from meterpress.base.notes import note
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import PathLike, check_output
from meterpress.base.stamps import spell, to_stamps
from meterpress.flows.analytics.blocks import Block, Calendar
from meterpress.flows.analytics.filling import fill
from meterpress.flows.analytics.gap_totals import slots_with_totals, with_gap_totals
from meterpress.flows.analytics.options import CompleteOptions, CompleteToOptions
from meterpress.flows.analytics.outages import Outages, outage_facts
from meterpress.flows.data.conversion import tidy_part, tidy_tables
from meterpress.flows.fleet.job import Job, TaskResult
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import JobCounts
from meterpress.readings.formats.files import name_of
from meterpress.readings.gridding import float_grid, to_float_windows
from meterpress.readings.order import id_ranks, times_of
from meterpress.readings.provenance import KINDS, without_unused_provenance
from meterpress.readings.table import Table
from meterpress.readings.writer import check_extension, write_table

_DIGITS = 6


@takes(CompleteOptions)
def complete(options: CompleteOptions) -> pl.DataFrame:
    """Fill gaps. The table has the readings and the estimates, told apart by `estimated`.

    Estimates are in the readings' unit, and each has an 80% interval from `low` to `high`. Where a
    register gave a gap's total, they add up to it. What stays missing is named in a
    `MeterpressWarning`.

    Example:
        filled = meterpress.complete("readings.csv")
        print(filled.filter("estimated")["value"].sum())
    """
    with _completing(options, None, JobCounts()) as (_, _, tables):
        return pl.concat(tables)


@takes(CompleteToOptions)
@accounted
def complete_to(options: CompleteToOptions) -> Summary:
    """As `complete`, but the table is written in parts, so that it need not fit in memory.

    Example:
        print(meterpress.complete_to("readings.csv", "filled.parquet")["estimated"])
    """
    output = options.output
    tally = JobCounts()
    check_extension(output)
    check_output(output, options.data)
    with _completing(options, output, tally) as (job, outages, tables):
        write_table(tables, output)
    counts = {**tally.counts, "method": tally.last["method"], **outages.summary()}
    return {**counts, **job.summary(), "table": str(output)}


@contextmanager
def _completing(
    options: CompleteOptions, output: PathLike | None, tally: JobCounts
) -> Iterator[tuple[Job, Outages, Iterator[pl.DataFrame]]]:
    data, reading, spread = options.data, options.reading, options.spread
    settings = options.method, options.empty_days, options.window, options.seed
    work = partial(_complete, *settings)
    with over_readings(data, reading, work, output, spread, "complete", settings) as (job, parts):
        outages = Outages([each["outages"] for each in parts.facts])
        yield job, outages, tidy_tables(parts, tally, bool(reading.interval), estimated=True)
    book(notes=note("missing readings estimated", tally.counts["estimated"]))
    book(notes=note("missing readings left missing", tally.counts["left_missing"]))
    book(notes=outages.notes())
    messages = [n for each in parts.facts for n in each["warnings"]] + outages.warnings()
    for message in dict.fromkeys(messages):
        warnings.warn(MeterpressWarning(f"{name_of(data)}: {message}"), stacklevel=5)


def _complete(
    method: str, empty_days: bool, window: int | None, seed: int, table: Table
) -> TaskResult:
    days = to_float_windows(table, float_grid(table, window))
    calendar = Calendar(days)
    length, interval = days.grid.length, days.grid.interval
    ids = days.keys["meter"].unique(maintain_order=True)
    first, last = _service_span(table, calendar, ids)
    read_days = np.unique(calendar.numbers)
    series = ids.cast(table.rows["meter"].dtype)

    known = slots_with_totals(table, interval)
    with_totals = _runs(table.gaps, calendar, ids)

    def wanted(block: Block) -> Mask:
        slots = block.slots
        served = (first[block.meters, None] <= slots) & (slots <= last[block.meters, None])
        cells = served & (empty_days | np.isin(slots // length, read_days))
        return cells | block.covering(*with_totals) if len(known) else cells

    filled = fill(calendar, wanted, method, seed)
    times = to_stamps(calendar.origin + filled.slots * interval, table.meta.zone)
    estimates = pl.DataFrame({"meter": series.gather(filled.meters), "time": times}).with_columns(
        pl.Series(name, each, pl.Float64).round_sig_figs(_DIGITS)
        for name, each in filled.estimates._asdict().items()
    )
    estimates = with_gap_totals(estimates, known, table, filled.given_totals)
    whole = _with_estimates(table, estimates, calendar)
    left = last - first + 1 - np.diff(whole.starts)[whole.ids.is_in(ids.implode()).to_numpy()]
    counts = {"readings": table.rows["value"].count(), "estimated": len(estimates)}
    counts["left_missing"] = int(left.sum())
    messages = _warnings(table, calendar, whole.ids, ids.filter(left > 0), empty_days)
    part = tidy_part(whole, counts).with_facts(outages=outage_facts(table, estimates, interval))
    return part.with_facts(method=filled.method, warnings=messages, out=whole.totals("out"))


def _runs(gaps: pl.DataFrame, calendar: Calendar, ids: pl.Series) -> tuple[Longs, ...]:
    """Each gap's meter by number, or -1 if that has no readings, its first slot and its slots."""
    interval = calendar.grid.interval
    meters = gaps["meter"].cast(pl.String).replace_strict(ids, np.arange(len(ids)), default=-1)
    starts = (times_of(gaps) - calendar.origin) // interval
    return meters.to_numpy(), starts, gaps["length"].to_numpy() // interval


def _with_estimates(table: Table, estimates: pl.DataFrame, calendar: Calendar) -> Table:
    """The readings, with their flags and kinds, and the estimates in place of the gaps' rows."""
    read = table.present.drop("length", "gap_total", strict=False)
    estimates = estimates.with_columns(kind=pl.lit("estimated", KINDS))
    rows = pl.concat([read, estimates], how="diagonal_relaxed")
    # Both are mostly in order already, so a merge sort on one key is far quicker than `in_order`.
    slots = (times_of(rows) - calendar.origin) // calendar.grid.interval
    keys = id_ranks(rows["meter"]).astype(np.int64) * (np.ptp(slots) + 1) + slots
    rows = rows[np.argsort(keys, kind="stable")]
    return Table(without_unused_provenance(rows), table.meta, calendar.grid.interval)


def _service_span(table: Table, calendar: Calendar, ids: pl.Series) -> tuple[Longs, Longs]:
    """The first and last slot that each meter should have.

    They are those of its own rows, empty ones included. They reach to the table's ends if that adds
    no more than the longest gap between readings. Otherwise the meter was probably not installed.
    Where the source gives its gaps' totals, nothing is added to what its registers gained.
    """
    grid = calendar.grid
    slot = (pl.col("time").to_physical() - calendar.origin) // grid.interval
    closing = slot + (table.length // grid.interval - 1).fill_null(0).clip(0)
    ends = table.rows[np.append(table.starts[:-1], table.starts[1:] - 1)]
    ends = ends.group_by(pl.col("meter").cast(pl.String)).agg(first=slot.min(), last=closing.max())
    ends = ids.to_frame().join(ends, on="meter", how="left", maintain_order="left")
    first, last = ends["first"].to_numpy(), ends["last"].to_numpy()
    if table.meta.gap_totals:
        return first, last
    reach = (calendar.longest_gap() + 1) * grid.length
    first = np.where(first - first.min() < reach, first.min(), first)
    return first, np.where(last.max() - last < reach, last.max(), last)


def _warnings(
    table: Table, calendar: Calendar, ids: pl.Series, gappy: pl.Series, empty_days: bool
) -> list[str]:
    messages = []
    if silent := sorted(set(table.ids) - set(ids)):
        messages.append(f"meter {some(silent)} has no readings at all, so it stays missing")
    days = np.unique(calendar.numbers)
    if len(gappy) and not empty_days and len(before := days[:-1][np.diff(days) > 1]):
        grid = calendar.grid
        start = spell(
            calendar.origin + (before[0] + 1) * grid.length * grid.interval, table.meta.zone
        )
        messages.append(
            f"no meter has a reading on {days[-1] + 1 - len(days)} day(s), the first from {start}, "
            "so they stay missing; --empty-days estimates them from the days around"
        )
    elif len(gappy):
        messages.append(
            f"meter {some(gappy.to_list())} has gaps too far from any reading, so they stay missing"
        )
    return messages
