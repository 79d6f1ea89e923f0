"""What was understood of DATA, for `inspect`."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike, check_output
from meterpress.base.stamps import spell, spell_interval
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import JobCounts, count_readings
from meterpress.flows.options import Spread
from meterpress.readings.condition import conditions, suspects
from meterpress.readings.formats.files import Source
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.ids import channel_of, split_channels
from meterpress.readings.options import ReadOptions
from meterpress.readings.table import Table
from meterpress.readings.tidy.report import Question
from meterpress.readings.writer import check_extension, write_table


def survey(data: Source, reading: ReadOptions, per_meter: PathLike | None = None) -> dict[str, Any]:
    """What would stop `train` or `compress` is listed under `problems`.

    The table `per_meter` holds totals, so it is refused if an option had to be assumed.
    """
    if per_meter is not None:
        check_extension(per_meter)
        check_output(per_meter, data)
    tally = JobCounts()
    work = partial(_survey, per_meter is not None)
    try:
        with over_readings(data, reading, work, per_meter, Spread(), "inspect") as (_, parts):
            tables = [part.tables["meters"] for part in map(tally.add, parts.results)]
            if per_meter is not None:
                write_table(tables, per_meter)
    except Question as question:
        if per_meter is not None:
            raise
        result = survey(data, replace(reading, **question.assumed))
        return result | {"problems": [str(question), *result["problems"]]}
    found = parts.facts
    meta = found[0]["meta"]

    def union(name: str) -> list[Any]:
        return sorted({each for part in found for each in part[name]})

    grids = [part["grid"] for part in found if part["grid"]]
    return {
        "kind": "readings",
        "layout": meta["layouts"],
        "ignored_columns": meta["notes"].get("columns not read", {}).get("examples", []),
        "meters": tally.counts.pop("meters"),
        "channels": union("channels"),
        "first": spell(union("span")[0], meta["zone"]),
        "last": spell(union("span")[-1], meta["zone"]),
        "timezone": meta["zone"],
        "interval": ", ".join(map(spell_interval, union("lengths")[:8])) or None,
        "unit": ", ".join(each or "not stated" for each in meta["units"]),
        "quality_flags": union("flags")[:20],
        "window": grids[0]["length"] if grids else None,
        "resolution": min((grid["resolution"] for grid in grids), default=None),
        **tally.counts,
        "problems": union("problems")[:5],
    } | ({} if per_meter is None else {"table": str(per_meter)})


def _survey(with_suspects: bool, table: Table) -> TaskResult:
    meters = conditions(table)
    counts = count_readings(table) | {"missing_readings": int(meters["missing_readings"].sum())}
    if with_suspects:
        meters = meters.join(suspects(table), "meter", maintain_order="left")
    grid, problems = None, []
    try:
        windows = to_windows(table, grid := infer_grid(table), round_values=True)
        gappy = int(windows.missing.any(axis=1).sum())
        counts |= {"windows": len(windows), "windows_with_gaps": gappy}
    except MeterpressError as error:
        problems.append(str(error))
    read = table.present if table.rows["value"].count() else table.gaps
    distinct = {
        "channels": channel_of(table.ids),
        "lengths": read.select(table.length).to_series(),
        "flags": read["quality"] if table.meta.quality else pl.Series([], dtype=pl.String),
    }
    facts = {
        "meta": asdict(table.meta),
        "grid": grid and asdict(grid),
        "span": [read["time"].to_physical().min(), read["time"].to_physical().max()],
        "problems": problems,
        **{name: each.drop_nulls().unique().to_list() for name, each in distinct.items()},
    }
    meters = split_channels(meters, table.meta.channels)
    return TaskResult({"meters": meters}, JobCounts.facts(table.ids, counts) | facts)
