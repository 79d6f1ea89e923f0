"""The layer engine: integer networks on a chosen number of multipliers."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.layers import Network
from meterpress.rtl.activation import activate, choose, common_shape
from meterpress.rtl.contents import layers_of, words_per_neuron
from meterpress.rtl.ports import layer_probes
from meterpress.rtl.store import Store, ram
from meterpress.rtl.streams import moves, register, vector

PROBE = layer_probes(1)


class Engine(wiring.Component):
    """Runs the networks in turn, once per frame; network n has ports `in<n>` and `out<n>`.

    A neuron takes ceil(inputs / lanes) cycles, and a layer about 9 more to drain. While a layer
    reads one half of a buffer, the other half fills with the next layer's inputs. The pipeline
    never stalls: a network's next output is finished only after the one before it was taken, so
    outputs are at least about 9 cycles apart.

    With several banks of weights, `section` picks one, and moves with the last value of `in0`.
    Where neurons see only a band of their inputs, they skip the rest.

    If the store has a side network, it is the last one and runs on demand: between two frames,
    whenever its inputs arrive instead of the first network's.

    `probe` shows every accumulator and output, for simulation.
    """

    def __init__(self, networks: Sequence[Network], store: Store) -> None:
        self._layers, self._store = layers_of(networks), store
        self._lanes = store.contents.options.lanes
        members = {"probe": Out(PROBE), "section": In(range(max(store.contents.banks, 2)))}
        for number, network in enumerate(networks):
            members[f"in{number}"] = In(vector(network.input))
            members[f"out{number}"] = Out(vector(network.output))
        super().__init__(members)
        self._networks = networks

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bank, next_bank = (Signal.like(self.section, name=each) for each in ("bank", "next_bank"))
        layers, lanes, store = self._layers, self._lanes, self._store.in_bank(bank)
        words = store.contents.spans
        ends = list(accumulate(n * each.outputs for n, each in zip(words, layers, strict=True)))
        final_layer, turn = len(layers) - 1, len(self._networks) - store.contents.side_network
        in_turn = len(layers_of(self._networks[:turn]))
        ends[in_turn:] = [end - ends[in_turn - 1] for end in ends[in_turn:]]
        side_next = Signal()
        self._join_ports(m, turn, side_next)

        layer = Signal(range(max(len(layers), 2)), init=final_layer)
        half = Signal()
        issuing = Signal()
        computed = Signal(init=1)
        filled = Signal()
        leaves = Cat(layer == index for index in self._ports).any()
        word = Signal(range(max(*words, 2)))
        address = Signal(range(max(*ends, 2)), reset_less=True)
        neuron = Signal(range(sum(each.outputs for each in layers) + 1), reset_less=True)

        word_ends = word == choose(m, layer, [n - 1 for n in words], len(word), "last_word")
        last_address = choose(m, layer, [n - 1 for n in ends], len(address), "last_address")
        layer_ends = address == last_address
        in_flight = Signal()
        issue = issuing & ~(word_ends & in_flight)
        with m.If(issue):
            m.d.sync += [word.eq(Mux(word_ends, 0, word + 1)), address.eq(address + 1)]
            with m.If(word_ends):
                m.d.sync += [in_flight.eq(leaves), issuing.eq(~layer_ends)]

        value = common_shape([each.input for each in layers])
        place = Signal(range(max(*(words_per_neuron(each, lanes) for each in layers), 2)))
        buffer = ram(m, "buffer", data.ArrayLayout(value, lanes), 2 << len(place))
        read = buffer.read_port()
        m.d.comb += [place.eq(word), read.addr.eq(Cat(place, half))]
        issued_neuron = Signal.like(neuron, name="issued_neuron")
        if banded := "firsts" in store.contents.tables:
            # Looking the band up takes a cycle, so the weights' address is delayed to match.
            first = store.read(m, "firsts", issued_neuron).value
            m.d.comb += place.eq(first + register(m, word, "word_in_band"))
            with m.If(issue & word_ends):
                m.d.sync += issued_neuron.eq(issued_neuron + 1)
        waited = register(m, address, "waited") if banded else address
        weights = store.read(m, "weights", waited)
        if store.contents.side_network:
            others = store.read(m, "predictor_weights", waited)
            weights = [Mux(layer >= in_turn, others[lane], weights[lane]) for lane in range(lanes)]
        products, latency = _dot(m, read.data, weights, lanes)
        latency += banded

        # A flag's shift register, as long as the pipeline; bit n is n + 1 cycles old.
        def delayed(flag: Any, name: str, cycles: int) -> Signal:
            line = Signal(cycles, name=name)
            m.d.sync += line.eq(Cat(flag, line))
            return line

        longest = latency + 6
        issued = delayed(issue, "issued", latency + 1)
        finished = delayed(issue & word_ends, "finished", longest)
        opens = Signal(init=1)
        with m.If(issued[latency]):
            m.d.sync += opens.eq(finished[latency])
        # A neuron's record is fetched for the cycle on which its first products arrive.
        record = store.read(m, "neurons", neuron)
        with m.If(finished[latency - 1]):
            m.d.sync += neuron.eq(neuron + 1)
        total = Signal(record.start.shape(), reset_less=True)
        with m.If(issued[latency]):
            m.d.sync += total.eq(Mux(opens, record.start, total) + products)

        sloped = "slope" in record.shape().members
        slope = register(m, record.slope, "slope") if sloped else Const(0)
        result, activation_cycles = activate(m, store, layers, layer, total, slope)
        age = latency + 1 + activation_cycles
        arrives = finished[age]
        last = ~issuing & (finished[:age] == 0)

        self._deliver(m, layer, result, arrives, last, in_flight)
        with m.If(arrives & last):
            m.d.sync += computed.eq(1)
        self._fill(m, buffer, layer, half, filled, result, arrives, last)
        with m.If(computed & filled & ~in_flight):
            m.d.sync += [computed.eq(0), filled.eq(0), issuing.eq(1), half.eq(~half)]
            m.d.sync += layer.eq(layer + 1)
            with m.If((layer == final_layer) | (layer == in_turn - 1)):
                m.d.sync += [layer.eq(0), address.eq(0), neuron.eq(0), issued_neuron.eq(0)]
                m.d.sync += bank.eq(next_bank)
                with m.If(side_next):
                    before = sum(each.outputs for each in layers[:in_turn])
                    m.d.sync += [layer.eq(in_turn), neuron.eq(before), issued_neuron.eq(before)]
        with m.If(moves(self.in0)):
            m.d.sync += next_bank.eq(self.section)

        shifts = [store.setting(f"shift{index}") for index in range(len(layers))]
        half_step = Const(1) << choose(m, layer, shifts, len(shifts[0]), "probed_shift") >> 1
        m.d.comb += [
            self.probe.sum_valid.eq(finished[latency + 1]),
            self.probe.sum.eq(total - half_step),
            self.probe.output_valid.eq(arrives),
            self.probe.output.eq(result),
        ]
        return m

    def _join_ports(self, m: Module, turn: int, side_next: Signal) -> None:
        """Maps each network's last layer to its output port, and to the input port read next."""
        networks = self._networks
        ins = [getattr(self, f"in{n}") for n in range(len(networks))]
        outs = [getattr(self, f"out{n}") for n in range(len(networks))]
        opening = ins[0]
        if turn < len(networks):
            opening = vector(networks[0].input).create(path=("opening",))
            m.d.comb += [
                opening.valid.eq(ins[0].valid | ins[turn].valid),
                opening.payload.eq(Mux(ins[0].valid, ins[0].payload, ins[turn].payload)),
                *(each.ready.eq(opening.ready) for each in (ins[0], ins[turn])),
            ]
            with m.If(moves(opening)):
                m.d.sync += side_next.eq(~ins[0].valid)
        following = [*ins[1:turn], opening, opening][: len(networks)]
        lasts = (end - 1 for end in accumulate(len(each.layers) for each in networks))
        self._ports = dict(zip(lasts, zip(outs, following, strict=True), strict=True))

    def _deliver(
        self, m: Module, layer: Value, value: Value, arrives: Value, last: Value, in_flight: Signal
    ) -> None:
        held = Signal.like(value, name="held")
        held_last = Signal(reset_less=True)
        with m.If(arrives):
            m.d.sync += [held.eq(value), held_last.eq(last)]
        for index, (port, _) in self._ports.items():
            m.d.comb += [port.payload.data.eq(held), port.payload.last.eq(held_last)]
            with m.If(arrives & (layer == index)):
                m.d.sync += port.valid.eq(1)
            with m.If(moves(port)):
                m.d.sync += [port.valid.eq(0), in_flight.eq(0)]

    def _fill(
        self, m: Module, buffer: Any, layer: Value, half: Value, filled: Signal,
        value: Value, arrives: Value, last: Value,
    ) -> None:  # fmt: skip
        """Write the next layer's inputs: this layer's results, or the next network's port."""
        write = buffer.write_port(granularity=1)
        item = Signal(buffer.shape.elem_shape)
        valid = Signal()
        ends = Signal()
        m.d.comb += [item.eq(value), valid.eq(arrives), ends.eq(last)]
        for index, (_, port) in self._ports.items():
            with m.If(layer == index):
                m.d.comb += [port.ready.eq(~filled), valid.eq(port.valid & ~filled)]
                m.d.comb += [item.eq(port.payload.data), ends.eq(port.payload.last)]
        word = Signal(len(write.addr) - 1, name="fill_word")
        lane = Signal(self._lanes, init=1)
        m.d.comb += [
            write.addr.eq(Cat(word, ~half)),
            write.data.eq(item.replicate(self._lanes)),
            write.en.eq(Mux(valid, lane, 0)),
        ]
        with m.If(valid & ends):
            m.d.sync += [filled.eq(1), word.eq(0), lane.eq(1)]
        with m.Elif(valid):
            m.d.sync += [lane.eq(lane.rotate_left(1)), word.eq(word + lane[-1])]


def _dot(m: Module, inputs: Any, weights: Any, lanes: int) -> tuple[Value, int]:
    """The sum of the lanes' products, and the cycles that it takes."""
    terms: list[Value] = []
    for lane in range(lanes):
        weight = register(m, weights[lane], f"weight{lane}")
        value = register(m, inputs[lane], f"input{lane}")
        terms.append(register(m, value * weight, f"product{lane}"))
    latency = 2
    while len(terms) > 1:
        pairs = [terms[first : first + 2] for first in range(0, len(terms), 2)]
        terms = [
            register(m, sum(pair[1:], pair[0]), f"sum{latency}_{n}") for n, pair in enumerate(pairs)
        ]
        latency += 1
    return terms[0], latency
