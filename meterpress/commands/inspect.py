"""Say what a model, an archive or a table of readings holds."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import add_reading_options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="MODEL|ARCHIVE|DATA")
    meaning = "write each meter's span, interval, share missing, total and suspect values"
    parser.add_argument("--per-meter", action="store_true", help=meaning)
    parser.add_argument("-o", "--output", metavar="TABLE", help="for --per-meter: .csv or .parquet")
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.inspect(**options)


describe = as_lines
