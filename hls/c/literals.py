"""Arrays and strings, spelt in C."""

import re
from collections.abc import Sequence


def array(declaration: str, values: Sequence[object]) -> str:
    width = max(len(str(value)) for value in values) + 2
    count = max(96 // width, 1)
    rows = (values[first : first + count] for first in range(0, len(values), count))
    body = "".join(f"    {', '.join(map(str, row))},\n" for row in rows)
    return f"{declaration}[{len(values)}] = {{\n{body}}};\n"


def text(words: str) -> str:
    """Every byte that could end the string, or start an escape or a trigraph, is in octal."""
    escaped = re.sub(rb"[^\w .,+-]", lambda byte: b"\\%03o" % byte[0][0], words.encode())
    return f'"{escaped.decode()}"'
