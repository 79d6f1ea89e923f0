"""Sixteen 32-bit floats as one value in a numba kernel.

numba vectorises only innermost loops. These let a loop keep several vectors in registers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("meterpress_vector")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, own_type: Any) -> None:
        super().__init__(manager, own_type, _FLOATS)


_VECTOR = _Vector()


def _address(context: Any, builder: Any, row_type: Any, row: Any, first: Any) -> Any:
    data = context.make_array(row_type)(context, builder, row).data
    return builder.bitcast(builder.gep(data, [first]), _FLOATS.as_pointer())


def _load(_: Any, row: Any, first: Any) -> Any:
    """From element `first` of a contiguous array, counted through all its rows."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.load(_address(context, builder, row, *given), align=4)

    return _VECTOR(row, types.int64), build


def _store(_: Any, row: Any, first: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        builder.store(given[2], _address(context, builder, row, *given[:2]), align=4)

    return types.none(row, types.int64, _VECTOR), build


def _repeated(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = ir.Constant(_FLOATS, None)
        for lane in range(LANES):
            vector = builder.insert_element(vector, given[0], ir.IntType(32)(lane))
        return vector

    return _VECTOR(types.float32), build


def _where_below(_: Any, value: Any, limit: Any, chosen: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *given[:2]), *given[2:])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR), build


def _lanewise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, given: operation(builder, *given)

    return intrinsic(typed)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    shape = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{LANES}f32", fnty=shape)
    return builder.call(function, vectors)


def _times_plus(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, fused on some processors. That changes nothing where the result is exact."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _call(builder, "fmuladd", *given)

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), build


def _rounded(_: Any, vector: Any) -> Any:
    """Half to even."""
    return _VECTOR(_VECTOR), lambda _, builder, __, given: _call(builder, "rint", *given)


def _any_below(_: Any, vector: Any, limit: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *given), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_VECTOR, _VECTOR), build


any_below: Any = intrinsic(_any_below)
rounded: Any = intrinsic(_rounded)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
repeated: Any = intrinsic(_repeated)
where_below: Any = intrinsic(_where_below)
distance = _lanewise(lambda builder, a, b: _call(builder, "fabs", builder.fsub(a, b)))
lesser = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greater = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
times_plus: Any = intrinsic(_times_plus)
