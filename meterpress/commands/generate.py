"""Write the meter's side of a model."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import TARGETS, add_output, add_target_options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from train")
    parser.add_argument("--target", choices=TARGETS, help="what to write (rtl)")
    add_output(parser, "DIR", "where to write")
    add_target_options(parser)


def run(**options: Any) -> Result:
    return meterpress.generate(**options)


describe = as_lines
