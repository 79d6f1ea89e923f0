"""NEM12, the Australian market's interval data, by way of nemreader."""

import csv
import re
from collections import defaultdict
from typing import Any

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.stamps import SECOND
from meterpress.readings.formats.cells import as_ids
from meterpress.readings.formats.contents import NEM_OPENING
from meterpress.readings.formats.tabular import Stated

# Its stamps are Australian Eastern Standard Time all year.
_MARKET_OFFSET = 10 * 3600 * SECOND
_NUMBER = re.compile(r"([+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?")
_TEXTS = ("meter", "channel", "delivery", "unit", "quality")
_SCHEMA: dict[str, Any] = dict.fromkeys(_TEXTS, pl.String)
_SCHEMA |= {"time": pl.Datetime("us"), "end": pl.Datetime("us"), "value": pl.Float64}


def read_nem12(head: bytes, data: bytes, zoned: bool, source: str) -> Stated:
    """The stamps stay as written, unless they are to be `zoned`."""
    from nemreader.nem_reader import parse_nem12_rows

    opening = NEM_OPENING.search(head)
    if opening is None or opening[2] == b"13":
        raise MeterpressError(f"{source} is not NEM12; NEM13 holds no interval readings")
    try:
        lines = data.decode("utf-8-sig").splitlines()
        separator = (opening[1] or opening[3]).decode()
        cells = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        records = [[cell.strip().replace(",", ".") for cell in row] for row in cells]
        # Titles and empty rows keep their places, so that messages have the right line.
        records = [row if row and row[0].isdigit() else [] for row in records]
        issued = _issue_times(records, head, source)
        # A piece of a file ends without a 900 record, and joined files have several.
        body = [[] if row[:1] in (["100"], ["900"]) else row for row in records]
        meters = parse_nem12_rows([*body, ["900"]]).readings
    except (ValueError, AttributeError, csv.Error) as error:
        raise MeterpressError(f"{source} is not valid NEM12: {error}") from error
    flat = [
        (meter, channel, sent, n.uom, n.quality_method, n.t_start, n.t_end, n.read_value)
        for meter, channels in meters.items()
        for channel, readings in channels.items()
        for n, sent in zip(readings, issued[meter, channel], strict=True)
    ]
    rows = pl.DataFrame(flat, _SCHEMA, orient="row")
    sent = pl.col("delivery").str.pad_end(14, "0")
    rows = rows.with_columns(
        # Its units are in any letter case, and none is milli.
        pl.col("unit").replace("", None).fill_null("unstated").str.replace("^m([wW])", "M$1"),
        pl.col("quality").replace("", None),
        sent.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False).to_physical(),
        length=(pl.col("end") - pl.col("time")).dt.total_microseconds(),
    ).drop("end")
    if zoned:
        utc = (pl.col("time").to_physical() - _MARKET_OFFSET).cast(pl.Datetime("us", "UTC"))
        rows = rows.with_columns(utc)
    return Stated(rows.with_columns(as_ids(rows["meter"], source)), "NEM12")


def _issue_times(
    records: list[list[str]], head: bytes, source: str
) -> dict[tuple[str, ...], list[str | None]]:
    """By meter and suffix, for each reading: when its day was updated, or else its file made.

    Each day is checked too, since nemreader skips a short row, reads the start of a long one, and
    drops a bad cell.
    """
    issued: dict[tuple[str, ...], list[str | None]] = defaultdict(list)
    first = re.search(rb"(?i)NEM12\W+(\d+)", head)
    made, minutes = first[1].decode() if first else None, 0
    series: tuple[str, ...] = ()
    for line, record in enumerate(records, start=1):
        if record[:1] == ["100"]:
            made = next(iter(record[2:]), None)
        elif record[:1] == ["200"]:
            series = (*record[1:2], *record[4:5])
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
            issued[series] += [next(iter(record[count + 5 :]), None) or made] * count
    return issued
