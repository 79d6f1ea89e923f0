"""Named columns out of a CSV file, a Parquet file or a table in memory."""

import csv
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from meterpress.readings.errors import MeterpressError, some
from meterpress.readings.output import PathLike

Source = PathLike | pl.DataFrame

SEPARATORS = ",;\t|"
TITLE_LINES = 50
# A spreadsheet runs a cell that starts with one of these, so CSV output guards it with a quote.
FORMULA_START = r"'*[=+\-@\t\r]"


def name_of(source: Source) -> str:
    """What a message calls the source."""
    return str(source) if isinstance(source, str | Path) else "the table"


def is_parquet(path: PathLike) -> bool:
    with Path(path).open("rb") as file:
        return file.read(4) == b"PAR1"


def read_columns(
    source: Source, required: Sequence[str], optional: Sequence[str] = ()
) -> pl.DataFrame:
    """The named columns, whatever their letter case. Those of a CSV file come as text."""
    try:
        if not isinstance(source, str | Path):
            table = pl.DataFrame(source).lazy()
        elif is_parquet(source):
            table = pl.scan_parquet(source, glob=False)
        else:
            table = _scan_csv(Path(source), required)
        present = table.collect_schema().names()
        found = _match(present, [*required, *optional], name_of(source))
        if absent := [name for name in required if name not in found]:
            raise MeterpressError(
                f"{name_of(source)} has no column {some(absent)}; it has {some(present, 8)}"
            )
        columns = [pl.col(actual).alias(name) for name, actual in found.items()]
        table = table.select(columns)
        if "meter" in found:
            table = table.with_columns(_meter_ids(table.collect_schema()["meter"], source))
        read = table.collect(engine="streaming")
    except (pl.exceptions.PolarsError, csv.Error) as error:
        reason = str(error).splitlines()[0]
        raise MeterpressError(f"{name_of(source)} cannot be read: {reason}") from error
    if all(column.has_nulls() for column in read):
        read = read.filter(pl.any_horizontal(pl.all().is_not_null()))
    return read


def _meter_ids(dtype: pl.DataType, source: Source) -> pl.Expr:
    if dtype.is_float():
        raise MeterpressError(
            f"{name_of(source)} stores meter ids as floats, which drop digits; store them as text"
        )
    return pl.col("meter").cast(pl.String).cast(pl.Categorical(pl.Categories.random()))


def _plain(name: str) -> str:
    return name.strip().casefold()


def _match(present: Sequence[str], wanted: Sequence[str], source: str) -> dict[str, str]:
    found = {}
    for name in wanted:
        alike = [column for column in present if _plain(column) == _plain(name)]
        if len(alike) > 1:
            raise MeterpressError(f"{source} has several columns called {name!r}; keep one")
        if alike:
            found[name] = alike[0]
    return found


def _scan_csv(path: Path, required: Sequence[str]) -> pl.LazyFrame:
    dialect = _find_header(path, required)
    table = pl.scan_csv(path, infer_schema=False, glob=False, **dialect)
    text = pl.all().str.strip_chars(" ").str.replace(f"^'({FORMULA_START})", "$1")
    return table.select(pl.when(pl.all().str.strip_chars(" ") != "").then(text))


def _find_header(path: Path, required: Sequence[str]) -> dict[str, Any]:
    """The lines above the header, its separator and the line ending, as Polars names them."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(itertools.islice(file, TITLE_LINES))
            ending = "\r" if file.newlines == "\r" else "\n"
    except UnicodeDecodeError as error:
        raise MeterpressError(
            f"{path} is neither Parquet nor UTF-8 text; save it as such"
        ) from error
    wanted = {_plain(name) for name in required}
    best = (0, 0, ",")
    for (number, line), separator in itertools.product(enumerate(lines), SEPARATORS):
        cells = {_plain(cell) for cell in next(csv.reader([line], delimiter=separator), [])}
        if len(wanted & cells) > best[0]:
            best = (len(wanted & cells), number, separator)
    if not best[0]:
        raise MeterpressError(f"{path} has no header line with the columns {some(list(required))}")
    return {"skip_lines": best[1], "separator": best[2], "eol_char": ending}
