"""Runs to rows: each series' readings, and between them the energy that its register gained."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from meterpress.base.arrays import Longs, Mask
from meterpress.codec.exact.energy import Counts
from meterpress.codec.packets.layout import REGISTER_SIZES
from meterpress.codec.packets.segments import Run
from meterpress.codec.packets.sequence import Entry, Event, booked

RUNS = np.dtype([(name, np.int64) for name in Run._fields])
# As `Entry`, with `length` counts from `first` on.
ENTRIES = np.dtype(
    [(name, np.int64) for name in ("series", "start", "step", "length", "first", "model", "bound")]
    + [("gap", np.bool_), ("settled", np.bool_)]
)
Records = Any


@dataclass(frozen=True)
class Ledger:
    """`entries` are sorted by series and start, and no two overlap.

    `events` have their series and time. `contradicted` leads from each run that was left out to
    one that it contradicts.
    """

    entries: Records
    counts: Longs
    events: list[tuple[Event, int, int]] = field(default_factory=list)
    contradicted: dict[Run, Run] = field(default_factory=dict)

    def between(self, since: int, until: int) -> Self:
        """The rows that start in these seconds, with their counts in order and no others."""
        entries = self.entries.copy()
        start, step, length = entries["start"], entries["step"], entries["length"]
        first, last = ((-((start - each) // step)).clip(0, length) for each in (since, until))
        entries["settled"] &= (entries["bound"] == 0) | (last - first == length)
        entries["start"] += first * step
        entries["first"] += first
        entries["length"] = last - first
        entries = entries[last > first]
        lengths = entries["length"]
        firsts = np.cumsum(lengths) - lengths
        places = np.arange(lengths.sum()) + (entries["first"] - firsts).repeat(lengths)
        entries["first"] = firsts
        return replace(self, entries=entries, counts=self.counts[places])


def ledger_of(runs: Records, counts: Counts) -> Ledger:
    """`runs` is an array of `RUNS`, with each packet's in their order."""
    order = np.lexsort((runs["length"], runs["start"], runs["series"]))
    runs = runs[order]
    before, after = runs[:-1], runs[1:]
    ends = before["start"] + before["length"] * before["step"]
    spans, gains = after["start"] - ends, after["register"] - before["end_register"]
    neighbours = before["series"] == after["series"]
    unusual = np.unique(after["series"][neighbours & ~_usual(before, after, spans, gains)])
    plain = ~np.isin(runs["series"], unusual)
    # Where not even one reading fits a packet, a mark stands for it.
    marked = neighbours & (after["length"] == 0) & (spans == after["step"]) & (gains != 0)

    lost = neighbours & plain[1:] & (spans > 0)
    gaps = _entries(after[lost], start=ends[lost], step=spans[lost], gap=~marked[lost])
    gaps["length"], gaps["bound"], gaps["first"] = 1, 0, len(counts) + np.arange(len(gaps))
    entries, pool = [_entries(runs[plain & (runs["length"] > 0)]), gaps], [counts, gains[lost]]

    rows, events, contradicted = list[tuple[int, ...]](), [], dict[Run, Run]()
    used = len(counts) + len(gaps)
    greatest = _greatest(runs, counts, np.append(0, gains * marked)) if len(unusual) else order
    for first, last in runs["series"].searchsorted(unusual[:, None] + [0, 1]).tolist():
        own = list(map(Run._make, runs[first:last][np.argsort(order[first:last])].tolist()))
        series, booking = own[0].series, booked(own, counts, int(greatest[first:last].max()))
        for entry in booking.entries:
            rows.append(_row(series, entry, used))
            pool.append(entry.counts)
            used += len(entry.counts)
        events += [(event, series, time) for event, time in booking.events]
        contradicted |= booking.contradicted
    every = np.concatenate([*entries, np.array(rows, ENTRIES)])
    every = every[np.lexsort((every["start"], every["series"]))]
    return Ledger(every, np.concatenate(pool, dtype=np.int64), events, contradicted)


def _usual(before: Records, after: Records, spans: Longs, gains: Longs) -> Mask:
    """Whether one run simply follows the other, so that the gain is their plain difference."""
    sizes = np.maximum(before["size"], after["size"])
    small = abs(gains) < np.array(REGISTER_SIZES)[sizes] // 2
    plain = np.where(after["net"], small, (gains > 0) & (small | (sizes > 0)))
    alike = (before["scale"] == after["scale"]) & (before["step"] == after["step"])
    gained = (spans > 0) & plain & (after["register"] != 0)
    return np.asarray(alike & (gained | (spans >= 0) & (gains == 0)))


def _greatest(runs: Records, counts: Counts, marked: Longs) -> Longs:
    """The size of each run's greatest reading. A mark's is its gain in `marked`."""
    greatest, filled = marked.clip(0), np.flatnonzero(runs["length"])
    filled = filled[np.argsort(runs["first"][filled])]
    greatest[filled] = np.maximum.reduceat(abs(counts), runs["first"][filled])
    return greatest


def _entries(runs: Records, **others: Any) -> Records:
    entries = np.zeros(len(runs), ENTRIES)
    entries["settled"] = True
    for name in set(Run._fields) & set(entries.dtype.names or ()):
        entries[name] = runs[name]
    for name, values in others.items():
        entries[name] = values
    return entries


def _row(series: int, entry: Entry, first: int) -> tuple[int, ...]:
    start, step, counts, *others = entry
    return series, start, step, len(counts), first, *others
