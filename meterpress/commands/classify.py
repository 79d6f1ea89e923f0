"""Label each window of readings or of an archive."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_fleet_options, add_output, add_reading_options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA|ARCHIVE", help=f"an archive, or {DATA}")
    parser.add_argument("--model", help="needed for readings; an archive holds its own")
    add_output(parser, "TABLE", "a .csv or .parquet file")
    parser.add_argument("--per-meter", action="store_true", help="one label a meter")
    meaning = "also label readings far larger or smaller than the model learned from"
    parser.add_argument("--any-scale", action="store_true", help=meaning)
    add_reading_options(parser)
    add_fleet_options(parser)


def run(**options: Any) -> Result:
    return meterpress.classify_to(**options)


def describe(result: Result) -> str:
    labels = [f"{label}: {count}" for label, count in result["labels"].items()]
    return as_lines(result | {"labels": labels})
