"""DATA in memory as one table: whole, or as a sample of bounded size."""

from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from meterpress.base.account import book, open_account
from meterpress.base.grid import Grid
from meterpress.base.notes import merge_notes, note
from meterpress.base.stamps import DAY
from meterpress.flows.data.sources import data_pieces, read_data
from meterpress.readings.formats.files import Source, name_of
from meterpress.readings.gridding import to_windows
from meterpress.readings.ids import by_text, meter_of
from meterpress.readings.options import ReadOptions
from meterpress.readings.raw import RawRows
from meterpress.readings.table import Table
from meterpress.readings.tidy.steps import to_table
from meterpress.readings.windows import Windows

SAMPLE_READINGS = 10_000_000
_STRETCH = 28 * DAY
_PLAIN = ReadOptions()


def read_table(data: Source, reading: ReadOptions = _PLAIN) -> Table:
    """All of a file, a folder of files or a table in memory."""
    return _booked(RawRows.gathered(list(_raws(data, reading)), name_of(data)), reading)


def read_windows(data: Source, grid: Grid, reading: ReadOptions = _PLAIN) -> Windows:
    return to_windows(read_sample(data, reading), grid, round_values=reading.round)


def read_sample(
    data: Source,
    reading: ReadOptions = _PLAIN,
    favoured: Collection[str] = (),
    most: int = SAMPLE_READINGS,
) -> Table:
    """All of it up to `most` rows, and beyond that random stretches of four weeks of one meter.

    The `favoured` meters get up to half of the sample before any others are drawn.
    """
    source = name_of(data)
    kept: list[RawRows] = []
    for raw in _raws(data, reading):
        kept.append(raw)
        if sum(len(each.rows) for each in kept) > 1.5 * most:
            kept = [_thinned(kept, source, favoured, most)]
    if sum(len(each.rows) for each in kept) > most:
        kept = [_thinned(kept, source, favoured, most)]
    return _booked(RawRows.gathered(kept, source), reading)


def _booked(raw: RawRows, reading: ReadOptions) -> Table:
    table = to_table(raw, reading)
    open_account()
    book(table.totals_in + table.totals("out"), merge_notes([raw.meta.notes, table.notes]))
    return table


def _raws(data: Source, reading: ReadOptions) -> Iterator[RawRows]:
    """One piece is parsed while the next comes from the disk."""
    with ThreadPoolExecutor(2) as pool:
        ahead: deque[Future[list[RawRows]]] = deque()
        for piece in data_pieces(data):
            ahead.append(pool.submit(list, read_data(piece, reading)))
            if len(ahead) > 2:
                yield from ahead.popleft().result()
        for each in ahead:
            yield from each.result()


def _thinned(parts: list[RawRows], source: str, favoured: Collection[str], most: int) -> RawRows:
    """Keeps the stretches with the lowest hashes, so every file keeps the same ones."""
    raw = RawRows.gathered(parts, source)
    ids, stretch = raw.rows["meter"], raw.rows["time"].to_physical() // _STRETCH
    lots = (by_text(ids, lambda each: meter_of(each).hash()) ^ stretch.hash()).hash()
    is_favoured = by_text(ids, lambda each: meter_of(each).is_in(list(favoured)))
    sizes = pl.DataFrame({"lot": lots, "favoured": is_favoured}).group_by("lot", "favoured").len()
    sizes = sizes.sort("lot")
    rows_before = pl.col("len").cum_sum() - pl.col("len")
    first = sizes.filter("favoured").filter(rows_before < most // 2)
    rest = sizes.filter(~pl.col("favoured")).filter(rows_before < most - first["len"].sum())
    rows = raw.rows.filter(lots.is_in(pl.concat([first, rest])["lot"].implode()))
    left_out = note("rows left out of the sample", len(raw.rows) - len(rows))
    notes = merge_notes([raw.meta.notes, left_out])
    return RawRows(rows, replace(raw.meta, sampled=True, notes=notes))
