"""Our layers beside FINN, on the same integer encoder and in no more cycles a frame."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bare_engine import NAME, Bare
from benchmarks.harness import Workspace, print_table
from meterpress.boards.toolchains import vivado
from meterpress.hls.finn import open_tools, project
from meterpress.quant.layers import Network
from meterpress.quant.storage import load_meter_model
from meterpress.rtl.contents import MOST_LANES, words_per_neuron
from meterpress.sim.backends.finn import Dataflow
from meterpress.sim.compare import Mismatch

ENGINE_BUDGETS = (4608, 1152)
PIPELINE_BUDGET = 128
# At that budget FINN's logic depends on how many inputs a neuron may read at once. These are tried.
SIMDS = (6, 12, 24, 96)
# A pipeline's frames may end some cycles late and then catch up, so this many are timed.
TIMED_FRAMES = 24

Row = dict[str, object]


def report(space: Workspace) -> None:
    references = {bits: space.reference_model(bits).required_sketch.encoder for bits in (4, 8)}
    rows = (
        {"Activation bits": bits} | row
        for bits, network in references.items()
        for budget in ENGINE_BUDGETS
        for row in _beside_the_engine(_narrowed(network), budget)
    )
    print_table("The layer engine beside FINN, synthesized by Yosys for the 7 series", rows)

    encoders = {f"Reference, {bits}-bit": network for bits, network in references.items()}
    encoders["Default"] = load_meter_model(space.default_model).required_sketch.encoder
    rows = (
        {"Encoder": name} | row
        for name, network in encoders.items()
        for row in _beside_the_pipeline(_narrowed(network))
    )
    print_table("The pipelined layers beside FINN's smallest folding, likewise", rows)


def _narrowed(network: Network) -> Network:
    """Without the lowest weight, for which FINN would need one more bit on this family."""
    layers = (replace(n, weights=n.weights.clip(min=-n.weight.high)) for n in network.layers)
    return Network(tuple(layers))


def _beside_the_engine(network: Network, budget: int) -> Iterator[Row]:
    cycles, used = _finn(network, budget, network.sizes[0])
    yield _row("FINN", cycles, used)
    lanes = next(
        lanes
        for lanes in range(1, MOST_LANES + 1)
        if sum(words_per_neuron(n, lanes) * n.outputs for n in network.layers) <= cycles
        and Bare.engine(network, lanes).cycles_a_frame() <= cycles
    )
    yield _ours(f"meterpress, {lanes} lanes", Bare.engine(network, lanes), 3, dsps=False)


def _beside_the_pipeline(network: Network) -> Iterator[Row]:
    foldings = [_finn(network, PIPELINE_BUDGET, simd) for simd in SIMDS]
    in_time = [(cycles, used) for cycles, used in foldings if cycles <= PIPELINE_BUDGET]
    cycles, used = min(in_time, key=lambda each: each[1]["luts"])
    yield _row("FINN", cycles, used)
    for name, dsps in (("meterpress, with DSPs", True), ("meterpress", False)):
        yield _ours(name, Bare.pipeline(network, cycles, dsps=dsps), TIMED_FRAMES, dsps=dsps)


def _finn(network: Network, budget: int, simd: int) -> tuple[int, dict[str, int]]:
    """Its simulated cycles a frame, and its resources."""
    with tempfile.TemporaryDirectory() as name:
        folder, top = Path(name), project.top_name("encoder")
        bits = simd * network.layers[0].weight.bits
        project.write_project("encoder", network, project.Budget(budget), folder / "finn", bits)
        design = Dataflow("encoder", network, folder / "finn", folder / "simulation")
        inputs = np.random.default_rng(0).integers(0, 128, (100, network.sizes[0]))
        if not np.array_equal(design.run(inputs, 0)[0], network(inputs)):
            raise Mismatch("FINN's design differs from the reference")
        script = open_tools.yosys_script(folder / "finn/rtl", top, folder)
        return design.cycles_a_frame, vivado.resources(script, top, folder, dsps=True)


def _ours(design: str, bare: Bare, frames: int, *, dsps: bool) -> Row:
    with tempfile.TemporaryDirectory() as name:
        script = f"read_verilog {bare.write(Path(name)).name}"
        used = vivado.resources(script, NAME, Path(name), dsps=dsps)
    return _row(design, bare.cycles_a_frame(frames), used)


def _row(design: str, cycles: int, used: dict[str, int]) -> Row:
    return {
        "Design": design,
        "Cycles a frame": cycles,
        "LUTs": used["luts"],
        "FFs": used["flip_flops"],
        "18k RAMs": used["block_rams_18k"],
        "DSPs": used["dsps"],
    }
