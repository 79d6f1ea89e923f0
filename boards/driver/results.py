"""What the driver returns and raises. Results stay in arrays until a single one is asked for."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Sequence

import numpy as np


class BoardError(Exception):
    """The board did not answer, holds something else, or gave a wrong result."""


class Reply(NamedTuple):
    frame: bytes
    label: str | None
    probabilities: dict[str, float]


class _Rows(Sequence[Any]):
    """One result for each window. It is indexed, sliced and compared as a list of them is."""

    def _row(self, number: int) -> Any:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return (
            [self._row(each) for each in chosen] if isinstance(index, slice) else self._row(chosen)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (_Rows, list)) and list(self) == list(other)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:10]))
        return f"[{shown}]" if len(self) <= 10 else f"[{shown}, and {len(self) - 10} more]"


class Frames(_Rows):
    """Frame i is `sizes[i]` bytes of `data`, from `starts[i]`. An all-missing window's is empty."""

    def __init__(self, data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> None:
        self.data, self.starts, self.sizes = data, starts, sizes

    @classmethod
    def of(cls, frames: Iterable[bytes]) -> Frames:
        listed = list(frames)
        sizes = np.array([len(frame) for frame in listed], np.intp)
        return cls(np.frombuffer(b"".join(listed), np.uint8), np.cumsum(sizes) - sizes, sizes)

    @classmethod
    def joined(cls, parts: list[Frames]) -> Frames:
        if len(parts) <= 1:
            return parts[0] if parts else cls.of([])
        offsets = np.cumsum([0, *(len(part.data) for part in parts)])
        return cls(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.starts + offsets[n] for n, part in enumerate(parts)]),
            np.concatenate([part.sizes for part in parts]),
        )

    def tobytes(self) -> bytes:
        """All the frames, back to back."""
        skipped = self.starts - (np.cumsum(self.sizes) - self.sizes)
        return self.data[np.arange(self.sizes.sum()) + skipped.repeat(self.sizes)].tobytes()

    def __len__(self) -> int:
        return len(self.sizes)

    def _row(self, number: int) -> bytes:
        start = self.starts[number]
        return self.data[start : start + self.sizes[number]].tobytes()


class Sketches(_Rows):
    """A `Reply` for each window, and the same as `frames`, `labels` and `probabilities`.

    `labels` indexes `classes`. Without a classifier or a reading it is -1, and `probabilities` 0.
    """

    def __init__(self, replies: Frames, classes: list[str]) -> None:
        self.classes = classes
        self.labels = np.full(len(replies), -1)
        self.probabilities = np.zeros((len(replies), len(classes)))
        sizes = replies.sizes.copy()
        if classes:
            present = np.flatnonzero(sizes)
            sizes[present] -= 1 + len(classes)
            ends = (replies.starts + sizes)[present]
            results = replies.data[ends[:, None] + np.arange(1 + len(classes))]
            self.labels[present], self.probabilities[present] = results[:, 0], results[:, 1:] / 256
        self.frames = Frames(replies.data, replies.starts, sizes)

    def __len__(self) -> int:
        return len(self.frames)

    def _row(self, number: int) -> Reply:
        frame, label = self.frames[number], self.labels[number]
        if label < 0:
            return Reply(frame, None, {})
        shares = self.probabilities[number].tolist()
        return Reply(frame, self.classes[label], dict(zip(self.classes, shares)))
