"""The tidy table: one row a reading, with its meter, the start of its interval and its value."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.readings.columns import Source, name_of, read_columns
from meterpress.readings.errors import MeterpressError
from meterpress.readings.stamps import read_stamps, zone_of

_SUFFIXES = (".csv", ".tsv", ".parquet")
_NO_VALUE = ["nan", "na", "n/a", "null", "none"]


@dataclass(frozen=True)
class Table:
    """Rows of `meter` (categorical), `time` and `value` (NaN or null where missing)."""

    rows: pl.DataFrame
    standard_offset: int
    source: str
    interval: int | None = None
    """Set where the rows were resampled to it."""

    @property
    def zone(self) -> str | None:
        return zone_of(self.rows["time"])

    @property
    def meters(self) -> list[str]:
        """The ids, by their code in `parts`."""
        dtype = self.rows["meter"].dtype
        assert isinstance(dtype, pl.Categorical)
        return dtype.categories.to_series().to_list()

    def parts(self) -> Iterator[tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.floating]]]:
        """Meter codes, microseconds and values, a million rows at a time."""
        for part in self.rows.iter_slices(1 << 20):
            meter, time, value = (part[name].to_physical() for name in ("meter", "time", "value"))
            yield meter.to_numpy(), time.to_numpy(), value.to_numpy()


def read_table(data: Source, timezone: str | None = None) -> Table:
    """Read a file, a folder of files or a table in memory."""
    source = name_of(data)
    parts = [_read_part(part, timezone) for part in _parts(data)]
    parts = [part for part in parts if part.rows.height]
    if not parts:
        raise MeterpressError(f"{source} holds no readings")
    if len(parts) == 1:
        return parts[0]
    for part in parts:
        if part.zone != parts[0].zone:
            raise MeterpressError(
                f"{parts[0].source} and {part.source} differ in time zone; pass --timezone"
            )
    ids = pl.col("meter").cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    rows = pl.concat([part.rows.with_columns(ids) for part in parts])
    return Table(rows, min(part.standard_offset for part in parts), source)


def _parts(data: Source) -> list[Source]:
    if not isinstance(data, str | Path) or not Path(data).is_dir():
        return [data]
    return [
        path
        for path in sorted(Path(data).rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(data).parts)
    ]


def _read_part(data: Source, timezone: str | None) -> Table:
    source = name_of(data)
    rows = read_columns(data, ["meter", "time", "value"])
    if rows["meter"].has_nulls():
        time = rows["time"][rows["meter"].is_null().arg_true()[0]]
        raise MeterpressError(f"{source}: the row at {time} has no meter")
    stamps = read_stamps(rows["time"], rows["meter"], timezone, source)
    rows = rows.with_columns(time=stamps.times, value=_numbers(rows, source))
    return Table(rows, stamps.standard_offset, source)


def _numbers(rows: pl.DataFrame, source: str) -> pl.Series:
    column = rows["value"]
    if column.dtype.is_numeric() or column.dtype == pl.Null:
        return column.cast(pl.Float64)
    if column.dtype != pl.String:
        raise MeterpressError(f"{source}: 'value' holds {column.dtype}, not numbers")
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() == column.null_count():
        return numbers
    column = column.set(column.str.to_lowercase().is_in(_NO_VALUE).fill_null(False), None)
    if column.str.contains(",", literal=True).any():
        column = _with_decimal_point(column, source)
    numbers = column.cast(pl.Float64, strict=False)
    if not (bad := rows.filter(numbers.is_null() & column.is_not_null())).is_empty():
        meter, time, value = bad.row(0)
        raise MeterpressError(f"{source}: {value!r} of meter {meter!r} at {time} is not a number")
    return numbers


def _with_decimal_point(column: pl.Series, source: str) -> pl.Series:
    commas = column.filter(column.str.contains(",", literal=True))
    could_group = commas.str.contains(r"^[+-]?[1-9]\d{0,2}(,\d{3})+$").all()
    if could_group or column.str.contains(".", literal=True).any():
        raise MeterpressError(
            f"{source}: the comma in {commas[0]!r} could mark decimals or thousands; "
            "write numbers with a decimal point and no grouping"
        )
    return column.str.replace(",", ".", literal=True)
