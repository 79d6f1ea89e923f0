"""The rows of a sheet that are no readings: empty ones, headings, totals and footers."""

from contextlib import suppress

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.base.notes import MOST_EXAMPLES, Notes, note
from meterpress.readings.formats import vocabulary as words
from meterpress.readings.formats.cells import as_numbers
from meterpress.readings.formats.layout import Layout
from meterpress.readings.formats.sheets import Sheet
from meterpress.readings.ids import categories_of, new_categories
from meterpress.readings.options import ReadOptions

# A digit, maybe after a weekday and a month.
_STAMP_START = (
    r"(?i)^\W*(?:(?:mon|tue|wed|thu|fri|sat|sun)\w*\W+)?"
    r"(?:(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w*\W+)?\d"
)
_TOTAL = rf"(?i)^({'|'.join(words.TOTALS)})\b"


def without_other_rows(
    cells: pl.DataFrame, sheet: Sheet, layout: Layout, reading: ReadOptions
) -> tuple[pl.DataFrame, Notes]:
    """A row that has a number and no time is refused, unless it is a total or ends the sheet."""
    if not (stamps := [name for name in ("date", "time") if name in cells.columns]):
        return cells.filter(~pl.all_horizontal(pl.all().is_null())), {}
    worded = [name for name in cells.columns if isinstance(cells[name].dtype, pl.Categorical)]
    if not any(
        cells[name].has_nulls()
        or (name in worded and not categories_of(cells[name]).str.contains(_STAMP_START).all())
        for name in stamps
    ):
        return cells, {}

    def text(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.String).str.strip_chars(' ":').fill_null("")

    values = [name for name in cells.columns if name not in layout.roles]
    keys = [name for name in ("meter", *stamps) if name in cells.columns]
    starts_stamp = [text(name).str.contains(_STAMP_START) for name in stamps]
    dated = cells.select(pl.all_horizontal(starts_stamp)).to_series()
    kept, others = cells.filter(dated), cells.with_row_index("row").filter(~dated)
    shown = [name for name in cells.columns if name in keys + values][:8]
    line = pl.concat_str(map(text, shown), separator=" ").str.strip_chars()
    others = others.with_columns(line=line)

    heading = text(stamps[0]) == sheet.names[layout.roles[stamps[0]]]
    summed = pl.any_horizontal(text(name).str.contains(_TOTAL) for name in keys)
    valued = pl.any_horizontal(text(name).str.contains(r"\d") for name in values)
    footer = (pl.col("row") > (dated.arg_true().max() or 0)) & pl.lit(dated.any())
    footer &= ~pl.any_horizontal(starts_stamp)
    labelled = pl.any_horizontal(text(name) != "" for name in stamps)
    doubtful = others.filter(valued, ~(heading | summed | (footer & labelled)))
    is_last = len(doubtful) == 1 and doubtful.select(footer).item()
    # The sum of a file that is read in pieces is not at hand.
    is_total = is_last and (sheet.continues or _is_sum(doubtful, kept, values, reading))
    if len(doubtful) and not is_total and not reading.skip_undated:
        raise MeterpressError(
            f"{sheet.source}: the row {doubtful['line'][0]!r} has no time like 2024-01-31 13:45; "
            "to leave such rows out pass --skip-undated, or name another --column time=NAME"
        )
    lines = others.filter(pl.col("line") != "")["line"]
    # Fresh categories leave out those that only the dropped rows had.
    kept = kept.with_columns(kept[name].cast(pl.String).cast(new_categories()) for name in worded)
    return kept, note("rows without a time skipped", len(lines), lines[:MOST_EXAMPLES])


def _is_sum(row: pl.DataFrame, rows: pl.DataFrame, values: list[str], reading: ReadOptions) -> bool:
    """Whether the row is the sum of the others, to within a spreadsheet's rounding."""
    for name in values:
        with suppress(MeterpressError):
            numbers = as_numbers(pl.concat([rows[name], row[name]]), reading.decimal, "")
            if numbers[-1] and abs(numbers[:-1].sum() / numbers[-1] - 1) < 0.01:
                return True
    return False
