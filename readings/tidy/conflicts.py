"""One reading for each interval, where rows repeat, contradict or overlap each other.

Of two rows for one interval, the one that is kept is the first of these that applies: a reading
before an empty row, the tighter value, the later delivery, a value that is not flagged as an
estimate, and what `--on-conflict` says. If none applies and they differ, the data is refused.
"""

import numpy as np
import polars as pl

from meterpress.base.errors import two_readings
from meterpress.base.stamps import spell_interval, zone_of
from meterpress.readings.order import in_order, times_of
from meterpress.readings.provenance import value_or_total
from meterpress.readings.tidy.conversion import DIGITS
from meterpress.readings.tidy.report import REPEATED, Report, first_of

# NEM12's flags for an estimate and a substitute, and words for them.
ESTIMATE_FLAGS = r"(?i)^([es]\d*|estimate[d ]?.*|geschat)$"

_TIME, _VALUE = pl.col("time").to_physical(), pl.col("value")
_HINT = "--on-conflict first, last, largest or sum says which counts"


def settled(rows: pl.DataFrame, on_conflict: str | None, report: Report) -> pl.DataFrame:
    """Sorted, with one row for each series, stamp, tariff register and stated length."""
    within = [name for name in ("register", "length") if name in rows.columns]
    rows, repeats = in_order(rows, within)
    if not repeats:
        return rows
    slot = pl.struct("meter", "time", *within).rle_id()
    rows = rows.with_row_index("row").with_columns(slot=slot)
    shared = pl.col("slot").is_duplicated()
    rivals = _ranked(rows.filter(shared), on_conflict)
    amount, loses = value_or_total(rows), pl.col("loses") & value_or_total(rows).is_not_null()
    summed = loses & pl.col("tied") & pl.lit(on_conflict == "sum")
    clashes = rivals.filter("clashes")
    if len(clashes) and on_conflict is None:
        cause = two_readings(first_of(clashes), zone_of(rows["time"]))
        raise report.question(f"{cause}; {_HINT}", on_conflict="last")
    dropped = rivals.filter(loses, ~summed)
    report.note(REPEATED, dropped.filter("equal"))
    report.note("conflicting rows dropped by --on-conflict", dropped.filter("clashes"))
    replaced = dropped.filter(~pl.col("equal"), ~pl.col("clashes"))
    report.note("rows replaced by a later or more exact one", replaced)
    report.note("rows added to another by --on-conflict sum", rivals.filter(summed))
    if on_conflict == "sum":
        total = amount.filter("tied").sum().over("slot").round_sig_figs(DIGITS)
        rivals = rivals.with_columns(value=pl.when(_VALUE.is_not_null()).then(total))
    winners = rivals.filter(~pl.col("loses")).select(rows.columns)
    rows = pl.concat([rows.filter(~shared), winners], how="vertical_relaxed")
    return rows.sort("row").drop("row", "slot")


def contradictions(rows: pl.DataFrame) -> pl.DataFrame:
    """The `meter` and `time` of each interval whose rows cannot all be right."""
    slots = rows.with_row_index("row").with_columns(slot=pl.struct("meter", "time").rank("dense"))
    return _ranked(slots, None).filter("clashes")["meter", "time"]


