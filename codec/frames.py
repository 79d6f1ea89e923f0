"""Many frames, held as one run of bytes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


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

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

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


class BadFrame(Exception):
    """A frame that the model cannot decode; the caller knows its meter and time."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(f"frame {row} {reason}")
        self.row = row
        self.reason = reason
