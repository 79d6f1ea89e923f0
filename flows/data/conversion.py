"""The `convert` job: any DATA to the tidy table."""

import warnings
from collections.abc import Iterator

import polars as pl

from meterpress.base.account import accounted
from meterpress.base.errors import MeterpressWarning, some
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output
from meterpress.flows.data.options import ConvertOptions
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.shuffle import Parts, over_readings
from meterpress.flows.fleet.tally import JobCounts, count_readings
from meterpress.readings.formats.files import name_of
from meterpress.readings.ids import split_channels
from meterpress.readings.published import marked_columns, published
from meterpress.readings.table import Table
from meterpress.readings.writer import check_extension, write_table


@takes(ConvertOptions)
@accounted
def convert(options: ConvertOptions) -> Summary:
    """Write readings of any format as the tidy table: `meter`, `time` and `value`.

    There is one row for each reading that is present, sorted by meter, channel and time. Values
    keep their unit unless `to` names another.

    Example:
        meterpress.convert("export.csv", "tidy.parquet", timezone="Europe/Brussels", to="kWh")
    """
    data, output, reading, tally = options.data, options.output, options.reading, JobCounts()
    check_extension(output)
    check_output(output, data)
    with over_readings(data, reading, _convert, output, options.spread, "convert") as (job, parts):
        write_table(tidy_tables(parts, tally, lengths=bool(reading.interval)), output)
    units = [each for each in tally.last["units"] if each]
    if reading.to is not None and len(units) > 1:
        message = (
            f"{name_of(data)} has channels of other quantities, so its units are {some(units)}"
        )
        warnings.warn(MeterpressWarning(message), stacklevel=2)
    return {**tally.counts, "units": units, **job.summary(), "table": str(output)}


def _convert(table: Table) -> TaskResult:
    return tidy_part(table, count_readings(table))


def tidy_part(table: Table, counts: dict[str, int]) -> TaskResult:
    """The table's readings and its gaps of known total, for `tidy_tables`."""
    rows = table.rows.filter(
        pl.coalesce("value", *{"gap_total"} & set(table.rows.columns)).is_not_null()
    )
    rows = split_channels(rows, table.meta.channels).cast({"meter": pl.String, "value": pl.Float64})
    facts = {
        "units": table.meta.units,
        "columns": marked_columns(rows),
        "interval": table.interval,
    }
    return TaskResult({"rows": rows}, JobCounts.facts(table.ids, counts) | facts)


def tidy_tables(
    parts: Parts, tally: JobCounts, lengths: bool = False, estimated: bool = False
) -> Iterator[pl.DataFrame]:
    """All with the same columns. They give each row's length if asked to, or if lengths differ."""
    lengths |= len({each["interval"] for each in parts.facts}) > 1
    columns = {name for each in parts.facts for name in each["columns"]}
    columns |= {*["length"] * lengths, *["estimated"] * estimated}
    for part in map(tally.add, parts):
        yield published(
            part.tables["rows"], columns, part.facts["units"][-1], part.facts["interval"]
        )
