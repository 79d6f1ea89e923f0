"""Cells as text, ids and numbers."""

import polars as pl

from meterpress.readings.errors import CHANNEL_MARK, MeterpressError
from meterpress.readings.ids import by_text, new_categories

# A spreadsheet runs a cell that starts with one of these, so CSV output guards it with a quote.
FORMULA_START = r"'*[=+\-@\t\r]"
_NO_VALUE = ["", "-", "--", "?", "nan", "na", "n/a", "#n/a", "null", "none", r"\n"]
_GROUPED = {mark: rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+" for mark in ".,"}


def cleaned(text: pl.Series) -> pl.Series:
    """Without padding and without a spreadsheet's guards. An empty cell is null."""
    bare = text.str.strip_chars(" \u00a0").str.replace(r'^=?"([^"]*)"$', "$1")
    bare = bare.str.replace(f"^'({FORMULA_START})", "$1")
    return bare.set(bare == "", None)


def as_text(column: pl.Series) -> pl.Series:
    return by_text(column, cleaned)


def as_ids(column: pl.Series, source: str, written: bool = True) -> pl.Series:
    """Ids that were not `written` as CSV are taken as they are."""
    if column.dtype.is_float():
        raise MeterpressError(f"{source} stores meter ids as floats, which drop digits; use text")

    def read(ids: pl.Series) -> pl.Series:
        for pattern, fault in (
            (CHANNEL_MARK, "holds the control character U+001F"),
            (r"^\d[.,]\d+E\+\d\d$", "has lost digits in a spreadsheet; import its column as text"),
        ):
            if len(bad := ids.filter(ids.str.contains(pattern))):
                raise MeterpressError(f"{source}: the id {bad[0].encode()!r} {fault}")
        return (cleaned(ids) if written else ids).cast(new_categories())

    return by_text(column, read)


def as_numbers(column: pl.Series, decimal: str | None, source: str) -> pl.Series:
    """Raises `NotANumber` for other text."""
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float64)
    if not isinstance(column.dtype, pl.Categorical | pl.String):
        raise MeterpressError(f"{source}: the readings are {column.dtype}, not numbers")
    return by_text(column, lambda text: _numbers(text, decimal, source))


class NotANumber(MeterpressError):
    """The message is the cell; the caller knows its meter and time."""


def _numbers(cells: pl.Series, decimal: str | None, source: str) -> pl.Series:
    text = cleaned(cells).str.replace("\u2212", "-")
    text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")
    text = text.str.replace_all(r"(\d)[ '\u2019\u00a0\u202f](\d{3})", "$1$2")
    text = text.set(text.str.to_lowercase().is_in(_NO_VALUE).fill_null(False), None)
    decimal = decimal or _decimal_mark(text.drop_nulls(), source)
    grouping = "," if decimal == "." else "."
    grouped = text.str.contains(rf"{_GROUPED[grouping]}(\{decimal}\d*)?$")
    bare = pl.select(
        pl.when(grouped)
        .then(text.str.replace_all(grouping, "", literal=True))
        .when(~text.str.contains(grouping, literal=True))
        .then(text)
    ).to_series()
    numbers = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if len(bad := cells.filter(numbers.is_null() & text.is_not_null())):
        raise NotANumber(bad[0])
    return numbers


def _decimal_mark(text: pl.Series, source: str) -> str:
    marked = {mark: text.filter(text.str.contains(mark, literal=True)) for mark in ".,"}
    if not len(marked[","]):
        return "."
    # A mark that cannot be grouping thousands somewhere is the decimal one.
    sure = [
        mark
        for mark, other in (".,", ",.")
        if not marked[mark].str.contains(rf"{_GROUPED[mark]}(\{other}\d*)?$").all()
    ]
    if len(sure) != 1:
        raise MeterpressError(
            f"{source}: the comma in {marked[','][0]!r} could mark decimals or thousands; "
            "name the decimal mark with --decimal , or --decimal ."
        )
    return sure[0]