def _precedence(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    """What decides between two rows, in order. The lowest wins."""
    keys = {
        "kind": pl.col("kind").to_physical().fill_null(0),
        "max_error": pl.col("max_error").fill_null(0),
        "delivery": -pl.col("delivery").fill_null(0),
        "quality": pl.col("quality").str.contains(ESTIMATE_FLAGS).fill_null(False),
    }
    return {name: key for name, key in keys.items() if name in rows.columns}


def _ranked(rows: pl.DataFrame, on_conflict: str | None) -> pl.DataFrame:
    """Each `slot`'s winner first. The others are compared with it."""
    keys, amount, row = _precedence(rows), value_or_total(rows), pl.col("row").cast(pl.Int64)
    last = {"first": row, "largest": -amount}.get(on_conflict or "", -row)
    rows = rows.sort(pl.col("slot"), amount.is_null(), *keys.values(), last)
    loses = pl.col("slot").diff().eq_missing(0)

    def winners(column: pl.Expr) -> pl.Expr:
        return column.gather(pl.when(~loses).then(pl.int_range(pl.len())).forward_fill())

    # A sketch or an estimate has no bound, so it contradicts nothing.
    bound = keys.get("max_error", amount * 0)
    if "kind" in keys:
        bound = pl.when(pl.col("kind") > "bounded").then(float("inf")).otherwise(bound)
    apart = (amount - winners(amount)).abs() > (bound + winners(bound)) * (1 + 1e-9)
    same = {name: key == winners(key) for name, key in keys.items()}
    one_version = [same[name] for name in ("delivery", "quality") if name in same]
    return rows.with_columns(
        loses=loses,
        equal=(amount == winners(amount)).fill_null(False),
        tied=pl.all_horizontal(amount.is_not_null(), *same.values()),
        clashes=pl.all_horizontal(apart.fill_null(False), *one_version),
    )


def without_overlaps(rows: pl.DataFrame, on_conflict: str | None, report: Report) -> pl.DataFrame:
    """Where settled rows give the same span of time at two intervals, keep one of the two."""
    used = rows.with_row_index("row").filter(value_or_total(rows).is_not_null())
    times, codes = times_of(used), used["meter"].to_physical().to_numpy()
    early = times[1:] < (times + used["length"].to_numpy())[:-1]
    if not (early & (codes[1:] == codes[:-1])).any():
        return rows
    reached = (_TIME + pl.col("length")).cum_max().shift().over("meter")
    used = used.with_columns(span=(reached <= _TIME).fill_null(True).cum_sum())
    used = used.filter(pl.col("span").is_duplicated())
    gaps, readings = used.filter(_VALUE.is_null()), used.drop_nulls("value")
    if len(gaps):
        # What is left of a gap overlaps nothing, so the readings are then judged on their own.
        rest = _rest_of_gaps(gaps, readings, report).select(rows.columns)
        others = rows.with_row_index("row").filter(~pl.col("row").is_in(gaps["row"].implode()))
        rows = pl.concat([without_overlaps(others.drop("row"), on_conflict, report), rest])
        return in_order(rows)[0]
    best = _best_intervals(readings, on_conflict, report)
    dropped = readings.join(best, ["span", "length"], "anti")
    report.note("rows dropped whose time is also given at another interval", dropped)
    return rows.filter(~pl.int_range(pl.len()).is_in(dropped["row"].cast(pl.Int64).implode()))


def _best_intervals(rows: pl.DataFrame, on_conflict: str | None, report: Report) -> pl.DataFrame:
    """The `length` to keep in each `span`. Of two that agree on the total, it is the shorter."""
    if len(crowded := rows.filter((_TIME.diff() < pl.col("length")).over("span", "length"))):
        raise report.refusal(
            f"the reading of {first_of(crowded)} starts before the one before it, of "
            f"{spell_interval(crowded['length'][0])}, has ended; give their length with --interval"
        )
    keys, length = _precedence(rows), pl.col("length")
    versions = rows.group_by("span", "length").agg(
        *(key.max().alias(name) for name, key in keys.items()),
        pl.col("meter", "time").first(),
        total=_VALUE.sum(),
        power=(_VALUE * length).sum(),
    )
    last = -pl.col("total") if on_conflict == "largest" else length
    versions = versions.sort(pl.col("span"), *keys, last)
    tied = pl.all_horizontal(pl.col(name).eq(pl.col(name).first()) for name in ["span", *keys])
    differ = pl.all_horizontal(
        ~pl.col(name).is_close(pl.col(name).first(), rel_tol=0.01) for name in ("total", "power")
    )
    if on_conflict != "largest" and len(odd := versions.filter((tied & differ).over("span"))):
        raise report.refusal(
            f"the readings of {first_of(odd)} are given at two intervals, with different totals; "
            "--on-conflict largest keeps the larger"
        )
    return versions.unique("span", keep="first")["span", "length"]


def _rest_of_gaps(gaps: pl.DataFrame, readings: pl.DataFrame, report: Report) -> pl.DataFrame:
    """Readings that arrive for a gap take their share of its time and of its total."""
    rests, by_span = [gaps.clear()], readings.partition_by("span", as_dict=True)
    for gap in gaps.sort("length").unique("span", keep="last").iter_slices(1):
        start, length, total = gap.select(_TIME, "length", "gap_total").row(0)
        inside = by_span.get((gap["span"][0],), readings.clear())
        inside = inside.filter(_TIME.is_between(start, start + length, "left"))
        opens = np.append(start, times_of(inside) + inside["length"].to_numpy())
        closes = np.append(times_of(inside), start + length)
        if len(holes := np.flatnonzero(closes > opens)) == 1:
            time = pl.lit(opens[holes[0]]).cast(gap["time"].dtype)
            length = pl.lit(closes[holes[0]] - opens[holes[0]], pl.Int64)
            left = pl.lit(round(total - inside["value"].sum(), 9))
            rests.append(gap.with_columns(time=time, length=length, gap_total=left))
        elif len(holes):
            report.note("gaps whose total was dropped, because later readings split them", gap)
    return pl.concat(rests)
