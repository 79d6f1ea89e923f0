"""Rows from any files to partitions of whole series, in the order of their ids.

Each run of files is sorted by series and stored with an index. A partition is then a range of ids,
which is one slice of each run.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl
import pyarrow as pa

from meterpress.base.account import book, open_account
from meterpress.base.errors import MeterpressError
from meterpress.base.notes import merge_notes
from meterpress.base.outputs import PathLike
from meterpress.flows.data.sources import data_pieces, naming_logs, read_data
from meterpress.flows.fleet.job import Job, SavedResult, Task, TaskResult, job_for
from meterpress.flows.options import Spread
from meterpress.readings.formats.files import Source, name_of
from meterpress.readings.ids import categories_of, new_categories
from meterpress.readings.options import ReadOptions
from meterpress.readings.order import id_ranks
from meterpress.readings.raw import Metadata, RawRows
from meterpress.readings.table import Table
from meterpress.readings.tidy.steps import to_table

Reader = Callable[[Any], Iterable[RawRows]]
Loader = Callable[[], RawRows]
Work = Callable[[Table], TaskResult]

# Where a row stands for many readings, as a frame does, this column says how many.
WEIGHT = "readings"
_INDEXES_AT_ONCE = 16


class Readable(Protocol):
    """What a `Reader` takes. It holds about so many readings."""

    @property
    def readings(self) -> int: ...


class Slice(NamedTuple):
    """Where a partition lies in a run."""

    run: SavedResult
    meta: Metadata
    ids: slice
    rows: slice


class Parts(NamedTuple):
    """A finished stage: every result's `facts`, and the `results` to go through once."""

    facts: list[dict[str, Any]]
    results: Iterator[TaskResult]


class TwoPasses(NamedTuple):
    """Work that depends on all partitions. `plan` makes it from what `look` found in each."""

    look: Callable[[Table], dict[str, Any]]
    plan: Callable[[list[dict[str, Any]]], Work]


@contextmanager
def over_readings(
    data: Source,
    reading: ReadOptions,
    work: Work | TwoPasses,
    output: PathLike | None,
    spread: Spread,
    *identity: object,
) -> Iterator[tuple[Job, Parts]]:
    """Run `work` on each partition that has a reading. Its results are valid inside the block.

    The account's totals out are a result's fact "out", or else those of the partition's table.
    """
    pieces, source = data_pieces(data, spread.partition), name_of(data)
    read = partial(read_data, reading=reading)
    with job_for(output, spread, pieces, reading, *identity) as job:
        with naming_logs(data):
            loaders = by_series(job, pieces, read, source)
            if isinstance(work, TwoPasses):
                work = _planned(job, work, reading, loaders)
            tasks: list[Task] = [partial(_on_table, work, reading, each) for each in loaders]
            facts, parts = job.finished("working", tasks)
        open_account()
        book(notes=facts[0]["file_notes"] if facts else None)
        for each in facts:
            book(map(tuple, each["in"] + each.get("out", [])), each["notes"])
        if not (facts := [each for each in facts if "out" in each]):
            raise MeterpressError(f"{source} holds no readings, only missing values")
        yield job, Parts(facts, (part for part in parts if "out" in part.facts))


def _planned(job: Job, passes: TwoPasses, reading: ReadOptions, loaders: list[Loader]) -> Work:
    """A single partition is read only once."""
    if len(loaders) > 1:
        look = partial(_look, passes)
        tasks: list[Task] = [partial(_on_table, look, reading, each) for each in loaders]
        facts = job.finished("looking", tasks)[0]
        if looks := [each["look"] for each in facts if "look" in each]:
            return passes.plan(looks)
    return partial(_both_passes, passes)


def _look(passes: TwoPasses, table: Table) -> TaskResult:
    return TaskResult(facts={"look": passes.look(table), "out": []})


def _both_passes(passes: TwoPasses, table: Table) -> TaskResult:
    return passes.plan([passes.look(table)])(table)


def _on_table(work: Work, reading: ReadOptions, load: Loader) -> TaskResult:
    table = to_table(raw := load(), reading)
    facts = {"in": table.totals_in, "notes": table.notes, "file_notes": raw.meta.notes}
    if not table.rows["value"].count() and not len(table.gaps):
        return TaskResult(facts=facts)
    part = work(table)
    out = part.facts["out"] if "out" in part.facts else table.totals("out")
    return part.with_facts(**facts, out=out)


