"""NEM12, the Australian market's interval data, by way of nemreader."""

import csv
import re
from typing import Any

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.cells import as_ids
from meterpress.readings.formats.files import NEM_OPENING
from meterpress.readings.formats.tabular import Stated
from meterpress.readings.stamps import SECOND

# Its stamps are Australian Eastern Standard Time all year.
_MARKET_OFFSET = 10 * 3600 * SECOND
_NUMBER = re.compile(r"([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?")


def read_nem12(head: bytes, data: bytes, zoned: bool, source: str) -> Stated:
    """The stamps stay as written, unless they are to be `zoned`."""
    from nemreader.nem_reader import parse_nem12_rows

    opening = re.search(NEM_OPENING, head)
    if opening is None or opening[2] != b"12":
        raise MeterpressError(f"{source} is not NEM12; NEM13 holds no interval readings")
    try:
        cells = csv.reader(
            data.decode("utf-8-sig").splitlines(),
            delimiter=opening[1].decode(),
            skipinitialspace=True,
        )
        records = [[cell.strip().replace(",", ".") for cell in row] for row in cells]
        # Titles and empty rows keep their places, so that messages have the right line.
        records = [row if row and row[0].isdigit() and row[0] != "100" else [] for row in records]
        _check_counts(records, source)
        meters = parse_nem12_rows(records).readings
    except (ValueError, AttributeError, csv.Error) as error:
        raise MeterpressError(f"{source} is not valid NEM12: {error}") from error
    schema: dict[str, Any] = {"meter": pl.String, "channel": pl.String, "time": pl.Datetime("us")}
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
    """nemreader skips a short row, reads the start of a long one, and drops a bad cell."""
    minutes = 0
    for line, record in enumerate(records, start=1):
        if record[:1] == ["200"]:
            minutes = int(record[8]) if len(record) > 8 and record[8].isdigit() else 0
        elif record[:1] == ["300"]:
            flags = (at for at, cell in enumerate(record[2:]) if cell[:1].isalpha())
            count = next(flags, len(record) - 2)
            if bad := [each for each in record[2 : 2 + count] if not _NUMBER.fullmatch(each)]:
                raise MeterpressError(f"{source}: {bad[0]!r} on line {line} is not a number")
            if count * minutes != 24 * 60:
                raise MeterpressError(
                    f"{source}: line {line} holds {count} values, which is not a day of the "
                    f"{minutes}-minute intervals that its 200 record states"
                )
