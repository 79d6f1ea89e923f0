"""What holds a layer's inputs: a ring of slots, each for one run, and counts of those slots."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.fixed import Fixed
from meterpress.rtl.dataflow.folding import Folding
from meterpress.rtl.store import ram
from meterpress.rtl.streams import register, shape_of

READ_CYCLES = 2


def section_shape(banks: int) -> range:
    return range(max(banks, 2))


def flow(format: Fixed, width: int, banks: int) -> wiring.Signature:
    """Values that cannot wait: their sender has reserved room for the whole run."""
    values = data.ArrayLayout(shape_of(format), width)
    return wiring.Signature(
        {"valid": Out(1), "data": Out(values), "last": Out(1), "bank": Out(section_shape(banks))}
    )


def any_tokens(m: Module, name: str, most: int, gain: Any, spend: Any, *, full: bool) -> Value:
    """Whether a count of up to `most` is above zero. It is kept in unary, so this is a register."""
    tokens = Signal(most, init=-full & (1 << most) - 1, name=name)
    with m.If(gain != spend):
        m.d.sync += tokens.eq(Mux(gain, Cat(1, tokens), tokens[1:]))
    return tokens[0]


class InputBuffer(wiring.Component):
    """A memory for each lane, which gives the value at its `places` entry two cycles later.

    Signed values are raised by half their range, so `values` are unsigned. `bank` is that of the
    run in the slot `asked`.
    """

    def __init__(self, folding: Folding, slot_bits: int) -> None:
        self._folding, task = folding, folding.task
        place = data.StructLayout({"word": range(folding.words), "slot": slot_bits})
        super().__init__(
            {
                "inputs": In(flow(task.layer.input, task.inflow, len(task.layers))),
                "places": In(data.ArrayLayout(place, folding.lanes)),
                "values": Out(data.ArrayLayout(task.layer.input.bits, folding.lanes)),
                "asked": In(slot_bits),
                "bank": Out(section_shape(len(task.layers))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        folding, inputs = self._folding, self.inputs
        format, width = folding.task.layer.input, folding.task.inflow
        place = Signal(self.places.shape().elem_shape, name="written")
        turn = Signal(folding.lanes // width, init=1)
        with m.If(inputs.valid):
            m.d.sync += turn.eq(turn.rotate_left(1))
            with m.If(turn[-1]):
                m.d.sync += place.word.eq(place.word + 1)
        with m.If(inputs.valid & inputs.last):
            m.d.sync += [turn.eq(1), place.word.eq(0), place.slot.eq(place.slot + 1)]

        # A lane may write junk until its value comes, except the first: its slot may be in use.
        writes = Cat(turn[0] & inputs.valid, turn[1:])
        for lane in range(folding.lanes):
            memory = ram(m, f"lane{lane}", format.bits, 1 << place.shape().size)
            write, read = memory.write_port(), memory.read_port()
            m.d.comb += [
                write.addr.eq(place),
                write.data.eq(inputs.data[lane % width] ^ format.low),
                write.en.eq(writes[lane // width]),
                read.addr.eq(self.places[lane]),
                self.values[lane].eq(register(m, read.data, f"value{lane}")),
            ]

        if len(folding.task.layers) > 1:
            banks = Signal(data.ArrayLayout(self.bank.shape(), 1 << len(self.asked)))
            with m.If(inputs.valid):
                m.d.sync += banks[place.slot].eq(inputs.bank)
            m.d.comb += self.bank.eq(banks[self.asked])
        return m
