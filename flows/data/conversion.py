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
from meterpress.readings.provenance import value_or_total
from meterpress.readings.published import needed_columns, published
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
    data, output, reading = options.data, options.output, options.reading
    tally = JobCounts()
    check_extension(output)
    check_output(output, data)
    with over_readings(data, reading, _convert, output, options.spread, "convert") as (job, parts):
        write_table(tidy_tables(parts, tally, lengths=bool(reading.interval)), output)
    units = [each for each in tally.last["units"] if each]
    if reading.to is not None and len(units) > 1:
        message = f"has channels of other quantities, so its units are {some(units)}"
        warnings.warn(MeterpressWarning(f"{name_of(data)} {message}"), stacklevel=2)
    return {**tally.counts, "units": units, **job.summary(), "table": str(output)}


def _convert(table: Table) -> TaskResult:
    return tidy_part(table, count_readings(table))


def tidy_part(table: Table, counts: dict[str, int]) -> TaskResult:
    """The table's readings and its gaps of known total, for `tidy_tables`."""
    rows = table.rows.filter(value_or_total(table.rows).is_not_null())
    rows = split_channels(rows, table.meta.channels).cast({"meter": pl.String, "value": pl.Float64})
    return TaskResult({"rows": rows}, JobCounts.facts(table.ids, counts)).with_facts(
        units=table.meta.units, columns=needed_columns(rows), interval=table.interval
    )


def tidy_tables(
    parts: Parts, tally: JobCounts, lengths: bool = False, estimated: bool = False
) -> Iterator[pl.DataFrame]:
    """Each part's table, all with the same columns. Lengths that differ are always written."""
    columns = {name for each in parts.facts for name in each["columns"]}
    if lengths or len({each["interval"] for each in parts.facts}) > 1:
        columns.add("length")
    if estimated:
        columns.add("estimated")
    for part in map(tally.add, parts.results):
        unit, interval = part.facts["units"][-1], part.facts["interval"]
        yield published(part.tables["rows"], columns, unit, interval)
