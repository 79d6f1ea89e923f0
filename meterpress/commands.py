"""The commands. Each runs the function of its name, and prints that function's summary."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import meterpress
from meterpress import printing
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Help, Options, Summary
from meterpress.base.outputs import PathLike
from meterpress.evals import options as evals
from meterpress.flows.analytics import options as analytics
from meterpress.flows.data import options as data
from meterpress.flows.hardware import options as hardware
from meterpress.flows.train.options import TrainOptions


@dataclass(frozen=True)
class Command:
    """`run` is given where the command is not just its function. It alone `requires` some."""

    purpose: str
    options: type[Options]
    describe: Callable[[Summary], str] = printing.as_lines
    run: Callable[[dict[str, Any]], Summary] | None = None
    requires: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _CompleteOrCheckOptions(analytics.CompleteOptions):
    output: Annotated[PathLike | None, Help("the .csv or .parquet file to write", "TABLE")] = None
    check: Annotated[bool, Help("hide known readings, and report the error")] = False


def _train(given: dict[str, Any]) -> Summary:
    return meterpress.inspect(meterpress.train(**given)) | {"model": given["output"]}


def _complete(given: dict[str, Any]) -> Summary:
    options, summary = _CompleteOrCheckOptions(**given), {}
    if options.output is None and not options.check:
        raise MeterpressError("name the table to write with -o, or pass --check")
    if given.pop("check", False):
        summary = meterpress.check_completion(
            **vars(options.part(analytics.CheckCompletionOptions))
        )
    return summary if options.output is None else summary | meterpress.complete_to(**given)


COMMANDS = {
    "demo": Command(
        "Train on the embedded sample, verify, build a bitstream and write a report.",
        evals.DemoOptions,
        printing.of_demo,
    ),
    "convert": Command("Write any readings as one tidy table.", data.ConvertOptions),
    "train": Command(
        "Train a model on readings and, with labels, its classifier.",
        TrainOptions,
        run=_train,
        requires=("output",),
    ),
    "compress": Command(
        "Encode readings into an archive, with no loss unless an option allows some.",
        data.CompressOptions,
    ),
    "decompress": Command(
        "Decode an archive, or a table of packets, into readings.",
        data.DecompressToOptions,
        printing.of_decompress,
        lambda given: meterpress.decompress_to(**given),
    ),
    "classify": Command(
        "Label each window, or each meter, of readings or an archive.",
        analytics.ClassifyToOptions,
        printing.of_classify,
        lambda given: meterpress.classify_to(**given),
    ),
    "evaluate": Command(
        "Score a model on new readings, and say whether to train it again.", evals.EvaluateOptions
    ),
    "complete": Command("Fill gaps with marked estimates.", _CompleteOrCheckOptions, run=_complete),
    "cluster": Command("Find classes of days by k-means.", analytics.ClusterOptions),
    "generate": Command("Write the meter's side of a model.", hardware.GenerateOptions),
    "verify": Command(
        "Compare a back end with the Python reference, bit for bit.",
        hardware.VerifyOptions,
        lambda summary: f"{printing.as_lines(summary)}\nNo mismatch.",
    ),
    "bitstream": Command(
        "Build a model's core for a board.", hardware.BitstreamOptions, printing.of_bitstream
    ),
    "weights": Command(
        "Package new weights for a board that is already built.", hardware.WeightsOptions
    ),
    "explore": Command(
        "Search models and hardware for the best trade-offs on a board.",
        evals.ExploreOptions,
        printing.of_explore,
    ),
    "reproduce": Command(
        "Run a paper's experiments, and test its claims.",
        evals.ReproduceOptions,
        printing.of_reproduce,
    ),
    "inspect": Command("Say what a model, an archive or readings hold.", data.InspectOptions),
}
