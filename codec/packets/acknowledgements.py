"""What the server says that it holds of a channel, and what a meter keeps to check that against."""

import struct

import numpy as np

from meterpress.base.arrays import Longs
from meterpress.codec.packets.blob import Profile
from meterpress.codec.packets.check import digest_of
from meterpress.codec.packets.encoder import Acknowledged

# The channel, the low 16 bits of the slot at which the readings end, their number, the register
# there, and their digest. A downlink has one for each channel.
ACKNOWLEDGEMENT = struct.Struct(">BHHIH")
# A context that is older than this many windows saves too little to be used.
OLDEST_WINDOWS = 3


def era_of[Slots: (int, Longs)](profile: Profile, slot: Slots) -> Slots:
    """Time falls into eras of a few weeks, and no packet needs one from another era.

    So a log decodes without all that came before it, and a row that it lacks does limited harm.
    """
    return slot >> profile.time_bits - 1


def acknowledgement(channel: int, held: Acknowledged) -> bytes:
    return ACKNOWLEDGEMENT.pack(channel, held.end & 0xFFFF, *held[1:])


class Sent:
    """A channel's latest readings as the server decodes them, with no gap, up to the slot `end`.

    It keeps a window more than the predictor sees, so an acknowledgement may come that late.
    """

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._counts: list[int] = []
        self._end = self._era = 0
        self._acknowledged: Acknowledged | None = None

    def forget(self) -> None:
        self._counts, self._acknowledged = [], None

    def remember(self, counts: list[int], end: int) -> None:
        self._counts += counts
        del self._counts[: -(self._profile.depth + self._profile.period)]
        self._end, self._era = end, era_of(self._profile, end - len(counts))

    @property
    def is_current(self) -> bool:
        """Whether a run that starts at `end` is of the same era as these readings."""
        return era_of(self._profile, self._end) == self._era

    def acknowledge(self, channel: int, low_end: int, span: int, base: int, digest: int) -> bool:
        """One that is not of these very readings takes back the one before it."""
        lag, self._acknowledged = self._end - low_end & 0xFFFF, None
        if 0 < span <= min(self._profile.depth, len(self._counts) - lag):
            counts = np.array(self._counts[-lag - span : -lag or None], np.int64)
            if digest == digest_of(channel, self._end - lag, base, counts):
                self._acknowledged = Acknowledged(self._end - lag, span, base, digest)
        return self._acknowledged is not None

    def context(self, register: int) -> tuple[Acknowledged | None, list[int]]:
        """For a run that starts at `end`, with the readings of it that the predictor sees."""
        if (held := self._acknowledged) is None:
            return None, []
        lag = self._end - held.end
        if lag > OLDEST_WINDOWS * self._profile.period or (not lag and register != held.base):
            return None, []
        return held, self._counts[-min(lag + held.span, self._profile.depth) : -lag or None]
