"""Raw rows to the tidy table, step by step."""

from dataclasses import replace

import polars as pl

from meterpress.base import units
from meterpress.base.errors import MeterpressError, some
from meterpress.base.intervals import parse_interval
from meterpress.base.stamps import DAY
from meterpress.base.units import is_power
from meterpress.readings.options import ReadOptions
from meterpress.readings.order import in_order
from meterpress.readings.provenance import without_unused_provenance
from meterpress.readings.raw import END, UNSURE, Metadata, RawRows
from meterpress.readings.table import Table
from meterpress.readings.tidy.conflicts import ESTIMATE_FLAGS, settled, without_overlaps
from meterpress.readings.tidy.conversion import DIGITS, HOUR, converted
from meterpress.readings.tidy.lengths import infer_lengths
from meterpress.readings.tidy.registers import refuse_if_rising, register_gains
from meterpress.readings.tidy.report import Report
from meterpress.readings.tidy.resampling import resampled, with_polls_averaged
from meterpress.readings.zones import settle_repeats

_TIME, _VALUE, _LENGTH = pl.col("time").to_physical(), pl.col("value"), pl.col("length")
# Flags under which a zero stands for no reading: NEM12's null and estimate, and words for them.
_NO_READING = r"(?i)^(n|e\d*|null|missing|no data|estimate[d ]?.*|geschat|geen gegevens)$"


def to_table(raw: RawRows, reading: ReadOptions) -> Table:
    """Give each reading its start and length, keep it once, and apply --resample and --to."""
    meta, report = raw.meta, Report(raw.meta.source)
    rows = _with_missing(settle_repeats(raw.rows, meta.source), report)
    parts = [_intervals(*each, meta, reading, report) for each in _alike(rows, meta, reading)]
    rows, interval = parts[0]
    if len(parts) > 1:
        rows = pl.concat((_with_length(*each) for each in parts), how="diagonal_relaxed")
        rows, interval = settled(rows, reading.on_conflict, report), None
        rows = without_overlaps(rows, reading.on_conflict, report)
    table = _table(rows, meta, interval)
    totals_in = table.totals("in")
    # Power becomes energy before it is resampled, so that a partly read interval gains nothing.
    target = None if reading.to is None else units.unit_named(reading.to)
    if target and not is_power(target):
        table = in_unit(table, target)
    if step := parse_interval(reading.resample, "--resample"):
        if table.meta.units == [""]:
            # Such values are averaged, so their total counts each by its share of an interval.
            weighted = table.rows.with_columns(_VALUE * table.length.fill_null(step) / step)
            totals_in = replace(table, rows=weighted).totals("in")
        gridded = [
            resampled(_with_length(part, table.interval), unit, step, meta.standard_offset, report)
            for unit, part in table.by_unit().items()
        ]
        table = _table(_joined(gridded), table.meta, None)
    if target and is_power(target):
        table = in_unit(table, target)
    return replace(table, notes=report.notes, totals_in=totals_in, faults=report.faults)


def _with_missing(rows: pl.DataFrame, report: Report) -> pl.DataFrame:
    if rows["value"].is_nan().any():
        rows = rows.with_columns(_VALUE.fill_nan(None))
    if "quality" in rows.columns:
        flagged = ((_VALUE == 0) & pl.col("quality").str.contains(_NO_READING)).fill_null(False)
        report.note("flagged zeros taken as missing", rows.filter(flagged))
        rows = rows.with_columns(pl.when(~flagged).then(_VALUE))
        estimates = _VALUE.is_not_null() & pl.col("quality").str.contains(ESTIMATE_FLAGS)
        report.note("rows that the file flags as estimates", rows.filter(estimates))
    return rows


def _alike(
    rows: pl.DataFrame, meta: Metadata, reading: ReadOptions
) -> list[tuple[pl.DataFrame, str, bool, bool]]:
    """Rows that are read the same way, with their unit, and whether they are registers or ends."""
    ways = {
        "unit": pl.col("unit"),
        "cumulative": pl.col("cumulative").fill_null(bool(reading.cumulative)),
        "edge": pl.col("edge").eq_missing(END),
        "length": _LENGTH.is_null(),
    }
    ways = {name: way for name, way in ways.items() if name in rows.columns}
    found = rows.select(**{f"_{name}": way for name, way in ways.items()})
    varying = [each for each in found if (each != each.first()).any()]
    names = [each.name for each in varying]
    groups = rows.hstack(varying).partition_by(names, include_key=False) if varying else [rows]
    parts = []
    for part in groups:
        way = part.head(1).select(**ways)
        own = way.row(0, named=True) if ways else {}
        part = part.drop("cumulative", strict=False)
        if own.get("length"):
            part = part.drop("length")
        cumulative = own.get("cumulative", bool(reading.cumulative))
        parts.append((part, own.get("unit", meta.units[0]), cumulative, own.get("edge", False)))
    return parts


