"""The commands. Each runs the function of its name, and prints that function's summary."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import meterpress
from meterpress import printing
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Options, Summary


@dataclass(frozen=True)
class Command:
    """`run` is given where the command is not just its function.

    `options_name` is a class in a folder's options.py, which loads only if the command is used.
    `requires` names options that the command needs and its function does not.
    """

    purpose: str
    options_name: str
    describe: Callable[[Summary], str] = printing.as_lines
    run: Callable[[dict[str, Any]], Summary] | None = None
    requires: tuple[str, ...] = ()

    @property
    def options(self) -> type[Options]:
        folder, _, name = self.options_name.rpartition(".")
        return getattr(importlib.import_module(f"meterpress.{folder}.options"), name)


def _train(given: dict[str, Any]) -> Summary:
    return meterpress.inspect(meterpress.train(**given)) | {"model": given["output"]}


def _complete(given: dict[str, Any]) -> Summary:
    summary, check = {}, given.pop("check", False)
    if "output" not in given and not check:
        raise MeterpressError("name the table to write with -o, or pass --check")
    if "plot" in given and not check:
        raise MeterpressError("--plot draws the examples of --check, so pass that too")
    if check:
        if "output" in given:
            given.setdefault("plot", Path(given["output"]).with_suffix(".png"))
        known = inspect.signature(meterpress.check_completion).parameters
        summary = meterpress.check_completion(**{n: given[n] for n in given if n in known})
        given.pop("plot", None)
    return summary | meterpress.complete_to(**given) if "output" in given else summary


COMMANDS = {
    "demo": Command(
        "Train on the embedded sample, verify, build a bitstream and write a report.",
        "evals.DemoOptions",
        printing.of_demo,
    ),
    "convert": Command("Write any readings as one tidy table.", "flows.data.ConvertOptions"),
    "train": Command(
        "Train a model on readings and, with labels, its classifier.",
        "flows.train.TrainOptions",
        run=_train,
        requires=("output",),
    ),
    "compress": Command(
        "Encode readings into an archive, with no loss unless an option allows some.",
        "flows.data.CompressOptions",
        requires=("output",),
    ),
    "transmit": Command(
        "Play readings through meters and a radio; write the packets, and estimate their energy.",
        "flows.radio.TransmitOptions",
        printing.of_transmit,
    ),
    "decompress": Command(
        "Decode an archive, a log of packets or a table of frames into readings.",
        "flows.data.DecompressToOptions",
        printing.of_decompress,
        lambda given: meterpress.decompress_to(**given),
    ),
    "classify": Command(
        "Label each window, or each meter, of readings or an archive.",
        "flows.analytics.ClassifyToOptions",
        printing.of_classify,
        lambda given: meterpress.classify_to(**given),
    ),
    "evaluate": Command(
        "Score a model on new readings, and say whether to train it again.", "evals.EvaluateOptions"
    ),
    "complete": Command(
        "Fill gaps with marked estimates.",
        "flows.analytics.CompleteOrCheckOptions",
        printing.of_complete,
        run=_complete,
    ),
    "cluster": Command("Find classes of days by k-means.", "flows.analytics.ClusterOptions"),
    "generate": Command("Write the meter's side of a model.", "flows.hardware.GenerateOptions"),
    "verify": Command(
        "Compare a back end with the Python reference, bit for bit.",
        "flows.hardware.VerifyOptions",
        lambda summary: f"{printing.as_lines(summary)}\nNo mismatch.",
    ),
    "bitstream": Command(
        "Build a model's core for a board.",
        "flows.hardware.BitstreamOptions",
        printing.of_bitstream,
    ),
    "weights": Command(
        "Write the image that loads new weights into a core.", "flows.hardware.WeightsOptions"
    ),
    "explore": Command(
        "Search models and hardware for the best trade-offs on a board.",
        "evals.ExploreOptions",
        printing.of_explore,
    ),
    "reproduce": Command(
        "Run a paper's experiments, and test its claims.",
        "evals.ReproduceOptions",
        printing.of_reproduce,
    ),
    "inspect": Command(
        "Say what a model, an archive or readings hold.", "flows.data.InspectOptions"
    ),
}
