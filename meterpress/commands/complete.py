"""Fill the gaps in readings with flagged estimates."""

from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

import meterpress
from meterpress.base.errors import MeterpressError
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_fleet_options, add_reading_options, add_window


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA)
    add("-o", "--output", metavar="TABLE", help="a .csv or .parquet file")
    add("--check", action="store_true", help="hide known readings, and report the error")
    add("--method", choices=["default", "latc", "linear"], help="latc: as published")
    add("--empty-days", action="store_true", help="also fill days that every meter lacks")
    add("--seed", type=int, metavar="N", help="the same seed gives the same estimates (0)")
    add_window(parser)
    add_reading_options(parser)
    add_fleet_options(parser)


def run(
    output: str | None = None, check: bool = False, empty_days: bool = False, **options: Any
) -> Result:
    from meterpress.flows.fleet.job import Spread

    if output is None and not check:
        raise MeterpressError("name the table to write with -o, or pass --check")
    spread = asdict(Spread.take(options))
    checked = meterpress.check_completion(**options) if check else {}
    if output is None:
        return checked
    return checked | meterpress.complete_to(
        output=output, empty_days=empty_days, **spread, **options
    )


describe = as_lines
