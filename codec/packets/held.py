"""The runs that a server has decoded, and the contexts that they make."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64
from numba.typed import Dict

from meterpress.base.arrays import Longs
from meterpress.base.kernels import inlined, kernel
from meterpress.codec.exact.energy import Counts
from meterpress.codec.packets.layout import MOST_CHANNELS

# A run of the packet `packet`, which has `length` readings from the slot `start`. They are in the
# counts from `first` on, each within `bound`. Its register went from `register` to `end_register`,
# both under 2 ** 32. `size` is a code of REGISTER_SIZES. `rival` is an earlier run of the same
# series and end, and `before` the run that it continues, once that is found; else they are -1.
_FIELDS = (
    "packet meter channel model start length first bound register end_register net size "
    "rival before"
)
HELD = np.dtype([(name, np.int64) for name in _FIELDS.split()])
Held = Any


class Store(NamedTuple):
    """`ends` leads from a series and a slot to the latest run that ends there."""

    runs: Held
    counts: Counts
    ends: Any


class Holdings:
    """A store that grows."""

    def __init__(self) -> None:
        self.store = Store(np.empty(0, HELD), np.empty(0, np.int32), _no_ends())
        self._runs = self._counts = self._indexed = 0
        self.has_rivals = False

    @property
    def runs(self) -> Held:
        return self.store.runs[: self._runs]

    @property
    def counts(self) -> Counts:
        return self.store.counts[: self._counts]

    def add(self, runs: Held, counts: Counts) -> None:
        runs["first"] = self._counts + np.cumsum(runs["length"]) - runs["length"]
        self.store = self.store._replace(
            runs=_appended(self.store.runs, self._runs, runs),
            counts=_appended(self.store.counts, self._counts, counts),
        )
        self._runs, self._counts = self._runs + len(runs), self._counts + len(counts)

    def index(self) -> None:
        """Lets what was added serve as context."""
        _index(self.store, self._indexed, self._runs)
        self.has_rivals |= bool((self.runs["rival"][self._indexed :] >= 0).any())
        self._indexed = self._runs


def _appended(array: Any, used: int, more: Any) -> Any:
    if used + len(more) > len(array):
        grown = np.empty(2 * (used + len(more)), array.dtype)
        grown[:used] = array[:used]
        array = grown
    array[used : used + len(more)] = more
    return array


@kernel
def _no_ends() -> Any:
    return Dict.empty(int64, int64)


@inlined
def _key(meter: int, channel: int, slot: int) -> int:
    return (meter * MOST_CHANNELS + channel << 32) + slot


@kernel
def _index(store: Store, first: int, last: int) -> None:
    for number in range(first, last):
        run = store.runs[number]
        if run.length:
            run.rival = run_ending_at(store, run.meter, run.channel, run.start + run.length)
            store.ends[_key(run.meter, run.channel, run.start + run.length)] = number


@kernel
def run_ending_at(store: Store, meter: int, channel: int, slot: int) -> int:
    """The latest such run with readings, or -1."""
    return int(store.ends.get(_key(meter, channel, slot), -1))


@kernel
def _run_before(store: Store, run: Held) -> int:
    """The one that it continues, or -1. Of several, one with the same model and bound is best."""
    best, number = -1, run_ending_at(store, run.meter, run.channel, run.start)
    while number >= 0:
        other = store.runs[number]
        if other.end_register == run.register:
            if other.model == run.model and other.bound == run.bound:
                return number
            best = number
        number = other.rival
    return best


@kernel
def gather(store: Store, number: int, counts: Longs) -> int:
    """Fills `counts` from its end, with a run and those that it continues. Returns how many."""
    left, held = len(counts), store.counts
    while left and number >= 0:
        run = store.runs[number]
        taken = min(run.length, left)
        for slot in range(taken):
            counts[left - 1 - slot] = held[run.first + run.length - 1 - slot]
        left -= taken
        if left and run.before < 0:
            run.before = _run_before(store, run)
        number = run.before
    return len(counts) - left
