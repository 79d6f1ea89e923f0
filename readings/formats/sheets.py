"""Rows under a header, from CSV, a workbook, Parquet or memory."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
import polars.selectors as cs

from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.files import Piece, polars_errors
from meterpress.readings.formats.headers import Header, find_header, plain
from meterpress.readings.formats.workbooks import sheets_as_csv
from meterpress.readings.ids import new_categories

_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Sheet:
    """`stem` names a meter where nothing else does. Text has a `header`, and `skipped` lines."""

    source: str
    stem: str
    names: list[str]
    content: pl.LazyFrame | bytes = field(repr=False)
    header: Header | None = None
    skipped: int = 0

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
        other = cs.nested() | cs.binary()
        return rows.with_columns(other.is_null()).cast(pl.String)

    def read(self, columns: Mapping[str, int], numbers: Collection[str] = ()) -> pl.DataFrame:
        """Text comes as categories. `numbers` come as floats if they are all written plainly."""
        if self.header and numbers:
            with suppress(pl.exceptions.ComputeError):
                return self._read(columns, {columns[name]: pl.Float64() for name in numbers})
        with polars_errors(self.source):
            return self._read(columns, {})

    def _read(self, columns: Mapping[str, int], types: dict[int, pl.DataType]) -> pl.DataFrame:
        table = self._scan(types)
        dtypes = table.collect_schema().dtypes()
        texts = pl.String | pl.Categorical | pl.Enum
        chosen = {name: pl.nth(at) for name, at in columns.items()}
        for name, at in columns.items():
            if isinstance(dtypes[at], texts):
                chosen[name] = chosen[name].cast(pl.String).cast(new_categories())
        # Cells beyond the header's would be lost, as unquoted decimal commas are.
        beyond = [pl.nth(at).str.strip_chars() != "" for at in range(len(self.names), len(dtypes))]
        check = {"beyond": pl.any_horizontal(beyond)} if beyond else {}
        rows = table.select(**chosen, **check).collect(engine="streaming")
        if beyond and rows["beyond"].any():
            raise MeterpressError(
                f"{self.source}: a row has more cells than the header's {len(self.names)}; "
                "a number with a decimal comma needs quotes, or another separator"
            )
        return rows.select(list(columns))

    def _scan(self, types: dict[int, pl.DataType]) -> pl.LazyFrame:
        if isinstance(self.content, pl.LazyFrame):
            return self.content
        assert self.header is not None
        return pl.scan_csv(
            self.content,
            has_header=False,
            schema={str(at): types.get(at, pl.String()) for at in range(self.header.width)},
            skip_lines=self.skipped,
            separator=self.header.separator,
            eol_char=self.header.ending,
            missing_columns="insert",
            raise_if_empty=False,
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
        # A sheet of notes has no header.
        read = {n: data for n, data in sheets.items() if find_header(data, known, "")} or sheets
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


def text_sheet(piece: Piece, name: str, head: bytes, data: bytes, known: Collection[str]) -> Sheet:
    if (header := find_header(head, known, piece.source)) is None:
        raise MeterpressError(f"{piece.source} has no header line that names its columns")
    if piece.start and b'"' in data and data.count(b'"') % 2:
        raise MeterpressError(f"{piece.source} is too large to have line breaks inside its cells")
    skipped = 0 if piece.start else len(header.title) + 1
    return Sheet(piece.source, Path(name).stem, header.names, data, header, skipped)
