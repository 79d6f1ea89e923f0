"""Outputs that appear whole or not at all."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meterpress.readings.errors import MeterpressError

PathLike = str | Path

# `Path` folds a URL's two slashes into one. A single letter before the colon is a drive.
_URL = re.compile(r"[a-z][a-z0-9+.:-]+:[/\\]", re.IGNORECASE)


def refuse_url(path: object) -> None:
    """What is not a path passes, such as a table or a loaded model."""
    if isinstance(path, PathLike) and _URL.match(str(path)):
        raise MeterpressError(
            f"{path} is a URL, and meterpress reads and writes only local paths; "
            "mount the store as a folder, or copy the file"
        )


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block succeeds."""
    check_output(path)
    target = Path(path)
    prefix = f".partial-{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}-"
    # What a killed run left of this output.
    for stale in target.parent.glob(f"{prefix}*"):
        shutil.rmtree(stale, ignore_errors=True)
    with whole_files(target.parent, prefix) as scratch:
        yield scratch / target.name


@contextmanager
def whole_files(folder: PathLike, prefix: str = ".partial-") -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once the block succeeds.

    Other files in `folder` are left alone.
    """
    refuse_url(folder)
    target = Path(folder)
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target) as name:
        scratch = Path(name)
        yield scratch
        for file in sorted(path for path in scratch.rglob("*") if path.is_file()):
            final = target / file.relative_to(scratch)
            final.parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb+") as written:
                os.fsync(written.fileno())
            file.replace(final)


def check_output(output: PathLike | None, *inputs: object) -> None:
    """Refuse, before any work is done, an output that cannot be written or is one of the inputs."""
    for path in (output, *inputs):
        refuse_url(path)
    if output is None or not (target := Path(output)).exists():
        return
    if not target.is_file():
        raise MeterpressError(f"{target} is not a regular file; name another output")
    for given in (Path(each) for each in inputs if isinstance(each, str | Path)):
        inside = target.resolve().is_relative_to(given.resolve())
        if inside or (given.exists() and target.samefile(given)):
            raise MeterpressError(f"{target} is an input of this job; name another output")
