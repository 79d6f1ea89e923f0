"""General compressors on all of a file's readings at once, on one core.

Each takes the bare counts in order, and is charged nothing for ids, times and gaps. xz and zpaq get
them as big-endian integers of the fewest bytes that hold them, and at least two.
"""

import lzma
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
import zpaq

from meterpress.base.arrays import Bytes, Longs
from meterpress.base.kernels import bit_length, inlined

_BLOCK, _ESCAPE, _SHIFT_BITS = 96, 8, 5


class Peer(NamedTuple):
    """`decompress` takes what `compress` made, and the counts for their number and their width."""

    compress: Callable[[Longs], bytes]
    decompress: Callable[[bytes, Longs], Longs]


def _layout(counts: Longs) -> tuple[int, int]:
    """The offset that makes counts unsigned, and the bytes of each."""
    least = min(int(counts.min()), 0)
    return least, max(((int(counts.max()) - least).bit_length() + 7) // 8, 2)


def _on_bytes(compress: Callable[[bytes], bytes], decompress: Callable[[bytes], bytes]) -> Peer:
    def packed(counts: Longs) -> bytes:
        least, width = _layout(counts)
        digits = (counts - least).astype(">u4").view(np.uint8).reshape(-1, 4)
        return compress(digits[:, -width:].tobytes())

    def unpacked(data: bytes, counts: Longs) -> Longs:
        least, width = _layout(counts)
        digits = np.zeros((len(counts), 4), np.uint8)
        digits[:, -width:] = np.frombuffer(decompress(data), np.uint8).reshape(-1, width)
        return digits.view(">u4").ravel().astype(np.int64) + least

    return Peer(packed, unpacked)


@inlined
def _put(data: Bytes, state: Longs, value: int, bits: int) -> None:
    """`state` has the next byte's place, the bits that wait, and their number."""
    state[1] |= value << state[2]
    state[2] += bits
    while state[2] >= 8:
        data[state[0]] = state[1] & 255
        state[0], state[1], state[2] = state[0] + 1, state[1] >> 8, state[2] - 8


@inlined
def _take(data: Bytes, state: Longs, bits: int) -> int:
    while state[2] < bits:
        state[1] |= np.int64(data[state[0]]) << state[2]
        state[0], state[2] = state[0] + 1, state[2] + 8
    value = int(state[1] & ((1 << bits) - 1))
    state[1], state[2] = state[1] >> bits, state[2] - bits
    return value


@inlined
def _put_rice(data: Bytes, state: Longs, code: int, shift: int) -> None:
    ones = code >> shift
    if ones < _ESCAPE:
        _put(data, state, (1 << ones) - 1, ones + 1)
        _put(data, state, code & ((1 << shift) - 1), shift)
        return
    _put(data, state, (1 << _ESCAPE) - 1, _ESCAPE)
    _put(data, state, bit_length(code), _SHIFT_BITS + 1)
    _put(data, state, code, bit_length(code))


@inlined
def _take_rice(data: Bytes, state: Longs, shift: int) -> int:
    ones = 0
    while ones < _ESCAPE and _take(data, state, 1):
        ones += 1
    if ones < _ESCAPE:
        return int(ones << shift | _take(data, state, shift))
    return int(_take(data, state, _take(data, state, _SHIFT_BITS + 1)))


@inlined
def _best_shift(codes: Longs) -> tuple[int, int]:
    """The shift, and about the bits that it takes."""
    best, fewest, width = 0, 1 << 62, bit_length(codes.max())
    for shift in range(max(width - 12, 0), min(width, 31) + 1):
        bits = 0
        for code in codes:
            ones = code >> shift
            bits += ones + 1 + shift if ones < _ESCAPE else _ESCAPE + _SHIFT_BITS + 1 + width
        if bits < fewest:
            best, fewest = shift, bits
    return best, fewest


@numba.njit
def _rice(counts: Longs) -> Bytes:
    """A block has its divisor, and the smaller of its differences and heights above its least."""
    data, state = np.empty(8 * len(counts) + 64, np.uint8), np.zeros(3, np.int64)
    steps, heights = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.int64)
    for first in range(0, len(counts), _BLOCK):
        block = counts[first : first + _BLOCK]
        least, divisor, size = block.min(), 0, len(block)
        for count in block:
            if divisor != 1 and (not divisor or (count - least) % divisor):
                divisor = np.gcd(divisor, count - least)
        _put_rice(data, state, divisor, 1)
        _put_rice(data, state, int(least << 1 ^ least >> 63), 6)
        if not divisor:
            continue
        last = 0
        for slot in range(size):
            heights[slot] = (block[slot] - least) // divisor
            step, last = heights[slot] - last, heights[slot]
            steps[slot] = step << 1 ^ step >> 63
        by_steps, by_heights = _best_shift(steps[:size]), _best_shift(heights[:size])
        differences = by_steps[1] < by_heights[1]
        shift = by_steps[0] if differences else by_heights[0]
        _put(data, state, shift << 1 | differences, _SHIFT_BITS + 1)
        for code in steps[:size] if differences else heights[:size]:
            _put_rice(data, state, code, shift)
    _put(data, state, 0, 7)
    return data[: state[0]]


@numba.njit
def _unrice(data: Bytes, length: int) -> Longs:
    counts, state = np.empty(length, np.int64), np.zeros(3, np.int64)
    for first in range(0, length, _BLOCK):
        divisor, code = _take_rice(data, state, 1), _take_rice(data, state, 6)
        least, height = code >> 1 ^ -(code & 1), 0
        mode = _take(data, state, _SHIFT_BITS + 1) if divisor else 0
        for slot in range(first, min(first + _BLOCK, length)):
            code = _take_rice(data, state, mode >> 1) if divisor else 0
            height = height + (code >> 1 ^ -(code & 1)) if mode & 1 else code
            counts[slot] = least + divisor * height
    return counts


PEERS = {
    "zpaq, level 5": _on_bytes(lambda data: zpaq.compress(data, 5, threads=1), zpaq.decompress),
    "xz -9": _on_bytes(lambda data: lzma.compress(data, preset=9), lzma.decompress),
    "Delta + Rice": Peer(
        lambda counts: _rice(counts).tobytes(),
        lambda data, counts: _unrice(np.frombuffer(data, np.uint8), len(counts)),
    ),
}
