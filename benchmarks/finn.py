"""The layer engine beside FINN, on the same integer encoder and in no more cycles a frame."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bare_engine import NAME, cycles_a_frame, write_engine
from benchmarks.harness import Workspace, print_table
from meterpress.boards.toolchains import vivado
from meterpress.hls.finn import open_tools, project
from meterpress.quant.layers import Network
from meterpress.rtl.contents import MOST_LANES, words_per_neuron
from meterpress.sim.backends.finn import Dataflow
from meterpress.sim.compare import Mismatch

BUDGETS = (4608, 1152)


def report(space: Workspace) -> None:
    rows = (
        {"Activation bits": bits} | row
        for bits in (4, 8)
        for budget in BUDGETS
        for row in _pair(_narrowed(space.reference_model(bits).required_sketch.encoder), budget)
    )
    print_table("The layer engine beside FINN, synthesized by Yosys for the 7 series", rows)


def _narrowed(network: Network) -> Network:
    """Without the lowest weight, for which FINN would need one more bit on this family."""
    layers = (replace(n, weights=n.weights.clip(min=-n.weight.high)) for n in network.layers)
    return Network(tuple(layers))


def _pair(network: Network, budget: int) -> Iterator[dict[str, object]]:
    with tempfile.TemporaryDirectory() as name:
        folder, top = Path(name), project.top_name("encoder")
        project.write_project("encoder", network, project.Budget(budget), folder / "finn")
        design = Dataflow("encoder", network, folder / "finn", folder / "simulation")
        inputs = np.random.default_rng(0).integers(0, 128, (100, network.sizes[0]))
        if not np.array_equal(design.run(inputs, 0)[0], network(inputs)):
            raise Mismatch("FINN's design differs from the reference")
        script = open_tools.yosys_script(folder / "finn/rtl", top, folder)
        cycles = design.cycles_a_frame
        theirs = vivado.resources(script, top, folder, dsps=True)
        yield _row("FINN", cycles, theirs)

        lanes = next(
            lanes
            for lanes in range(1, MOST_LANES + 1)
            if sum(words_per_neuron(n, lanes) * n.outputs for n in network.layers) <= cycles
            and cycles_a_frame(network, lanes) <= cycles
        )
        script = f"read_verilog {write_engine(network, lanes, folder).name}"
        ours = vivado.resources(script, NAME, folder)
        yield _row(f"meterpress, {lanes} lanes", cycles_a_frame(network, lanes), ours)


def _row(design: str, cycles: int, used: dict[str, int]) -> dict[str, object]:
    return {
        "Design": design,
        "Cycles a frame": cycles,
        "LUTs": used["luts"],
        "FFs": used["flip_flops"],
        "18k RAMs": used["block_rams_18k"],
        "DSPs": used["dsps"],
    }
