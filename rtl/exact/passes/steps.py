"""Small steps of logic that several passes share."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from meterpress.rtl.exact.arithmetic import added, flipped_if, named


def negated_if(value: Value, flag: Value) -> Value:
    """The bits of `value` or of its negative, on one carry chain."""
    return added(flipped_if(value, flag), Const(0), flag)[: len(value)]


def signed_sum(total: Value, term: Value, subtracts: Value) -> Value:
    """The bits of `total` plus a shorter `term`, or less it, on one carry chain."""
    top = term[-1] if term.shape().signed else Const(0)
    widened = Cat(term, top.replicate(len(total) - len(term)))
    return added(total, flipped_if(widened, subtracts), subtracts)[: len(total)]


def bit_length(m: Module, value: Value) -> Value:
    """As a tree, whose depth grows with the logarithm of the width."""

    def top_place(bits: Value) -> Value:
        if len(bits) == 2:
            return bits[1]
        lower, upper = bits[: len(bits) // 2], bits[len(bits) // 2 :]
        in_upper = named(m, "in_upper", upper.any())
        return Cat(Mux(in_upper, top_place(upper), top_place(lower)), in_upper)

    # With a bit put under it, the place of the top 1 is the length.
    padding = (1 << len(value).bit_length()) - len(value) - 1
    return top_place(Cat(1, value, Const(0, padding)))


def copied(source: Any, target: Any) -> list[Any]:
    """Assigns each field of `target` that `source` also has."""
    shared = (name for name, _ in target.shape() if name in source.shape().members)
    return [target[name].eq(source[name]) for name in shared]


def withdraw_when_taken(m: Module, *ports: Any) -> None:
    """For outputs whose `valid` is a register. A later assignment offers the next value."""
    for port in ports:
        with m.If(port.ready):
            m.d.sync += port.valid.eq(0)
