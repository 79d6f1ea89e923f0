"""Raw rows to a tidy table: the steps that need each meter's whole series."""

from dataclasses import replace

import polars as pl

from meterpress.readings import units
from meterpress.readings.errors import MeterpressError, some, two_readings
from meterpress.readings.options import Reading
from meterpress.readings.raw import END, UNSURE, Raw
from meterpress.readings.resampling import resample
from meterpress.readings.stamps import DAY, spell_interval
from meterpress.readings.table import Table
from meterpress.readings.zones import settle_repeats

_TIME, _VALUE = pl.col("time").to_physical(), pl.col("value")
# Enough for any meter, and few enough to drop the noise of float arithmetic.
_DIGITS, _REGISTER_DECIMALS = 14, 6
# Flags under which a zero stands for no reading: NEM12's null and estimate, and words for them.
_FLAGGED = r"(?i)^(n|e\d*|null|missing|no data|estimate[d ]?.*|geschat|geen gegevens)$"


def to_table(raw: Raw, reading: Reading) -> Table:
    facts, source = raw.facts, raw.facts.source
    rows = settle_repeats(raw.rows, source)
    if reading.missing is not None:
        rows = rows.with_columns(_VALUE.replace(reading.missing, None))
    if facts.quality:
        flagged = (_VALUE == 0) & pl.col("quality").str.contains(_FLAGGED)
        rows = rows.with_columns(pl.when(flagged.fill_null(False).not_()).then(_VALUE))
    if reading.cumulative:
        rows = _differences(rows, source)
    elif "marks" in rows.columns:
        rows = _to_starts(rows, source, bool(reading.resample))
    if "register" in rows.columns:
        rows = _sum_registers(rows, bool(reading.cumulative))
    table = Table(rows.drop("marks", strict=False), facts)
    if reading.resample is not None:
        table = resample(table, reading.resample)
    return table if reading.to is None else _converted(table, units.unit_named(reading.to))


def intervals(rows: pl.DataFrame) -> pl.DataFrame:
    """Each series' commonest `step`, null with one reading, and whether all are `even`."""
    steps = _TIME.unique().sort().diff().drop_nulls()
    return (
        rows.filter(_VALUE.is_not_nan())
        .group_by("meter")
        .agg(steps=steps)
        .select(
            "meter",
            step=pl.col("steps").list.eval(pl.element().mode().min()).list.first(),
            even=pl.col("steps")
            .list.eval(pl.element() % pl.element().mode().min() == 0)
            .list.all(),
        )
    )


def _steps(rows: pl.DataFrame, purpose: str, source: str) -> pl.Series:
    """The interval of each row's series."""
    found = intervals(rows)
    if not (uneven := found.filter(~pl.col("even"))).is_empty():
        meter, step, _ = uneven.sort("meter").row(0)
        raise MeterpressError(
            f"{source}: {purpose} takes a fixed interval, but the readings of meter {meter!r} are "
            f"not all a multiple of {spell_interval(step)} apart; split the file where the "
            "interval changes, or for polled power pass --resample"
        )
    if found["step"].drop_nulls().is_empty() and not found.is_empty():
        raise MeterpressError(
            f"{source}: {purpose} takes an interval, but no meter has two readings"
        )
    steps = rows.join(found, "meter", "left", maintain_order="left")["step"]
    return steps.fill_null(found["step"].drop_nulls().mode().min() or 0)


def _moved_back(rows: pl.DataFrame, by: pl.Expr | pl.Series) -> pl.DataFrame:
    return rows.with_columns((_TIME - by).cast(rows["time"].dtype))


def _to_starts(rows: pl.DataFrame, source: str, polled: bool) -> pl.DataFrame:
    if not (unsure := rows.filter(marks=UNSURE)).is_empty():
        wall = pl.col("time").dt.replace_time_zone(None).to_physical()
        ends = unsure.group_by("meter").agg(first=wall.min() % DAY, last=wall.max() % DAY)
        like_ends = (pl.col("last") == 0) & (pl.col("first") == pl.col("step"))
        if (ends.join(intervals(unsure), "meter").select(like_ends.mean()).item() or 0) > 0.5:
            raise MeterpressError(
                f"{source}: the stamps run from just after midnight to midnight, so they may mark "
                "the end of each interval; say which with --stamps end or --stamps start"
            )
    if not (at_end := (rows["marks"] == END).fill_null(False)).any():
        return rows
    if polled:
        return _moved_back(rows, at_end.cast(pl.Int64))
    steps = _steps(rows.filter(at_end), "moving end stamps", source)
    return pl.concat([rows.filter(~at_end), _moved_back(rows.filter(at_end), steps)])


