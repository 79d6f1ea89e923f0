"""A network's folded layers in a row, between two streams."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.rtl import streams
from meterpress.rtl.dataflow.buffer import any_tokens, section_shape
from meterpress.rtl.dataflow.folding import parts
from meterpress.rtl.dataflow.layer import FoldedLayer
from meterpress.rtl.dataflow.plan import Plan
from meterpress.rtl.ports import layer_probes
from meterpress.rtl.queues import Queue
from meterpress.rtl.store import Store
from meterpress.rtl.streams import moves, register


class Dataflow(wiring.Component):
    """Runs a network once every `plan.cycles` cycles, with each layer on a different run.

    Only the two ports stall. A layer starts a run when the buffer after it has a slot for the
    outputs, so no signal has to stop the multipliers.

    `section` picks a bank of weights, and moves with a run's first beat. `probe` shows every
    accumulator and output, for simulation.
    """

    def __init__(self, plan: Plan, store: Store) -> None:
        self._plan, self._store = plan, store
        first, final = plan.foldings[0].task, plan.foldings[-1].task
        super().__init__(
            {
                "inputs": In(streams.beats(first.layer.input, plan.beats[0])),
                "section": In(section_shape(len(first.layers))),
                "outputs": Out(streams.beats(final.layer.output, plan.beats[1])),
                "probe": Out(layer_probes(plan.probes)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, slots = self._plan, self._plan.slots
        layers: list[Any] = []
        for index, folding in enumerate(plan.foldings):
            layer = FoldedLayer(plan.layer_name(index), folding, slots[index], self._store)
            m.submodules[f"layer{index}"] = layer
            if layers:
                connect(m, layers[-1].outputs, layer.inputs)
            layers.append(layer)
        self._enter(m, layers[0].inputs)
        left = self._leave(m, layers[-1].outputs, slots[-1])

        inputs = self.inputs
        takes = [moves(inputs) & inputs.payload.last, *(each.starts for each in layers)]
        frees = [*(each.frees for each in layers), left]
        rooms = [inputs.ready, *(each.room for each in layers)]
        for index, room in enumerate(rooms):
            counted = f"free{index}", slots[index], frees[index], takes[index]
            m.d.comb += room.eq(any_tokens(m, *counted, full=True))

        for name in self.probe.signature.members:
            lanes = (getattr(each.probe, name) for each in layers)
            m.d.comb += getattr(self.probe, name).eq(Cat(lanes))
        return m

    def _enter(self, m: Module, entering: Any) -> None:
        inputs, opening = self.inputs, Signal(init=1)
        m.d.sync += entering.valid.eq(moves(inputs))
        m.d.comb += [
            entering.data.eq(register(m, inputs.payload.data, "entering")),
            entering.last.eq(register(m, inputs.payload.last, "entering_last")),
        ]
        with m.If(opening):
            m.d.sync += entering.bank.eq(self.section)
        with m.If(moves(inputs)):
            m.d.sync += opening.eq(inputs.payload.last)

    def _leave(self, m: Module, results: Any, slots: int) -> Value:
        """Queues the results as whole beats. Returns a pulse for each run that has left."""
        width, task = self._plan.beats[1], self._plan.foldings[-1].task
        depth = slots * parts(task.layer.outputs, width)
        m.submodules.queue = queue = Queue(self.outputs.payload.shape(), depth)
        connect(m, queue.outputs, flipped(self.outputs))

        # A beat is complete with its last part, and the earlier parts wait in registers.
        part = Signal(width // task.outflow, init=1)
        with m.If(results.valid & (len(part) > 1)):
            m.d.sync += part.eq(Mux(results.last, 1, part.rotate_left(1)))
        values = []
        for place in range(width):
            value, turn = results.data[place % task.outflow], part[place // task.outflow]
            if place < width - task.outflow:
                earlier = streams.no_reset(f"earlier{place}", value.shape())
                m.d.sync += earlier.eq(value := Mux(turn, value, earlier))
            padding = place > (task.layer.outputs - 1) % width
            values.append(Mux(results.last & padding, 0, value)[: task.layer.output.bits])
        m.d.comb += [
            queue.inputs.valid.eq(results.valid & (part[-1] | results.last)),
            queue.inputs.payload.data.eq(Cat(values)),
            queue.inputs.payload.last.eq(results.last),
        ]
        return register(m, moves(self.outputs) & self.outputs.payload.last, "left", reset=True)
