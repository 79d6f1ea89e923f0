"""Where a text file's header is, and what separates its cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice, product

from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.dates import has_date
from meterpress.readings.formats.files import HEAD_LINES

SEPARATORS = ",;\t|"
TITLE_LINES = 50
_CELLS_LOOKED_AT = 100

Line = list[str]


@dataclass(frozen=True)
class Header:
    """`title` has the lines above it. `width` is the most cells in any of the first lines."""

    names: Line
    title: list[Line]
    separator: str
    ending: str
    width: int


def plain(name: str) -> str:
    """Lower case, with no accents, and single spaces for all else that is no letter or digit."""
    letters = (n for n in unicodedata.normalize("NFKD", name) if not unicodedata.combining(n))
    return re.sub(r"[\W_]+", " ", "".join(letters).casefold()).strip()


def find_header(head: bytes, known: Collection[str], source: str) -> Header | None:
    """The line that dated rows follow, or else the one with the most `known` names."""
    try:
        file = io.StringIO(head[: 1 << 25].decode("utf-8-sig"), newline=None)
        lines = [line.rstrip("\n") for line in islice(file, HEAD_LINES)]
        split = {each: [_cells(line, each) for line in lines] for each in SEPARATORS}
    except (UnicodeDecodeError, csv.Error) as error:
        raise MeterpressError(
            f"{source} is not UTF-8 text, Parquet or xlsx; save it as one of them"
        ) from error
    names = set(map(plain, known))
    dated = {each: list(map(_is_dated, rows)) for each, rows in split.items()}

    def odds(choice: tuple[int, str]) -> tuple[int, ...]:
        number, rows, is_dated = choice[0], split[choice[1]], dated[choice[1]]
        if is_dated[number] and number and is_dated[number - 1]:
            return 0, 0, 0, -number
        cells = rows[number]
        matches = len(names & set(map(plain, cells[:_CELLS_LOOKED_AT])))
        below = [n for n in range(number + 1, len(rows)) if any(rows[n]) and rows[n] != cells][:4]
        # A line of units may follow the header, and one of totals may end a short file.
        if below and matches and not re.search(r"\d", "".join(rows[below[0]])):
            below = below[1:]
        heads = len(cells) > 1 and any(cells) and not is_dated[number] and bool(below)
        return (
            heads and all(is_dated[n] for n in below[:-1] or below),
            matches,
            sum(map(bool, cells)),
            -number,
        )

    best = max(product(range(len(lines))[:TITLE_LINES], SEPARATORS), key=odds, default=None)
    if best is None or not any(odds(best)[:2]):
        return None
    (number, separator), ending = best, "\r" if file.newlines == "\r" else "\n"
    rows = split[separator]
    return Header(rows[number], rows[:number], separator, ending, max(map(len, rows)))


def _cells(line: str, separator: str) -> Line:
    quoted = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in (next(quoted) if '"' in line else line.split(separator))]


def _is_dated(cells: Line) -> bool:
    return sum(map(bool, cells)) > 1 and any(map(has_date, cells[:20]))
