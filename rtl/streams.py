"""What flows between the cores.

Every port is an `amaranth.lib.stream`: a value moves on a clock edge where `valid` and `ready` are
both high, and `valid` neither waits for `ready` nor falls before that edge.
"""

from typing import Any

from amaranth import Module, Shape, Signal, Value, signed
from amaranth.lib import data, stream

from meterpress.codec.sketch.header import widest_total
from meterpress.quant.fixed import Fixed
from meterpress.quant.model import MAGNITUDE_BITS


def stream_of(**fields: Any) -> stream.Signature:
    return stream.Signature(data.StructLayout(fields))


def shape_of(format: Fixed) -> Shape:
    return Shape(format.bits, format.signed)


def vector(format: Fixed) -> stream.Signature:
    """One value at a time, with `last` on the frame's final one."""
    return stream_of(data=shape_of(format), last=1)


def beats(format: Fixed, width: int) -> stream.Signature:
    """`width` values at a time. The final beat has `last`, and is padded with zeros."""
    if width == 1:
        return vector(format)
    return stream_of(data=data.ArrayLayout(shape_of(format), width), last=1)


def header(length: int, section_bits: int) -> stream.Signature:
    """A sketch's header. `gain` is the gain less 4, and `gaps` says that a mask follows."""
    total = signed(widest_total(length))
    fields = {"exponent": MAGNITUDE_BITS, "gain": 2, "negative": 1, "gaps": 1}
    return stream_of(total=total, **fields, section=max(section_bits, 1))


MODE = stream_of(max_error=31, exact_total=1)
READINGS = stream_of(value=signed(32), missing=1)
MASK = stream_of(missing=1, last=1)
BYTES = stream_of(data=8, last=1)
RESULTS = stream_of(label=8, probability=8, last=1)
IMAGE = stream_of(data=8, first=1)


def moves(port: Any) -> Value:
    return port.valid & port.ready


def no_reset(name: str, shape: Any = 1) -> Signal:
    """A register that no reset touches."""
    return Signal(shape, name=name, reset_less=True)


def register(m: Module, value: Any, name: str, *, reset: bool = False) -> Signal:
    """`value`, one cycle later. Only control signals need a reset."""
    later = Signal(Value.cast(value).shape(), name=name, reset_less=not reset)
    m.d.sync += later.eq(value)
    return later


class Presets:
    """Collects assignments of constants to registers, for `apply` to make after all others.

    Synthesis then uses the flip-flops' own set and reset inputs, instead of a LUT for each bit.
    """

    def __init__(self, m: Module) -> None:
        self._m, self._flags = m, dict[tuple[int, int], tuple[Signal, Signal]]()

    def __call__(self, target: Signal, value: int = 0) -> None:
        fresh = target, Signal(name=f"preset_{target.name}")
        self._m.d.comb += self._flags.setdefault((id(target), value), fresh)[1].eq(1)

    def apply(self) -> None:
        for (_, value), (target, flag) in self._flags.items():
            with self._m.If(flag):
                self._m.d.sync += target.eq(value)
