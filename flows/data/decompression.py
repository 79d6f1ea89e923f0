"""The `decompress` job: archives or tables of packets to readings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meterpress.base.account import accounted, book
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import PathLike, check_output
from meterpress.base.stamps import zone_of
from meterpress.codec.archive.readings import Restored, window_totals
from meterpress.codec.archive.rows import Archive
from meterpress.flows.data.options import DecompressOptions, DecompressToOptions
from meterpress.flows.fleet.archives import Selection, holds_archives, open_archives, over_archives
from meterpress.flows.fleet.job import Job, TaskResult
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.formats.files import name_of
from meterpress.readings.ids import join_channels, meter_of, split_channels
from meterpress.readings.options import listed
from meterpress.readings.published import published
from meterpress.readings.runs import gaps_of, keeps_total
from meterpress.readings.table import channel_totals
from meterpress.readings.writer import check_extension, write_table

Models = Model | PathLike | Sequence[Model | PathLike] | None

_FRAME_KINDS = pl.Enum(["sketch", "exact", "bounded"])
_MOST_NAMED = 10


class BadPackets(MeterpressError):
    """The other packets were decoded. `packets` has each bad one's `meter`, `start` and `fault`.

    From `decompress`, `readings` has the others' readings; from `decompress_to`, they are written.
    """

    def __init__(
        self, source: str, packets: pl.DataFrame, readings: pl.DataFrame | None = None
    ) -> None:
        named = packets[:_MOST_NAMED].rows()
        lines = [f"meter {meter!r} at {start}: it {fault}" for meter, start, fault in named]
        if len(packets) > _MOST_NAMED:
            lines.append(f"and {len(packets) - _MOST_NAMED} more, which --json lists")
        opening = f"{source}: {len(packets)} bad packet(s) were left out:"
        super().__init__("\n  ".join([opening, *lines]))
        channels = (meter_of(packets["meter"]) != packets["meter"]).any()
        self.packets = split_channels(packets, channels)
        self.readings = readings
        self.result: dict[str, Any] = {}


@takes(DecompressOptions)
def decompress(options: DecompressOptions) -> pl.DataFrame:
    """Decode an archive, or a table of packets with their models, into a table of readings.

    It has `meter`, `time`, `value`, `kind` and `max_error`, in the unit that was compressed. A
    missing reading has no row. Bad packets raise `BadPackets`, which holds the other readings.

    Example:
        january = meterpress.decompress("archive.parquet", meter="0042", until="2024-02-01")
    """
    with _decoding(options, None) as run:
        readings = pl.concat(run.readings())
    if run.bad:
        raise BadPackets(name_of(options.archive), pl.concat(run.bad), readings)
    return readings


@takes(DecompressToOptions)
@accounted
def decompress_to(options: DecompressToOptions) -> Summary:
    """As `decompress`, but the table is written in parts, so that it need not fit in memory.

    Example:
        meterpress.decompress_to("archive.parquet", "readings.csv", totals="days.csv")
    """
    archive, output, totals = options.archive, options.output, options.totals
    for path in filter(None, (output, totals)):
        check_extension(path)
        check_output(path, archive, *_listed(options.model))
    if totals is not None and Path(totals).resolve() == Path(output).resolve():
        raise MeterpressError("--totals and -o name the same file")
    with _decoding(options, output) as run:
        count = write_table(run.readings(totals is not None), output)
        result = {"frames": run.frames, "readings": count, "table": str(output)}
        if totals is not None:
            write_table(run.totals, totals)
            result["totals"] = str(totals)
    result |= run.job.summary()
    if run.bad:
        error = BadPackets(name_of(archive), pl.concat(run.bad))
        listing = error.packets.with_columns(pl.col("start").cast(pl.String)).to_dicts()
        error.result = result | {"bad_packets": listing}
        raise error
    return result


def decode_archives(selection: Selection, archives: list[Archive], source: str) -> TaskResult:
    """A table of each archive's chosen windows, by its number, with its grid in the facts."""
    restored = [selection.of(Restored.of(each, source)) for each in archives]
    facts = {"grids": [asdict(each.grid) for each in restored], "channels": archives[0].channels}
    return TaskResult({str(number): each.rows for number, each in enumerate(restored)}, facts)


