"""Check that a back end equals the reference, bit for bit."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, TARGETS, add_reading_options, add_target_options


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file from train")
    add("--target", choices=[*TARGETS, "brevitas"], help="what to check (rtl)")
    add("--design", metavar="DIR", help="check a folder from generate or bitstream")
    add("--data", metavar="DATA", help=f"run besides the hard cases: {DATA}")
    simulators = "rtl: cxxrtl (default), verilator or icarus; c: native or cortex-m4 (both)"
    add("--simulator", metavar="NAME", help=simulators)
    add("--exact-frames", type=int, metavar="N", help="how many to compare (a few seconds' worth)")
    add("--waveform", metavar="VCD", help="where to write the signals of a frame that differs")
    add_target_options(parser)
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.verify(**options)


def describe(result: Result) -> str:
    return f"{as_lines(result)}\nNo mismatch."
