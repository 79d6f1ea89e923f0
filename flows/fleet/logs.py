"""Logs of packets, partition by partition: from uplinks to each series' ledger."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from meterpress.base.errors import MeterpressError, some
from meterpress.base.notes import Notes, merge_notes, note
from meterpress.base.outputs import PathLike
from meterpress.base.stamps import SECOND, spell
from meterpress.base.units import is_power
from meterpress.codec.packets.decoder import Refusal
from meterpress.codec.packets.ledger import RUNS, Ledger, Records, ledger_of
from meterpress.codec.packets.logs import read_log
from meterpress.codec.packets.reception import REFUSALS, Reception, likely_readings, received
from meterpress.flows.data.options import Logs
from meterpress.flows.fleet.archives import Selection
from meterpress.flows.fleet.job import Job, Task, TaskResult, job_for
from meterpress.flows.fleet.shuffle import WEIGHT, Loader, Parts, batched, by_series
from meterpress.flows.options import Spread
from meterpress.quant.model import Model
from meterpress.quant.storage import model_hash
from meterpress.readings.formats.files import Piece
from meterpress.readings.ids import categories_of
from meterpress.readings.raw import RawRows

# A piece is read as text before most of it is dropped, so pieces are this much smaller.
PIECES_A_PARTITION = 4
_BAD = ["piece", "member", "line", "meter", "fault"]


@dataclass(frozen=True)
class LogJob:
    """What every task needs. With `acks`, results have that table too."""

    models: Sequence[Model]
    selection: Selection
    logs: Logs
    acks: bool


@dataclass(frozen=True)
class _Batch:
    """Pieces that are read together, by their numbers."""

    pieces: dict[int, Piece]
    readings: int


@contextmanager
def over_logs(
    pieces: Sequence[Piece], source: str, task: LogJob, output: PathLike | None, spread: Spread
) -> Iterator[tuple[Job, Parts]]:
    """Each result has its ledger's `entries` and `counts`, its `series`, and its `bad` rows."""
    sizes = [PIECES_A_PARTITION * each.readings for each in pieces]
    batches = [
        _Batch(dict(own), spread.partition)
        for own in batched(list(enumerate(pieces)), sizes, spread.partition)
    ]
    identity = list(map(model_hash, task.models)), replace(task, models=())
    with job_for(output, spread, pieces, *identity, "decompress") as job:
        loaders = by_series(job, batches, partial(_read, task), source, sized=False)
        if not loaders:
            meters = task.selection.meters
            whose = f" of meter {some(sorted(meters))}" if meters else ""
            raise MeterpressError(f"{source} holds no packets{whose}")
        tasks: list[Task] = [partial(_decoded, task, each) for each in loaders]
        yield job, Parts(*job.finished("decoding", tasks))


def _read(task: LogJob, batch: _Batch) -> Iterator[RawRows]:
    raw = read_log(batch.pieces, task.logs.port, task.logs.ids)
    rows = raw.rows
    if meters := task.selection.meters:
        # A row that names no meter may be of a chosen one.
        rows = rows.filter(pl.col("meter").cast(pl.String).is_in([*meters, ""]))
    weights = pl.Series(WEIGHT, likely_readings(rows["payload"], task.models[0]))
    yield replace(raw, rows=rows.with_columns(weights))


