"""Where a text file's header is, and what separates its cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice, product, takewhile

from meterpress.base.errors import MeterpressError
from meterpress.base.units import without_unit
from meterpress.readings.formats.contents import NoReadings
from meterpress.readings.formats.dates import has_date
from meterpress.readings.formats.files import HEAD_LINES

SEPARATORS = ",;\t|"
TITLE_LINES = 50
_CELLS_LOOKED_AT, _MOST_SUBTITLES = 100, 3
_NUMBER = re.compile(r"[-+.]?\d|[A-Za-z]{3,9}\.? \d")

Line = list[str]


@dataclass(frozen=True)
class Header:
    """`title` has the lines above it, and `subtitles` those of types or units under it.

    The rows start after `lines` lines. `width` is the most cells in any of the first lines.
    """

    names: Line
    title: list[Line]
    subtitles: list[Line]
    lines: int
    separator: str
    ending: str
    width: int


def plain(name: str) -> str:
    """Lower case, with no accents, and single spaces for all else that is no letter or digit."""
    letters = (n for n in unicodedata.normalize("NFKD", name) if not unicodedata.combining(n))
    return re.sub(r"[\W_]+", " ", "".join(letters).casefold()).strip()


def find_header(head: bytes, known: Collection[str], source: str, row: int | None = None) -> Header:
    """The line that dated rows follow, or else the one with the most `known` names.

    `row` is its number, if the user gave it. With 0 the columns are called #1, #2 and so on.
    """
    file = io.StringIO(head[: 1 << 25].decode("utf-8-sig", "replace"), newline=None)
    lines = [line.rstrip("\n") for line in islice(file, HEAD_LINES + (row or 0))]
    try:
        split = {each: [_cells(line, each) for line in lines] for each in SEPARATORS}
    except csv.Error as error:
        raise NoReadings(f"{source} is not CSV: {error}") from error
    names = set(map(plain, known))
    dated = {each: list(map(_is_dated, rows)) for each, rows in split.items()}

    def matches(cells: Line) -> int:
        return len(names & set(map(plain, cells[:_CELLS_LOOKED_AT])))

    def subtitles(number: int, rows: list[Line]) -> list[Line]:
        def is_one(cells: Line) -> bool:
            few = 0 < _filled(cells) <= _filled(rows[number]) + 1 and len(cells) > 1
            return few and not any(map(_NUMBER.match, cells)) and matches(cells) <= most

        # A row of types may have a word such as Status.
        most = 1 if _filled(rows[number]) > 2 else 0
        return list(takewhile(is_one, rows[number + 1 :][:_MOST_SUBTITLES]))

    def rank(choice: tuple[int, str]) -> tuple[int, ...]:
        number, rows, is_dated = choice[0], split[choice[1]], dated[choice[1]]
        if is_dated[number] and number and is_dated[number - 1]:
            return 0, 0, 0, 0
        cells = rows[number]
        first = number + 1 + len(subtitles(number, rows))
        below = [n for n in range(first, len(rows)) if any(rows[n]) and rows[n] != cells][:4]
        heads = len(cells) > 1 and any(cells) and not is_dated[number] and bool(below)
        # A line of totals may end a short file.
        if heads and all(is_dated[n] for n in below[:-1] or below):
            distinct = {plain(without_unit(cell)) for cell in cells[:_CELLS_LOOKED_AT]} - {""}
            return 1, matches(cells) if matches(cells) > 1 else 0, len(distinct), number
        return 0, matches(cells), _filled(cells), -number

    candidates = slice(TITLE_LINES) if row is None else slice(max(row - 1, 0), max(row, 1))
    numbers = range(len(lines))[candidates]
    best = max(product(numbers, SEPARATORS), key=rank, default=None)
    if best is None or (row is None and not any(rank(best)[:2])):
        raise (MeterpressError if has_rows(head) else NoReadings)(
            f"{source} has no header line that names its columns; give its number with "
            "--header-row N, or pass --header-row 0 and positions, as in --column time=1"
        )
    number, separator = best
    ending = "\r" if file.newlines == "\r" else "\n"
    rows = split[separator]
    width = max(map(len, rows))
    if row == 0:
        return Header([f"#{at + 1}" for at in range(width)], [], [], 0, separator, ending, width)
    under = subtitles(number, rows)
    if not any(dated[separator][number + 1 + len(under) :][:2]):
        under = []
    lines_before = number + 1 + len(under)
    return Header(rows[number], rows[:number], under, lines_before, separator, ending, width)


def has_rows(head: bytes) -> bool:
    """Whether several of the first lines have a date and other cells."""
    lines = head[: 1 << 20].decode("utf-8-sig", "replace").splitlines()[: 4 * HEAD_LINES]
    cells = (re.split(f'"?[{SEPARATORS}]"?', line.strip('"')) for line in lines)
    return sum(map(_is_dated, cells)) > 1


def _filled(cells: Line) -> int:
    return sum(map(bool, cells))


def _cells(line: str, separator: str) -> Line:
    quoted = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in (next(quoted) if '"' in line else line.split(separator))]


def _is_dated(cells: Line) -> bool:
    return _filled(cells) > 1 and any(map(has_date, cells[:20]))
