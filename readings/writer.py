"""Tables written as Parquet or CSV, by their extension."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from meterpress.base.errors import MeterpressError
from meterpress.base.outputs import PathLike, whole_file
from meterpress.base.stamps import zone_of
from meterpress.readings.formats.cells import FORMULA_START

_STAMP = "%Y-%m-%dT%H:%M:%S%.f"


def check_extension(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise MeterpressError(f"{path}: a table's name must end in .csv or .parquet")


def write_table(parts: Iterable[pl.DataFrame], path: PathLike) -> int:
    """Write one or more parts as one table, and return the number of rows."""
    check_extension(path)
    with whole_file(path) as scratch:
        write = _write_csv if scratch.suffix.lower() == ".csv" else _write_parquet
        return write(parts, scratch)


def _write_csv(parts: Iterable[pl.DataFrame], path: Path) -> int:
    rows = 0
    with path.open("wb") as file:
        for number, part in enumerate(parts):
            stamps = map(_spelled, part.select(cs.datetime()))
            texts = map(_guarded, part.select(cs.string(include_categorical=True)))
            written = part.with_columns(*stamps, *texts)
            written.write_csv(file, include_header=number == 0, float_scientific=False)
            rows += part.height
    return rows


def _spelled(times: pl.Series) -> pl.Series:
    """Meters share their stamps, so each is spelled once."""
    distinct = times.unique()
    texts = distinct.dt.to_string(_STAMP + "%:z" if zone_of(times) else _STAMP)
    return times.replace_strict(distinct, texts, return_dtype=pl.String)


def _guarded(texts: pl.Series) -> pl.Series:
    pattern = f"^({FORMULA_START})"
    if not texts.unique().cast(pl.String).str.contains(pattern).any():
        return texts
    return texts.cast(pl.String).str.replace(pattern, "'$1")


def _write_parquet(parts: Iterable[pl.DataFrame], path: Path) -> int:
    remaining = iter(parts)
    first = next(remaining)
    heights = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        for part in itertools.chain([first], remaining):
            heights.append(part.height)
            yield part

    register_io_source(source, schema=first.schema).sink_parquet(path, compression="lz4")
    return sum(heights)
