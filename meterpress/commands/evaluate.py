"""Measure a model on new readings, by month, and say whether to train it again."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_labels, add_reading_options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--model", required=True, help="a file from train")
    parser.add_argument("-o", "--output", metavar="HTML", help="also write a report")
    add_labels(parser)
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.evaluate(**options)


describe = as_lines
