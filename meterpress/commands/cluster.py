"""Label days by k-means, for train --labels."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_output, add_reading_options, add_window


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA)
    add_output(parser, "LABELS", "a .csv or .parquet file of meter, start and label")
    add("-k", "--k", type=int, metavar="N", help="the number of classes (the best of 2 to 8)")
    add("--by", choices=["shape", "value"], help="value: as published, mostly by size (shape)")
    add("--keep", type=float, metavar="SHARE", help="of each class, nearest its centre (0.8)")
    add("--plot", metavar="PICTURE", help="of the class centres (LABELS as .png)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same labels (0)")
    add_window(parser)
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.cluster(**options)


describe = as_lines
