"""From a table of readings to what each meter's registers showed, and when."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from meterpress.base.arrays import Longs, Mask
from meterpress.base.counts import as_ratio, is_whole
from meterpress.base.errors import CHANNEL_MARK, MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.base.stamps import SECOND, spell_interval
from meterpress.base.units import is_power
from meterpress.codec.packets.layout import MOST_CHANNELS, REGISTER_MASK
from meterpress.readings.gridding import place, to_counts
from meterpress.readings.order import series_starts
from meterpress.readings.provenance import value_or_total
from meterpress.readings.table import Table
from meterpress.readings.tidy.conversion import HOUR
from meterpress.readings.tidy.report import Report, first_of

CHANNEL_SEPARATOR = ";"
# The server takes the difference of two registers to be smaller than this.
BRIDGE = 1 << 31

_MISSING = "missing readings played as power cuts, with a total of 0"
_TIME = pl.col("time").to_physical()
# Of a span and the one before it.
_SAME_SERIES = pl.col("meter").to_physical().diff().fill_null(1) == 0
_FOLLOWS = _SAME_SERIES & (pl.col("end").shift() == pl.col("start"))


class Stretch(NamedTuple):
    """A register's values at consecutive boundaries from `slot`. Each step is a reading."""

    slot: int
    values: Longs

    @property
    def last_slot(self) -> int:
        return self.slot + len(self.values) - 1


@dataclass(frozen=True)
class Register:
    """One channel. `series` is its id in the table, and `gain` is its total in counts."""

    series: str
    net: bool
    gain: int
    stretches: list[Stretch]

    @property
    def channel(self) -> str:
        return self.series.partition(CHANNEL_MARK)[2]

    @property
    def readings(self) -> int:
        return sum(len(each.values) - 1 for each in self.stretches)


@dataclass(frozen=True)
class Recording:
    """One meter. Its channels are numbered in the order of their names."""

    meter: str
    registers: list[Register]

    @property
    def readings(self) -> int:
        return sum(each.readings for each in self.registers)

    @property
    def slots(self) -> int:
        """In how many slots any channel has a reading."""
        count = reached = 0
        stretches = (each for register in self.registers for each in register.stretches)
        for start, end in sorted((n.slot, n.last_slot) for n in stretches):
            count += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return count


def total_of_a_count(grid: Grid) -> float:
    """What a count adds to a `gap_total`, which is energy even beside readings of power."""
    return grid.interval / HOUR if is_power(grid.unit or "") else 1


def recordings_of(
    table: Table, grid: Grid, first_value: int, rounding: bool, report: Report
) -> list[Recording]:
    """The grid is in the table's unit. Each register starts at `first_value` counts."""
    spans = _spans(table, grid, rounding, report)
    columns = [spans[name].to_numpy() for name in ("start", "end", "gain", "is_reading")]
    firsts = series_starts(spans)
    registers = defaultdict(list)
    for number, series in enumerate(spans["meter"].gather(firsts[:-1]).cast(pl.String)):
        rows = slice(firsts[number], firsts[number + 1])
        register = _register(series, first_value, *(each[rows] for each in columns))
        registers[series.partition(CHANNEL_MARK)[0]].append(register)
    for meter, own in registers.items():
        _check_channels(meter, [each.channel for each in own], report)
    return [Recording(*each) for each in registers.items()]


def _check_channels(meter: str, names: list[str], report: Report) -> None:
    if len(names) > MOST_CHANNELS:
        raise report.refusal(
            f"meter {meter!r} has {len(names)} channels, and packets carry {MOST_CHANNELS}; pick "
            "some with --channel"
        )
    if split := [each for each in names if CHANNEL_SEPARATOR in each]:
        raise report.refusal(
            f"the column `channels` joins names with {CHANNEL_SEPARATOR!r}, so rename the channel "
            f"{some(split)}"
        )


def _register(
    series: str, first_value: int, starts: Longs, ends: Longs, gains: Longs, is_reading: Mask
) -> Register:
    """The register is read at each span's end, and at its start unless another ends there."""
    after = first_value + np.cumsum(gains)
    is_read = np.ones((len(gains), 2), np.bool_)
    is_read[1:, 0] = starts[1:] != ends[:-1]
    slots = np.column_stack([starts, ends])[is_read]
    values = np.column_stack([after - gains, after])[is_read] & REGISTER_MASK
    heads = np.flatnonzero(~np.column_stack([np.zeros_like(is_reading), is_reading])[is_read])
    stretches = list(map(Stretch, slots[heads].tolist(), np.split(values, heads[1:]), strict=True))
    return Register(series, bool(gains.min() < 0), int(gains.sum()), _unmistakable(stretches))


def _unmistakable(stretches: list[Stretch]) -> list[Stretch]:
    """A lone value one slot after another would pass for a reading, so that gap is made longer."""
    kept = stretches[:1]
    for each in stretches[1:]:
        if len(each.values) > 1 or each.slot > kept[-1].last_slot + 1:
            kept.append(each)
        elif each is stretches[-1]:
            kept.append(each._replace(slot=each.slot + 1))
    return kept


