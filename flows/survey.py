"""What was understood of DATA, for `inspect`."""

from dataclasses import asdict
from typing import Any

import polars as pl

from meterpress.flows.fleet.job import Part, Spread
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import Tally
from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.files import Source
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.ids import split_channels
from meterpress.readings.options import Reading
from meterpress.readings.series import intervals
from meterpress.readings.stamps import spell, spell_interval
from meterpress.readings.table import Table

_ENOUGH_TO_RISE = 24


def survey(data: Source, reading: Reading) -> dict[str, Any]:
    """What would stop `train` or `compress` is listed under `problems`."""
    tally = Tally()
    with over_readings(data, reading, _survey, None, Spread()) as (_, parts):
        found = [part.facts for part in map(tally.add, parts)]
    facts = found[0]["facts"]

    def union(name: str) -> list[Any]:
        return sorted({each for part in found for each in part[name]})

    grids = [part["grid"] for part in found if part["grid"]]
    return {
        "kind": "readings",
        "layout": facts["layouts"],
        "ignored_columns": facts["notes"].get("columns not read", {}).get("examples", []),
        "meters": tally.counts.pop("meters"),
        "channels": union("channels"),
        "first": spell(union("span")[0], facts["zone"]),
        "last": spell(union("span")[-1], facts["zone"]),
        "timezone": facts["zone"],
        "interval": ", ".join(map(spell_interval, union("steps")[:8])) or None,
        "unit": ", ".join(each or "not stated" for each in facts["units"]),
        "quality_flags": union("flags")[:20],
        "window": grids[0]["length"] if grids else None,
        "resolution": min((grid["resolution"] for grid in grids), default=None),
        **tally.counts,
        "problems": union("problems")[:5],
    }


def _survey(table: Table) -> Part:
    present, time, value = table.present, pl.col("time").to_physical(), pl.col("value")
    in_order = value.sort_by("time")
    series = present.group_by("meter").agg(
        rows=pl.len(),
        readings=time.n_unique(),
        first=time.min(),
        last=time.max(),
        rising=(in_order.diff() >= 0).all() & (value.n_unique() > _ENOUGH_TO_RISE),
    )
    series = series.join(intervals(present), "meter")
    slots = (series["last"] - series["first"]) // series["step"] + 1
    counts = {
        "readings": int(series["readings"].sum()),
        "missing_readings": int((slots - series["readings"]).clip(0).sum()),
        "repeated_rows": int((series["rows"] - series["readings"]).sum()),
    }
    grid, problems = None, []
    if series["rising"].any():
        problems.append("some meters' values only rise; if they are registers, pass --cumulative")
    try:
        windows = to_windows(table, grid := infer_grid(table), round_values=True)
        counts |= {
            "windows": len(windows),
            "windows_with_gaps": int(windows.missing.any(axis=1).sum()),
        }
    except MeterpressError as error:
        problems.append(str(error))
    ids = split_channels(series.select(pl.col("meter").cast(pl.String)), True)
    flags = present["quality"] if table.facts.quality else pl.Series([], dtype=pl.String)
    return Part(
        facts=Tally.facts(series["meter"], counts)
        | {
            "facts": asdict(table.facts),
            "grid": grid and asdict(grid),
            "span": [series["first"].min(), series["last"].max()],
            "problems": problems,
        }
        | {
            name: each.drop_nulls().unique().to_list()
            for name, each in (
                ("channels", ids["channel"]),
                ("steps", series["step"]),
                ("flags", flags),
            )
        }
    )
