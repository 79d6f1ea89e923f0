"""Decode an archive, or a table of packets, into readings."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.shared import Result, add_output, as_lines


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "archive", metavar="ARCHIVE", help="or a CSV of meter, start, payload in hex"
    )
    parser.add_argument("--model", action="append", help="for packets, once for each model in use")
    parser.add_argument("--totals", metavar="TABLE", help="also write each window's total")
    add_output(parser, "TABLE", "a .csv or .parquet file")


def run(**options: Any) -> Result:
    return meterpress.decompress_to(**options)


def describe(result: Result) -> str:
    return as_lines({name: each for name, each in result.items() if name != "bad_packets"})