def _spans(table: Table, grid: Grid, rounding: bool, report: Report) -> pl.DataFrame:
    """In order, the readings and the gaps of known total, each from the slot `start` to `end`."""
    rows = table.rows.with_columns(length=table.length.fill_null(grid.interval))
    known = rows.select(value_or_total(rows).is_not_null()).to_series()
    _check_times(rows.filter(known), grid.interval, report)

    # Packets count slots in UTC, whatever the readings' clock.
    table = replace(table, meta=replace(table.meta, standard_offset=0))
    keys, cells = place(table, grid)
    marked = pl.Series(np.zeros(len(rows), np.bool_))
    if "kind" in rows.columns:
        marked = (rows["kind"] != "exact").fill_null(False) & rows["value"].is_not_null()
        report.note(
            "estimated or lossy readings sent as gaps with their total", rows.filter(marked)
        )
        cells[marked.to_numpy()] = -1
    if not (cells >= 0).any():
        raise report.refusal(
            "every reading is marked as estimated or lossy, and packets would pass them off as "
            "measured; transmit the original readings, or drop the columns that mark them"
        )
    counts = to_counts(table, grid, keys, cells, rounding).counts.ravel()
    spans = rows.select(
        "meter",
        "time",
        start=_TIME // grid.interval,
        end=(_TIME + pl.col("length")) // grid.interval,
        gain=counts[cells].astype(np.int64),
        is_reading=cells >= 0,
    )
    if spans["is_reading"].sum() < known.sum():
        gaps = spans.with_columns(marked=marked, amount=_in_counts(rows, grid))
        gaps = _whole_gaps(gaps.filter(known, ~pl.col("is_reading")), grid, rounding, report)
        spans = pl.concat([spans.filter("is_reading"), gaps], how="diagonal")
        spans = spans.sort(pl.col("meter").cast(pl.String), "start")
    else:
        spans = spans.filter("is_reading")
    if len(large := spans.filter(pl.col("gain").abs() >= BRIDGE)):
        raise _too_large(large, grid, report)
    _note_missing(spans, grid.interval, report)
    return spans


def _in_counts(rows: pl.DataFrame, grid: Grid) -> pl.Series:
    numerator, denominator = as_ratio(grid.resolution)
    amount = pl.col("value").cast(pl.Float64)
    if "gap_total" in rows.columns:
        amount = pl.coalesce(amount, pl.col("gap_total") / total_of_a_count(grid))
    return rows.select(amount * (denominator / numerator)).to_series()


def _whole_gaps(rows: pl.DataFrame, grid: Grid, rounding: bool, report: Report) -> pl.DataFrame:
    """Marked readings that follow each other make one gap. Each gap's `amount` becomes a `gain`."""
    report.note("gaps sent with their known total", rows.filter(~pl.col("marked")))
    joins = _FOLLOWS & pl.col("marked") & pl.col("marked").shift()
    gaps = rows.group_by(gap=(~joins).cum_sum(), maintain_order=True).agg(
        pl.col("meter", "time", "start", "is_reading").first(),
        pl.col("end").last(),
        pl.col("amount").sum(),
    )
    if len(large := gaps.filter(~(pl.col("amount").abs() < BRIDGE))):
        raise _too_large(large, grid, report)
    if not rounding and len(finer := gaps.filter([not is_whole(n) for n in gaps["amount"]])):
        raise report.refusal(
            f"the total of the gap or the estimates of {first_of(finer)} is finer than the "
            f"resolution {grid.resolution:g}; pass --round to round it"
        )
    return gaps.with_columns(gain=pl.col("amount").round().cast(pl.Int64))


def _too_large(rows: pl.DataFrame, grid: Grid, report: Report) -> MeterpressError:
    return report.refusal(
        f"the register of {first_of(rows)} would move by 2^31 counts of {grid.resolution:g} or "
        "more between two values, which packets cannot tell from a wrap; train with a coarser "
        "--resolution"
    )


def _note_missing(spans: pl.DataFrame, interval: int, report: Report) -> None:
    """Counts the readings, and gives the start of each cut as an example."""
    missing = pl.when(_SAME_SERIES).then(pl.col("start") - pl.col("end").shift())
    since = (pl.col("end").shift() * interval).cast(spans["time"].dtype)
    cuts = spans.select("meter", time=since, missing=missing).filter(pl.col("missing") > 0)
    if len(cuts):
        report.note(_MISSING, cuts)
        report.notes[_MISSING]["count"] = int(cuts["missing"].sum())


def _check_times(rows: pl.DataFrame, interval: int, report: Report) -> None:
    last_end = REGISTER_MASK * SECOND - interval
    if len(outside := rows.filter((_TIME < 0) | (_TIME + pl.col("length") > last_end))):
        raise report.refusal(
            f"packets tell times from 1970 to February 2106, and cannot carry {first_of(outside)}"
        )
    if len(off := rows.filter(_TIME % interval != 0, pl.col("length") == interval)):
        step = spell_interval(interval)
        raise report.refusal(
            f"the stamp of {first_of(off)} is not a multiple of {step} since 1970 in UTC, which is "
            f"how packets count time; pass --resample {step.replace(' ', '')}, with --timezone UTC "
            "if the stamps have offsets"
        )
