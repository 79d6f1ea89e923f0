"""The comment in each public header that names the compiler's helpers which its code calls.

helpers.csv holds what was measured. `python tests/compiler_helpers.py` writes it again.
"""

import csv
import textwrap
from collections.abc import Sequence
from pathlib import Path

TABLE = Path(__file__).with_name("helpers.csv")
LEVELS = "-O0", "-Os", "-O2", "-O3"

_OPENING = (
    "The most that {files} ask of the compiler's own library, at any of {levels}. The builds "
    "have -ffreestanding, except those marked hosted. Other compilers and versions may differ."
)
_LINE = 100


def with_helpers(header: str, part: str, sources: Sequence[str]) -> str:
    """The header, with the helpers of that part of the table after its opening comment."""
    with TABLE.open() as table:
        rows = [row for row in csv.DictReader(table) if row["part"] == part]
    opening = _OPENING.format(files=_listed(sources), levels=_listed(LEVELS))
    lines = [*_wrapped(opening, "/* ", " * "), " *"]
    names = [f"{row['processor']}, {row['compiler']}:" for row in rows]
    width = max(map(len, names), default=0) + 1
    for name, row in zip(names, rows, strict=True):
        lines += _wrapped(row["helpers"] or "none", f" *   {name:{width}}", f" *   {'':{width}}")
    return header.replace("*/\n", "\n".join(["*/\n", *lines, " */\n"]), 1)


def _listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}"


def _wrapped(text: str, first: str, later: str) -> list[str]:
    return textwrap.wrap(
        text, _LINE, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )
