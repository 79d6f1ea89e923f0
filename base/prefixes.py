"""What `--prefix` may be: the start of a name in Verilog, in C and on any file system."""

import re

from meterpress.base.errors import MeterpressError

PREFIX = "meterpress"


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", prefix):
        raise MeterpressError(
            "--prefix must be a letter and then up to 63 letters, digits or underscores, "
            f"not {prefix!r}"
        )
