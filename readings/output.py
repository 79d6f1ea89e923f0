"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from meterpress.readings.errors import MeterpressError

PathLike = str | os.PathLike[str]


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block succeeds."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise MeterpressError(f"{target} is not a regular file; name another output")
    with whole_files(target.parent) as scratch:
        yield scratch / target.name


@contextmanager
def whole_files(folder: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once the block succeeds.

    Other files in `folder` are left alone.
    """
    target = Path(folder)
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target) as name:
        scratch = Path(name)
        yield scratch
        for file in sorted(path for path in scratch.rglob("*") if path.is_file()):
            final = target / file.relative_to(scratch)
            final.parent.mkdir(parents=True, exist_ok=True)
            file.replace(final)


def refuse_overwrite(output: PathLike, *inputs: object) -> None:
    """Refuse an output that is one of the job's own input files, or would become one."""
    target = Path(output)
    for given in inputs:
        if not isinstance(given, str | os.PathLike) or not Path(given).exists():
            continue
        if target.exists() and target.samefile(given):
            raise MeterpressError(f"{target} is an input of this job; name another output")
        if target.exists() and Path(given).resolve() == target.resolve().parent:
            raise MeterpressError(f"{target} is in the input folder; name another output")
