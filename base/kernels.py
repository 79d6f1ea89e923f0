"""How numba compiles the codec's kernels, and the few machine operations that it lacks."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

kernel = numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz"}, error_model="numpy")
# Sums may be taken in any order, which lets them use vectors. NaN keeps its meaning.
summing = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")
inlined = numba.njit(cache=True, nogil=True, inline="always", error_model="numpy")


def _bits_of(_: Any, value: Any) -> Any:
    """A 32-bit float's bits, as an integer."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.int32))

    return numba.int32(numba.float32), build


def _shifted(_: Any, value: Any, places: Any) -> Any:
    """A right shift that stays in 32 bits, where numba's would widen and halve the vectors."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(*arguments)

    return numba.int32(numba.int32, numba.int32), build


def _bit_length(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = builder.ctlz(arguments[0], context.get_constant(numba.boolean, False))
        return builder.sub(context.get_constant(numba.int64, 64), zeros)

    return numba.int64(numba.int64), build


# In a kernel, this makes the type that `int` annotates. `int()` would keep a narrower one.
wide: Any = np.int64
bits_of: Any = intrinsic(_bits_of)
shifted: Any = intrinsic(_shifted)
bit_length: Any = intrinsic(_bit_length)
