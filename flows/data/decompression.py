"""The `decompress` job: archives, tables of frames and logs of packets to readings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from meterpress.base.account import accounted, book
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.base.options import Summary, flag_of, takes
from meterpress.base.outputs import PathLike, check_output
from meterpress.base.stamps import zone_of
from meterpress.codec.archive.readings import Restored, window_totals
from meterpress.codec.archive.rows import Archive
from meterpress.codec.packets.logs import holds_frames
from meterpress.flows.data.bad_packets import BadPackets
from meterpress.flows.data.log_decoding import LogDecoding
from meterpress.flows.data.options import DecompressOptions, DecompressToOptions, Logs
from meterpress.flows.fleet.archives import Selection, holds_archives, open_archives, over_archives
from meterpress.flows.fleet.job import Job, TaskResult
from meterpress.flows.fleet.logs import PIECES_A_PARTITION, LogJob, over_logs
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.formats.files import name_of, pieces_of
from meterpress.readings.ids import join_channels, meter_of, split_channels
from meterpress.readings.options import listed
from meterpress.readings.provenance import DECODED_KINDS
from meterpress.readings.published import published
from meterpress.readings.runs import gaps_of, keeps_total
from meterpress.readings.table import channel_totals
from meterpress.readings.writer import check_extension, write_table
from meterpress.readings.zones import zone_named

Models = Model | PathLike | Sequence[Model | PathLike] | None


@takes(DecompressOptions)
def decompress(options: DecompressOptions) -> pl.DataFrame:
    """Decode an archive, or packets or frames with their models, into a table of readings.

    It has `meter`, `time`, `value`, `kind` and `max_error`, in the unit that was compressed. A
    missing reading has no row. For lost packets there is one row, with `duration_s` and
    `gap_total`. Bad rows raise `BadPackets`, which holds the other readings.

    Example:
        january = meterpress.decompress("archive.parquet", meter="0042", until="2024-02-01")
    """
    with _decoding(options, None) as run:
        readings = pl.concat(run.readings())
    if error := run.error():
        error.readings = readings
        raise error
    return readings


@takes(DecompressToOptions)
@accounted
def decompress_to(options: DecompressToOptions) -> Summary:
    """As `decompress`, but the table is written in parts, so that it need not fit in memory.

    Example:
        meterpress.decompress_to("archive.parquet", "readings.csv", totals="days.csv")
    """
    output, totals, acks = options.output, options.totals, options.acks
    named: dict[Path, str] = {}
    for flag, path in {"-o": output, "--totals": totals, "--acks": acks}.items():
        if path is not None:
            check_extension(path)
            check_output(path, options.archive, *_listed(options.model))
            if (other := named.setdefault(Path(path).resolve(), flag)) != flag:
                raise MeterpressError(f"{flag} and {other} name the same file")
    with _decoding(options, output, acks is not None) as run:
        tables = run.readings(totals is not None)
        if isinstance(run, LogDecoding) and run.decoded_nothing:
            # An earlier output is worth more than an empty one.
            result: Summary = run.counts(sum(map(len, tables)))
        else:
            result = {**run.counts(write_table(tables, output)), "table": str(output)}
            if totals is not None:
                write_table(run.totals, totals)
                result["totals"] = str(totals)
            if acks is not None and isinstance(run, LogDecoding):
                write_table(run.acks, acks)
                result["acks"] = str(acks)
    result |= run.job.summary()
    if error := run.error():
        raise error.after(result)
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

    def counts(self, rows: int) -> dict[str, int]:
        return {"frames": self.frames, "readings": rows}

    def error(self) -> BadPackets | None:
        return BadPackets.of_frames(self.source, pl.concat(self.bad)) if self.bad else None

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
        return rows if "estimated" in columns else rows.cast({"kind": DECODED_KINDS})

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
    options: DecompressOptions | DecompressToOptions, output: PathLike | None, acks: bool = False
) -> Iterator[_Decoding | LogDecoding]:
    source, models = options.archive, list(map(load_meter_model, _listed(options.model)))
    meters = tuple(listed(options.meter))
    selection = Selection(meters, options.since, options.until, options.on_conflict)
    archives, spread = not models or holds_archives(source), options.spread
    size = spread.partition // PIECES_A_PARTITION
    if not archives and not holds_frames(pieces := pieces_of(source, size, logs=True)):
        if options.on_conflict:
            raise MeterpressError("--on-conflict is not for packets, whose registers settle that")
        zone_named(options.timezone or "UTC")
        task = LogJob(models, selection, options.part(Logs), acks)
        with over_logs(pieces, name_of(source), task, output, spread) as (job, ledgers):
            yield LogDecoding(name_of(source), pieces, task, job, ledgers)
        return
    if unused := [*options.changed(Logs), *["acks"] * acks]:
        raise MeterpressError(f"{flag_of(unused[0])} is for a log of packets, with its --model")
    columns = {"unit" for each in models if each.grid.unit}
    if archives:
        columns = set()
        for file in open_archives(source, models):
            columns |= {*file.columns, "unit"} if file.grid.unit else set(file.columns)
        if "marks" in columns:
            columns |= {"estimated", "gap_total"}
    work = partial(decode_archives, selection)
    arguments = source, models, selection, work, output, spread, "decompress"
    with over_archives(*arguments) as (job, parts):
        yield _Decoding(name_of(source), parts, selection, columns, job)


def _listed(models: Models) -> list[Model | PathLike]:
    if models is None:
        return []
    return [models] if isinstance(models, Model | str | Path) else list(models)
