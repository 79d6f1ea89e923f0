"""The model's C on the processor that runs this driver, to compare a board with."""

from __future__ import annotations

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from meterpress.boards.driver.link import Batch, Identity, Package
from meterpress.boards.driver.results import BoardError, Frames


class ProcessorLink:
    """Compiles the C in a package with `cc`, and runs it on one core."""

    def __init__(self, package: Package) -> None:
        self._identity = package.identity
        if not package.c_files:
            raise BoardError("the package holds no C; write it again with `meterpress weights`")
        with tempfile.TemporaryDirectory() as folder:
            for name, text in package.c_files.items():
                Path(folder, Path(name).name).write_bytes(text)
            sources, library = sorted(Path(folder).glob("*.c")), Path(folder, "model.so")
            flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden"]
            flags += ["-DWITH_EXACT"] if package.modes else []
            try:
                subprocess.run(["cc", *flags, *sources, "-o", library], check=True)
            except (OSError, subprocess.CalledProcessError) as error:
                raise BoardError(f"cc could not compile the package's C: {error}") from error
            self._replies = ctypes.CDLL(str(library)).meterpress_replies
        numbers = ctypes.c_size_t, ctypes.c_int, ctypes.c_uint32
        self._replies.argtypes = [*numbers, *[np.ctypeslib.ndpointer(flags="C")] * 4]
        self._replies.restype = ctypes.c_size_t

    def identify(self) -> Identity:
        return self._identity

    def exchange(self, batch: Batch) -> Frames:
        counts = np.ascontiguousarray(batch.counts)
        masks = np.ascontiguousarray(np.packbits(batch.missing, axis=1))
        # The C wants room for a mask in every frame, even in one that has none.
        data = np.empty(batch.sizes.sum() + masks.shape[1], np.uint8)
        sizes = np.empty(len(counts), np.intp)
        exact = batch.mode is not None
        used = self._replies(len(counts), exact, batch.mode or 0, counts, masks, data, sizes)
        return Frames(data[:used].copy(), np.cumsum(sizes) - sizes, sizes)

    def load(self, image: bytes) -> None:
        raise BoardError("the processor takes another model through Encoder.on_processor(package)")
