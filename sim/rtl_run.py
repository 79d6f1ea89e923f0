"""Windows through a simulated core, and its events as the reference's stages."""

import numpy as np
from numpy.typing import NDArray

from meterpress.quant.model import Model
from meterpress.rtl.contents import layers_of
from meterpress.sim.bench import Channel, Run, Step, Steps, reading_steps, step
from meterpress.sim.compare import (
    CLASS,
    FRAME,
    NORMALISER,
    NOTHING,
    PROBABILITIES,
    Integers,
    Stages,
    layer_stage,
    padded,
)
from meterpress.sim.simulators import Simulator


def run_windows(
    simulator: Simulator,
    model: Model,
    counts: NDArray[np.integer],
    missing: NDArray[np.bool_],
    *,
    stall_seed: int = 0,
    before: Steps | None = None,
) -> Run:
    """Back to back, after the steps `before`, and with random stalls unless the seed is 0."""
    opening = step(Step.STALL, stall_seed)
    steps = np.concatenate(
        [opening, *[before] * (before is not None), reading_steps(counts, missing)]
    )
    layers = layers_of(list(model.networks.values()))
    patience = 3 * max(model.grid.length, *(layer.inputs for layer in layers)) + 5000
    slowest_frame = sum(layer.weights.size + 100 * layer.outputs for layer in layers) + patience
    return simulator.run(steps, patience, slowest_frame * (len(counts) + 2) + 8 * len(steps))


def stages_of(run: Run, model: Model, *, probes: bool = True) -> Stages:
    frame, result = run.events[Channel.FRAME], run.events[Channel.RESULT]
    stages = {FRAME: _until_last(frame & 0xFF, frame >> 8)}
    if model.classifier:
        stages[PROBABILITIES] = _until_last(result >> 8 & 0xFF, result >> 16)
        labels = _until_last(result & 0xFF, result >> 16)
        # Every result of a frame carries the class, so any that disagree count as none.
        stages[CLASS] = np.where(
            (labels == labels[:, :1]).all(axis=1)[:, None], labels[:, :1], NOTHING
        )
    if probes:
        stages[NORMALISER] = _rows(run.events[Channel.INPUT], model.grid.length)
        sizes = {
            (name, index): layer.outputs
            for name, network in model.networks.items()
            for index, layer in enumerate(network.layers)
        }
        for channel, part in ((Channel.SUM, "accumulators"), (Channel.OUTPUT, "outputs")):
            rows = _rows(run.events[channel], sum(sizes.values()))
            columns = np.split(rows, np.cumsum(list(sizes.values()))[:-1], axis=1)
            stages |= {
                layer_stage(*key, part): each for key, each in zip(sizes, columns, strict=True)
            }
    return stages


def _rows(values: Integers, width: int) -> Integers:
    filler = np.full(-len(values) % width, NOTHING)
    return np.concatenate([values, filler]).reshape(-1, width)


def _until_last(values: Integers, last: Integers) -> Integers:
    """Rows that end at `last`. One that never ends gets a value too many, so that it differs."""
    if len(values) and not last[-1]:
        values, last = np.append(values, -1), np.append(last, 1)
    sizes = np.diff(np.flatnonzero(last), prepend=-1)
    return padded(values, sizes) if len(sizes) else np.empty((0, 1), np.int64)
