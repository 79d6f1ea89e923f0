"""The folder that `generate --target c` writes."""

from pathlib import Path

from meterpress.hls.c.prefix import Files, Prefix
from meterpress.hls.c.sources import frame_files
from meterpress.quant.model import Model


def write_folder(model: Model, folder: Path, prefix: Prefix) -> None:
    files = usual_files(model)
    write_files(prefix.renaming(files).files(files), folder)


def usual_files(model: Model) -> Files:
    """As they are without a prefix."""
    return frame_files(model)


def write_files(files: Files, folder: Path) -> None:
    for name, contents in files.items():
        data = contents.encode(errors="surrogateescape") if isinstance(contents, str) else contents
        (folder / name).write_bytes(data)
