"""The list of a design's files with their digests, and the check of a folder against it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from meterpress.boards.definitions import all_boards
from meterpress.boards.package import PACKAGE
from meterpress.boards.toolchains import vivado
from meterpress.quant.model import Model
from meterpress.quant.storage import model_hash
from meterpress.rtl.design import CORE_FILE
from meterpress.sim.compare import Mismatch

_NAME = "manifest-{}.json"


@dataclass(frozen=True)
class Manifest:
    """`files` holds each file's SHA-256 by its path. A folder has one manifest for each target."""

    target: str
    model: str
    files: dict[str, str]

    @classmethod
    def record(cls, target: str, model: Model, folder: Path, names: Iterable[str] = ()) -> Self:
        """Write the manifest of the files `names`, or else of all in `folder`."""
        found = (n.relative_to(folder).as_posix() for n in folder.rglob("*") if n.is_file())
        files = {name: _digest(folder / name) for name in sorted(names or found)}
        manifest = cls(target, model_hash(model), files)
        (folder / _NAME.format(target)).write_text(json.dumps(manifest._sealed(), indent=2) + "\n")
        return manifest

    @classmethod
    def read(cls, target: str, folder: Path) -> Self:
        if not (path := folder / _NAME.format(target)).is_file():
            raise Mismatch(
                f"{folder} holds no {path.name}; name a folder from generate or bitstream, with "
                "the --target that it was written for, or write it again"
            )
        try:
            stored = json.loads(path.read_bytes())
            if (manifest := cls(target, stored["model"], stored["files"]))._sealed() == stored:
                return manifest
        except ValueError, KeyError, TypeError:
            pass
        raise Mismatch(f"{path} is damaged; write the design again")

    def _sealed(self) -> dict[str, object]:
        """Its fields with a checksum, so that a manifest cannot lose an entry unnoticed."""
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode())
        return asdict(self) | {"checksum": digest.hexdigest()}

    def changed(self, folder: Path) -> list[str]:
        """The files that differ from their digests. A missing one is a `Mismatch`."""
        if missing := [name for name in self.files if not (folder / name).is_file()]:
            raise Mismatch(f"{folder} lacks {', '.join(missing)}; restore it or write it again")
        return [name for name, digest in self.files.items() if _digest(folder / name) != digest]

    def built_elsewhere(self, folder: Path) -> list[str]:
        """The bitstream that the user built from a Vivado project, which has no digest.

        Any other unlisted bitstream or package is left from another design, and is a `Mismatch`.
        """
        if CORE_FILE not in self.files:
            return []
        names = {PACKAGE, *(board.toolchain.bitstream for board in all_boards().values())}
        unlisted = sorted(name for name in names - self.files.keys() if (folder / name).exists())
        for name in unlisted:
            if not ("build.tcl" in self.files and vivado.is_bitstream(folder / name)):
                raise Mismatch(f"{folder / name} was not built from this design; delete it")
        return unlisted


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
