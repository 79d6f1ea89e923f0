"""Rows under a header, from CSV, a workbook, Parquet or memory."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from typing import Any

import polars as pl

from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.dates import has_date
from meterpress.readings.formats.files import HEAD_LINES, Piece, polars_errors
from meterpress.readings.formats.workbooks import sheets_as_csv
from meterpress.readings.ids import new_categories

SEPARATORS = ",;\t|"
TITLE_LINES = 50
_SAMPLE_ROWS = 200


def plain(name: str) -> str:
    """Lower case, with no accents, and single spaces for all else that is no letter or digit."""
    letters = (n for n in unicodedata.normalize("NFKD", name) if not unicodedata.combining(n))
    return re.sub(r"[\W_]+", " ", "".join(letters).casefold()).strip()


@dataclass(frozen=True)
class Sheet:
    """`title` has the cells above the header. `stem` names a meter where nothing else does."""

    source: str
    stem: str
    names: list[str]
    table: pl.LazyFrame | None = None
    text: bytes = field(default=b"", repr=False)
    dialect: dict[str, Any] = field(default_factory=dict)
    title: list[list[str]] = field(default_factory=list)

    def find(self, names: Sequence[str]) -> int | None:
        """The column with the first of these names that any has."""
        own = list(map(plain, self.names))
        for name in names:
            alike = [at for at, each in enumerate(own) if each == plain(name)]
            alike = [at for at in alike if self.names[at] == name] or alike
            if len(alike) > 1:
                raise MeterpressError(
                    f"{self.source} has several columns called {name!r}; keep one"
                )
            if alike:
                return alike[0]
        return None

    def sample(self) -> pl.DataFrame:
        """Its first rows, as text."""
        with polars_errors(self.source):
            rows = self._scan({}).head(_SAMPLE_ROWS).collect()
        return pl.DataFrame(
            each.cast(pl.String)
            if not each.dtype.is_nested() and each.dtype != pl.Binary
            else each.is_null().cast(pl.String)
            for each in rows
        )

    def read(self, columns: Mapping[str, int], numbers: Collection[str] = ()) -> pl.DataFrame:
        """Text comes as categories. `numbers` come as floats if they are all written plainly."""
        if self.table is None and numbers:
            with suppress(pl.exceptions.ComputeError):
                return self._read(columns, {columns[name]: pl.Float64() for name in numbers})
        with polars_errors(self.source):
            return self._read(columns, {})

    def _read(self, columns: Mapping[str, int], types: dict[int, pl.DataType]) -> pl.DataFrame:
        table = self._scan(types)
        dtypes = table.collect_schema().dtypes()
        texts = pl.String | pl.Categorical | pl.Enum
        chosen = [
            (
                pl.nth(at).cast(pl.String).cast(new_categories())
                if isinstance(dtypes[at], texts)
                else pl.nth(at)
            ).alias(name)
            for name, at in columns.items()
        ]
        # Cells beyond the header's would be lost, as unquoted decimal commas are.
        beyond = [pl.nth(at).str.strip_chars() != "" for at in range(len(self.names), len(dtypes))]
        rows = table.select(
            *chosen, *[pl.any_horizontal(beyond).alias("beyond")] if beyond else []
        ).collect(engine="streaming")
        if beyond and rows["beyond"].any():
            raise MeterpressError(
                f"{self.source}: a row has more cells than the header's {len(self.names)}; "
                "a number with a decimal comma needs quotes, or another separator"
            )
        return rows.select(list(columns))

    def _scan(self, types: dict[int, pl.DataType]) -> pl.LazyFrame:
        if self.table is not None:
            return self.table
        dialect = dict(self.dialect)
        schema = {str(at): types.get(at, pl.String()) for at in range(dialect.pop("width"))}
        return pl.scan_csv(
            self.text, has_header=False, schema=schema, raise_if_empty=False, **dialect
        )


def sheets_of(piece: Piece, known: Collection[str]) -> Iterator[Sheet]:
    """`known` are names that mark a line as the header."""
    if piece.is_text and not piece.is_workbook:
        for name, head, data in piece.contents():
            yield text_sheet(piece, name, head, data, known)
    elif piece.path is None:
        assert piece.table is not None
        yield Sheet(piece.source, "meter", piece.table.columns, piece.table.lazy())
    elif piece.is_text:
        sheets = sheets_as_csv(piece)
        # A sheet of notes has neither a known column nor a date.
        read = {n: data for n, data in sheets.items() if _looks_like_data(data, known)} or sheets
        for name, data in read.items():
            stem = piece.path.stem + f" {name}" * (len(read) > 1)
            yield text_sheet(piece, f"{stem}.xlsx", data, data, known)
    else:
        with polars_errors(piece.source):
            table = pl.scan_parquet(piece.path, glob=False, hive_partitioning=False)
            names = table.collect_schema().names()
        yield Sheet(
            piece.source, piece.path.stem, names, table.slice(piece.start, piece.stop - piece.start)
        )


def _looks_like_data(data: bytes, known: Collection[str]) -> bool:
    rows = list(csv.reader(line.decode() for line in data.split(b"\n", HEAD_LINES)[:HEAD_LINES]))
    names = set(map(plain, known))
    return sum(map(_is_dated, rows)) > 1 or any(len(names & set(map(plain, n))) > 1 for n in rows)


def _is_dated(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(map(has_date, cells[:20]))


def text_sheet(piece: Piece, name: str, head: bytes, data: bytes, known: Collection[str]) -> Sheet:
    source = piece.source
    try:
        file = io.StringIO(head[: 1 << 25].decode("utf-8-sig"), newline=None)
        lines = [line.rstrip("\n") for line in islice(file, HEAD_LINES)]
        split = {
            each: [[cell.strip() for cell in _cells(line, each)] for line in lines]
            for each in SEPARATORS
        }
    except (UnicodeDecodeError, csv.Error) as error:
        raise MeterpressError(
            f"{source} is not UTF-8 text, Parquet or xlsx; save it as one of them"
        ) from error
    names = set(map(plain, known))

    def odds(choice: tuple[int, str]) -> tuple[int, ...]:
        number, rows = choice[0], split[choice[1]]
        cells, below = rows[number], [each for each in rows[number + 1 :] if any(each)][:3]
        heads_data = (
            sum(map(bool, cells)) > 0 and len(cells) > 1 and not _is_dated(cells) and bool(below)
        )
        heads_data = (
            heads_data
            and _is_dated(below[0])
            and sum(map(_is_dated, below))
            >= len(below) - (len(below[0]) == len(cells) <= len(below[-1]))
        )
        matches = len(names & set(map(plain, cells[:200])))
        return heads_data, matches, sum(map(bool, cells)), -number

    best = max(product(range(len(lines))[:TITLE_LINES], SEPARATORS), key=odds, default=None)
    if best is None or not any(odds(best)[:2]):
        raise MeterpressError(f"{source} has no header line that names its columns")
    if data.count(b'"') % 2 and piece.stop < piece.path.stat().st_size:  # type: ignore[union-attr]
        raise MeterpressError(f"{source} has line breaks inside cells, and is too large for that")
    number, rows = best[0], split[best[1]]
    dialect = {
        "skip_lines": (number + 1) * (piece.start == 0),
        "separator": best[1],
        "eol_char": "\r" if file.newlines == "\r" else "\n",
        "width": max(map(len, rows[number:])),
    }
    return Sheet(source, Path(name).stem, rows[number], None, data, dialect, rows[:number])


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
