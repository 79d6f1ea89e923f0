"""NEM12, the Australian market's interval data, by way of nemreader."""

import csv

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.cells import as_ids
from meterpress.readings.formats.tabular import Stated
from meterpress.readings.stamps import SECOND

# Its stamps are Australian Eastern Standard Time all year.
_MARKET_OFFSET = 10 * 3600 * SECOND


def read_nem12(data: bytes, zoned: bool, source: str) -> Stated:
    """The stamps stay as written, unless they are to be `zoned`."""
    from nemreader.nem_reader import parse_nem12_rows

    try:
        lines = data.decode("utf-8-sig").splitlines()
        records = [row if any(row) and row[0] != "100" else [] for row in csv.reader(lines)]
        if lines and lines[0].upper().startswith("100,NEM13"):
            raise MeterpressError(f"{source} is NEM13, which holds no interval readings")
        _check_counts(records, source)
        meters = parse_nem12_rows(records).readings
    except (ValueError, AttributeError, csv.Error) as error:
        raise MeterpressError(f"{source} is not valid NEM12: {error}") from error
    schema = {"meter": pl.String, "channel": pl.String, "time": pl.Datetime("us")}
    rows = pl.DataFrame(
        [
            (meter, channel, n.t_start, n.read_value, n.uom or "unstated", n.quality_method or None)
            for meter, channels in meters.items()
            for channel, readings in channels.items()
            for n in readings
        ],
        schema | {"value": pl.Float64, "unit": pl.String, "quality": pl.String},
        orient="row",
    )
    if zoned:
        utc = (pl.col("time").to_physical() - _MARKET_OFFSET).cast(pl.Datetime("us", "UTC"))
        rows = rows.with_columns(utc)
    return Stated(rows.with_columns(as_ids(rows["meter"], source)), "NEM12")


def _check_counts(records: list[list[str]], source: str) -> None:
    """nemreader skips a short row, and reads only the start of a long one."""
    minutes = 0
    for line, record in enumerate(records, start=1):
        if record[:1] == ["200"]:
            minutes = int(record[8]) if len(record) > 8 and record[8].isdigit() else 0
        elif record[:1] == ["300"]:
            flags = (at for at, cell in enumerate(record[2:]) if cell[:1].isalpha())
            count = next(flags, len(record) - 2)
            if count * minutes != 24 * 60:
                raise MeterpressError(
                    f"{source}: line {line} holds {count} values, which is not a day of the "
                    f"{minutes}-minute intervals that its 200 record states"
                )
