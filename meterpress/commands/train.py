"""Train a model on readings and, with labels, its classifier."""

from argparse import ArgumentParser
from typing import Any

import meterpress
from meterpress.commands.printing import Result, as_lines
from meterpress.commands.shared import DATA, add_labels, add_output, add_reading_options, add_window
from meterpress.flows.train.settings import CHOICES


def sizes(text: str) -> tuple[int, ...]:
    return tuple(int(size) for size in text.split(",") if size)


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA)
    add_output(parser, "MODEL", "the model file to write")
    add("--kind", choices=["sae", "fs-ae", "bigru"], help="fs-ae: high rates; bigru: host only")
    add_labels(parser)
    add_window(parser)
    add(
        "--sketch-bytes",
        type=int,
        metavar="N",
        help="bytes a sketch, header included (16; fs-ae: 58)",
    )
    add("--max-error", type=float, metavar="E", help="the bound that frames will mostly have (0)")
    add("--resolution", type=float, metavar="R", help="what one count is worth (from the data)")
    add("--tag", type=int, metavar="N", help="0 to 63, carried in each frame (from the hash)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same model (0)")
    add("--recipe", choices=CHOICES["recipe"], help="paper: the published method")
    add("--qat", choices=CHOICES["qat"], help="where quantized layers train (brevitas)")
    add("--hidden", type=sizes, metavar="N,N", help="the encoder's hidden layers (none)")
    add("--activation", choices=CHOICES["activation"], help="of hidden layers (relu)")
    add("--weight-bits", type=int, metavar="N", help="2 to 8 (5)")
    add("--activation-bits", type=int, metavar="N", help="2 to 8 (8)")
    add("--latent-bits", type=int, metavar="N", help="1 to 8 (whatever measures best)")
    add("--steps", type=int, metavar="N", help="training steps (3000; bigru: at most 1000)")
    add(
        "--holdout",
        type=float,
        metavar="SHARE",
        help="meters kept back for scoring (0.1; bigru: 0.2)",
    )
    add("--like", metavar="MODEL", help="take this model's shape, to load into its hardware")
    add("--sections", type=int, metavar="N", help="fs-ae: auto-encoders, 1 to 9 (4; paper: 2)")
    add("--variant", choices=CHOICES["variant"], help="fs-ae: the auto-encoder (segments)")
    add("--smooth", type=int, metavar="N", help="fs-ae: train on moving averages of N readings")
    add("--cell", choices=CHOICES["cell"], help="bigru: the recurrent layer (bigru)")
    add("--fill", choices=CHOICES["fill"], help="bigru: how gaps are filled, as in complete")
    add("--balance", choices=CHOICES["balance"], help="bigru: for rare classes (borderline)")
    add("--device", help="bigru: where to train, such as cuda (cpu)")
    add_reading_options(parser)


def run(**options: Any) -> Result:
    return meterpress.inspect(meterpress.train(**options)) | {"model": options["output"]}


describe = as_lines
