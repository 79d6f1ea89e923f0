"""A network alone, with its weights in ROM: on the layer engine, or as a pipeline of layers."""

from pathlib import Path
from typing import Any, Self

import numpy as np
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from meterpress.quant.layers import Network
from meterpress.rtl.contents import Contents, Options, engine_contents
from meterpress.rtl.dataflow.network import Dataflow
from meterpress.rtl.dataflow.plan import plan_network
from meterpress.rtl.engine import Engine
from meterpress.rtl.store import Store
from meterpress.rtl.streams import vector
from meterpress.rtl.verilog import to_verilog
from meterpress.sim.compare import Mismatch

NAME = "bare_engine"


class Bare(wiring.Component):
    """A component that runs `network` between two ports, without its probe."""

    def __init__(self, network: Network, inner: Any, ports: tuple[Any, Any]) -> None:
        self._network, self._inner, self._ports = network, inner, ports
        super().__init__(
            {"inputs": In(vector(network.input)), "outputs": Out(vector(network.output))}
        )

    @classmethod
    def engine(cls, network: Network, lanes: int) -> Self:
        engine = Engine([network], Store(engine_contents([network], Options(lanes, rom=True))))
        return cls(network, engine, (engine.in0, engine.out0))

    @classmethod
    def pipeline(cls, network: Network, cycles: int, *, dsps: bool) -> Self:
        contents = Contents(Options(rom=True, cycles=cycles, dsps=dsps))
        plan = plan_network(contents, "encoder", [network], cycles)
        dataflow = Dataflow(plan, Store(contents))
        return cls(network, dataflow, (dataflow.inputs, dataflow.outputs))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.inner = self._inner
        wiring.connect(m, wiring.flipped(self.inputs), self._ports[0])
        wiring.connect(m, self._ports[1], wiring.flipped(self.outputs))
        return m

    def write(self, folder: Path) -> Path:
        (source := folder / f"{NAME}.v").write_text(to_verilog(self, NAME))
        return source

    def cycles_a_frame(self, count: int = 3) -> int:
        """The mean over `count` frames, with no stalls at the ports. The outputs must be right."""
        network, inputs, outputs = self._network, self.inputs, self.outputs
        frames = np.random.default_rng(0).integers(0, 128, (count, network.sizes[0]))
        ends, values = list[int](), list[int]()

        async def drive(context: Any) -> None:
            context.set(outputs.ready, 1)
            cycle = sent = 0
            while len(ends) < count:
                last = (sent + 1) % network.sizes[0] == 0
                context.set(inputs.valid, sent < frames.size)
                context.set(
                    inputs.payload, {"data": int(frames.take(sent, mode="wrap")), "last": last}
                )
                watched = inputs.ready, outputs.valid, outputs.payload
                *_, taken, valid, output = await context.tick().sample(*watched)
                cycle, sent = cycle + 1, sent + taken
                if valid:
                    values.append(output.data)
                    ends.extend([cycle] * output.last)

        simulator = Simulator(self)
        simulator.add_clock(1e-6)
        simulator.add_testbench(drive)
        simulator.run()
        if values != network(frames).ravel().tolist():
            raise Mismatch("the bare network differs from the reference")
        return round(np.diff(ends[1:]).mean())
