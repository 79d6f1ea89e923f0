"""Outputs that appear whole or not at all, from one job at a time."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path

from meterpress.base.errors import MeterpressError

PathLike = str | Path

# `Path` folds a URL's two slashes into one. A single letter before the colon is a drive.
_URL = re.compile(r"[a-z][a-z0-9+.:-]+:[/\\]", re.IGNORECASE)
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_LOCKS = ContextVar[frozenset[Path]]("the locks that this thread holds", default=frozenset())


def refuse_url(path: object) -> None:
    """What is not a path passes, such as a table or a loaded model."""
    if isinstance(path, PathLike) and _URL.match(str(path)):
        raise MeterpressError(
            f"{path} is a URL, and meterpress reads and writes only local paths; "
            "mount the store as a folder, or copy the file"
        )


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keep other jobs off an output. The system lifts the lock when its process dies."""
    from filelock import FileLock, Timeout

    file = _lock_file(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(file, blocking=False, mode=0o666).acquire()
    except Timeout:
        raise MeterpressError(
            f"another job is writing {path}; wait until it ends, or name another output"
        ) from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    token = _LOCKS.set(_LOCKS.get() | {file})
    with lock:
        try:
            yield
        finally:
            _LOCKS.reset(token)
            # Windows deletes no open file, but its lock does so on release.
            with suppress(OSError):
                file.unlink()


def _lock_file(path: PathLike) -> Path:
    return Path(path).parent.resolve() / f".lock-{_short_name(path)}"


def _short_name(path: PathLike) -> str:
    return hashlib.sha256(os.fsencode(Path(path).name)).hexdigest()[:12]


@contextmanager
def naming_full_disk(path: PathLike) -> Iterator[None]:
    """Each library reports a full disk in its own way, but all quote the system's words."""
    try:
        yield
    except MeterpressError:
        raise
    except Exception as error:
        for code in _NO_ROOM:
            if (reason := os.strerror(code)) in str(error):
                mend = "make room or name another output, and run the same command again"
                raise OSError(code, f"{reason}; nothing was replaced; {mend}", str(path)) from None
        raise


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block succeeds."""
    check_output(path)
    target, prefix = Path(path), f".partial-{_short_name(path)}-"
    in_own_job = _lock_file(path) in _LOCKS.get()
    with naming_full_disk(path), nullcontext() if in_own_job else locked(path):
        # What a killed run left of this output.
        for stale in target.parent.glob(f"{prefix}*"):
            shutil.rmtree(stale, ignore_errors=True)
        with whole_files(target.parent, prefix) as scratch:
            yield scratch / target.name


@contextmanager
def whole_files(folder: PathLike, prefix: str = ".partial-") -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once the block succeeds.

    Other files in `folder` are left alone, and one that is replaced keeps its permissions.
    """
    refuse_url(folder)
    target = Path(folder)
    target.mkdir(parents=True, exist_ok=True)
    with naming_full_disk(folder), tempfile.TemporaryDirectory(prefix=prefix, dir=target) as name:
        scratch = Path(name)
        yield scratch
        files = sorted(path for path in scratch.rglob("*") if path.is_file())
        # A network disk may say only now that it is full, so all are flushed before any moves.
        for file in files:
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        for file in files:
            final = target / file.relative_to(scratch)
            final.parent.mkdir(parents=True, exist_ok=True)
            if final.is_file():
                _copy_permissions(final, file)
            file.replace(final)


def _copy_permissions(old: Path, new: Path) -> None:
    """The mode and the access list, and the owner and the group where this account may set them."""
    before, written = old.stat(), new.stat()
    if (before.st_uid, before.st_gid) != (written.st_uid, written.st_gid):
        with suppress(OSError):
            os.chown(new, -1, before.st_gid)
            os.chown(new, before.st_uid, -1)
    # Some shares have no permissions to set.
    with suppress(PermissionError):
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != before.st_gid:
            # Another group must not gain what the old one was allowed.
            new.chmod(before.st_mode & ~0o070 | (before.st_mode & 0o007) << 3)


def check_picture(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise MeterpressError(f"{path}: a plot's name must end in .png, .svg or .pdf")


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
