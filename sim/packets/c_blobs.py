"""Blobs that the C must refuse, each with its reason, and other models that it must take."""

import zlib
from collections.abc import Iterator
from dataclasses import replace

from meterpress.base.grid import LONGEST_WINDOW
from meterpress.codec.exact.coding import predictor_of
from meterpress.codec.packets.blob import LARGEST_BOUND, blob_of
from meterpress.quant.exact import spec
from meterpress.quant.exact.spec import Op
from meterpress.quant.layers import LARGEST_SHIFT, Network
from meterpress.quant.model import Model
from meterpress.sim.packets.calls import Status

# Where the opening's numbers lie, and how many bytes each has.
_SIZE, _INTERVAL, _RESOLUTION, _UNIT = (4, 4), (8, 4), (12, 8), (20, 8)
_PERIOD, _DEPTH, _BOUND, _STEPS = (28, 2), (30, 2), (32, 4), (36, 2)
_FEATURES, _CENTRES, _LAYERS, _PROGRAM = (38, 2), (40, 1), (42, 1), 43
_STEP_BYTES, _CANDIDATE_BYTES, _CHECK_BYTES = 5, 3, 4


def sealed(body: bytes) -> bytes:
    """A blob with the right size and CRC, from one without a CRC."""
    body = _with_number(body, _SIZE, len(body) + _CHECK_BYTES)
    return body + zlib.crc32(body).to_bytes(_CHECK_BYTES)


def _with_number(data: bytes, place: tuple[int, int], value: int) -> bytes:
    at, size = place
    return data[:at] + (value % (1 << 8 * size)).to_bytes(size) + data[at + size :]


def retrained(model: Model) -> Model:
    """Of the same grid and sizes, with other weights and another bound."""
    predictor = predictor_of(model)
    first, *rest = predictor.network.layers
    network = Network((replace(first, weights=first.weights[::-1], bias=first.bias[::-1]), *rest))
    other = replace(predictor, network=network, bound=predictor.bound ^ 3, built_in=False)
    return replace(model, predictor=other, old_predictor=None)


def bad_updates(model: Model) -> Iterator[tuple[str, bytes, Status]]:
    """For a meter that runs `model`."""
    blob = blob_of(model)
    body = blob[:-_CHECK_BYTES]
    yield "no bytes", b"", Status.NOT_A_BLOB
    yield "another version", sealed(_with_number(body, (3, 1), 2)), Status.NOT_A_BLOB
    yield "part of an opening", sealed(body[: _PROGRAM - 1]), Status.BAD_SIZE
    yield "a byte short", blob[:-1], Status.BAD_SIZE
    yield "a byte long", blob + b"\0", Status.BAD_SIZE
    yield "a flipped bit", _with_number(blob, (len(body) - 1, 1), body[-1] ^ 1), Status.DAMAGED
    yield "only an opening", sealed(body[:_PROGRAM]), Status.INVALID
    yield "a weight short", sealed(body[:-1]), Status.INVALID
    yield "a weight long", sealed(body + b"\0"), Status.INVALID
    yield "the greatest depth", sealed(_with_number(body, _DEPTH, -1)), Status.TOO_LARGE
    for name, (at, size) in {
        "interval": _INTERVAL,
        "resolution": _RESOLUTION,
        "unit": _UNIT,
    }.items():
        changed = _with_number(body, (at + size - 1, 1), body[at + size - 1] ^ 0x55)
        yield f"another {name}", sealed(changed), Status.OTHER_GRID
    for name, place, value in _past_the_limits(model):
        yield name, sealed(_with_number(body, place, value)), Status.INVALID


def _past_the_limits(model: Model) -> Iterator[tuple[str, tuple[int, int], int]]:
    own, period = predictor_of(model).spec, model.grid.length
    steps, depth = len(own.program), own.depth(period)
    yield "an interval of 0", _INTERVAL, 0
    yield "too short a window", _PERIOD, 3
    yield "too long a window", _PERIOD, LONGEST_WINDOW + 1
    yield "a depth under a week", _DEPTH, spec.DAYS * period - 1
    yield "too wide a bound", _BOUND, LARGEST_BOUND + 1
    for name, place in {"steps": _STEPS, "features": _FEATURES, "centres": _CENTRES}.items():
        yield f"no {name}", place, 0
    yield "no layers", _LAYERS, 0

    # Each of these takes the place of the last step, which no other step reads.
    last, features = steps - 1, _PROGRAM + _STEP_BYTES * steps
    wide = [n for n, step in enumerate(own.program[:last]) if step.op not in spec.BYTE_OPS]
    narrow = [n for n, step in enumerate(own.program[:last]) if step.op in spec.BYTE_OPS]
    wrong = [(len(Op), 0, 0), (Op.ABOVE, last, 0), (Op.APART, 0, last), (Op.AVERAGE, last, 1)]
    wrong += [(Op.AVERAGE, n, 1) for n in wide[:1]]
    wrong += [(Op.AVERAGE, n, k) for n in narrow[:1] for k in (0, spec.SLOWEST_AVERAGE + 1)]
    for op, a, b in wrong:
        yield (
            f"the step {op} {a} {b}",
            (features - _STEP_BYTES, _STEP_BYTES),
            op << 32 | a << 16 | b,
        )
    wrong = [(Op.CONSTANT, spec.SYMBOLS, 0), (Op.CONSTANT, (1 << 16) - spec.SYMBOLS - 1, 0)]
    wrong += [(Op.BACK, 0, 0), (Op.BACK, depth + 1, 0), (Op.MATCH, spec.MOST_MATCHES, 0)]
    for op, a, b in wrong:
        for number in wide[:1]:
            place = _PROGRAM + _STEP_BYTES * number, _STEP_BYTES
            yield f"the step {op} {a} {b}", place, op << 32 | a << 16 | b

    centres = features + 2 * len(own.features)
    candidates = centres + 2 * len(own.centres)
    layers = candidates + _CANDIDATE_BYTES * len(own.candidates)
    yield "a feature past the program", (features, 2), steps
    yield "a centre past the program", (centres, 2), steps
    for number in wide[:1]:
        yield "a feature that is no byte", (features, 2), number
    for age in (0, depth - spec.COMPARED + 1) if own.candidates else ():
        yield f"a candidate of age {age}", (candidates, 2), age
    for factor in (0, spec.LARGEST_FACTOR + 1) if own.candidates else ():
        yield f"a candidate with the factor {factor}", (candidates + 2, 1), factor
    yield "a layer of no neurons", (layers, 2), 0
    yield "too long a shift", (layers + 2, 1), LARGEST_SHIFT + 1
    yield "too high a bias", (layers + 4, 4), 1 << 30
    yield "too low a bias", (layers + 4, 4), -(1 << 30) - 1
