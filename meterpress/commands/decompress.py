"""Decode an archive, or a table of packets, into readings."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import add_fleet_options, add_output
from meterpress.readings.options import CHOICES


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "archive",
        metavar="ARCHIVE",
        help="or packets (meter, start, payload in hex), or a folder of either",
    )
    parser.add_argument("--model", action="append", help="for packets, once for each model in use")
    parser.add_argument("--totals", metavar="TABLE", help="also write each window's total")
    add_output(parser, "TABLE", "a .csv or .parquet file")
    parser.add_argument("--meter", action="append", metavar="ID", help="only these meters")
    parser.add_argument("--since", metavar="TIME", help="only from this date or time on")
    parser.add_argument("--until", metavar="TIME", help="only before this date or time")
    meaning = "which of two different readings of one interval wins"
    parser.add_argument("--on-conflict", choices=CHOICES["on_conflict"], help=meaning)
    add_fleet_options(parser)


def run(**options: Any) -> Result:
    return meterpress.decompress_to(**options)


def describe(result: Result) -> str:
    return as_lines({name: each for name, each in result.items() if name != "bad_packets"})
