"""The layer engine alone, on the reference encoder: 96, 48, 24, 12, with 4-bit weights in ROM."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from meterpress.boards import open_flow, pynq
from meterpress.boards.definitions import open_boards
from meterpress.evals.bench.harness import Workspace, print_table
from meterpress.flows.training import train
from meterpress.quant.layers import Network
from meterpress.rtl.contents import Options, engine_contents
from meterpress.rtl.engine import Engine
from meterpress.rtl.store import Store
from meterpress.rtl.streams import vector
from meterpress.rtl.verilog import to_verilog

LANES = (1, 2, 4, 12, 16, 24)
_NAME = "bare_engine"


class _Bare(wiring.Component):
    """An engine without its probe."""

    def __init__(self, network: Network, lanes: int) -> None:
        self._engine = Engine(
            [network], Store(engine_contents([network], Options(lanes, rom=True)))
        )
        super().__init__(
            {"inputs": In(vector(network.input)), "outputs": Out(vector(network.output))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.engine = self._engine
        wiring.connect(m, wiring.flipped(self.inputs), self._engine.in0)
        wiring.connect(m, self._engine.out0, wiring.flipped(self.outputs))
        return m


def report(space: Workspace) -> None:
    shape = {"window": 96, "hidden": (48, 24), "levels": (256,) * 12, "weight_bits": 4}
    network = train(space.train, steps=600, **shape).sketch.encoder  # type: ignore[arg-type]
    (folder := space.folder / "engine").mkdir(exist_ok=True)
    print_table(
        "The layer engine, without DSP blocks", (_row(network, lanes, folder) for lanes in LANES)
    )


def _row(network: Network, lanes: int, folder: Path) -> dict[str, object]:
    (source := folder / f"{_NAME}.v").write_text(to_verilog(_Bare(network, lanes), _NAME))
    board = open_boards()["icebreaker"]
    board = replace(board, device=(*board.device, "--pcf-allow-unconstrained"))
    (folder / board.family.constraints).write_text("")
    routed = open_flow.place_and_route(
        board, source.name, _NAME, 48, folder, Options(lanes, rom=True)
    )
    xc7, cycles = pynq.synthesize([source], _NAME), _cycles_a_frame(network, lanes)
    return {
        "Lanes": lanes,
        "Cycles a frame": cycles,
        "UP5K cells": routed.resources[board.family.logic][0],
        "UP5K RAMs": routed.resources[board.family.memory][0],
        "UP5K MHz": f"{routed.mhz:.1f}",
        "UP5K µs a frame": f"{cycles / routed.mhz:.1f}",
        "xc7 LUTs": xc7["luts"],
        "xc7 FFs": xc7["flip_flops"],
        "xc7 18k RAMs": xc7["block_rams_18k"],
    }


def _cycles_a_frame(network: Network, lanes: int) -> int:
    """Between the ends of two frames, with inputs always offered and outputs always taken."""
    engine, ends = _Bare(network, lanes), list[int]()

    async def drive(context: Any) -> None:
        context.set(engine.inputs.valid, 1)
        context.set(engine.outputs.ready, 1)
        cycle = sent = 0
        while len(ends) < 3:
            context.set(engine.inputs.payload.last, (sent + 1) % network.sizes[0] == 0)
            watched = engine.inputs.ready, engine.outputs.valid & engine.outputs.payload.last
            *_, taken, ended = await context.tick().sample(*watched)
            cycle, sent = cycle + 1, sent + taken
            ends.extend([cycle] * ended)

    simulator = Simulator(engine)
    simulator.add_clock(1e-6)
    simulator.add_testbench(drive)
    simulator.run()
    return ends[2] - ends[1]
