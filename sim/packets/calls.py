"""Calls of the C library for packets, each with the result that the reference gives for it."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError
from meterpress.codec.packets.acknowledgements import ACKNOWLEDGEMENT
from meterpress.codec.packets.blob import blob_of
from meterpress.codec.packets.layout import REGISTER_MASK
from meterpress.codec.packets.meter import Meter
from meterpress.codec.packets.registers import QUEUE_WORDS, Channel
from meterpress.quant.model import Model

# As packet_main.c and meterpress_packet.h number them.
Kind = IntEnum(
    "Kind",
    "CONSTANTS SIZES BEGIN PUSH WAITING PACKET UPDATE CONTEXT ACKNOWLEDGE BOUND LOAD DECODE "
    "REFUSAL FORGET ACKNOWLEDGEMENT",
    start=0,
)
Status = IntEnum(
    "Status",
    "OK OFF_GRID REPEATED FELL FULL EMPTY BAD_CHANNEL BAD_REGISTER BAD_TIME BAD_SIZE NOT_A_BLOB "
    "DAMAGED INVALID TOO_LARGE OTHER_GRID NO_CONTEXT",
    start=0,
)
# In the place of a blob, it stands for the built-in one.
BUILT_IN = (REGISTER_MASK,)


class Call(NamedTuple):
    """`result` is modulo 2 ** 32. `about` is for the message if the C gives another."""

    kind: Kind
    arguments: Sequence[int] = ()
    result: Sequence[int] = ()
    about: str = ""


def words_of(calls: Sequence[Call]) -> NDArray[np.uint32]:
    words = chain.from_iterable((each.kind, *each.arguments) for each in calls)
    return np.fromiter(words, np.int64).astype(np.uint32)


def counted(data: bytes) -> tuple[int, ...]:
    return len(data), *data


class Script:
    """Makes each call on a `Meter`, and keeps it for the C.

    Meters start with `model`. Unless that is `built_in`, the C is given its blob.
    """

    def __init__(self, model: Model, queue: int = QUEUE_WORDS, built_in: bool = True) -> None:
        self.model, self.queue, self._built_in = model, queue, built_in
        self.calls: list[Call] = []
        self.about = ""

    def _add(self, kind: Kind, arguments: Sequence[int], *result: int) -> None:
        self.calls.append(Call(kind, arguments, result, self.about))

    def _blob(self, model: Model) -> Sequence[int]:
        return BUILT_IN if self._built_in and model is self.model else counted(blob_of(model))

    def begin(self, channels: Sequence[Channel]) -> None:
        """Starts a meter whose channels have no context."""
        self.meter = Meter(self.model, list(map(replace, channels)), self.queue)
        self._with_context = set[int]()
        settings = chain(*((n.register_size, n.max_error, n.net) for n in channels))
        self._add(Kind.BEGIN, (*self._blob(self.model), len(channels), *settings), Status.OK)

    def refused(self, kind: Kind, arguments: Sequence[int], status: Status) -> None:
        """A call that `Meter` has no form of, and that must change nothing."""
        running = [self.meter.codec.profile.identity] if kind == Kind.UPDATE else []
        self._add(kind, arguments, status, *running)

    def use_context(self, channel: int) -> None:
        """Call it straight after `begin`."""
        self._with_context.add(channel)
        self._add(Kind.CONTEXT, (channel, 1), Status.OK)

    def end_context(self, channel: int) -> None:
        self.meter.acknowledge(ACKNOWLEDGEMENT.pack(channel, 0, 0, 0, 0))
        self._with_context.discard(channel)
        self._add(Kind.CONTEXT, (channel, 0), Status.OK)

    def set_bound(self, channel: int, max_error: int) -> None:
        self.meter.queues[channel].channel.max_error = max_error
        self._add(Kind.BOUND, (channel, max_error))

    def push(self, channel: int, time: int, value: int, refusal: Status | None = None) -> None:
        """`refusal` is what the C must give if `Meter` raises an error."""
        try:
            status = int(self.meter.push(channel, time, value))
        except MeterpressError:
            if refusal is None:
                raise
            status = refusal
        self._add(Kind.PUSH, (channel, time, value), status)

    def waiting(self) -> int:
        self._add(Kind.WAITING, (), waiting := self.meter.waiting)
        return waiting

    def packet(self, max_bytes: int) -> bytes:
        try:
            payload = self.meter.packet(max_bytes)
            status = Status.OK if payload else Status.EMPTY
        except MeterpressError:
            payload, status = b"", Status.BAD_SIZE
        self._add(Kind.PACKET, (max_bytes,), status, *payload)
        return payload

    def acknowledge(self, downlink: bytes) -> int:
        """`Meter` keeps a context for every channel, so it is given only the parts that count."""
        parts = batched(downlink, ACKNOWLEDGEMENT.size, strict=False)
        kept = (n for n in parts if n[0] in self._with_context or len(n) < ACKNOWLEDGEMENT.size)
        taken = self.meter.acknowledge(bytes(chain(*kept)))
        self._add(Kind.ACKNOWLEDGE, counted(downlink), taken)
        return taken

    def update(self, model: Model) -> None:
        try:
            self.meter.load(model)
            status = Status.OK
        except MeterpressError:
            status = Status.OTHER_GRID
        self._add(Kind.UPDATE, self._blob(model), status, self.meter.codec.profile.identity)
