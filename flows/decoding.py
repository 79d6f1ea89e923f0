"""The `decompress` job: archives or tables of packets to readings."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from meterpress.codec.archive import Archive
from meterpress.codec.coding import decode_all, explain
from meterpress.codec.frames import NO_BOUND, BadFrame
from meterpress.flows.fleet.archives import Selection, holds_archives, open_archives, over_archives
from meterpress.flows.fleet.job import Part, Spread
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.counts import to_values
from meterpress.readings.errors import MeterpressError, some
from meterpress.readings.formats.files import Source, name_of
from meterpress.readings.ids import meter_of, split_channels
from meterpress.readings.options import listed
from meterpress.readings.output import PathLike, check_output
from meterpress.readings.quality import flags_of
from meterpress.readings.stamps import zone_of
from meterpress.readings.windows import Grid, Windows
from meterpress.readings.writer import check_extension, write_table

Models = Model | PathLike | Sequence[Model | PathLike] | None

_KINDS = pl.Enum(["sketch", "exact", "bounded"])
_MOST_NAMED = 10


class BadPackets(MeterpressError):
    """The other packets were decoded. `packets` has each bad one's `meter`, `start` and `fault`.

    From `decompress`, `readings` has the others' readings; from `decompress_to`, they are written.
    """

    def __init__(
        self, source: str, packets: pl.DataFrame, readings: pl.DataFrame | None = None
    ) -> None:
        lines = [
            f"meter {n!r} at {at}: it {fault}" for n, at, fault in packets[:_MOST_NAMED].rows()
        ]
        if len(packets) > _MOST_NAMED:
            lines.append(f"and {len(packets) - _MOST_NAMED} more, which --json lists")
        opening = f"{source}: {len(packets)} bad packet(s) were left out:"
        super().__init__("\n  ".join([opening, *lines]))
        channels = (meter_of(packets["meter"]) != packets["meter"]).any()
        self.packets, self.readings = split_channels(packets, channels), readings
        self.result: dict[str, Any] = {}


def decompress(archive: Source, **options: Any) -> pl.DataFrame:
    """The readings of an archive, or of a table of packets with their one or several models.

    `meter`, `since` and `until` pick some of them.
    """
    with _decoding(archive, None, **options) as run:
        readings = pl.concat(run.readings())
    if run.bad:
        raise BadPackets(name_of(archive), pl.concat(run.bad), readings)
    return readings


def decompress_to(
    archive: Source, output: PathLike, *, totals: PathLike | None = None, **options: Any
) -> dict[str, Any]:
    """As `decompress`, but written part by part. `totals` is a table of each window's total."""
    for path in filter(None, (output, totals)):
        check_extension(path)
        check_output(path, archive, *_listed(options.get("model")))
    if totals is not None and Path(totals).resolve() == Path(output).resolve():
        raise MeterpressError("--totals and -o name the same file")
    with _decoding(archive, output, **options) as run:
        count = write_table(run.readings(totals is not None), output)
        result = {"frames": run.frames, "readings": count, "table": str(output)}
        if totals is not None:
            write_table(run.totals, totals)
            result["totals"] = str(totals)
    result |= run.summary()
    if run.bad:
        error = BadPackets(name_of(archive), pl.concat(run.bad))
        listing = error.packets.with_columns(pl.col("start").cast(pl.String)).to_dicts()
        error.result = result | {"bad_packets": listing}
        raise error
    return result


def decode_archives(archives: list[Archive], source: str) -> Part:
    """A table of each archive's windows, by its number, with its grid in the facts."""
    tables, facts = {}, {}
    for number, archive in enumerate(archives):
        decoded = decode_all(archive.model, frames := archive.frames)
        for row in decoded.faults.nonzero()[0][:1].tolist():
            reason = explain(archive.model, frames[row], decoded.faults[row])
            raise BadFrame(row, reason).at(archive.keys, source)
        narrow = decoded.counts.astype(np.int32)
        tables[str(number)] = archive.rows.drop("payload").with_columns(
            counts=narrow if np.array_equal(narrow, decoded.counts) else decoded.counts,
            missing=np.packbits(decoded.missing, axis=1),
            bound=decoded.bounds,
            total=pl.Series(decoded.totals).set(pl.Series(~decoded.has_total), None),
        )
        facts[str(number)] = {"grid": asdict(archive.grid), "channels": archive.channels}
    return Part(tables, facts)