def _intervals(
    rows: pl.DataFrame,
    unit: str,
    cumulative: bool,
    at_end: bool,
    meta: Metadata,
    reading: ReadOptions,
    report: Report,
) -> tuple[pl.DataFrame, int | None]:
    """Settled rows stamped at their start, with the column `length` or else their one interval."""
    given = parse_interval(reading.interval, "--interval")
    if cumulative:
        rows = rows.drop("edge", "length", "gap_total", strict=False)
        rows = settled(rows, reading.on_conflict, report)
        return register_gains(rows, unit, reading, report), None
    if given and "length" in rows.columns:
        gap = pl.col("gap_total").is_not_null() if "gap_total" in rows.columns else pl.lit(False)
        rows = rows.with_columns(length=pl.when(gap).then(_LENGTH).otherwise(given))
    if reading.on_conflict is None and (is_power(unit) or not unit):
        rows = with_polls_averaged(rows, bool(reading.resample), report)
    rows = settled(rows, reading.on_conflict, report)
    if "register" in rows.columns:
        rows = settled(_tariffs_added(rows), reading.on_conflict, report)
    if reading.cumulative is None and not is_power(unit) and "kind" not in rows.columns:
        refuse_if_rising(rows, report)
    stated, interval = bool(given) or "length" in rows.columns, None
    if "length" not in rows.columns:
        lengths = given or infer_lengths(rows, at_end)
        if isinstance(lengths, int):
            interval = lengths
        else:
            rows = rows.with_columns(length=lengths)
    length = _LENGTH if interval is None else pl.lit(interval, pl.Int64)
    if "edge" in rows.columns:
        _refuse_if_like_ends(rows.filter(edge=UNSURE), length, meta, report)
        rows = rows.drop("edge")
    if at_end:
        if interval == 0:
            raise report.refusal("no meter has two end stamps; give their length with --interval")
        rows = in_order(rows.with_columns((_TIME - length).cast(rows["time"].dtype)))[0]
    if stated:
        return without_overlaps(_with_length(rows, interval), reading.on_conflict, report), None
    return rows, interval


def _tariffs_added(rows: pl.DataFrame) -> pl.DataFrame:
    """Add up a channel's tariffs. A row without a tariff is already the whole, and stays apart."""
    keys = [name for name in ("meter", "time", "length") if name in rows.columns]
    added = [name for name in ("value", "max_error") if name in rows.columns]
    sums = [
        pl.when(pl.col(name).count() > 0).then(pl.col(name).sum().round_sig_figs(DIGITS))
        for name in added
    ]
    groups = rows.group_by(*keys, pl.col("register").is_null(), maintain_order=True)
    return groups.agg(*sums, pl.exclude(*keys, *added, "register").max()).drop("register")


def _refuse_if_like_ends(
    rows: pl.DataFrame, length: pl.Expr, meta: Metadata, report: Report
) -> None:
    wall = pl.col("time").dt.replace_time_zone(None).to_physical()
    # Stamps that came with offsets are kept in UTC, and may have been written in summer time.
    shifts = [meta.standard_offset, meta.standard_offset + HOUR] if meta.zone == "UTC" else [0]
    ends = rows.group_by("meter").agg(
        opens=(wall - length).first(), closes=wall.last(), length=length.first()
    )
    like_ends = pl.all_horizontal(
        pl.col("length").is_between(1, DAY - 1),
        *(
            pl.any_horizontal((pl.col(n) + each) % DAY == 0 for each in shifts)
            for n in ("opens", "closes")
        ),
    )
    if meta.zone == "UTC":
        like_ends &= pl.col("length") != HOUR
        like_ends |= (pl.col("length") == HOUR) & pl.all_horizontal(
            (pl.col("opens", "closes") + shifts[0]) % DAY == 0
        )
    if (ends.select(like_ends.mean()).item() or 0) > 0.5:
        raise report.refusal(
            "the stamps run from just after midnight to midnight, so they may mark the end of "
            "each interval; say which with --stamps end or --stamps start"
        )


def _with_length(rows: pl.DataFrame, interval: int | None) -> pl.DataFrame:
    known = "length" in rows.columns
    return rows if known else rows.with_columns(length=pl.lit(interval or 0, pl.Int64))


def _table(rows: pl.DataFrame, meta: Metadata, interval: int | None) -> Table:
    """The table, without the columns that carry no information."""
    rows = without_unused_provenance(rows.drop("delivery", strict=False))
    if "length" in rows.columns:
        lengths = rows["length"].filter(rows["value"].is_not_null())
        interval = None
        if len(lengths) and (lengths == lengths[0]).all():
            interval = int(lengths[0])
            rows = rows if "gap_total" in rows.columns else rows.drop("length")
    return Table(rows, meta, interval or None)


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return parts[0] if len(parts) == 1 else in_order(pl.concat(parts, how="diagonal_relaxed"))[0]


def in_unit(table: Table, target: str) -> Table:
    """A unit of another quantity, such as varh beside Wh, stays as it is."""
    stated = table.meta.units
    convertible = [each for each in stated if units.converts(each, target)]
    if not convertible or "" in stated:
        known = "does not state its unit" if "" in stated else f"is in {some(stated)}"
        hint = "; name it with --unit" if "" in stated else ""
        raise MeterpressError(f"{table.source} {known}, so it cannot become {target}{hint}")
    after = sorted(set(stated) - set(convertible) | {target})
    parts = []
    for unit, part in table.by_unit().items():
        if unit in convertible and unit != target:
            unknown = part.select(table.length.fill_null(0).min() == 0).item()
            if unknown and units.needs_interval(unit, target):
                raise MeterpressError(
                    f"{table.source}: no meter has two readings, and converting {unit} to "
                    f"{target} takes their length; give it with --interval"
                )
            part = converted(part, unit, target, table.length).with_columns(unit=pl.lit(target))
        parts.append(part.drop("unit", strict=False) if len(after) == 1 else part)
    return replace(table, rows=_joined(parts), meta=replace(table.meta, units=after))
