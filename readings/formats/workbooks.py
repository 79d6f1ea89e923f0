"""An Excel workbook's sheets, as CSV."""

import polars as pl

from meterpress.base.errors import MeterpressError
from meterpress.readings.formats.contents import Unpacker

MOST_CELLS = 20_000_000


def sheets_as_csv(book_file: bytes, source: str) -> dict[str, bytes]:
    import fastexcel

    # A sheet of the older, binary format cannot span that many cells.
    zipped = book_file.startswith(b"PK")
    for name, data in Unpacker(source, len(book_file)).zipped(book_file) if zipped else ():
        if name.startswith("xl/worksheets/") and _extent(data) > MOST_CELLS:
            raise MeterpressError(
                f"{source} has a sheet that spans over {MOST_CELLS:,} cells; "
                "delete any stray cell, or save it as CSV"
            )
    try:
        book = fastexcel.read_excel(book_file)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise MeterpressError(f"{source} cannot be read: {reason}") from error
    tidied = {name: n.select(map(_tidy_stamps, n.columns)) for name, n in sheets.items() if n.width}
    texts = {name: sheet.write_csv(include_header=False).encode() for name, sheet in tidied.items()}
    return texts or {"": b""}


def _extent(sheet: bytes) -> int:
    """The cells up to the last row and column that it names, all of which the reader allocates."""
    text = pl.Series([sheet.decode(errors="replace")])
    cells = text.str.extract_all(r"""\sr=["'][A-Z]{1,3}\d{1,9}""").explode().str.slice(4)
    columns = cells.str.strip_chars_end("0123456789").drop_nulls().unique()
    widths = (sum((ord(n) - 64) * 26**at for at, n in enumerate(name[::-1])) for name in columns)
    rows = cells.str.extract(r"(\d+)").cast(pl.Int64).drop_nulls().to_numpy().max(initial=0)
    return int(max(widths, default=0) * rows)


def _tidy_stamps(name: str) -> pl.Expr:
    """Stamps that were filled down drift by milliseconds, and a bare time has Excel's first day."""
    stamps = pl.col(name).str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    seconds = stamps.dt.round("1s")
    near = pl.when((stamps - seconds).abs() < pl.duration(milliseconds=100)).then(seconds)
    text = near.dt.to_string("%Y-%m-%d %H:%M:%S").str.replace("^1899-12-3[01] ", "")
    return pl.coalesce(text, pl.col(name)).alias(name)
