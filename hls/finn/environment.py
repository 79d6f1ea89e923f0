"""FINN's own environment, since its pins conflict with ours, and a Verilator that takes its RTL.

`python -m meterpress.hls.finn.environment` installs both, inside the running Python's prefix.
"""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

from meterpress.base.errors import MeterpressError

_HOME = Path(sys.prefix) / "finn"
_VERILATOR = "verilator=5.052"
_CONDAS = ("micromamba", "mamba", "conda")


def python() -> str:
    return _program("python", "python", "FINN")


def verilator() -> str:
    return _program("verilator", "verilator", "FINN's Verilator")


def _program(part: str, name: str, meaning: str) -> str:
    if not (_HOME / part / "installed").exists():
        raise MeterpressError(
            f"{meaning} is not installed; run make install-all, or python -m {__spec__.name}"
        )
    return str(_HOME / part / "bin" / name)


def install() -> None:
    if not (_HOME / "python/installed").exists():
        venv.create(_HOME / "python", clear=True, with_pip=True)
        wanted = Path(__file__).with_name("requirements.txt")
        pip = _HOME / "python/bin/pip", "install", "--quiet", "--no-deps", "-r", wanted
        subprocess.run(pip, check=True)
        (_HOME / "python/installed").touch()
    if not (_HOME / "verilator/installed").exists():
        if (conda := next(filter(None, map(shutil.which, _CONDAS)), None)) is None:
            sys.exit(f"{_VERILATOR} comes from conda-forge; install one of {', '.join(_CONDAS)}")
        shutil.rmtree(_HOME / "verilator", ignore_errors=True)
        where = "--prefix", _HOME / "verilator", "--override-channels", "--channel", "conda-forge"
        subprocess.run([conda, "create", "--yes", "--quiet", *where, _VERILATOR], check=True)
        (_HOME / "verilator/installed").touch()


if __name__ == "__main__":
    install()
