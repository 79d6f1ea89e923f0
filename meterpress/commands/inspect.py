"""Say what a model, an archive or a table of readings holds."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.shared import Result, add_reading_options, as_lines


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="MODEL|ARCHIVE|DATA")
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.inspect(**options)


describe = as_lines
