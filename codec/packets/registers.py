"""One channel on a meter: from its register's values to the queue of what waits to be sent."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from meterpress.base.errors import MeterpressError
from meterpress.codec.packets.layout import REGISTER_MASK, REGISTER_SIZES

# A queue's size is counted in words, as the C keeps it: one for each total, and two a stretch.
QUEUE_WORDS, STRETCH_WORDS = 128, 2
_LARGEST_GAIN = (1 << 31) - 1
# A fall that would be a wrap with this gain or more may be a reset. The server tells them apart
# from the size of the channel's readings.
LARGEST_WRAP = 1 << 19


def signed(difference: int, size: int = REGISTER_SIZES[0]) -> int:
    """The shorter way round a register of this size, which is negative if it is backwards."""
    return (difference + size // 2) % size - size // 2


class Pushed(IntEnum):
    """What became of a register's value. Energy that it shows is in the next one that is stored."""

    STORED = 0
    OFF_GRID = 1
    """Its time is over a sixteenth of an interval from the nearest boundary."""
    REPEATED = 2
    """The value before it was for the same boundary."""
    FELL = 3
    """It is below the value before it, on a channel that is not net."""
    FULL = 4
    """The queue has no room; ask for a packet."""


@dataclass
class Channel:
    """How a register behaves, and how closely its readings are sent.

    Args:
        register_size: The value at which it wraps to 0: a power of two from 2 ** 8 to 2 ** 32, or
            of ten from 1,000 to 10 ** 9.
        net: Whether it runs backwards during export.
        max_error: The bound of each reading, in counts. Totals are exact at any bound.
    """

    register_size: int = 1 << 32
    net: bool = False
    max_error: int = 0

    def __post_init__(self) -> None:
        if self.register_size not in REGISTER_SIZES:
            raise MeterpressError(
                "a register's size is a power of two from 2 ** 8 to 2 ** 32, or of ten from 1,000 "
                f"to 10 ** 9, not {self.register_size}"
            )
        if self.max_error < 0:
            raise MeterpressError(f"max_error is 0 or more, not {self.max_error}")


@dataclass
class Stretch:
    """The totals at consecutive boundaries from `slot`. `sent` says that the first one has gone."""

    slot: int
    totals: list[int]
    sent: bool = False

    @property
    def readings(self) -> int:
        return len(self.totals) - 1

    def drop(self, readings: int) -> None:
        del self.totals[:readings]
        self.slot += readings
        self.sent = True


@dataclass
class Queue:
    """A total is the register's value, plus its size for each wrap since the meter started."""

    channel: Channel
    words: int = QUEUE_WORDS
    stretches: deque[Stretch] = field(default_factory=deque)
    _slot: int | None = None
    _value: int = 0
    _total: int = 0
    _fallen: int | None = None
    _former_half: int = 0
    _dropped: bool = False

    @property
    def front(self) -> Stretch | None:
        """The oldest stretch that has anything to send."""
        while self.stretches and self.stretches[0].sent and not self.stretches[0].readings:
            if len(self.stretches) == 1:
                return None
            self.stretches.popleft()
        return self.stretches[0] if self.stretches else None

    @property
    def waiting(self) -> int:
        """Its readings that wait, and any values that have no reading on either side."""
        return sum(each.readings or not each.sent for each in self.stretches)

    @property
    def room(self) -> int:
        """How many more values it is sure to take, if they follow each other."""
        return max(self.words - self._used(continuing=False) - STRETCH_WORDS - 1, 0)

    def push(self, slot: int, value: int) -> Pushed:
        if slot == self._slot:
            return Pushed.REPEATED
        gain = None if self._slot is None else self._gain(value)
        if gain is not None and gain < 0 and not self.channel.net:
            # Far below the old value and counting up again, it was reset.
            counts_again = self._fallen is not None and self._fallen < value < self._value // 2
            if not counts_again:
                self._fallen = value
                return Pushed.FELL
            gain, self._former_half = None, self._value // 2
        elif 0 < self._former_half <= value:
            # If it was no reset, the register has now jumped back, and that is no reading.
            gain, self._former_half = None, 0
        total = value
        if gain is not None and self.channel.register_size <= REGISTER_MASK:
            if 0 <= self._total + gain <= REGISTER_MASK:
                total = self._total + gain
            else:
                gain = None
        follows = gain is not None and abs(gain) <= _LARGEST_GAIN and slot - 1 == self._slot
        self._slot, self._value, self._total, self._fallen = slot, value, total, None
        self._dropped = not self.store(slot, [total], follows and not self._dropped)
        return Pushed.FULL if self._dropped else Pushed.STORED

    def store(self, slot: int, totals: Sequence[int], continuing: bool) -> bool:
        """Adds the totals from `slot` on, to the last stretch or as a new one, if they all fit."""
        if self._used(continuing) + len(totals) + (0 if continuing else STRETCH_WORDS) > self.words:
            return False
        if continuing:
            self.stretches[-1].totals += totals
        else:
            self.stretches.append(Stretch(slot, list(totals)))
        return True

    def _used(self, continuing: bool) -> int:
        """A stretch that has all gone takes words only while it may still be continued."""
        last = self.stretches[-1] if continuing else None
        live = (n for n in self.stretches if n.readings or not n.sent or n is last)
        return sum(len(each.totals) + STRETCH_WORDS for each in live)

    def _gain(self, value: int) -> int:
        gain, size = value - self._value, self.channel.register_size
        if self.channel.net:
            return signed(gain, size)
        # A register that drops out reads 0, so that is not taken for a wrap.
        wraps = gain < 0 and value and gain + size < min(size // 2, LARGEST_WRAP)
        return gain + size if wraps else gain