@dataclass
class _Decoding:
    """Turns decoded parts into tables. `columns` are the optional ones that any part needs."""

    source: str
    parts: Iterator[TaskResult]
    selection: Selection
    columns: set[str]
    job: Job
    frames: int = 0
    bad: list[pl.DataFrame] = field(default_factory=list)
    totals: list[pl.DataFrame] = field(default_factory=list)

    def readings(self, with_totals: bool = False) -> Iterator[pl.DataFrame]:
        unseen = set(self.selection.meters)
        for part in self.parts:
            if len(part.tables.get("bad", ())):
                self.bad.append(part.tables["bad"])
            channels = part.facts["channels"] or "channel" in self.columns
            tables = []
            for number, grid in enumerate(part.facts["grids"]):
                restored = Restored(Grid(**grid), part.tables[str(number)])
                self.frames += restored.rows["frame"].n_unique()
                if unseen:
                    unseen -= set(meter_of(restored.rows["meter"].unique()))
                if with_totals:
                    self.totals.append(self._totals(restored, channels))
                tables.append(self._table(restored, channels))
            yield tables[0] if len(tables) == 1 else _sorted(pl.concat(tables))
        if not self.bad and (unseen or not self.frames):
            where = f"of meter {some(sorted(unseen))} there" if unseen else "in that time"
            raise MeterpressError(f"{self.source} has no readings {where}")

    def _table(self, restored: Restored, channels: bool) -> pl.DataFrame:
        rows, grid = restored.readings(channels), restored.grid
        if (gaps := gaps_of(restored.rows, grid.interval)) is not None:
            rows = _sorted(pl.concat([rows, split_channels(gaps, channels)], how="diagonal"))
        if clipped := self.selection.since is not None or self.selection.until is not None:
            span = self.selection.span(zone_of(rows["time"]))
            rows = rows.filter(pl.col("time").to_physical().is_between(*span, closed="left"))
            book(channel_totals(join_channels(rows), grid, "in"))
        else:
            book(window_totals(restored.rows, grid, restored.true_sums(), "in"))
        if clipped or "marks" in restored.rows.columns:
            book(channel_totals(join_channels(rows), grid, "out"))
        else:
            book(window_totals(restored.rows, grid, restored.windows.counts.sum(axis=1), "out"))
        columns = {"meter", "time", "value", "kind", "max_error", *self.columns}
        if channels:
            columns.add("channel")
        rows = published(rows, columns, grid.unit, grid.interval)
        return rows if "estimated" in columns else rows.cast({"kind": _FRAME_KINDS})

    def _totals(self, restored: Restored, channels: bool) -> pl.DataFrame:
        """Each window's total. It is null if a bounded frame lacks it, or the input was inexact."""
        windows, totals = restored.windows, restored.rows["total"]
        unknown = totals.is_null()
        if "marks" in restored.rows.columns:
            unknown |= ~keeps_total(restored.rows["marks"])
        values = pl.Series(to_values(totals.fill_null(0).to_numpy(), windows.grid.resolution))
        table = split_channels(windows.keys, channels).with_columns(
            readings=np.count_nonzero(~windows.missing, axis=1), total=values.set(unknown, None)
        )
        unit = pl.lit(windows.grid.unit, pl.String)
        return table.with_columns(unit=unit) if "unit" in self.columns else table


def _sorted(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(name for name in ("meter", "channel", "time") if name in rows.columns)


@contextmanager
def _decoding(
    options: DecompressOptions | DecompressToOptions, output: PathLike | None
) -> Iterator[_Decoding]:
    source, models = options.archive, list(map(load_meter_model, _listed(options.model)))
    meters = tuple(listed(options.meter))
    selection = Selection(meters, options.since, options.until, options.on_conflict)
    columns = {"unit" for each in models if each.grid.unit}
    if not models or holds_archives(source):
        columns = set()
        for file in open_archives(source, models):
            columns |= {*file.columns, "unit"} if file.grid.unit else set(file.columns)
        if "marks" in columns:
            columns |= {"estimated", "gap_total"}
    work = partial(decode_archives, selection)
    arguments = source, models, selection, work, output, options.spread, "decompress"
    with over_archives(*arguments) as (job, parts):
        yield _Decoding(name_of(source), parts, selection, columns, job)


def _listed(models: Models) -> list[Model | PathLike]:
    if models is None:
        return []
    return [models] if isinstance(models, Model | str | Path) else list(models)
