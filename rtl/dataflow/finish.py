"""From a layer's sums to its outputs, at a beat a cycle: round, saturate, activate."""

from typing import Any

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import SIGMOID_INPUT, SLOPE, Layer
from meterpress.rtl.activation import round_biased, saturate
from meterpress.rtl.dataflow.buffer import flow
from meterpress.rtl.dataflow.delays import Delays
from meterpress.rtl.dataflow.folding import Task, parts
from meterpress.rtl.ports import PROBE_BITS, layer_probes
from meterpress.rtl.store import Store
from meterpress.rtl.streams import no_reset, register, shape_of

# A sum is registered once beside its shift, then rounded, and then saturated.
_SATURATED = 3


def finish_cycles(layer: Layer) -> int:
    return _SATURATED + {"sigmoid": 2, "prelu": 3}.get(layer.activation, 0)


def sum_flow(task: Task) -> wiring.Signature:
    """Sums with half a step of the output added."""
    return flow(Fixed(task.accumulator_bits, True, 0), task.outflow, len(task.layers))


class Finish(wiring.Component):
    """Gives a beat's outputs `finish_cycles` after its sums. `name` starts its tables' names."""

    def __init__(self, name: str, task: Task, store: Store) -> None:
        self._name, self._task, self._store = name, task, store
        super().__init__(
            {
                "sums": In(sum_flow(task)),
                "outputs": Out(flow(task.layer.output, task.outflow, len(task.layers))),
                "probe": Out(layer_probes(task.outflow)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        task, sums, outputs, store = self._task, self.sums, self.outputs, self._store
        layer, cycles = task.layer, finish_cycles(task.layer)
        valid = Delays(m, sums.valid, "valid", reset=True)
        last, bank = Delays(m, sums.last, "last"), Delays(m, sums.bank, "bank")
        m.d.comb += [
            outputs.valid.eq(valid[cycles]),
            outputs.last.eq(last[cycles]),
            outputs.bank.eq(bank[cycles]),
        ]

        shift: Any = layer.shift
        if not store.rom or any(each.shift != shift for each in task.layers):
            shift = register(m, store.in_bank(sums.bank).setting(f"{self._name}_shift"), "shift")
        if layer.activation == "prelu":
            beat = Signal(range(max(parts(layer.outputs, task.outflow), 2)))
            slopes = store.in_bank(bank[1]).read(m, f"{self._name}_slopes", beat)
            counts, ends = valid[1], last[1]
            with m.If(counts):
                m.d.sync += beat.eq(Mux(ends, 0, beat + 1))

        for lane in range(task.outflow):
            m.submodules[f"unit{lane}"] = unit = Module()
            biased = register(unit, sums.data[lane], "biased")
            rounded = register(unit, round_biased(biased, shift), "rounded")
            value: Value = no_reset("saturated", shape_of(layer.rounded))
            unit.d.sync += value.eq(saturate(rounded, layer.rounded))
            if layer.activation == "prelu":
                value = _prelu(unit, value, register(unit, slopes[lane], "slope"))
            elif layer.activation == "sigmoid":
                address = (value - SIGMOID_INPUT.low)[: SIGMOID_INPUT.bits]
                entry = store.in_bank(bank[_SATURATED]).read(unit, f"{self._name}_sigmoid", address)
                value = register(unit, entry.value, "activated")
            m.d.comb += outputs.data[lane].eq(value)

            padding = lane > (layer.outputs - 1) % task.outflow
            probe = self.probe
            m.d.comb += [
                probe.sum_valid[lane].eq(valid[1] & ~(last[1] & padding)),
                probe.sum.word_select(lane, PROBE_BITS).eq(biased - (Const(1) << shift >> 1)),
                probe.output_valid[lane].eq(outputs.valid & ~(outputs.last & padding)),
                probe.output.word_select(lane, PROBE_BITS).eq(outputs.data[lane]),
            ]
        return m


def _prelu(m: Module, value: Value, slope: Value) -> Value:
    """Three cycles. The slope multiplies in two halves, which keeps the logic shallow."""
    half = SLOPE.bits // 2
    low = register(m, value * slope[:half] + (1 << SLOPE.frac - 1), "low")
    high = register(m, value * slope[half:].as_signed(), "high")
    product = register(m, low + high.shift_left(half), "sloped")
    plain = Delays(m, value, "plain")[2]
    return register(m, Mux(plain[-1], round_biased(product, SLOPE.frac), plain), "activated")
