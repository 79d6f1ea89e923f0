"""The ledgers of a log of packets as tables: readings and gaps, totals, and acknowledgements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from meterpress.base.account import book, open_account
from meterpress.base.arrays import Floats, Longs
from meterpress.base.counts import to_values
from meterpress.base.errors import MeterpressError, some
from meterpress.base.grid import Grid
from meterpress.base.stamps import SECOND, to_stamps
from meterpress.base.units import is_power
from meterpress.flows.data.bad_packets import BadPackets
from meterpress.flows.fleet.job import Job, TaskResult
from meterpress.flows.fleet.logs import LogJob
from meterpress.flows.fleet.shuffle import Parts
from meterpress.readings.formats.files import Piece
from meterpress.readings.ids import join_channels
from meterpress.readings.provenance import DECODED_KINDS
from meterpress.readings.table import channel_totals
from meterpress.readings.tidy.conversion import DIGITS, HOUR
from meterpress.readings.zones import standard_offset


@dataclass
class LogDecoding:
    """The tables have the same columns whatever was lost, so that scripts can rely on them."""

    source: str
    pieces: Sequence[Piece]
    task: LogJob
    job: Job
    parts: Parts
    totals: list[pl.DataFrame] = field(default_factory=list)
    acks: list[pl.DataFrame] = field(default_factory=list)
    _bad: list[pl.DataFrame] = field(default_factory=list)
    _gaps: int = 0
    _readings: int = 0

    def __post_init__(self) -> None:
        self._grids = [each.grid for each in self.task.models]
        self._zone = self.task.logs.timezone or ("UTC" if self._total("zoned") else None)
        self._channels, self._numbered = self._total("named") > 0, self._total("numbered") > 0

    @property
    def decoded_nothing(self) -> bool:
        return not self._total("packets")

    def counts(self, rows: int) -> dict[str, int]:
        return {"packets": self._total("packets"), "readings": self._readings, "gaps": self._gaps}

    def error(self) -> BadPackets | None:
        if not self._bad:
            return None
        # Under a wrong model, a few packets seem to lack their context instead.
        wrong = self.decoded_nothing and 2 * self._total("unchecked") > self._total("refused")
        return BadPackets.of_log(self.source, pl.concat(self._bad), self.pieces, wrong)

    def readings(self, with_totals: bool = False) -> Iterator[pl.DataFrame]:
        selection = self.task.selection
        if not self.decoded_nothing:
            selection.span(self._zone)
        unseen = set(selection.meters)
        open_account()
        book(notes=self.parts.facts[0]["file_notes"])
        for part in self.parts.results:
            book(notes=part.facts["notes"])
            self._bad += filter(len, [part.tables["bad"]])
            self.acks += [part.tables["acks"]] if self.task.acks else []
            entries, counts = self._entries(part), part.tables["counts"]["counts"].to_numpy()
            if unseen:
                unseen -= set(entries["meter"].unique())
            self._book(entries, counts)
            if with_totals:
                self.totals.append(self._window_totals(entries, counts))
            yield self._rows(entries, counts)
        if not self._bad and (unseen or not self._readings + self._gaps):
            raise MeterpressError(f"{self.source} has no {self._lacking(unseen)}")

    def _lacking(self, unseen: set[str]) -> str:
        if unseen:
            return f"readings of meter {some(sorted(unseen))} there"
        if self.decoded_nothing:
            skipped = dict.fromkeys(what for each in self.parts.facts for what in each["notes"])
            return f"packets, only {' and '.join(skipped)}"
        return "readings in that time"

    def _total(self, fact: str) -> int:
        return int(sum(each[fact] for each in self.parts.facts))

    def _entries(self, part: TaskResult) -> pl.DataFrame:
        """With their `meter`, and their `channel` and `unit` if the output has those."""
        series, entries = part.tables["series"], part.tables["entries"]
        if self._numbered:
            lone = pl.when("unnamed").then(pl.lit("0"))
            series = series.with_columns(pl.col("channel").fill_null(lone))
        names = series.select("meter", *["channel"] * self._channels)[entries["series"]]
        if any(units := [each.unit for each in self._grids]):
            names = names.with_columns(unit=pl.Series(units).gather(entries["model"]))
        return entries.hstack(names)

    def _values(self, counts: Longs, models: Longs) -> Floats:
        if len({each.resolution for each in self._grids}) == 1:
            return to_values(counts, self._grids[0].resolution)
        return np.choose(models, [to_values(counts, each.resolution) for each in self._grids])

    def _gap_totals(self, entries: pl.DataFrame, counts: Longs) -> pl.Series:
        """Null for an entry of readings. Beside readings of power it is energy."""
        models = entries["model"].to_numpy()
        totals = pl.Series("gap_total", self._values(counts[entries["first"].to_numpy()], models))
        hours = np.array(list(map(_hours_a_count, self._grids)))
        if (hours != 1).any():
            totals = (totals * hours[models]).round_sig_figs(DIGITS)
        return totals.set(~entries["gap"], None)

    def _rows(self, entries: pl.DataFrame, counts: Longs) -> pl.DataFrame:
        models, gaps = entries["model"].to_numpy(), entries["gap"]
        kinds = pl.Series(["exact", "bounded"], dtype=DECODED_KINDS).gather(entries["bound"].sign())
        errors = pl.Series(self._values(entries["bound"].to_numpy(), models))
        shared = entries.select(
            *_present(entries, "meter", "channel", "unit"),
            duration_s=pl.col("step").cast(pl.Float64),
            gap_total=self._gap_totals(entries, counts),
            kind=pl.when(~gaps).then(kinds),
            max_error=pl.when(~gaps).then(errors),
        )
        owners, seconds = _expanded(entries)
        values = pl.Series("value", self._values(counts, models[owners]))
        values.scatter(entries["first"].filter(gaps), None)
        self._gaps += (lost := int(gaps.sum()))
        self._readings += len(counts) - lost
        rows = shared[owners].with_columns(to_stamps(seconds * SECOND, self._zone), values)
        opening = _present(rows, "meter", "channel", "time", "value")
        return rows.select(*opening, pl.exclude(opening))

    def _book(self, entries: pl.DataFrame, counts: Longs) -> None:
        if entries.is_empty():
            return
        sums = np.add.reduceat(counts, entries["first"].to_numpy())
        values = pl.Series(self._values(sums, entries["model"].to_numpy()))
        amounts = entries.with_columns(
            self._gap_totals(entries, counts), value=values.set(entries["gap"], None)
        )
        for (model,), own in join_channels(amounts).group_by("model", maintain_order=True):
            for side in "in", "out":
                book(channel_totals(own["meter", "value", "gap_total"], self._grids[model], side))

    def _window_totals(self, entries: pl.DataFrame, counts: Longs) -> pl.DataFrame:
        """A gap counts where it starts. A total is `exact` if no row's energy may be another's."""
        owners, seconds = _expanded(entries)
        models = entries["model"].to_numpy()[owners]
        spans = np.array([n.interval * n.length // SECOND for n in self._grids])[models]
        offset = standard_offset(to_stamps(seconds[:1] * SECOND, self._zone)) // SECOND
        rows = entries[owners].with_columns(
            window=seconds - (seconds + offset) % spans,
            span=spans,
            total=self._values(counts, models),
        )
        start, window = pl.col("start"), pl.col("window")
        end = start + pl.col("length") * pl.col("step")
        inside = (start >= window) & (end <= window + pl.col("span"))
        divisible = ~pl.col("gap") & (pl.col("bound") == 0)
        names = _present(rows, "meter", "channel")
        totals = rows.group_by(*names, "window", *_present(rows, "unit"), maintain_order=True).agg(
            readings=(~pl.col("gap")).sum().cast(pl.Int64),
            total=pl.col("total").sum().round_sig_figs(DIGITS),
            exact=(pl.col("settled") & (divisible | inside)).all(),
            gap_end=end.filter("gap").max(),
        )
        reached = pl.col("gap_end").shift().over(names) > window
        return totals.select(
            *names,
            to_stamps(totals["window"] * SECOND, self._zone, "start"),
            *("readings", "total"),
            pl.col("exact") & ~reached.fill_null(False),
            *_present(rows, "unit"),
        )


def _hours_a_count(grid: Grid) -> float:
    return grid.interval / HOUR if is_power(grid.unit or "") else 1


def _present(table: pl.DataFrame, *names: str) -> list[str]:
    return [name for name in names if name in table.columns]


def _expanded(entries: pl.DataFrame) -> tuple[Any, Longs]:
    """For each count: its entry, and its time in seconds."""
    start, step, length, first = (
        entries[n].to_numpy() for n in ("start", "step", "length", "first")
    )
    owners = np.arange(len(entries), dtype=np.uint32).repeat(length)
    seconds = (start - first * step).repeat(length) + np.arange(len(owners)) * step.repeat(length)
    return owners, seconds
