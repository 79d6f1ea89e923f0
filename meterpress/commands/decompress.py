"""Decode an archive, or a table of packets, into readings."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.shared import Result, add_output, as_lines


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "archive", metavar="ARCHIVE", help="or a CSV of meter, start, payload in hex"
    )
    parser.add_argument("--model", help="needed for packets; an archive holds its own")
    add_output(parser, "TABLE", "a .csv or .parquet file")


def run(**options: Any) -> Result:
    return meterpress.decompress_to(**options)


describe = as_lines