def _decoded(task: LogJob, load: Loader) -> TaskResult:
    raw = load()
    rows = raw.rows.cast({"skip": pl.String})
    uplinks = rows.filter(pl.col("skip").is_null(), pl.col("fault").is_null())
    reception = received(uplinks, task.models)
    packets = reception.packets
    series, numbers = _series(reception, task.logs.channel_names)
    ledger = ledger_of(_runs(reception, numbers, task.models), reception.server.counts)

    refused = packets.filter(pl.col("refusal") != Refusal.NONE)
    fault = pl.col("refusal").replace_strict(REFUSALS, return_dtype=pl.String)
    faulty = [rows.drop_nulls("fault"), refused.with_columns(fault=fault)]
    faulty.append(_contradicting(ledger, packets))
    bad = pl.concat(each[_BAD].cast({"meter": pl.String}) for each in faulty)
    skips = rows["skip"].drop_nulls().value_counts().sort("skip").iter_rows()
    notes = [note(*each) for each in skips]
    notes += [note("repeated packets dropped", len(uplinks) - len(packets))]
    notes += [note("bad packets left out", len(bad)), _events(ledger, series)]

    # On a clock with no zone, a stamp has the number that it would have in UTC.
    since, until = (-(-n // SECOND) for n in task.selection.span(task.logs.timezone or "UTC"))
    ledger = ledger.between(since, until)
    tables = {"series": series, "bad": bad, "counts": pl.DataFrame({"counts": ledger.counts})}
    tables["entries"] = pl.from_numpy(ledger.entries)
    if task.acks:
        tables["acks"] = _acknowledgements(reception)
    facts = {
        "packets": len(packets) - len(refused),
        "refused": len(refused),
        "unchecked": len(refused.filter(refusal=Refusal.CHECK)),
        "zoned": bool(uplinks["zoned"].any()),
        "named": bool(series["channel"].count()),
        "numbered": bool((series["channel"].is_not_null() & series["unnamed"]).any()),
    }
    return TaskResult(tables, facts | {"notes": merge_notes(notes), "file_notes": raw.meta.notes})


def _series(reception: Reception, names: list[str]) -> tuple[pl.DataFrame, np.ndarray]:
    """Each series' `meter` and `channel` in order, and each run's place among them.

    A channel that is `unnamed` goes by its number, unless it is a meter's only one and is 0.
    """
    packets, runs = reception.packets, reception.runs
    stated = pl.col("channels").fill_null(pl.col("channels").drop_nulls().first().over("meter"))
    stated = pl.lit(";".join(names)) if names else stated
    keys = packets.select("meter", channels=stated)[runs["packet"]]
    keys = keys.with_columns(number=runs["channel"].copy())
    name = pl.col("channels").str.split(";").list.get(pl.col("number"), null_on_oob=True)
    number = pl.when(pl.col("number").max().over("meter") > 0).then(pl.col("number"))
    kinds = keys.unique().with_columns(
        id=pl.col("meter").cast(pl.String),
        channel=name.fill_null(number.cast(pl.String)).replace("", None),
        unnamed=name.is_null(),
    )
    kinds = kinds.sort("id", "channel").with_columns(series=pl.struct("id", "channel").rle_id())
    numbers = keys.join(kinds, keys.columns, nulls_equal=True, maintain_order="left")["series"]
    series = kinds.unique("series", keep="first", maintain_order=True)
    return series.select("channel", "unnamed", meter="id"), numbers.to_numpy()


def _runs(reception: Reception, series: np.ndarray, models: Sequence[Model]) -> Records:
    held, packets = reception.runs, reception.packets
    runs = np.empty(len(held), RUNS)
    for name in set(held.dtype.names) & set(RUNS.names or ()):
        runs[name] = held[name]
    grids = [each.grid for each in models]
    runs["series"], runs["received"] = series, packets["received"].to_numpy()[held["packet"]]
    runs["step"] = np.array([each.interval // SECOND for each in grids])[held["model"]]
    runs["start"] *= runs["step"]
    # A count of power is worth more energy at a longer interval.
    worths = [(n.resolution, n.unit, is_power(n.unit or "") and n.interval) for n in grids]
    device = pl.col("device").forward_fill().backward_fill().over("meter")
    devices = packets.select(device.rank("dense").fill_null(0)).to_series().to_numpy()
    runs["scale"] = np.array(list(map(worths.index, worths)))[held["model"]]
    runs["scale"] += len(worths) * devices[held["packet"]].astype(np.int64)
    return runs


def _contradicting(ledger: Ledger, packets: pl.DataFrame) -> pl.DataFrame:
    faults = {
        run.packet: (
            f"has readings from {spell(run.start * SECOND, None)} that contradict the packet "
            f"that arrived at {spell(rival.received * SECOND, None)}, so a gap stands for both; "
            "delete the wrong one, or pass --ids eui if two devices share this id"
        )
        for run, rival in ledger.contradicted.items()
    }
    return packets[list(faults)].with_columns(fault=pl.Series(faults.values(), dtype=pl.String))


def _events(ledger: Ledger, series: pl.DataFrame) -> Notes:
    found = defaultdict[str, list[str]](list)
    for event, number, time in ledger.events:
        meter, channel = series["meter"][number], series["channel"][number]
        named = f"meter {meter!r}" + (f", channel {channel!r}" if channel else "")
        found[event.value].append(f"{named} at {spell(time * SECOND, None)}")
    return merge_notes(note(what, len(each), each) for what, each in found.items())


def _acknowledgements(reception: Reception) -> pl.DataFrame:
    downlinks = reception.server.acknowledgements()
    meters = categories_of(reception.packets["meter"]).gather(list(downlinks))
    payloads = pl.Series("payload", [each.hex() for each in downlinks.values()], pl.String)
    return pl.DataFrame([meters, payloads]).sort("meter")
