"""From a budget of clock cycles to the smallest arrangement of the core that meets it."""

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

# With more, the layer engine mostly waits for its pipeline, and a streamed core is smaller.
_MOST_SHARED_LANES = 16
# At most, the engine waits so long for the packer to write a sketch's header.
_HEADER_CYCLES = 110


def folded(model: Model, options: Options) -> Options:
    """Turns the budget into `lanes` if the shared core meets it, and otherwise keeps it."""
    if options.cycles is None or options.dsps:
        return options
    for lanes in range(1, _MOST_SHARED_LANES + 1):
        shared = replace(options, lanes=lanes, cycles=None)
        if expected_cycles(Layout.of(model, shared)) <= options.cycles:
            return shared
    return options


def budget_for(model: Model, options: Options, cycles_an_exact_reading: int) -> int:
    """The `cycles` that gives the exact encoder that budget, or the least that the model allows."""
    part, length = part_in_core(model, options), model.grid.length
    if part.sketch is None:
        return max(
            cycles_an_exact_reading, exact_path.least_cycles(required_predictor(part), length)
        )
    return max(
        -(-cycles_an_exact_reading * length // EXACT_SLOWDOWN), sketch_path.least_cycles(part)
    )


def expected_cycles(layout: Layout) -> int:
    """Back to back, for a sketch with its class or, in a core without one, for an exact reading."""
    if plan := layout.sketch or layout.exact:
        return plan.cycles
    model, lanes, spans = layout.model, layout.contents.options.lanes, iter(layout.contents.spans)
    networks = main_networks(model).values()
    engine = sum(_engine_cycles(network, lanes, spans) for network in networks)
    if model.sketch:
        # The normaliser works beside the engine, and scans the window once more for the gate.
        return max(
            engine + _HEADER_CYCLES, (4 + bool(model.later_sections)) * model.grid.length + 50
        )
    return _exact_cycles(required_predictor(model), model.grid.length, engine)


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
