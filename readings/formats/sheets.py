"""Rows under a header, from CSV, a workbook, Parquet or memory."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
import polars.selectors as cs

from meterpress.base.errors import MeterpressError
from meterpress.readings.formats.contents import Form, NoReadings, polars_errors
from meterpress.readings.formats.files import HEAD_LINES, Content, Piece
from meterpress.readings.formats.headers import Header, find_header, has_rows, plain
from meterpress.readings.formats.naming import undated
from meterpress.readings.formats.workbooks import sheets_as_csv
from meterpress.readings.ids import new_categories

_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Sheet:
    """`stem` names a meter where nothing else does. Text has a `header`.

    A sheet that `continues` is a later piece of its file.
    """

    source: str
    stem: str
    names: list[str]
    content: pl.LazyFrame | bytes = field(repr=False)
    header: Header | None = None
    continues: bool = False

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            places.setdefault(_key(name), []).append(at)
        return places

    def find_all(self, names: Sequence[str]) -> list[int]:
        """The columns with the first of these names that any has."""
        for name in names:
            if alike := self._places.get(_key(name)):
                return [at for at in alike if self.names[at] == name] or alike
        return []

    def find(self, names: Sequence[str], role: str = "ROLE") -> int | None:
        if len(found := self.find_all(names)) > 1:
            raise MeterpressError(
                f"{self.source} has several columns called {self.names[found[0]]!r}; choose one "
                f"by position, with {' or '.join(f'--column {role}=#{at + 1}' for at in found[:3])}"
            )
        return found[0] if found else None

    def label(self, at: int) -> str:
        """A column as messages name it: with its position, where its name is not enough."""
        name = self.names[at]
        return name if name and self.names.count(name) == 1 else f"{name} #{at + 1}".strip()

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Its first rows, as text."""
        with polars_errors(self.source):
            rows = self._scan({}).head(_SAMPLE_ROWS).collect()
        other = cs.nested() | cs.binary() | cs.object()
        rows = rows.with_columns(other.is_null(), cs.duration().dt.to_string("iso"))
        return rows.select(pl.all().cast(pl.String).str.strip_chars(' "\u00a0').replace("", None))

    def read(self, columns: Mapping[str, int], numbers: Collection[str] = ()) -> pl.DataFrame:
        """Text comes as categories. `numbers` come as floats if they are all written plainly."""
        if self.header and numbers:
            with suppress(pl.exceptions.ComputeError):
                return self._read(columns, {columns[name]: pl.Float64() for name in numbers})
        with polars_errors(self.source):
            return self._read(columns, {})

    def read_loosely(self, columns: Mapping[str, int]) -> pl.DataFrame:
        """A row for each line, even if it has too many cells, so that a bad one can be named."""
        with polars_errors(self.source):
            chosen = {name: pl.nth(at) for name, at in columns.items()}
            return self._scan({}, ragged=True).select(**chosen).collect()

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

    def _scan(self, types: dict[int, pl.DataType], ragged: bool = False) -> pl.LazyFrame:
        if isinstance(self.content, pl.LazyFrame):
            return self.content
        assert self.header is not None
        return pl.scan_csv(
            self.content,
            has_header=False,
            schema={str(at): types.get(at, pl.String()) for at in range(self.header.width)},
            skip_lines=0 if self.continues else self.header.lines,
            separator=self.header.separator,
            eol_char=self.header.ending,
            missing_columns="insert",
            raise_if_empty=False,
            truncate_ragged_lines=ragged,
        )


def _key(name: str) -> str:
    return plain(name).replace(" ", "")


def parts_of(piece: Piece, head_lines: int = HEAD_LINES) -> Iterator[Content]:
    """Its files, with each sheet of a workbook as a file of text."""
    for content in piece.files(head_lines):
        if content.form != Form.WORKBOOK:
            yield content
            continue
        assert isinstance(content.data, bytes)
        sheets = sheets_as_csv(content.data, content.source)
        tables = [name for name, data in sheets.items() if has_rows(data)]
        for name, data in sheets.items():
            source = f"{content.source}, sheet {name!r}" if len(sheets) > 1 else content.source
            # A sheet for each month is still one meter.
            stem = f"{content.stem} {name}" if len(tables) > 1 and undated(name) else content.stem
            yield Content(source, stem, Form.TEXT, data, data)


def sheet_of(content: Content, known: Collection[str], header_row: int | None = None) -> Sheet:
    """`known` are names that mark a line as the header."""
    source, data = content.source, content.data
    if content.form not in (Form.PARQUET, Form.TEXT):
        raise NoReadings(f"{source} is not CSV, Parquet, Excel, NEM12 or Green Button XML")
    if isinstance(data, pl.LazyFrame):
        with polars_errors(source):
            return Sheet(source, content.stem, data.collect_schema().names(), data)
    header = find_header(content.head, known, source, header_row)
    if content.continues and b'"' in data and data.count(b'"') % 2:
        raise MeterpressError(f"{source} is too large to have line breaks inside its cells")
    return Sheet(source, content.stem, header.names, data, header, content.continues)


def sheets_of(piece: Piece, known: Collection[str]) -> list[Sheet]:
    """Those that have a header."""
    sheets, refusals = [], []
    for content in parts_of(piece):
        try:
            sheets.append(sheet_of(content, known))
        except NoReadings:
            refusals.append(f"{content.source} has no header line that names its columns")
    if refusals and not sheets and piece.path:
        raise MeterpressError(refusals[0])
    return sheets
