"""A model as firmware loads it: all that packets depend on, in a few bytes with a check."""

import struct
import zlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from meterpress.base.errors import MeterpressError
from meterpress.codec.exact.coding import predictor_of
from meterpress.quant.exact.dense import Dense
from meterpress.quant.exact.history import Program
from meterpress.quant.exact.spec import Op, age_of
from meterpress.quant.model import Model

MAGIC = b"MPK\x01"
LARGEST_BOUND = (1 << 22) - 1
# A packet's time repeats after no fewer days than this.
CYCLE_DAYS, LEAST_TIME_BITS = 40, 8

_SECOND, _DAY = 1_000_000, 86_400
_OPENING = struct.Struct(">4sI Id8s HHI HHBBB")
_CHECK_BYTES = 4


class Profile(NamedTuple):
    """What a packet's layout takes from its model. `interval` is in seconds."""

    identity: int
    """The blob's check."""
    interval: int
    time_bits: int
    period: int
    depth: int
    bound: int


class Codec(NamedTuple):
    profile: Profile
    program: Program
    layers: tuple[Dense, ...]


@lru_cache(maxsize=64)
def codec_of(model: Model) -> Codec:
    predictor, period = predictor_of(model), model.grid.length
    identity, interval = int.from_bytes(blob_of(model)[-_CHECK_BYTES:]), _seconds(model)
    time_bits = max((CYCLE_DAYS * _DAY // interval).bit_length(), LEAST_TIME_BITS)
    program, bound = Program.of(predictor.spec, period), min(predictor.bound, LARGEST_BOUND)
    profile = Profile(identity, interval, time_bits, period, program.depth, bound)
    return Codec(profile, program, predictor.layers)


def blob_of(model: Model) -> bytes:
    """Packets in the field depend on every byte, so a model's blob never changes."""
    predictor, grid = predictor_of(model), model.grid
    spec, layers, body = predictor.spec, predictor.network.layers, bytearray()
    for op, a, b in spec.program:
        operands = (age_of(a, b, grid.length), 0) if op == Op.BACK else (a, b)
        body += struct.pack(">Bhh", op, *operands)
    body += np.array([*spec.features, *spec.centres], ">u2").tobytes()
    for days, slots, factor in spec.candidates:
        body += struct.pack(">HB", age_of(days, slots, grid.length), factor)
    for layer in layers:
        if layer.output.bits > 8:
            raise MeterpressError("packets need a predictor with activations of up to 8 bits")
        body += struct.pack(">HBB", layer.outputs, layer.shift, layer.output.high)
        for bias, weights in zip(layer.bias.tolist(), layer.weights, strict=True):
            body += struct.pack(">i", bias) + weights.astype(np.int8).tobytes()
    opening = _OPENING.pack(
        *(MAGIC, _OPENING.size + len(body) + _CHECK_BYTES),
        *(_seconds(model), grid.resolution, (grid.unit or "").encode()),
        *(grid.length, spec.depth(grid.length), min(predictor.bound, LARGEST_BOUND)),
        *map(len, (spec.program, spec.features, spec.centres, spec.candidates, layers)),
    )
    return opening + body + zlib.crc32(opening + body).to_bytes(_CHECK_BYTES)


def has_packets(model: Model) -> bool:
    return model.grid.interval % _SECOND == 0


def _seconds(model: Model) -> int:
    if not has_packets(model):
        raise MeterpressError(
            f"packets need an interval of whole seconds, and this model's is "
            f"{model.grid.interval / _SECOND:g} s"
        )
    return model.grid.interval // _SECOND
