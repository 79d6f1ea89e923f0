"""Rows from any files to partitions of whole series, in the order of their ids.

Each run of files is sorted by series and stored with an index. A partition is then a range of ids,
which is one slice of each run.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from meterpress.flows.fleet.job import Job, Part, Spread, Stored, job_for
from meterpress.readings.errors import MeterpressError
from meterpress.readings.formats.files import Piece, Source, name_of, pieces_of
from meterpress.readings.formats.reader import read_piece
from meterpress.readings.ids import categories_of, new_categories
from meterpress.readings.options import Reading
from meterpress.readings.output import PathLike
from meterpress.readings.raw import Facts, Raw
from meterpress.readings.series import to_table
from meterpress.readings.table import Table

Item = TypeVar("Item")
Reader = Callable[[Piece], Iterable[Raw]]
Work = Callable[[Raw], Part]

_INDEXES_AT_ONCE = 16


class Slice(NamedTuple):
    """Where a partition lies in a run."""

    run: Stored
    facts: Facts
    ids: slice
    rows: slice


@contextmanager
def over_readings(
    data: Source,
    reading: Reading,
    work: Callable[[Table], Part],
    output: PathLike | None,
    spread: Spread,
    *identity: object,
) -> Iterator[tuple[Job, Iterator[Part]]]:
    """`work` on each partition that has a reading. Its results are valid inside the block."""
    pieces, source = pieces_of(data, spread.partition), name_of(data)
    read, on_raw = partial(read_piece, reading=reading), partial(_on_table, work, reading)

    def some(parts: Iterator[Part]) -> Iterator[Part]:
        found = False
        for part in filter(lambda each: each.facts, parts):
            found = True
            yield part
        if not found:
            raise MeterpressError(f"{source} holds no readings, only missing values")

    with job_for(output, spread, pieces, reading, *identity) as job:
        yield job, some(by_series(job, pieces, read, on_raw, source, spread.partition))


def _on_table(work: Callable[[Table], Part], reading: Reading, raw: Raw) -> Part:
    table = to_table(raw, reading)
    return work(table) if table.rows["value"].is_not_nan().any() else Part()


def by_series(
    job: Job, pieces: Sequence[Piece], read: Reader, work: Work, source: str, most_rows: int
) -> Iterator[Part]:
    """A series of more than `most_rows` makes its partition larger."""
    runs = batched(pieces, [each.readings for each in pieces], job.spread.partition)
    if len(runs) <= 1:
        return job.results("working", [partial(_at_once, pieces, read, work, source)])
    stored = job.stored("reading", [partial(_sorted_run, run, read, source) for run in runs])
    filled = [each for each in stored if each.facts]
    facts = Facts.merged([Facts(**each.facts) for each in filled], source)
    tasks = [partial(_on_slices, each, facts, work) for each in _partitions(filled, most_rows)]
    return job.results("working", tasks)


def batched(items: Sequence[Item], sizes: Sequence[int], most: int) -> list[list[Item]]:
    """Consecutive items, in lists whose sizes add up to `most` or less where they can."""
    lists: list[list[Item]] = []
    room = 0
    for item, size in zip(items, sizes, strict=True):
        if size > room or not lists:
            lists.append([])
            room = most
        lists[-1].append(item)
        room -= size
    return lists


def _at_once(pieces: Sequence[Piece], read: Reader, work: Work, source: str) -> Part:
    return work(Raw.gathered([raw for piece in pieces for raw in read(piece)], source))


def _sorted_run(pieces: Sequence[Piece], read: Reader, source: str) -> Part:
    if not (raws := [raw for piece in pieces for raw in read(piece)]):
        return Part()
    raw = Raw.gathered(raws, raws[0].facts.source)
    ids = categories_of(raw.rows["meter"])
    ranks = (ids.rank("ordinal") - 1).gather(raw.rows["meter"].to_physical())
    rows = raw.rows.drop("meter")
    if not ranks.is_sorted():
        # Row order settles the hour that repeats in autumn, so the sort must be stable.
        rows = rows.with_columns(rank=ranks).sort("rank", maintain_order=True).drop("rank")
    index = (
        ids.sort().to_frame().with_columns(rows=np.bincount(ranks.to_numpy(), minlength=len(ids)))
    )
    return Part({"rows": rows, "index": index}, asdict(raw.facts))


def _partitions(runs: list[Stored], most_rows: int) -> list[list[Slice]]:
    sizes = pl.DataFrame(schema={"meter": pl.String, "rows": pl.Int64})
    for some in batched(runs, [1] * len(runs), _INDEXES_AT_ONCE):
        indexes = pl.concat([sizes, *(pl.DataFrame(run.mapped("index")) for run in some)])
        sizes = indexes.group_by("meter").agg(pl.col("rows").sum())
    partition = (pl.col("rows").cum_sum() - pl.col("rows")) // most_rows
    firsts = (
        sizes.filter(pl.col("rows") > 0).sort("meter").filter(partition.diff().fill_null(1) > 0)
    )
    partitions: list[list[Slice]] = [[] for _ in range(len(firsts))]
    for run in runs:
        ids, rows = pl.DataFrame(run.mapped("index"))
        cuts = np.append(ids.search_sorted(firsts["meter"], "left"), len(ids))
        ends, facts = np.append(0, rows.cum_sum())[cuts], Facts(**run.facts)
        bounds = zip(partitions, pairwise(cuts.tolist()), pairwise(ends.tolist()), strict=True)
        for slices, in_index, in_rows in bounds:
            if in_rows[1] > in_rows[0]:
                slices.append(Slice(run, facts, slice(*in_index), slice(*in_rows)))
    return partitions


def _on_slices(slices: list[Slice], facts: Facts, work: Work) -> Part:
    raws = []
    # Slices are many and short, so those with the same columns are joined before any other work.
    for _, group in groupby(slices, lambda each: (each.facts.units, each.facts.quality)):
        alike = list(group)
        ids, sizes = pl.DataFrame(pa.concat_tables(n.run.mapped("index")[n.ids] for n in alike))
        tables = [each.run.mapped("rows")[each.rows] for each in alike]
        rows = pl.DataFrame(pa.concat_tables(tables, promote_options="default").combine_chunks())
        meters = ids.cast(new_categories()).gather(
            np.arange(len(ids), dtype=np.uint32).repeat(sizes)
        )
        raws.append(Raw(meters.to_frame().hstack(rows), alike[0].facts))
    return work(Raw.joined(raws, facts))
