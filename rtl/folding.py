"""From a budget of clock cycles to the smallest arrangement of the core that meets it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from meterpress.quant.exact.predictor import Predictor
from meterpress.quant.layers import Network
from meterpress.quant.model import Model
from meterpress.rtl.contents import Options, main_networks, part_in_core, required_predictor
from meterpress.rtl.exact import path as exact_path
from meterpress.rtl.exact.pruning import Pruned
from meterpress.rtl.layout import EXACT_SLOWDOWN, Layout
from meterpress.rtl.sketch import path as sketch_path
from meterpress.rtl.sketch.normaliser import Normaliser
from meterpress.rtl.sketch.packer import Packer
from meterpress.rtl.sketch.softmax import Softmax

# With more, the layer engine mostly waits for its pipeline, and a streamed core is smaller.
_MOST_SHARED_LANES = 16
# The engine waits about so long for the packer to write a sketch's header.
_HEADER_CYCLES = 110


def folded(model: Model, options: Options) -> Options:
    """Turns the budget into `lanes` if the shared core meets it, and otherwise keeps it."""
    if options.cycles is None or options.dsps:
        return options
    for lanes in range(1, _MOST_SHARED_LANES + 1):
        shared = replace(options, lanes=lanes, cycles=None)
        if most_cycles(Layout.of(model, shared)) <= options.cycles:
            return shared
    return options


def budget_for(model: Model, options: Options, cycles_an_exact_reading: int) -> int:
    """The `cycles` that gives the exact encoder that budget, or the least that the model allows."""
    part, length = part_in_core(model, options), model.grid.length
    if part.sketch is None:
        least = exact_path.least_cycles(required_predictor(part), length)
        return max(cycles_an_exact_reading, least)
    a_sketch = math.ceil(cycles_an_exact_reading * length / EXACT_SLOWDOWN)
    return max(a_sketch, sketch_path.least_cycles(part))


def expected_cycles(layout: Layout) -> int:
    """Back to back, for a sketch with its class or, in a core without one, for an exact reading."""
    if plan := layout.sketch or layout.exact:
        return plan.cycles
    model, engine = layout.model, sum(_networks_cycles(layout))
    if model.sketch is None:
        return _exact_cycles(required_predictor(model), model.grid.length, engine)
    # The normaliser works beside the engine, and scans the window once more for the gate.
    scans = 4 + bool(model.later_sections)
    return max(engine + _HEADER_CYCLES, scans * model.grid.length + 50)


def most_cycles(shared: Layout) -> int:
    """As `expected_cycles`, but for a sketch of any readings.

    After a window with gaps, the normaliser is free only once the packer has had its mask.
    """
    model = shared.model
    if model.sketch is None:
        return expected_cycles(shared)
    encoder, *classifier = _networks_cycles(shared)
    if model.classifier:
        classifier.append(Softmax.cycles(len(model.classifier.classes)))
    normaliser = Normaliser.cycles(model.grid.length, len(model.sections))
    return encoder + Packer.cycles(model) + max(normaliser, sum(classifier))


def _networks_cycles(shared: Layout) -> list[int]:
    lanes, spans = shared.contents.options.lanes, iter(shared.contents.spans)
    return [_engine_cycles(each, lanes, spans) for each in main_networks(shared.model).values()]


def _engine_cycles(network: Network, lanes: int, spans: Iterator[int]) -> int:
    """`spans` gives each layer's words of weights a neuron."""
    *hidden, last = network.layers
    drain = 9 + (lanes - 1).bit_length()
    cycles = sum(next(spans) * layer.outputs + drain for layer in hidden)
    return cycles + max(next(spans), drain) * last.outputs + drain


def _exact_cycles(predictor: Predictor, length: int, engine: int) -> int:
    """The planner goes first. Then the slowest of the other components sets the pace."""
    pruned = Pruned(predictor.spec, length)
    features = 12 + 9 * len(pruned.candidates) + 5 * len(pruned.needed)
    mixture = 10 + 20 * len(pruned.centres)
    lowerings = min(predictor.bound.bit_length() + 2, 11) if predictor.bound else 0
    planner = 135 + 50 * lowerings + 600 // length
    return planner + max(features, engine, mixture)
