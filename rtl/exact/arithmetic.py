"""Steps of arithmetic that several components share, each written to take few LUTs."""

from amaranth import Cat, Const, Module, Mux, Signal, Value


def named(m: Module, name: str, value: Value) -> Signal:
    """A wire. Without one, an expression is written out again wherever it is used."""
    wire = Signal(value.shape(), name=name)
    m.d.comb += wire.eq(value)
    return wire


def added(a: Value, b: Value, carry: Value) -> Value:
    """a + b + carry on one carry chain. The operands are taken as unsigned."""
    return (Cat(1, a) + Cat(carry, b))[1:]


def flipped_if(value: Value, flag: Value) -> Value:
    return value.as_unsigned() ^ flag.replicate(len(value))


def multiply_step(product: Value, bit: Value, factor: Value, carry: Value | None = None) -> Value:
    """2 * product + bit * (factor + carry). The multiplexer fits in the adder's own LUTs."""
    doubled = Cat(0, product)
    return Mux(bit, doubled + factor if carry is None else added(doubled, factor, carry), doubled)


def shifted_left(m: Module, value: Value, amount: Value, bits: int) -> tuple[Value, Value]:
    """The low `bits` of `value << amount`, and whether any bit above those is set."""
    value, overflow = Cat(value, Const(0, bits - len(value))), Const(0)
    for place in reversed(range(len(amount))):
        kept = max(bits - (1 << place), 0)
        overflow |= amount[place] & value[kept:].any()
        value = Mux(amount[place], value.shift_left(1 << place)[:bits], value)
        value = named(m, f"shifted{place}", value)
    return value, overflow


def eighths_of_octaves(m: Module, size: Value) -> Value:
    """For 16 bits that are not all 0: the place of the top 1, times 8, plus the next 3 bits."""
    octave: list[Value] = []
    for step in (8, 4, 2, 1):
        octave.insert(0, size[-step:].any())
        size = Mux(octave[0], size, size.shift_left(step)[: len(size)])
        size = named(m, f"normalised{step}", size)
    return Cat(size[-4:-1], *octave)
