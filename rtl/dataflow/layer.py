"""One layer of the pipeline: its buffer, the sequence of its steps, and its accumulators."""

from dataclasses import dataclass
from itertools import batched
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from meterpress.rtl.activation import choose
from meterpress.rtl.dataflow.booth import fused_sum
from meterpress.rtl.dataflow.buffer import READ_CYCLES, InputBuffer, any_tokens, flow
from meterpress.rtl.dataflow.delays import Delays
from meterpress.rtl.dataflow.finish import Finish, finish_cycles
from meterpress.rtl.dataflow.folding import Folding, parts
from meterpress.rtl.ports import layer_probes
from meterpress.rtl.store import Store
from meterpress.rtl.streams import no_reset, register

# Left to itself, Yosys builds far larger ROMs than these from LUTs.
_ROWS_IN_A_LUT, _FEW_BITS = 64, 1024


@dataclass(frozen=True)
class Timing:
    """How many cycles after its start a step reaches each stage."""

    folding: Folding

    @property
    def words(self) -> int:
        """A sparse layer first looks up which words to read."""
        return READ_CYCLES if self.folding.sparse else 0

    @property
    def sum(self) -> int:
        return self.words + READ_CYCLES + self.folding.products.latency

    @property
    def output(self) -> int:
        """Of a group's first outputs, after its last step."""
        held = self.folding.turns > 1
        return self.sum + 1 + held + finish_cycles(self.folding.task.layer)


@dataclass(frozen=True)
class _Steps:
    """What describes a step, by its age since `Timing.words`."""

    address: Value
    bank: Delays
    closes: Delays
    """It is its group's last."""
    final: Delays
    """It is its run's last."""
    rests: Delays
    """The step after it, if there is one, opens a group."""


