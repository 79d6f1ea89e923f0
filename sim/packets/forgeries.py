"""Packets that no meter sends. Most have a right check, so that only their body can refuse them."""

from collections.abc import Iterator, Sequence

import numpy as np

from meterpress.codec.exact.range_coder import (
    CODER,
    finish_before_zeros,
    put_bits,
    put_flag,
    start_writing,
)
from meterpress.codec.frames import Frames
from meterpress.codec.packets.blob import LARGEST_BOUND, Profile
from meterpress.codec.packets.check import CHECK_BYTES, check_alone
from meterpress.codec.packets.decoder import Packets, glance
from meterpress.codec.packets.layout import (
    LARGEST_PACKET,
    MOST_CHANNELS,
    MOST_READINGS,
    MOST_RUNS,
    REGISTER_MASK,
    RUN,
    put_header,
)
from meterpress.sim.packets.recordings import Random, Uplink

_LONGEST_BODY = LARGEST_PACKET - CHECK_BYTES
# Bytes that follow a forged header, to stand for its reading.
_TAIL_BYTES = 7


def with_right_checks(profile: Profile, bodies: Sequence[Uplink]) -> list[Uplink]:
    """Appends the check that a packet with no context has."""
    frames = Frames.of(each.payload + bytes(CHECK_BYTES) for each in bodies)
    received = np.array([each.received for each in bodies], np.int64)
    packets = Packets(frames.data, frames.offsets[:-1], frames.offsets[1:], received, received)
    starts, lengths, _ = glance(profile, packets, np.arange(len(bodies)), 0)
    checked = []
    for each, end in zip(bodies, (starts + lengths).tolist(), strict=True):
        check = check_alone(profile.identity, np.frombuffer(bytearray(each.payload), np.uint8), end)
        checked.append(each._replace(payload=each.payload + check.to_bytes(CHECK_BYTES)))
    return checked


def damaged(uplink: Uplink, random: Random) -> Uplink:
    """Truncated, extended, with a flipped bit, or of random bytes."""
    payload = bytearray(uplink.payload)
    match harm := str(random.choice(["truncated", "extended", "flipped", "flipped", "random"])):
        case "truncated":
            del payload[-min(int(random.geometric(0.4)), len(payload)) :]
        case "extended":
            payload += bytes(random.choice([0, 0, 1, 128, 255], random.integers(1, 4)).tolist())
        case "flipped":
            payload[random.integers(len(payload))] ^= 1 << int(random.integers(8))
        case "random":
            payload[:] = random.bytes(int(random.choice([len(payload), random.integers(1, 256)])))
    return Uplink(f"{uplink.name}, {harm}", bytes(payload), uplink.received)


def damaged_body(uplink: Uplink, random: Random) -> Uplink:
    """A body for `with_right_checks`."""
    body = damaged(uplink._replace(payload=uplink.payload[:-CHECK_BYTES]), random)
    return body._replace(name=f"{body.name}, with a right check")


def random_endings(uplink: Uplink, random: Random) -> list[Uplink]:
    """Bodies that start as this packet does, and go on at random. One of them may be valid."""
    size = len(uplink.payload) - CHECK_BYTES
    kept = int(random.integers(max(size - 24, 0), size))
    body = (uplink.payload[:kept] + random.bytes(size - kept + 24))[:_LONGEST_BODY]
    name = f"{uplink.name}, with a random ending"
    return [Uplink(name, body[:end], uplink.received) for end in range(kept + 1, len(body) + 1)]


def at_the_limits(profile: Profile, random: Random) -> Iterator[Uplink]:
    """Bodies with a header's value at its limit, and one past it."""
    last_slot = REGISTER_MASK // profile.interval
    for past in (0, 1):
        zeros = {"length": MOST_READINGS // 2}
        limits: dict[str, list[dict[str, int]]] = {
            "channel": [{"channel": MOST_CHANNELS - 1 + past}],
            "length": [{"length": MOST_READINGS + past}],
            "readings in all": [zeros, zeros, *[{}] * past],
            "runs": [{"channel": n % 2} for n in range(MOST_RUNS + past)],
            "start": [{"start": -past, "length": 2}],
            "end": [{"start": last_slot - 1 + past}],
            "a later start": [{"start": 0}, {"start": -past}],
            "register": [{"register": REGISTER_MASK + past}],
            "low": [{"width": 17 + past}],
            "divisor": [{"divisor": (1 << 31) - 1 + past}],
            "bound": [{"divisor": 1 << 23, "bound": LARGEST_BOUND + past}],
            "lowering": [{"divisor": 1, "bound": 2, "reach": 2, "lowering": 4 + past}],
        }
        # One reading cannot settle these. Each has another length, so that some body ends validly.
        for left in (3, 5, 13, 29) if past else (0,):
            limits[f"{left} left to settle"] = [
                {"divisor": 1, "bound": 2, "reach": 2, "left": left}
            ]
        for name, headers in limits.items():
            headers = [{"start": last_slot // 2, "length": 1} | each for each in headers]
            received = max(headers[0]["start"] + headers[0]["length"], 0) * profile.interval
            for body in _bodies(profile, headers, random):
                yield Uplink(f"{name} {'past' if past else 'at'} its limit", body, received)


def _bodies(profile: Profile, headers: list[dict[str, int]], random: Random) -> list[bytes]:
    """If the last run has a divisor, its reading is random, and the body ends at several places."""
    coder, data = np.empty(1, CODER)[0], np.zeros(_LONGEST_BODY, np.uint8)
    runs = np.zeros(len(headers) + 1, RUN)
    runs["channel"][0] = -1
    start_writing(coder, 0, len(data))
    for number, header in enumerate(headers, start=1):
        for name, value in header.items():
            runs[name][number] = value
        if number > 1:
            put_flag(coder, data, True)
        put_header(coder, data, profile, runs[number], runs[number - 1])
    tail = _TAIL_BYTES if runs["divisor"][-1] else 0
    if tail:
        # Leading zeros make the first symbol a low one.
        put_bits(coder, data, int(random.integers(1 << 30)), 8 * tail)
    else:
        put_flag(coder, data, False)
    finish_before_zeros(coder, data)
    size = int(coder["at"])
    return [data[:end].tobytes() for end in range(size - tail, size + 1)]
