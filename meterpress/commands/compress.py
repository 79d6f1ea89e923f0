"""Encode readings into an archive of frames: exact ones, unless an option allows less."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_fleet_options, add_output, add_reading_options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--model", required=True, help="a file from train")
    add_output(parser, "ARCHIVE", "the Parquet archive to write")
    add = parser.add_argument
    add("--max-error", type=float, metavar="E", help="keep every reading within E, in its unit")
    add("--max-bytes", type=int, metavar="N", help="fit each frame at the tightest bound that does")
    add("--exact-totals", action="store_true", help="bounded frames carry their window's total")
    add("--sketch", action="store_true", help="lossy frames that keep each total")
    add("--append", action="store_true", help="add to the archive, or start it")
    add("--overwrite", action="store_true", help="replace the archive if it exists")
    add_reading_options(parser)
    add_fleet_options(parser)


def run(**options: Any) -> Result:
    return meterpress.compress(**options)


describe = as_lines