class FoldedLayer(wiring.Component):
    """Takes a run every `folding.cycles` cycles, and never stalls within one.

    A run starts, with a pulse on `starts`, once its inputs are in the buffer and `room` says that
    its outputs have a place. `frees` pulses when the buffer has one of its `slots` back.
    """

    def __init__(self, name: str, folding: Folding, slots: int, store: Store) -> None:
        self._name, self._folding, self._slots, self._store = name, folding, slots, store
        task = folding.task
        super().__init__(
            {
                "inputs": In(flow(task.layer.input, task.inflow, len(task.layers))),
                "frees": Out(1),
                "room": In(1),
                "starts": Out(1),
                "outputs": Out(flow(task.layer.output, task.outflow, len(task.layers))),
                "probe": Out(layer_probes(task.outflow)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        folding = self._folding
        m.submodules.buffer = buffer = InputBuffer(folding, max(self._slots - 1, 1).bit_length())
        m.submodules.finish = finish = Finish(self._name, folding.task, self._store)
        connect(m, flipped(self.inputs), buffer.inputs)
        connect(m, finish.outputs, flipped(self.outputs))
        connect(m, finish.probe, flipped(self.probe))

        steps = self._sequence(m, buffer)
        age = Timing(folding).sum - Timing(folding).words
        totals = self._accumulate(m, buffer, steps, age)
        self._drain(m, totals, steps, age + 1, finish.sums)
        return m

    def _read(self, m: Module, kind: str, address: Value, bank: Value) -> Any:
        """A word of a table, `READ_CYCLES` later."""
        name = f"{self._name}_{kind}"
        word = self._store.in_bank(bank).read(m, name, address)
        table = self._store.contents.tables[name]
        if len(table.words) > _ROWS_IN_A_LUT and len(table.words) * table.layout.size > _FEW_BITS:
            m.submodules[name].attrs["ram_style"] = "block"
        return data.View(word.shape(), register(m, word, f"read_{kind}"))

    def _sequence(self, m: Module, buffer: Any) -> _Steps:
        """Starts runs, and tells the buffer's lanes what to read.

        The tables hold the lagging lanes' last steps beside the leading lanes' first. So after a
        run the address always wraps round: into the next run, or far enough to flush the chains.
        """
        folding, inputs, late = self._folding, self.inputs, Timing(self._folding).words
        address = Signal(range(max(folding.steps, 2)))
        running = Signal()
        slot = Signal.like(buffer.asked, name="slot", init=(1 << len(buffer.asked)) - 1)
        bank = Signal.like(buffer.bank, name="bank")
        filled = inputs.valid & inputs.last
        waiting = any_tokens(m, "waiting", self._slots, filled, self.starts, full=False)
        wraps = running & (address == folding.steps - 1)
        parked = ~running & (address == folding.flush)
        m.d.comb += [
            self.starts.eq(waiting & self.room & (parked | wraps & folding.overlaps)),
            buffer.asked.eq(slot + 1),
        ]
        with m.If(~parked):
            m.d.sync += address.eq(address + 1)
        with m.If(wraps | self.starts):
            m.d.sync += [address.eq(0), running.eq(self.starts)]
        with m.If(self.starts):
            m.d.sync += [slot.eq(buffer.asked), bank.eq(buffer.bank)]

        live = Delays(m, running, "running", reset=True)[late]
        if folding.sparse:
            words = self._read(m, "words", address, bank)
            ends = self._read(m, "ends", address, bank).value
        else:
            word = Signal(range(folding.words))
            ends = word == folding.words - 1
            with m.If(running):
                m.d.sync += word.eq(word + 1)
            with m.If(ends):
                m.d.sync += word.eq(0)
            lagging = Delays(m, word, "word")
            words = [lagging[skew] for skew in folding.products.skews]
        slots = Delays(m, slot, "slot")
        for lane, skew in enumerate(folding.products.skews):
            place = buffer.places[lane]
            m.d.comb += [place.word.eq(words[lane]), place.slot.eq(slots[late + skew])]

        final = Delays(m, Delays(m, wraps, "wraps", reset=True)[late], "final", reset=True)
        m.d.comb += self.frees.eq(final[folding.flush + 1])
        return _Steps(
            address=Delays(m, address, "address")[late],
            bank=Delays(m, Delays(m, bank, "late_bank")[late], "bank"),
            closes=Delays(m, live & ends, "closes", reset=True),
            final=final,
            rests=Delays(m, ~live | ends, "rests"),
        )

    def _accumulate(self, m: Module, buffer: Any, steps: _Steps, age: int) -> list[Value]:
        """Each row's total, which takes in a step's sum at `age`."""
        folding = self._folding
        weights = self._read(m, "weights", steps.address, steps.bank[0])

        group = Signal(range(max(folding.groups, 2)))
        starts = self._read(m, "starts", group, steps.bank[age - READ_CYCLES])
        closes, final = steps.closes[age - READ_CYCLES], steps.final[age - READ_CYCLES]
        with m.If(closes):
            m.d.sync += group.eq(group + 1)
        with m.If(final):
            m.d.sync += group.eq(0)

        opens = steps.rests[age + 1]
        by_row = list(batched(weights, folding.lanes, strict=True))
        m.submodules.products = unit = Module()
        totals: list[Value] = []
        for row, products in enumerate(folding.products.build(unit, list(buffer.values), by_row)):
            total = no_reset("total", signed(folding.task.accumulator_bits))
            before = starts[row] if folding.words == 1 else Mux(opens, starts[row], total)
            m.d.sync += total.eq(fused_sum(products, before, len(total)))
            totals.append(total)
        return totals

    def _drain(self, m: Module, totals: list[Value], steps: _Steps, age: int, sums: Any) -> None:
        """Passes on a group's totals, which are complete at `age`, a beat at a time."""
        folding, task = self._folding, self._folding.task
        closes, final, bank = steps.closes[age], steps.final[age], steps.bank[age]
        if folding.turns == 1:
            m.d.comb += [sums.valid.eq(closes), sums.last.eq(final), sums.bank.eq(bank)]
            m.d.comb += sums.data.eq(Cat(totals))
            return
        held = no_reset("held", data.ArrayLayout(sums.data.shape(), folding.turns))
        turn = no_reset("turn", range(folding.turns))
        in_final = no_reset("in_final")
        final_turn = (parts(task.layer.outputs, task.outflow) - 1) % folding.turns
        beats = [held[each] for each in range(folding.turns)]
        m.d.comb += [
            sums.data.eq(choose(m, turn, beats, sums.data.shape().size, "leaving")),
            sums.last.eq(in_final & (turn == final_turn)),
        ]
        m.d.sync += turn.eq(turn + 1)
        with m.If(sums.last | (turn == folding.turns - 1)):
            m.d.sync += sums.valid.eq(0)
        with m.If(closes):
            m.d.sync += [held.eq(Cat(totals)), turn.eq(0), in_final.eq(final)]
            m.d.sync += [sums.valid.eq(1), sums.bank.eq(bank)]