def by_series(
    job: Job, pieces: Sequence[Readable], read: Reader, source: str, sized: bool = True
) -> list[Loader]:
    """Reads and sorts the pieces, and gives a function that loads each partition.

    A long series makes its partition larger. Unless the pieces are `sized`, they may hold far more
    readings than they say, so even a single one is sorted and cut.
    """
    sizes = [each.readings for each in pieces]
    runs = batched(pieces, sizes, job.spread.partition)
    if not runs or (sized and (len(runs) == 1 or job.holds_at_once(sum(sizes)))):
        return [partial(_at_once, pieces, read, source)]
    stored = list(job.stored("reading", [partial(_sorted_run, run, read) for run in runs]))
    meta = Metadata.merged([Metadata(**each.facts) for each in stored], source)
    filled = [each for each in stored if each.facts["units"]]
    return [partial(_from_slices, each, meta) for each in _partitions(filled, job)]


def batched[Item](items: Sequence[Item], sizes: Sequence[int], most: int) -> list[list[Item]]:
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


def _at_once(pieces: Sequence[Readable], read: Reader, source: str) -> RawRows:
    return RawRows.gathered([raw for piece in pieces for raw in read(piece)], source)


def _sorted_run(pieces: Sequence[Readable], read: Reader) -> TaskResult:
    raws = [raw for piece in pieces for raw in read(piece)]
    if not (filled := [each for each in raws if each.meta.units]):
        notes = merge_notes(each.meta.notes for each in raws)
        return TaskResult(facts=asdict(RawRows.skipped("", notes).meta))
    raw = RawRows.gathered(raws, filled[0].meta.source)
    ids = categories_of(raw.rows["meter"])
    ranks, rows = id_ranks(raw.rows["meter"]), raw.rows.drop("meter")
    if (ranks[1:] < ranks[:-1]).any():
        # Row order settles the hour that repeats in autumn, so the sort must be stable.
        rows = rows[np.argsort(ranks, kind="stable")]
    sizes = readings = np.bincount(ranks, minlength=len(ids))
    if WEIGHT in rows.columns:
        readings = np.bincount(ranks, raw.rows[WEIGHT], len(ids)).astype(np.int64)
    index = ids.sort().to_frame().with_columns(rows=sizes, readings=readings)
    return TaskResult({"rows": rows, "index": index}, asdict(raw.meta))


def _partitions(runs: list[SavedResult], job: Job) -> list[list[Slice]]:
    sizes = pl.DataFrame(schema={"meter": pl.String, "readings": pl.Int64})
    for first in range(0, len(runs), _INDEXES_AT_ONCE):
        some = runs[first : first + _INDEXES_AT_ONCE]
        indexes = (pl.DataFrame(run.mapped("index")).drop("rows") for run in some)
        sizes = pl.concat([sizes, *indexes]).group_by("meter").sum()
    total = int(sizes["readings"].sum())
    most = total + 1 if job.holds_at_once(total) else job.spread.partition
    partition = (pl.col("readings").cum_sum() - pl.col("readings")) // most
    sizes = sizes.filter(pl.col("readings") > 0).sort("meter")
    firsts = sizes.filter(partition.diff().fill_null(1) > 0)
    partitions: list[list[Slice]] = [[] for _ in range(len(firsts))]
    for run in runs:
        ids, rows, _ = pl.DataFrame(run.mapped("index"))
        cuts = np.append(ids.search_sorted(firsts["meter"], "left"), len(ids))
        ends, meta = np.append(0, rows.cum_sum())[cuts], Metadata(**run.facts)
        bounds = zip(partitions, pairwise(cuts.tolist()), pairwise(ends.tolist()), strict=True)
        for slices, in_index, in_rows in bounds:
            if in_rows[1] > in_rows[0]:
                slices.append(Slice(run, meta, slice(*in_index), slice(*in_rows)))
    return partitions


def _from_slices(slices: list[Slice], meta: Metadata) -> RawRows:
    raws = []
    # Slices are many and short, so those with the same columns are joined before any other work.
    for _, group in groupby(slices, lambda each: (each.meta.units, each.meta.quality)):
        alike = list(group)
        ids, sizes, _ = pl.DataFrame(pa.concat_tables(n.run.mapped("index")[n.ids] for n in alike))
        tables = [each.run.mapped("rows")[each.rows] for each in alike]
        rows = pl.DataFrame(pa.concat_tables(tables, promote_options="default").combine_chunks())
        which = np.arange(len(ids), dtype=np.uint32).repeat(sizes)
        meters = ids.cast(new_categories()).gather(which)
        raws.append(RawRows(meters.to_frame().hstack(rows), alike[0].meta))
    return RawRows.joined(raws, meta)
