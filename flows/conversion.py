"""The `convert` job: any DATA to the tidy table."""

import warnings
from typing import Any

import polars as pl

from meterpress.flows.fleet.job import Part, Spread
from meterpress.flows.fleet.shuffle import over_readings
from meterpress.flows.fleet.tally import Tally
from meterpress.readings.errors import MeterpressWarning, some
from meterpress.readings.formats.files import Source, name_of
from meterpress.readings.ids import split_channels
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.series import without_repeats
from meterpress.readings.table import Table
from meterpress.readings.writer import check_extension, write_table


def convert(data: Source, output: PathLike, **options: Any) -> dict[str, Any]:
    """One row for each reading that is present, sorted by meter, channel and time."""
    check_extension(output)
    check_output(output, data)
    spread, reading, tally = Spread.take(options), Reading(**options), Tally()
    with over_readings(data, reading, _tidy, output, spread, "convert") as (job, parts):
        write_table((part.tables["rows"] for part in map(tally.add, parts)), output)
    units = [each for each in tally.last["units"] if each]
    if reading.to is not None and len(units) > 1:
        message = (
            f"{name_of(data)} has channels of other quantities, so its units are {some(units)}"
        )
        warnings.warn(MeterpressWarning(message), stacklevel=2)
    return {**tally.counts, "units": units, **job.summary(), "table": str(output)}


def _tidy(table: Table) -> Part:
    present, facts = table.present, table.facts
    rows = without_repeats(present, table.source).with_columns(pl.col("meter").cast(pl.String))
    if len(facts.units) == 1 and facts.units[0]:
        rows = rows.with_columns(unit=pl.lit(facts.units[0]))
    order = [name for name in ("meter", "time", "value", "unit", "quality") if name in rows.columns]
    counts = {"readings": len(rows), "repeated_rows": len(present) - len(rows)}
    return Part(
        {"rows": split_channels(rows.select(order), facts.channels)},
        Tally.facts(rows["meter"], counts) | {"units": facts.units},
    )