def _series(rows: pl.DataFrame) -> list[str]:
    return [each for each in ("meter", "register") if each in rows.columns]


def without_repeats(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """Sorted, with one row a stamp: a reading if there is one."""
    keys = [*_series(rows), "time"]
    rows = rows.with_columns(_VALUE.fill_nan(None)).sort(keys, maintain_order=True)
    repeats = pl.all_horizontal(pl.col(key).eq_missing(pl.col(key).shift()) for key in keys)
    if not rows.select(repeats.any()).item():
        return rows
    rows = rows.sort(*keys, "value", nulls_last=True, maintain_order=True)
    if not (clash := rows.filter(repeats, _VALUE.diff() != 0)).is_empty():
        meter, time = clash["meter", "time"].row(0)
        raise MeterpressError(
            f"{source}: {two_readings(f'meter {meter!r} at {time}', time.tzinfo)}"
        )
    return rows.filter(~repeats.fill_null(False))


def _differences(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """What each register gained until its next stamp. A fall, and the way back up, are missing."""
    rows, series = without_repeats(rows, source), _series(rows)
    step = _steps(rows, "--cumulative", source)
    highest = _VALUE.cum_max().forward_fill()
    total: pl.Expr = pl.when((_VALUE != 0) | (highest <= 0)).then(_VALUE)
    rows = rows.with_columns(step=step, total=total.over(series), highest=highest.over(series))
    total, highest = pl.col("total"), pl.col("highest")
    gain = total.shift(-1) - total
    returns = (total < highest) & ((total.shift(-1) >= highest) | (gain == 0))
    # A register that starts at 0 may be new, or may not have been read yet.
    wakes = (total == 0) & (gain > 10 * gain.filter(total != 0).max()).fill_null(False).any()
    sound = (_TIME.shift(-1) - _TIME == pl.col("step")) & (gain >= 0) & ~returns & ~wakes
    return (
        rows.with_columns(value=pl.when(sound).then(gain.round(_REGISTER_DECIMALS)).over(series))
        .filter((_TIME.max() > _TIME).over(series))
        .drop("step", "total", "highest")
    )


def _sum_registers(rows: pl.DataFrame, all_needed: bool) -> pl.DataFrame:
    known = _VALUE.is_not_null().all() if all_needed else _VALUE.is_not_null().any()
    keys = ["meter", "time", *["unit"] * ("unit" in rows.columns)]
    distinct = rows.with_columns(_VALUE.fill_nan(None)).unique(
        [*keys, "register", "value"], maintain_order=True
    )
    # Rows that conflict stay apart, for whoever uses the table to name.
    return (
        distinct.group_by(
            *keys, rival=pl.int_range(pl.len()).over(*keys, "register"), maintain_order=True
        )
        .agg(
            pl.when(known).then(_VALUE.sum().round_sig_figs(_DIGITS)),
            *[pl.col("quality").max()] * ("quality" in rows.columns),
        )
        .drop("rival")
    )


def _converted(table: Table, target: str) -> Table:
    """A unit of another quantity, such as varh beside Wh, stays as it is."""
    rows, stated = table.rows, table.facts.units
    convertible = [each for each in stated if units.converts(each, target)]
    if not convertible or "" in stated:
        known = f"is in {some(stated)}" if "" not in stated else "does not state its unit"
        hint = "; name it with --unit" * ("" in stated)
        raise MeterpressError(f"{table.source} {known}, so it cannot become {target}{hint}")
    parts = rows.partition_by("unit", as_dict=True) if len(stated) > 1 else {(stated[0],): rows}
    for (unit,), part in parts.items():
        if unit in convertible and unit != target:
            one = units.factor(unit, target, 1)
            above, below = pl.lit(float(one.numerator)), pl.lit(float(one.denominator))
            if units.needs_interval(unit, target):
                step = table.interval or _steps(
                    part, f"converting {unit} to {target}", table.source
                )
                grows = units.factor(unit, target, 2) > one
                above, below = (above * step, below) if grows else (above, below * step)
            values = (_VALUE * above / below).round_sig_figs(_DIGITS)
            parts[unit,] = part.with_columns(
                values, *[pl.lit(target).alias("unit")] * (len(stated) > 1)
            )
    after = sorted(set(stated) - set(convertible) | {target})
    rows = pl.concat(parts.values()).drop(*["unit"] * (len(after) == 1), strict=False)
    return replace(table, rows=rows, facts=replace(table.facts, units=after))
