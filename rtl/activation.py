"""From an accumulator to a neuron's output: round, saturate, activate."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value

from meterpress.quant.fixed import Fixed
from meterpress.quant.layers import LARGEST_SHIFT, SIGMOID_INPUT, SLOPE, Layer
from meterpress.rtl.store import Store
from meterpress.rtl.streams import register


def common_shape(formats: Sequence[Fixed]) -> Shape:
    return Shape.cast(range(min(f.low for f in formats), max(f.high for f in formats) + 1))


def choose(m: Module, index: Value, options: Sequence[Any], shape: Any, name: str) -> Signal:
    """The option at `index`. The last one also takes the indices beyond it, which saves logic."""
    chosen = Signal(shape, name=name)
    m.d.comb += chosen.eq(options[-1])
    for number, option in enumerate(options[:-1]):
        with m.If(index == number):
            m.d.comb += chosen.eq(option)
    return chosen


def round_biased(biased: Value, shift: Any) -> Value:
    """Round half to even, given a value with half a step already added."""
    if isinstance(shift, int):
        floor, exact = biased.shift_right(shift), biased[:shift] == 0
    else:
        below = ~(Const((1 << LARGEST_SHIFT) - 1) << shift)[:LARGEST_SHIFT]
        floor, exact = biased >> shift, (biased & below) == 0
    return Cat(floor[0] & ~(exact & (shift != 0)), floor[1:], floor[-1]).as_signed()


def saturate(value: Value, format: Fixed) -> Value:
    """Tests the high bits instead of comparing, which needs no carry chain."""
    negative, excess = value[-1], value[min(format.bits - format.signed, len(value) - 1) :]
    fits = (excess == 0) | (excess.all() if format.signed else 0)
    return Mux(fits, value, Mux(negative, format.low, format.high))


def activate(
    m: Module, store: Store, layers: Sequence[Layer], layer: Value, biased: Value, slope: Value
) -> tuple[Signal, int]:
    """The output and its latency. `biased` is the sum plus half a step; `layer` must hold still."""
    if store.rom and store.contents.banks == 1:
        options = [round_biased(biased, each.shift) for each in layers]
        widest = Shape(max(map(len, options)), signed=True)
        rounded: Value = choose(m, layer, options, widest, "rounding")
    else:
        shifts = [store.setting(f"shift{index}") for index in range(len(layers))]
        shift = register(m, choose(m, layer, shifts, len(shifts[0]), "next_shift"), "shift")
        rounded = round_biased(biased, shift)
    rounded = register(m, rounded, "rounded")
    formats = [each.rounded for each in layers]
    saturations = [saturate(rounded, format) for format in formats]
    value = register(
        m, choose(m, layer, saturations, common_shape(formats), "saturating"), "saturated"
    )
    if all(each.table is None for each in layers):
        return value, 2

    slope = register(m, register(m, slope, "slope1"), "slope2")
    product = register(m, value * slope + Const(1 << SLOPE.frac - 1), "sloped")
    plain = register(m, value, "unchanged")
    outputs = []
    for index, each in enumerate(layers):
        if each.activation == "sigmoid":
            address = (value - SIGMOID_INPUT.low)[: SIGMOID_INPUT.bits]
            outputs.append(store.read(m, f"sigmoid{index}", address).value)
        elif each.activation == "prelu":
            outputs.append(Mux(plain[-1], round_biased(product, SLOPE.frac), plain))
        else:
            outputs.append(plain)
    shape = common_shape([each.output for each in layers])
    return register(m, choose(m, layer, outputs, shape, "activating"), "activated"), 4
