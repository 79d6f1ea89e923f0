"""Cells as text, ids and numbers."""

from collections.abc import Sequence

import polars as pl

from meterpress.base.errors import CHANNEL_MARK, MeterpressError
from meterpress.base.units import unit_in
from meterpress.readings.ids import by_text, new_categories

# A spreadsheet runs a cell that starts with one of these, so CSV output guards it with a quote.
# Exports guard long numbers in the same way.
FORMULA_START = r"'*[=+\-@\t\r]|'+\d+$"
NO_VALUE = ["", "-", "--", "?", "nan", "na", "n/a", "#n/a", "null", "none", r"\n"]
_GROUPED = {mark: rf"^[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+" for mark in ".,"}


def cleaned(text: pl.Series) -> pl.Series:
    """Without padding and without a spreadsheet's guards. An empty cell is null."""
    bare = text.str.strip_chars(" \u00a0").str.replace(r'^=?"([^"]*)"$', "$1")
    bare = bare.str.replace(rf"^'({FORMULA_START}|\d+$)", "$1")
    return bare.set(bare == "", None)


def as_text(column: pl.Series) -> pl.Series:
    return by_text(column, cleaned)


def as_ids(column: pl.Series, source: str, written: bool = True) -> pl.Series:
    """Meter ids as categories. Those `written` as text in CSV or a workbook are `cleaned`."""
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
    """The cells as floats. Text that is neither a number nor a gap raises `NotANumber`."""
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float64)
    if not isinstance(column.dtype, pl.Categorical | pl.String):
        raise MeterpressError(f"{source}: the readings are {column.dtype}, not numbers")
    return by_text(column, lambda text: _numbers(text, decimal, source))


def without_markers(column: pl.Series, markers: Sequence[str]) -> pl.Series:
    """Null in place of the words and numbers that mark a missing reading, in any letter case."""
    if column.dtype.is_numeric():
        numbers = pl.Series(markers).str.replace(",", ".").cast(pl.Float64, strict=False)
        return column.set(column.is_in(numbers.implode()).fill_null(False), None)
    words = [each.strip().lower() for each in markers]

    def unmarked(text: pl.Series) -> pl.Series:
        return text.set(cleaned(text).str.to_lowercase().is_in(words).fill_null(False), None)

    return by_text(column, unmarked)


def split_unit(column: pl.Series) -> tuple[pl.Series, str | None]:
    """Where every number is followed by the same unit, as in 0.5 kWh: the numbers and that unit."""
    if not isinstance(column.dtype, pl.Categorical | pl.String):
        return column, None
    after = r"\s*([^\W\d]\D*)$"
    numbers = cleaned(column.unique().cast(pl.String))
    ends = numbers.filter(numbers.str.contains(r"\d")).str.extract(after).unique()
    if len(ends) != 1 or not (unit := unit_in(ends[0] or "")):
        return column, None
    return by_text(column, lambda text: cleaned(text).str.replace(rf"(\d){after}", "$1")), unit


class NotANumber(MeterpressError):
    """The message is the cell; the caller knows its meter and time."""


def _numbers(cells: pl.Series, decimal: str | None, source: str) -> pl.Series:
    text = cleaned(cells).str.replace("\u2212", "-")
    text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")
    text = text.str.replace_all(r"(\d)[ '\u2019\u00a0\u202f](\d{3})", "$1$2")
    text = text.set(text.str.to_lowercase().is_in(NO_VALUE).fill_null(False), None)
    decimal = decimal or _decimal_mark(text.drop_nulls(), source)
    grouping = "," if decimal == "." else "."
    grouped = text.str.contains(rf"{_GROUPED[grouping]}(\{decimal}\d*)?$")
    # A grouping mark anywhere else makes the cell no number.
    stray = (text.str.contains(grouping, literal=True) & ~grouped).fill_null(False)
    bare = text.str.replace_all(grouping, "", literal=True).set(stray, None)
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
