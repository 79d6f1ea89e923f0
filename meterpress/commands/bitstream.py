"""Build a board's bitstream, with its driver and test vectors."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import add_core_options, add_output, add_reuse


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from train")
    parser.add_argument("--board", required=True, help="pynq, icebreaker, ulx3s or tangnano9k")
    add_output(parser, "DIR", "where to write")
    parser.add_argument("--backend", choices=["rtl", "hls4ml"], help="hls4ml: for pynq (rtl)")
    add_core_options(parser)
    add_reuse(parser)


def run(**options: Any) -> Result:
    return meterpress.bitstream(**options)


def describe(result: Result) -> str:
    shown = {}
    for name, value in result.items():
        if not name.endswith("_available"):
            most = result.get(f"{name}_available")
            shown[name] = value if most is None else f"{value} of {most}"
    return as_lines(shown)
