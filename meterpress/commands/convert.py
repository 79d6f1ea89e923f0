"""Write any file or folder of readings as the tidy table."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_fleet_options, add_output, add_reading_options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    add_output(parser, "TABLE", "a .csv or .parquet file")
    add_reading_options(parser)
    add_fleet_options(parser)


def run(**options: Any) -> Result:
    return meterpress.convert(**options)


describe = as_lines
