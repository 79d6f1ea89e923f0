"""The archive's optional columns, which hold one list of runs for each window.

- `quality`: the source file's flags. Each `flag` holds from its `slot` until the next.
- `marks`: from `slot` on, `slots` readings were of a `kind` other than exact before they were
  encoded, and `amount` is their error bound. The kind "gap" is a gap whose total is `amount`. It
  belongs to the last window that starts no later, or else to its series' first window, so its
  slots may lie outside that window.
"""

from functools import partial

import numpy as np
import polars as pl

from meterpress.base.arrays import Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.base.grid import Grid
from meterpress.readings.provenance import KINDS
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import first_of

RUNS = {
    "quality": pl.List(pl.Struct({"slot": pl.UInt16, "flag": pl.String})),
    "marks": pl.List(
        pl.Struct({"slot": pl.Int64, "slots": pl.Int64, "kind": pl.String, "amount": pl.Float64})
    ),
}


def runs_of(table: Table, grid: Grid, keys: pl.DataFrame, cells: Longs) -> list[pl.Series]:
    """The columns of `RUNS` that the table needs. `keys` and `cells` are from `place`."""
    if not {"quality", "kind", "gap_total"} & set(table.rows.columns):
        return []
    rows = table.rows.with_columns(window=cells // grid.length, slot=cells % grid.length)
    rows = rows.filter(pl.col("window") >= 0)
    found = {}
    if "quality" in rows.columns:
        changes = pl.struct("window", "quality").rle_id().is_first_distinct()
        found["quality"] = [rows.filter(changes).select("window", "slot", flag="quality")]
    if "kind" in rows.columns:
        unbroken = pl.col("slot") - pl.int_range(pl.len())
        run = pl.struct("window", "kind", "max_error", unbroken).rle_id()
        runs = rows.filter(pl.col("kind") != "exact").group_by(run=run, maintain_order=True)
        marked = runs.agg(
            pl.col("window", "slot").first(),
            slots=pl.len().cast(pl.Int64),
            kind=pl.col("kind").first().cast(pl.String),
            amount=pl.col("max_error").first(),
        )
        found["marks"] = [marked.drop("run")]
    if len(table.gaps):
        found.setdefault("marks", []).append(_gap_marks(table, keys, grid.interval))
    return [_by_window(pl.concat(each), len(keys), name) for name, each in found.items()]


def _gap_marks(table: Table, keys: pl.DataFrame, interval: int) -> pl.DataFrame:
    windows = keys.select("meter", time="start", window=pl.int_range(pl.len()))
    gaps = table.gaps.with_columns(pl.col("meter").cast(pl.String))
    nearest = partial(gaps.join_asof, windows, on="time", by="meter", check_sortedness=False)
    window = nearest(strategy="backward")["window"].fill_null(nearest(strategy="forward")["window"])
    if window.has_nulls():
        raise MeterpressError(
            f"{table.source}: the gap of {first_of(gaps.filter(window.is_null()))} has a total, "
            "but that meter has no reading to store it with; give its interval with --interval"
        )
    since = pl.col("time").to_physical() - keys["start"].to_physical().gather(window)
    slot, slots = since // interval, pl.col("length") // interval
    return gaps.select(window, slot=slot, slots=slots, kind=pl.lit("gap"), amount="gap_total")


def _by_window(runs: pl.DataFrame, windows: int, name: str) -> pl.Series:
    lists = runs.sort("window", "slot").group_by("window").agg(pl.struct(pl.all()).alias(name))
    every = pl.int_range(windows, eager=True).to_frame("window")
    found = every.join(lists, "window", "left", maintain_order="left")[name]
    return found.cast(RUNS[name]).fill_null([])


def flat(runs: pl.Series) -> pl.DataFrame:
    """A row for each run, with its `window`."""
    rows = runs.to_frame("run").with_row_index("window").filter(pl.col("run").list.len() > 0)
    return rows.explode("run").unnest("run")


def flags_of(runs: pl.Series, missing: Mask) -> pl.Series:
    """The flag of each reading that is present, window by window."""
    starts, latest = flat(runs), np.zeros(missing.shape, np.uint32)
    latest[starts["window"], starts["slot"]] = np.arange(1, len(starts) + 1)
    flags = pl.concat([pl.Series([None], dtype=pl.String), starts["flag"]])
    return flags.gather(np.maximum.accumulate(latest, axis=1)[~missing]).alias("quality")


def marks_of(runs: pl.Series, missing: Mask) -> tuple[pl.Series, pl.Series]:
    """The kind and the bound that each present reading had before it was encoded."""
    marks = flat(runs).filter(pl.col("kind") != "gap")
    which = np.zeros(missing.shape, np.uint32)
    slots = pl.int_ranges("slot", pl.col("slot") + pl.col("slots"))
    cells = marks.with_row_index("run", 1).select("run", "window", slots).explode("slot")
    which[cells["window"], cells["slot"]] = cells["run"]
    exact = pl.DataFrame({"kind": ["exact"], "amount": [0.0]})
    found = pl.concat([exact, marks["kind", "amount"]]).cast({"kind": KINDS})[which[~missing]]
    return found["kind"], found["amount"]


def gaps_of(rows: pl.DataFrame, interval: int) -> pl.DataFrame | None:
    """`meter`, `time`, `length` and `gap_total` of the gaps in an archive's rows, if it has any."""
    if "marks" not in rows.columns or not len(gaps := flat(rows["marks"]).filter(kind="gap")):
        return None
    meters, starts = rows["meter", "start"][gaps["window"]]
    time = (starts.to_physical() + gaps["slot"] * interval).cast(starts.dtype)
    return gaps.select(meters, time=time, length=pl.col("slots") * interval, gap_total="amount")
