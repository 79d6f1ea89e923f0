"""Folders that were written with `--prefix`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from meterpress.base.errors import MeterpressError
from meterpress.base.prefixes import PREFIX
from meterpress.hls.c.folder import usual_files, write_files
from meterpress.hls.c.prefix import Prefix, Renaming
from meterpress.quant.model import Model
from meterpress.rtl.design import core_file, read_settings
from meterpress.sim.manifest import Manifest


def refuse_another_prefix(target: str, folder: Path, prefix: str) -> None:
    """A folder has one manifest for a target, without which its design cannot be checked."""
    earlier, name = prefix, ""
    with suppress(MeterpressError):
        if target == "rtl":
            options = read_settings(folder)[0]
            earlier, name = options.prefix, core_file(options)
        elif target == "c":
            earlier = _prefix_of_c(Manifest.read(target, folder))
            name = f"{earlier}.c"
    if earlier != prefix and (folder / name).exists():
        raise MeterpressError(
            f"{folder} already holds {name}; give each --prefix a folder of its own"
        )


@contextmanager
def under_usual_names(
    manifest: Manifest, model: Model, folder: Path
) -> Iterator[tuple[Path, Renaming]]:
    """The folder as the back end takes it. C with a prefix is copied, and renamed."""
    if manifest.target != "c" or (prefix := _prefix_of_c(manifest)) == PREFIX:
        yield folder, Renaming({})
        return
    renaming = Prefix(prefix).renaming(usual_files(model))
    listed = {name: (folder / name).read_bytes() for name in manifest.files}
    sources = {n.name: n.read_text("utf-8", "surrogateescape") for n in folder.glob("*.[ch]")}
    with tempfile.TemporaryDirectory() as copy:
        write_files(renaming.files(listed | sources), Path(copy))
        yield Path(copy), renaming


def _prefix_of_c(manifest: Manifest) -> str:
    """The main header is named by the prefix alone."""
    return min((name[:-2] for name in manifest.files if name.endswith(".h")), key=len)