def windows_of(part: Part) -> Iterator[tuple[Windows, pl.DataFrame, bool]]:
    """From `decode_archives`: the windows, their other columns, and whether they have channels."""
    for name, facts in part.facts.items():
        rows, grid = part.tables[name], Grid(**facts["grid"])
        missing = np.unpackbits(rows["missing"].to_numpy(), axis=1, count=grid.length).view(bool)
        windows = Windows(grid, rows["meter", "start"], rows["counts"].to_numpy(), missing)
        yield windows, rows, facts["channels"]


@dataclass
class _Run:
    """`columns` are the optional ones that any of the source has."""

    source: str
    parts: Iterator[Part]
    selection: Selection
    columns: set[str]
    summary: Any
    frames: int = 0
    bad: list[pl.DataFrame] = field(default_factory=list)
    totals: list[pl.DataFrame] = field(default_factory=list)

    def readings(self, with_totals: bool = False) -> Iterator[pl.DataFrame]:
        unseen = set(self.selection.meters)
        for part in self.parts:
            self.bad += [
                each for each in [part.tables.get("bad")] if each is not None and len(each)
            ]
            for windows, rows, channels in windows_of(part):
                self.frames += len(windows)
                channels |= "channel" in self.columns
                unseen -= set(meter_of(rows["meter"].unique())) if unseen else set()
                if with_totals:
                    self.totals.append(self._totals(windows, rows, channels))
                yield self._table(windows, rows, channels)
        if unseen and not self.bad:
            raise MeterpressError(
                f"{self.source} has no readings of meter {some(sorted(unseen))} there"
            )
        if not self.frames and not self.bad:
            raise MeterpressError(f"{self.source} has no readings in that time")

    def _table(self, windows: Windows, rows: pl.DataFrame, channels: bool) -> pl.DataFrame:
        bounds = rows["bound"].to_numpy()
        errors = pl.Series(to_values(bounds, windows.grid.resolution))
        table = windows.to_table(
            channels,
            kind=pl.Series(_KINDS.categories, dtype=_KINDS).gather(np.sign(bounds) + 1),
            max_error=errors.set(rows["bound"] == NO_BOUND, None),
        )
        flags = flags_of(rows["quality"], windows.missing) if "quality" in rows.columns else None
        table = self._with(table, quality=flags, unit=windows.grid.unit)
        table = table.select(pl.exclude("kind", "max_error"), "kind", "max_error")
        if self.selection.since is None and self.selection.until is None:
            return table
        span = self.selection.span(zone_of(table["time"]))
        return table.filter(pl.col("time").to_physical().is_between(*span, closed="left"))

    def _totals(self, windows: Windows, rows: pl.DataFrame, channels: bool) -> pl.DataFrame:
        """The total is empty where a bounded frame does not carry it."""
        totals = pl.Series(
            to_values(rows["total"].fill_null(0).to_numpy(), windows.grid.resolution)
        )
        table = split_channels(windows.keys, channels).with_columns(
            readings=np.count_nonzero(~windows.missing, axis=1),
            total=totals.set(rows["total"].is_null(), None),
        )
        return self._with(table, unit=windows.grid.unit)

    def _with(self, table: pl.DataFrame, **columns: pl.Series | str | None) -> pl.DataFrame:
        return table.with_columns(
            pl.lit(columns[name], pl.String).alias(name)
            for name in ("unit", "quality")
            if name in self.columns and name in columns
        )


@contextmanager
def _decoding(
    source: Source,
    output: PathLike | None,
    *,
    model: Models = None,
    meter: str | Sequence[str] = (),
    since: Any = None,
    until: Any = None,
    **spread: Any,
) -> Iterator[_Run]:
    models, selection = (
        list(map(load_meter_model, _listed(model))),
        Selection(tuple(listed(meter)), since, until),
    )
    columns = {"unit" for each in models if each.grid.unit}
    if not models or holds_archives(source):
        files = open_archives(source, models)
        columns = {n for file in files for n in [*file.columns, *["unit"] * bool(file.grid.unit)]}
    arguments = source, models, selection, decode_archives, output, Spread(**spread), "decompress"
    with over_archives(*arguments) as (job, parts):
        yield _Run(name_of(source), parts, selection, columns, job.summary)


def _listed(models: Models) -> list[Model | PathLike]:
    if models is None:
        return []
    return [models] if isinstance(models, Model | str | Path) else list(models)
