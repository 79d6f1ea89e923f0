"""Many frames in one byte array, and what they decode to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meterpress.base.errors import MeterpressError

NO_BOUND = -1


@dataclass(frozen=True, eq=False)
class Frames:
    """Frame i is `data[offsets[i] : offsets[i + 1]]`."""

    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def from_sizes(cls, data: NDArray[np.uint8], sizes: NDArray[np.integer]) -> Self:
        return cls(data, np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))

    @classmethod
    def of(cls, frames: Iterable[bytes]) -> Self:
        listed = list(frames)
        sizes = np.array([len(frame) for frame in listed], np.int64)
        return cls.from_sizes(np.frombuffer(bytearray().join(listed), np.uint8), sizes)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        data = np.concatenate([part.data for part in parts])
        return cls.from_sizes(data, np.concatenate([part.sizes for part in parts]))

    @classmethod
    def from_series(cls, column: pl.Series) -> Self:
        payload = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        _, offsets, data = payload.buffers()
        ends = np.frombuffer(offsets, np.int64)[payload.offset :][: len(payload) + 1]
        return cls(np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]].copy(), ends - ends[0])

    def to_series(self) -> pl.Series:
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pl.Series("payload", pa.Array.from_buffers(pa.large_binary(), len(self), buffers))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def first_bytes(self) -> NDArray[np.uint8]:
        """Each frame's kind and tag. An empty frame's means nothing."""
        return np.append(self.data, np.uint8(0))[self.offsets[:-1]]

    def take(self, chosen: NDArray[np.bool_]) -> Self:
        return self.from_sizes(self.data[chosen.repeat(self.sizes)], self.sizes[chosen])

    def gather(self, rows: NDArray[np.int64]) -> Self:
        return self.from_series(self.to_series().gather(rows))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[bytes]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, row: int) -> bytes:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes()

    def part(self, rows: slice) -> Self:
        first, last, _ = rows.indices(len(self))
        offsets = self.offsets[first : last + 1]
        return type(self)(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])


class Fault(IntEnum):
    EMPTY, TAG, SIZE, DAMAGED, LENGTH, CONTEXT = range(1, 7)


@dataclass(frozen=True)
class Decoded:
    """One row for each window. The rows of a frame with a fault are undefined."""

    counts: NDArray[np.int64]
    missing: NDArray[np.bool_]
    bounds: NDArray[np.int64]
    """The error bound in counts. A sketch has `NO_BOUND`."""
    totals: NDArray[np.int64]
    has_total: NDArray[np.bool_]
    """Whether the total is that of the readings as they were measured."""
    faults: NDArray[np.uint8]

    @classmethod
    def empty(cls, frames: int, length: int) -> Self:
        windows = np.zeros((frames, length), np.int64), np.zeros((frames, length), np.bool_)
        bounds, totals = np.zeros((2, frames), np.int64)
        return cls(*windows, bounds, totals, np.zeros(frames, np.bool_), np.zeros(frames, np.uint8))

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> Self:
        return type(self)(*(each[rows] for each in vars(self).values()))

    def __setitem__(self, rows: slice | NDArray[np.bool_], other: Self) -> None:
        for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            ours[rows] = theirs


class BadFrame(MeterpressError):
    """A frame that cannot be made or decoded; the caller knows its meter and time."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(f"frame {row} {reason}")
        self.row = row
        self.reason = reason

    def at(self, keys: pl.DataFrame, source: str) -> MeterpressError:
        """`keys` is the table of each frame's meter and start."""
        meter, start = keys.row(self.row)
        return MeterpressError(f"{source}: the frame of meter {meter!r} at {start} {self.reason}")
