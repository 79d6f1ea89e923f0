"""Steps of arithmetic that several components share, each written to take few LUTs."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value

from meterpress.quant.exact.spec import FEATURE, Op
from meterpress.rtl.streams import register

PRODUCT_CYCLES = 3
# The shifts that bring the top 1 of 16 bits to the top.
NORMALISING_STEPS = 8, 4, 2, 1


def named(m: Module, name: str, value: Value) -> Signal:
    """A wire. Without one, an expression is written out again wherever it is used."""
    wire = Signal(value.shape(), name=name)
    m.d.comb += wire.eq(value)
    return wire


def chosen(index: Value, values: Sequence[Value]) -> Value:
    """`values[index]`, or any of them if there are too few."""
    if len(values) == 1:
        return values[0]
    bit = (len(values) - 1).bit_length() - 1
    return Mux(index[bit], chosen(index, values[1 << bit :]), chosen(index, values[: 1 << bit]))


def added(a: Value, b: Value, carry: Value) -> Value:
    """a + b + carry on one carry chain. The operands are taken as unsigned."""
    return (Cat(1, a) + Cat(carry, b))[1:]


def flipped_if(value: Value, flag: Value) -> Value:
    return value.as_unsigned() ^ flag.replicate(len(value))


def multiply_step(product: Value, bit: Value, factor: Value, carry: Value | None = None) -> Value:
    """2 * product + bit * (factor + carry). The multiplexer fits in the adder's own LUTs."""
    doubled = Cat(0, product)
    return Mux(bit, doubled + factor if carry is None else added(doubled, factor, carry), doubled)


def multiplied(m: Module, name: str, nibble: Value, factor: Value) -> Signal:
    """The product, PRODUCT_CYCLES later. The flip-flops' own resets mask the four terms."""
    bits = Cat(nibble, Const(0, 4))[:4]
    terms = [register(m, Mux(bit, factor, 0), f"{name}_term{n}") for n, bit in enumerate(bits)]
    low, high = (
        register(m, terms[n] + terms[n + 1].shift_left(1), f"{name}_pair{n}") for n in (0, 2)
    )
    return register(m, (low + high.shift_left(2))[: len(factor) + 4], name)


def shifted_left(m: Module, value: Value, amount: Value, bits: int) -> tuple[Value, Value]:
    """The low `bits` of `value << amount`, and whether any bit above those is set."""
    value, overflow = Cat(value, Const(0, bits - len(value))), Const(0)
    for place in reversed(range(len(amount))):
        kept = max(bits - (1 << place), 0)
        overflow |= amount[place] & value[kept:].any()
        value = Mux(amount[place], value.shift_left(1 << place)[:bits], value)
        value = named(m, f"shifted{place}", value)
    return value, overflow


def normalised(m: Module, size: Value, steps: Sequence[int]) -> tuple[Value, Value]:
    """`size`, shifted left by each step that loses no 1; and a bit for each step not taken."""
    octave: list[Value] = []
    for step in steps:
        octave.insert(0, size[-step:].any())
        size = Mux(octave[0], size, size.shift_left(step)[: len(size)])
        size = named(m, f"normalised{step}", size)
    return size, Cat(octave)


def eighths_of_octaves(m: Module, size: Value, steps: Sequence[int] = NORMALISING_STEPS) -> Value:
    """For 16 bits that are not all 0: the place of the top 1, times 8, plus the next 3 bits."""
    size, octave = normalised(m, size, steps)
    return Cat(size[-4:-1], octave)


def of_logarithm(logarithm: Value, negative: Value) -> dict[Op, Value]:
    """The operations on the logarithm of a difference's size."""
    return {
        Op.APART: logarithm << 1,
        Op.ABOVE: Mux(negative, 128 - logarithm, 128 + logarithm)[: FEATURE.bits],
        Op.DIFFERS: logarithm.any().replicate(FEATURE.bits),
    }


def is_symbol(word: Value) -> Value:
    """Whether the word is within the symbols' range, which UNKNOWN is not."""
    return word[-1] == word[-2]
