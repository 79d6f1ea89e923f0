"""Options that several commands have in common."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from meterpress.readings.options import CHOICES, ROLES

TARGETS = ["rtl", "c", "hls4ml", "qkeras", "finn", "qonnx"]
DATA = "readings: CSV, Parquet, Excel, NEM12, Green Button or an archive, or a folder of them"


def add_output(parser: ArgumentParser, metavar: str, meaning: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar=metavar, help=meaning)


def add_labels(parser: ArgumentParser) -> None:
    parser.add_argument("--labels", metavar="CSV", help="a table of meter, maybe start, and labels")
    parser.add_argument("--label", metavar="COLUMN", help="the column of --labels with the classes")


def add_window(parser: ArgumentParser) -> None:
    meaning = "readings a window (a day's; 256 under a minute)"
    parser.add_argument("--window", type=int, metavar="N", help=meaning)


class _Roles(Action):
    def __call__(self, parser: ArgumentParser, given: Namespace, value: Any, *_: Any) -> None:
        role, _equals, name = value.partition("=")
        vars(given).setdefault(self.dest, {}).setdefault(role, []).append(name)


def add_reading_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading DATA").add_argument
    add("--timezone", metavar="ZONE", help="the stamps' clock, such as Europe/Zurich")
    add("--stamps", choices=CHOICES["stamps"], help="which end of its interval a stamp marks")
    add(
        "--dates",
        choices=CHOICES["dates"],
        help="the order of a date's parts, or what its number counts",
    )
    add("--unit", metavar="U", help="the readings' unit, where the file does not state it")
    add("--to", metavar="U", help="convert to this unit, such as kWh")
    add("--cumulative", action=BooleanOptionalAction, help="values are registers' running totals")
    add("--register-size", type=float, metavar="V", help="the value at which a register wraps to 0")
    add("--net-register", action="store_true", help="registers run backwards during export")
    add("--max-gain", type=float, metavar="V", help="the most that a register gains in an hour")
    add("--interval", metavar="INTERVAL", help="each reading's length (from the stamps)")
    add("--on-conflict", choices=CHOICES["on_conflict"], help="which of two different rows wins")
    add("--decimal", choices=CHOICES["decimal"], metavar="MARK", help="the decimal mark: . or ,")
    add("--missing", action="append", metavar="VALUE", help="a number or word that marks a gap")
    add("--resample", metavar="INTERVAL", help="put the readings on this grid, as 15min")
    add("--round", action="store_true", help="round readings finer than a model's resolution")
    roles = f"ROLE: {', '.join(ROLES)}; NAME may be a position, as #3"
    add("--column", action=_Roles, metavar="ROLE=NAME", help=roles)
    add("--header-row", type=int, metavar="N", help="the line with the columns' names; 0 for none")
    add("--wide", action="store_true", help="each column of values is a meter")
    add("--skip-undated", action="store_true", help="leave out rows that have no time")
    add("--meter-id", metavar="ID", help="for files that name no meter (the file's name)")
    add("--channel", action="append", metavar="NAME", help="read only these channels")


def add_fleet_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("large jobs").add_argument
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--partition", type=int, metavar="N", help="readings worked on at once (4,000,000)")


def add_core_options(parser: ArgumentParser) -> None:
    parser.add_argument("--lanes", type=int, metavar="N", help="multipliers that work at once (4)")
    parser.add_argument(
        "--rom", action="store_true", help="fix the weights, for the smallest design"
    )
    parser.add_argument("--sketch-only", action="store_true", help="leave the exact encoder out")


def add_reuse(parser: ArgumentParser) -> None:
    meaning = "hls4ml: products a multiplier (a layer's inputs)"
    parser.add_argument("--reuse", type=int, metavar="N", help=meaning)


def add_target_options(parser: ArgumentParser) -> None:
    add_core_options(parser)
    add_reuse(parser)
    parser.add_argument("--cycles", type=int, metavar="N", help="finn: cycles a frame (1000)")
