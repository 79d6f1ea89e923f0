"""The layer engine alone, with its weights in ROM."""

from pathlib import Path
from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from meterpress.quant.layers import Network
from meterpress.rtl.contents import Options, engine_contents
from meterpress.rtl.engine import Engine
from meterpress.rtl.store import Store
from meterpress.rtl.streams import vector
from meterpress.rtl.verilog import to_verilog

NAME = "bare_engine"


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


def write_engine(network: Network, lanes: int, folder: Path) -> Path:
    (source := folder / f"{NAME}.v").write_text(to_verilog(_Bare(network, lanes), NAME))
    return source


def cycles_a_frame(network: Network, lanes: int) -> int:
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
