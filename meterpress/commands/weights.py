"""Package a model for loading into a board that is already built."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import add_output


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from train --like")
    parser.add_argument("--design", required=True, metavar="DIR", help="a folder from bitstream")
    add_output(parser, "PACKAGE", "the .npz file for the driver's load()")


def run(**options: Any) -> Result:
    return meterpress.weights(**options)


describe = as_lines
