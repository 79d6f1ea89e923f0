"""A place for caches, such as numba's compiled kernels, under an account with no home."""

import atexit
import os
import shutil
import stat
import tempfile
from pathlib import Path


def provide_cache_folder() -> None:
    """Where the account's own cache folder cannot be written, name one in the temporary folder."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    nearest = next((each for each in (usual, *usual.parents) if os.access(each, os.F_OK)), usual)
    if usual.is_absolute() and os.access(nearest, os.W_OK) and nearest.is_dir():
        return
    try:
        folder = _private_folder()
    except OSError:
        # With nowhere to keep them, kernels are compiled in every run.
        from numba.core.dispatcher import Dispatcher

        Dispatcher.enable_caching = lambda self: None  # type: ignore[method-assign]
        return
    os.environ["XDG_CACHE_HOME"] = str(folder)
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))


def _private_folder() -> Path:
    """The same in every run. A cache holds code, so one that others could write is not used."""
    folder = Path(tempfile.gettempdir(), f"meterpress-cache-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700)
    except FileExistsError:
        found = folder.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            folder = Path(tempfile.mkdtemp(prefix="meterpress-cache-"))
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
