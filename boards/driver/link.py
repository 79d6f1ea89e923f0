"""A model's package, and what any way of reaching an encoder must do."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from meterpress.boards.driver.results import BoardError, Frames


class Identity(NamedTuple):
    build: int
    model: int
    loaded: bool


class Package:
    """A model for one build: its load image, its class names, its C and its test vectors."""

    def __init__(self, path: str | Path) -> None:
        try:
            with np.load(path, allow_pickle=False) as file:
                self.identity = Identity(int(file["build_id"]), int(file["model_id"]), True)
                self.sketch_bytes, self.baud = int(file["sketch_bytes"]), int(file["baud"])
                self.classes: list[str] = file["classes"].tolist()
                self.image = file["image"].tobytes()
                self.counts, self.missing = file["counts"], file["missing"]
                self.replies = file["replies"].tobytes()
                self.modes: list[int] = file["modes"].tolist()
                self.exact_frames = file["exact_frames"].tobytes()
                self.c_files = {
                    name: file[name].tobytes() for name in file if name.endswith((".c", ".h"))
                }
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise BoardError(f"{path} is damaged or is not a meterpress package") from error
        self.length = self.counts.shape[1]


class Batch(NamedTuple):
    """Windows as rows, for sketches or, with a `mode` word, for exact frames.

    `sizes` has the bytes of each sketch with its class, or the most that each exact frame can have.
    It is 0 for a window that is all missing.
    """

    counts: np.ndarray
    missing: np.ndarray
    sizes: np.ndarray
    mode: int | None

    def part(self, start: int, stop: int) -> Batch:
        rows = slice(start, stop)
        return Batch(self.counts[rows], self.missing[rows], self.sizes[rows], self.mode)


class Link(Protocol):
    def identify(self) -> Identity: ...
    def exchange(self, batch: Batch) -> Frames:
        """For each window, its sketch with its class, or its exact frame."""

    def load(self, image: bytes) -> None: ...


class WindowLink:
    """A link that sends one window at a time."""

    def exchange(self, batch: Batch) -> Frames:
        return Frames.of(
            self._exchange_one(counts, missing, int(size), batch.mode) if size else b""
            for counts, missing, size in zip(batch.counts, batch.missing, batch.sizes)
        )

    def _exchange_one(
        self, counts: np.ndarray, missing: np.ndarray, size: int, mode: int | None
    ) -> bytes:
        raise NotImplementedError
