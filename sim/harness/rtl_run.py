"""Windows through a simulated core, and its events as the reference's stages."""

import numpy as np
from numpy.typing import NDArray

from meterpress.base.arrays import Integers
from meterpress.quant.model import Model
from meterpress.rtl.contents import layers_of
from meterpress.sim.compare import (
    CLASS,
    FRAME,
    NORMALISER,
    NOTHING,
    PROBABILITIES,
    Stages,
    agreed,
    layer_stage,
    until_last,
)
from meterpress.sim.harness.bench import Channel, Run, Step, Steps, reading_steps, step
from meterpress.sim.harness.simulators import Simulator

_SILENT_CYCLES_PER_READING, _CYCLES_PER_READING = 2500, 40_000


def run_windows(
    simulator: Simulator,
    model: Model,
    counts: NDArray[np.integer],
    missing: NDArray[np.bool_],
    *,
    stall_seed: int = 0,
    before: Steps | None = None,
) -> Run:
    """Runs sketches back to back after the steps `before`. A seed other than 0 adds stalls."""
    opening = step(Step.STALL, stall_seed)
    if before is not None:
        opening = np.append(opening, before)
    steps = np.append(opening, reading_steps(counts, missing))
    layers = layers_of(list(model.networks.values()))
    patience = 3 * max(model.grid.length, *(layer.inputs for layer in layers)) + 5000
    slowest_frame = sum(layer.weights.size + 100 * layer.outputs for layer in layers) + patience
    return simulator.run(steps, patience, slowest_frame * (len(counts) + 2) + 8 * len(steps))


def run_exact(simulator: Simulator, model: Model, steps: Steps, stall_seed: int = 0) -> Run:
    """Runs any steps, with time enough for exact frames."""
    # Planning and packing give no events, and take longest on the widest readings.
    patience = _SILENT_CYCLES_PER_READING * model.grid.length + 20_000
    limit = _CYCLES_PER_READING * len(steps) + 2 * patience
    return simulator.run(np.concatenate([step(Step.STALL, stall_seed), steps]), patience, limit)


def frames_of(run: Run) -> Integers:
    frame = run.events[Channel.FRAME]
    return until_last(frame & 0xFF, frame >> 8)


def stages_of(run: Run, model: Model, *, probes: bool = True) -> Stages:
    stages, result = {FRAME: frames_of(run)}, run.events[Channel.RESULT]
    if model.classifier:
        stages[PROBABILITIES] = until_last(result >> 8 & 0xFF, result >> 16)
        stages[CLASS] = agreed(until_last(result & 0xFF, result >> 16))
    if probes:
        stages[NORMALISER] = _rows(run.events[Channel.INPUT], model.grid.length)
        sizes = {
            (name, index): layer.outputs
            for name, network in model.networks.items()
            for index, layer in enumerate(network.layers)
        }
        for channel, part in ((Channel.SUM, "accumulators"), (Channel.OUTPUT, "outputs")):
            columns = _by_layer(run.events[channel], run.lanes[channel], list(sizes.values()))
            stages |= {
                layer_stage(*key, part): each for key, each in zip(sizes, columns, strict=True)
            }
    return stages


def _by_layer(values: Integers, lanes: Integers, sizes: list[int]) -> list[Integers]:
    """Each layer's values, a frame to a row.

    One lane shows the layers in turn. With more, each layer has lanes of its own, in order, and
    their share of all the values is its share of the neurons.
    """
    ends = np.cumsum(sizes)
    if not lanes.any():
        return np.split(_rows(values, ends[-1]), ends[:-1], axis=1)
    counts = np.bincount(lanes)
    middles = (counts.cumsum() - counts / 2) / len(values)
    layers = np.searchsorted(ends / ends[-1], middles)[lanes]
    return [_rows(values[layers == index], size) for index, size in enumerate(sizes)]


def _rows(values: Integers, width: int) -> Integers:
    filler = np.full(-len(values) % width, NOTHING)
    return np.concatenate([values, filler]).reshape(-1, width)
