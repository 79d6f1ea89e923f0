"""Search models and hardware for the best trade-offs of bytes, error, accuracy and logic."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_labels, add_output, add_reading_options, add_window


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA)
    add("--board", required=True, help="as for bitstream")
    add_output(parser, "DIR", "where models, builds and the report go; run again to resume")
    add_labels(parser)
    add("--sketch-bytes", type=int, metavar="N", help="the most bytes a sketch (16)")
    add("--cells", type=int, metavar="N", help="the most logic cells or LUTs (the board's)")
    add("--block-rams", type=int, metavar="N", help="the most block RAMs (the board's)")
    add("--cycles", type=int, metavar="N", help="the most cycles a sketch")
    add("--sketch-only", action="store_true", help="leave the exact encoder out of every design")
    add("--confirm", type=int, metavar="N", help="designs to place, route and verify (4)")
    add("--steps", type=int, metavar="N", help="training steps for each model (1500)")
    add("--resolution", type=float, metavar="R", help="what one count is worth (from the data)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same models (0)")
    add_window(parser)
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.explore(**options)


def describe(result: Result) -> str:
    rest = {name: each for name, each in result.items() if name not in ("default", "findings")}
    return "\n".join([as_lines(rest), *result["findings"]])
