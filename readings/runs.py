"""The archive's optional columns, which hold one list of runs for each window or frame.

- `quality`: the source file's flags. Each `flag` holds from its `slot` until the next.
- `marks`: from `slot` on, `slots` readings were of a `kind` other than exact before they were
  encoded, and `amount` is their error bound. The kind "gap" is a gap whose total is `amount`. It
  belongs to the last window that starts no later, or else to its series' first window, so its
  slots may lie outside that window. The kind "total" says that the window's readings, though
  marked, add up to its true total.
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
    "quality": pl.List(pl.Struct({"slot": pl.UInt32, "flag": pl.String})),
    "marks": pl.List(
        pl.Struct({"slot": pl.Int64, "slots": pl.Int64, "kind": pl.String, "amount": pl.Float64})
    ),
}
# The kinds of marks that are not kinds of readings.
_GAP, _TOTAL = "gap", "total"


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
        found["marks"] = [_kind_marks(rows)]
    if len(table.gaps):
        found.setdefault("marks", []).append(_gap_marks(table, keys, grid.interval))
    return [_by_window(pl.concat(each), len(keys), name) for name, each in found.items()]


def _kind_marks(readings: pl.DataFrame) -> pl.DataFrame:
    unbroken = pl.col("slot") - pl.int_range(pl.len())
    run = pl.struct("window", "kind", "max_error", unbroken).rle_id()
    runs = readings.filter(pl.col("kind") != "exact").group_by(run=run, maintain_order=True)
    return runs.agg(
        pl.col("window", "slot").first(),
        slots=pl.len().cast(pl.Int64),
        kind=pl.col("kind").first().cast(pl.String),
        amount=pl.col("max_error").first(),
    ).drop("run")


def marks_anew(keys: pl.DataFrame, readings: pl.DataFrame, whole: pl.Series) -> pl.Series:
    """The `marks` of windows of which some were decoded from lossy frames.

    `readings` are all of those windows', with `window` and `slot`. The windows `whole` add up to
    the total that their frame was given.
    """
    marks = [_kind_marks(readings)]
    if "marks" in keys.columns:
        earlier = flat(keys["marks"])
        lossy = pl.col("window").is_in(readings["window"].unique().implode())
        marks.append(earlier.filter(~lossy | (pl.col("kind") == _GAP)))
        whole = whole.filter(keeps_total(keys["marks"]).gather(whole))
    marks.append(whole.to_frame().select("window", slot=0, slots=0, kind=pl.lit(_TOTAL)))
    return _by_window(pl.concat(marks, how="diagonal_relaxed"), len(keys), "marks")


def keeps_total(marks: pl.Series) -> pl.Series:
    """Whether each window's readings added up to the true total before they were encoded."""
    kinds = marks.list.eval(pl.element().struct["kind"])
    return kinds.list.contains(_TOTAL) | kinds.list.eval(pl.element() == _GAP).list.all()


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
    return gaps.select(window, slot=slot, slots=slots, kind=pl.lit(_GAP), amount="gap_total")


def _by_window(runs: pl.DataFrame, windows: int, name: str) -> pl.Series:
    runs = runs.cast({"window": pl.Int64}).sort("window", "slot", maintain_order=True)
    lists = runs.group_by("window").agg(pl.struct(pl.all()).alias(name))
    every = pl.int_range(windows, eager=True).to_frame("window")
    found = every.join(lists, "window", "left", maintain_order="left")[name]
    return found.cast(RUNS[name]).fill_null([])


def flat(runs: pl.Series) -> pl.DataFrame:
    """A row for each run, with its `window`."""
    rows = runs.to_frame("run").with_row_index("window").filter(pl.col("run").list.len() > 0)
    return rows.explode("run").unnest("run")


def runs_by_frame(runs: pl.Series, frame: Longs, slots: Longs) -> pl.Series:
    """Windows' runs as their frames'. A window starts at one of the `slots` of its `frame`."""
    if runs.name == "quality":
        # A window without flags must not take those of the one before it.
        unflagged = pl.Series([[{"slot": 0, "flag": None}]], dtype=RUNS["quality"])
        runs = runs.zip_with(runs.list.len().fill_null(0) > 0, unflagged)
    found = flat(runs)
    window = found["window"].to_numpy()
    found = found.with_columns(window=frame[window], slot=found["slot"].to_numpy() + slots[window])
    if runs.name == "quality":
        found = found.filter(pl.struct("window", "flag").rle_id().is_first_distinct())
    return _by_window(found, frame[-1] + 1, runs.name)


def runs_by_window(runs: pl.Series, frame: Longs, slots: Longs) -> pl.Series:
    """The inverse of `runs_by_frame`."""
    found = flat(runs).rename({"window": "frame"}).cast({"frame": pl.Int64, "slot": pl.Int64})
    windows = pl.DataFrame({"frame": frame, "first": slots}).with_row_index("window")
    asof = partial(pl.DataFrame.join_asof, by="frame", check_sortedness=False)
    # A gap may start before its frame.
    inside = found.with_columns(at=pl.col("slot").clip(0))
    placed = asof(inside, windows, left_on="at", right_on="first")
    parts = [placed.with_columns(slot=pl.col("slot") - pl.col("first"))]
    if runs.name == "quality":
        carried = asof(windows, found, left_on="first", right_on="slot")
        parts.append(carried.filter(pl.col("slot") < pl.col("first")).with_columns(slot=0))
    columns = ["window", *found.columns[1:]]
    both = pl.concat((each[columns] for each in parts), how="vertical_relaxed")
    return _by_window(both, len(frame), runs.name)


def flags_of(runs: pl.Series, missing: Mask) -> pl.Series:
    """The flag of each reading that is present, window by window."""
    starts, latest = flat(runs), np.zeros(missing.shape, np.uint32)
    latest[starts["window"], starts["slot"]] = np.arange(1, len(starts) + 1)
    flags = pl.concat([pl.Series([None], dtype=pl.String), starts["flag"]])
    return flags.gather(np.maximum.accumulate(latest, axis=1)[~missing]).alias("quality")


def marks_of(runs: pl.Series, missing: Mask) -> tuple[pl.Series, pl.Series]:
    """The kind and the bound that each present reading had before it was encoded."""
    marks = flat(runs).filter(~pl.col("kind").is_in([_GAP, _TOTAL]))
    which = np.zeros(missing.shape, np.uint32)
    slots = pl.int_ranges("slot", pl.col("slot") + pl.col("slots"))
    cells = marks.with_row_index("run", 1).select("run", "window", slots).explode("slot")
    which[cells["window"], cells["slot"]] = cells["run"]
    exact = pl.DataFrame({"kind": ["exact"], "amount": [0.0]})
    found = pl.concat([exact, marks["kind", "amount"]]).cast({"kind": KINDS})[which[~missing]]
    return found["kind"], found["amount"]


def gaps_of(rows: pl.DataFrame, interval: int) -> pl.DataFrame | None:
    """`meter`, `time`, `length` and `gap_total` of the gaps in rows with runs, if they have any."""
    if "marks" not in rows.columns or not len(gaps := flat(rows["marks"]).filter(kind=_GAP)):
        return None
    meters, starts = rows["meter", "start"][gaps["window"]]
    time = (starts.to_physical() + gaps["slot"] * interval).cast(starts.dtype)
    return gaps.select(meters, time=time, length=pl.col("slots") * interval, gap_total="amount")
