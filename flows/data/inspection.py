"""The `inspect` job: what a model, an archive or a table of readings holds."""

from pathlib import Path
from typing import Any

import numpy as np

from meterpress.base.account import accounted, book, open_account
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError
from meterpress.base.options import Summary, takes
from meterpress.base.stamps import spell_interval
from meterpress.codec.archive.file import ArchiveFile
from meterpress.codec.archive.readings import Restored, window_totals
from meterpress.flows.data.compression import count_frames, summarise
from meterpress.flows.data.options import InspectOptions
from meterpress.flows.data.sources import is_archive
from meterpress.flows.data.survey import survey
from meterpress.flows.fleet.job import TaskResult
from meterpress.flows.fleet.tally import JobCounts
from meterpress.quant.model import HostModel
from meterpress.quant.storage import AnyModel, load_model, model_hash


@takes(InspectOptions)
@accounted
def inspect(options: InspectOptions) -> Summary:
    """Say what a model, an archive or a file of readings holds.

    For readings, `problems` lists what would stop `train` or `compress`. With `per_meter`, a table
    with a row for each meter and channel is written to `output`; its totals are in kWh if the unit
    is known.

    Example:
        print(meterpress.inspect("export.csv")["problems"])
    """
    source, output, per_meter = options.source, options.output, options.per_meter
    if per_meter != (output is not None):
        raise MeterpressError("--per-meter and -o TABLE go together")
    if isinstance(source, str | Path) and _is_model(Path(source)):
        source = load_model(source)
    if isinstance(source, AnyModel):
        if per_meter:
            raise MeterpressError("--per-meter takes readings or an archive, not a model")
        return describe_model(source)
    if isinstance(source, str | Path) and is_archive(source) and not per_meter:
        return _describe_archive(ArchiveFile(source))
    return survey(source, options.reading, output)


def _describe_archive(file: ArchiveFile) -> dict[str, Any]:
    """Every frame is decoded, so a damaged archive is refused."""
    tally = JobCounts()
    ends = []
    open_account()
    for number in range(len(file.groups)):
        archive = file.read([number])
        restored = Restored.of(archive, str(file.path))
        counts = count_frames(archive, len(restored.rows))
        tally.add(TaskResult(facts=JobCounts.facts(archive.rows["meter"], counts)))
        ends += restored.rows["start"].sort()[[0, -1]].to_list()
        book(window_totals(restored.rows, file.grid, restored.true_sums(), "in", "out"))
    return {
        "kind": "archive",
        **summarise(tally, file.path),
        "first_window": str(min(ends)),
        "last_window": str(max(ends)),
        "unit": file.grid.unit,
        "model": describe_model(file.model) | {"hash": file.model_hash},
    }


def describe_model(model: AnyModel) -> dict[str, Any]:
    if isinstance(model, HostModel):
        return _describe_host_model(model)
    levels, counts = np.unique(model.sketch.levels if model.sketch else [], return_counts=True)
    own = model.predictor or model.old_predictor
    predictor = {"predictor": own.network} if own else {}
    networks = {
        name: [
            f"{layer.inputs} to {layer.outputs}, {layer.activation}, "
            f"{layer.weight.bits}-bit weights"
            for layer in network.layers
        ]
        for name, network in (model.networks | predictor).items()
    }
    bound = np.array(own.bound if own else 0)
    sections = [
        {
            "from_roughness": threshold,
            "latents": n.upsampler.segments if n.upsampler else len(n.levels),
        }
        for threshold, n in zip((0, *model.thresholds), model.sections, strict=False)
    ]
    return {
        "kind": "model",
        "hash": model_hash(model),
        "tag": model.tag,
        "interval": spell_interval(model.grid.interval),
        "window": model.grid.length,
        "resolution": model.grid.resolution,
        "unit": model.grid.unit,
        "sketch_bytes": model.sketch and model.framing.size,
        "latents": [f"{count} of {n} levels" for n, count in zip(levels, counts, strict=True)],
        **networks,
        "usual_max_error": float(to_values(bound, model.grid.resolution)) if predictor else None,
        "sections": sections if model.thresholds else [],
        "classes": list(model.classifier.classes) if model.classifier else [],
        "training_windows": model.training.get("windows"),
        "labelled_training_meters": model.training.get("labelled_meters"),
        "held_out": model.training.get("held_out"),
    }


def _describe_host_model(model: HostModel) -> dict[str, Any]:
    shape, training = model.network["shape"], model.training
    return {
        "kind": "model",
        "hash": model_hash(model),
        "interval": spell_interval(model.grid.interval),
        "window": model.grid.length,
        "classifier": f"{shape['cell']} with attention, {shape['recipe']} recipe, on the host",
        "fill": model.fill,
        "classes": model.network["classes"],
        "training_windows": training["windows"],
        "labelled_training_meters": training["labelled_meters"],
        "votes": model.network.get("shares"),
        **{
            key: training.get(key)
            for key in ("unlabelled_windows", "steps", "rows_made", "balancing_notes", "held_out")
        },
    }


def _is_model(path: Path) -> bool:
    """A safetensors file starts with the 64-bit length of a JSON header."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"
