"""When a meter's firmware pushes its registers' values, and when it asks for a packet."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from meterpress.codec.packets.meter import Meter
from meterpress.codec.packets.registers import Queue
from meterpress.flows.radio.recordings import Recording, Register


@dataclass(frozen=True)
class Policy:
    """Times are in seconds, and `max_error` in counts. Without `every`, only full queues send."""

    every: int | None
    max_bytes: int
    max_error: int
    ack_every: int | None
    queue: int
    loss: float
    seed: int


class _Feed:
    """A register's values on their way into its queue. The next one is for `slot`."""

    def __init__(self, register: Register, queue: Queue) -> None:
        self._stretches, self._queue = iter(register.stretches), queue
        self.is_done = False
        self._next_stretch()

    def _next_stretch(self) -> None:
        if (stretch := next(self._stretches, None)) is None:
            self.is_done = True
            return
        self.slot, self._values = stretch
        self._continuing = False
        # A stretch's first value goes in with its first reading, so that it is not sent as a mark.
        self.due = self.slot + (len(self._values) > 1)

    @property
    def reach(self) -> int:
        """The slot up to which its values are sure to fit, or else the next at which any is due."""
        return max(self.due, self.slot + min(self._queue.room, len(self._values)) - 1)

    def store(self, until: int) -> bool:
        """Stores the values up to that slot, which is from `due` to `reach`, if they fit."""
        count = until + 1 - self.slot
        if not self._queue.store(self.slot, self._values[:count].tolist(), self._continuing):
            return False
        self.slot = self.due = until + 1
        self._values, self._continuing = self._values[count:], True
        if not len(self._values):
            self._next_stretch()
        return True


def sending_times(meter: Meter, recording: Recording, every: int | None) -> Iterator[int]:
    """Fills the meter's queues as time passes. At each time that it yields, take one packet."""
    profile = meter.codec.profile
    interval = profile.interval
    # A packet that is much older than this could no longer be placed in time.
    patience = 1 << profile.time_bits - 1
    feeds = list(map(_Feed, recording.registers, meter.queues, strict=True))
    overdue = min(each.slot for each in feeds) + patience
    tick = _first_tick(feeds, interval, every) if every else inf
    while feeds:
        time = int(min(tick, interval * min(overdue, *[each.reach for each in feeds])))
        slot = time // interval
        for feed in feeds:
            while feed.due <= slot and not feed.store(slot):
                yield time
        feeds = [each for each in feeds if not each.is_done]

        if every and time == tick:
            if meter.waiting:
                yield time
                while any(each.waiting * interval >= every for each in meter.queues):
                    yield time
                tick += every
            elif feeds:
                tick = _first_tick(feeds, interval, every)
        if slot >= overdue and feeds:
            while (overdue := _oldest(meter, feeds) + patience) <= slot:
                yield time
    while meter.waiting:
        yield time


def _first_tick(feeds: list[_Feed], interval: int, every: int) -> int:
    """The first at which there is a new value."""
    time = interval * min(each.due for each in feeds)
    return time + -time % every


def _oldest(meter: Meter, feeds: list[_Feed]) -> int:
    """The earliest slot that is not yet sent."""
    waiting = [front.slot for queue in meter.queues if (front := queue.front)]
    return min(waiting + [each.slot for each in feeds])
