"""The CRC-16 that ends a packet, and the one that sums up a context."""

import binascii

import numpy as np

from meterpress.base.arrays import Bytes, Longs
from meterpress.base.kernels import inlined, kernel, wide
from meterpress.codec.exact.lattice import held_size

CHECK_BYTES = 2
_START = 0xFFFF
_TABLE = np.array([binascii.crc_hqx(bytes([byte]), 0) for byte in range(256)], np.int64)
# What two bytes at once do to a CRC: one entry for the high one, and one of _TABLE for the low.
_HIGH_BYTE = np.array([binascii.crc_hqx(bytes([byte, 0]), 0) for byte in range(256)], np.int64)


@inlined
def with_number(crc: int, value: int, size: int) -> int:
    """Takes in the low `size` bytes of `value`, highest first."""
    for place in range(size - 1, -1, -1):
        crc = (crc << 8 & 0xFFFF) ^ _TABLE[(crc >> 8 ^ value >> 8 * place) & 0xFF]
    return crc


@kernel
def check_alone(identity: int, body: Bytes, end: int) -> int:
    """The check of a packet whose first run ends at the slot `end`, before any context's digest."""
    crc = with_number(_START, identity, 4)
    for byte in body:
        crc = with_number(crc, wide(byte), 1)
    return with_number(crc, end, 4)


@kernel
def digest_of(channel: int, end: int, register: int, counts: Longs) -> int:
    """Of a context that has these decoded readings up to the slot `end`."""
    crc = with_number(with_number(_START, channel, 1), end, 4)
    crc = with_number(with_number(crc, len(counts), 2), register, 4)
    for count in counts:
        held = -held_size(count) if count < 0 else held_size(count)
        mixed = crc ^ held ^ held >> 16
        crc = _HIGH_BYTE[mixed >> 8 & 0xFF] ^ _TABLE[mixed & 0xFF]
    return crc
