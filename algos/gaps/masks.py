"""Gaps in a matrix of one meter a row: finding them, bridging them, and hiding more like them."""

import numpy as np

from meterpress.base.arrays import Floats, Integers, Mask


def runs(mask: Mask) -> tuple[Integers, Integers, Integers]:
    """The row, start and length of each run of true cells."""
    edges = np.diff(mask.view(np.int8), prepend=0, append=0)
    rows, starts = np.nonzero(edges == 1)
    return rows, starts, np.nonzero(edges == -1)[1] - starts


def neighbours(read: Mask) -> tuple[Integers, Integers]:
    """For each cell, the nearest read column before it, or -1, and after it, or the length."""
    length = read.shape[1]
    columns = np.arange(length, dtype=np.int32)
    before = np.maximum.accumulate(np.where(read, columns, -1), axis=1)
    after = np.minimum.accumulate(np.where(read, columns, length)[:, ::-1], axis=1)[:, ::-1]
    return (
        np.pad(before[:, :-1], ((0, 0), (1, 0)), constant_values=-1),
        np.pad(after[:, 1:], ((0, 0), (0, 1)), constant_values=length),
    )


def or_zero(values: Floats) -> Floats:
    """With 0 for NaN."""
    known = values.copy()
    known[np.isnan(values)] = 0
    return known


def interpolate(readings: Floats) -> Floats:
    """Straight lines across gaps, and level ones at the ends. An empty row stays NaN."""
    filled = np.array(readings)
    for row in filled:
        if (gaps := np.isnan(row)).any() and not gaps.all():
            row[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), row[~gaps])
    return filled


def hide_like(
    read: Mask, wanted: Mask, period: int, share: float, random: np.random.Generator
) -> Mask:
    """About `share` of the read cells, in runs as long as those of `wanted`, at their time of day.

    Rare lengths get more than their share, so that each has examples.
    """
    _, starts, lengths = runs(wanted)
    lengths = lengths.clip(max=max(read.shape[1] // 3, 1))
    octaves = np.log2(lengths).astype(int)
    odds = 1 / np.sqrt(np.bincount(octaves, lengths)[octaves])
    odds /= odds.sum()
    chosen = random.choice(len(odds), max(round(share * read.size / (odds @ lengths)), 1), p=odds)
    # Gaps shorter than a period start at any time of day, so that the examples cover every hour.
    offsets = random.integers(period, size=len(chosen))
    offsets = np.where(lengths[chosen] >= period, starts[chosen], offsets)
    firsts = random.integers(read.shape[1] // period, size=len(chosen)) * period + offsets % period
    rows = random.integers(len(read), size=len(chosen))
    return cover(read.shape, rows, firsts, lengths[chosen]) & read


def cover(shape: tuple[int, ...], rows: Integers, starts: Integers, lengths: Integers) -> Mask:
    edges = np.zeros((shape[0], shape[1] + 1), np.int32)
    np.add.at(edges, (rows, starts), 1)
    np.add.at(edges, (rows, (starts + lengths).clip(max=shape[1])), -1)
    return edges.cumsum(axis=1, dtype=np.int32)[:, :-1] > 0
