"""Encode readings into an archive of frames."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.shared import DATA, Result, add_output, add_reading_options, as_lines


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--model", required=True, help="a file from train")
    add_output(parser, "ARCHIVE", "the Parquet archive to write")
    parser.add_argument("--sketch", action="store_true", help="lossy frames that keep each total")
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.compress(**options)


describe = as_lines
