"""Packets beside delta + Rice: bytes, energy, loss, damage and speed."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import meterpress
from benchmarks.harness import Workspace, command, print_table
from benchmarks.replay import CPUS, emulated, replayed
from meterpress.codec.frames import Frames
from meterpress.codec.packets.decoder import Refusal
from meterpress.codec.packets.server import Server
from meterpress.quant.storage import load_meter_model
from meterpress.sim.backends.js import JavaScript
from meterpress.sim.packets.stimulus import Case, Result

Row = dict[str, object]

MANY, DAMAGED, TIMED = 1_000_000, 800_000, 100
LOSS, REPEATED, YEARS, EMULATED_DAYS = 0.08, 0.05, 5, 4
# Each has a predictor, the bound in counts that it is trained for and used at, and its options.
CASES: dict[str, tuple[str, int, dict[str, Any]]] = {
    "Every 4 hours": ("large", 0, {}),
    "With a daily acknowledgement": ("large", 0, {"ack_every": "1d"}),
    "The same, 8% lost": ("large", 0, {"ack_every": "1d", "loss": LOSS}),
    "Every 4 hours, `small`": ("small", 0, {}),
    "Full packets of 51 bytes": ("large", 0, {"max_bytes": 51}),
    "The same within 10 counts": ("large", 10, {"max_bytes": 51}),
    "The same, `small`": ("small", 10, {"max_bytes": 51}),
    "Full packets of 11 bytes": ("large", 0, {"max_bytes": 11}),
}
SCRIPT_CASES: dict[str, dict[str, Any]] = {
    "Every 4 hours": {},
    "Full, of 51 bytes": {"max_bytes": 51},
    "Full, of 242 bytes": {"max_bytes": 242, "queue": 259},
}


def report(space: Workspace) -> None:
    results = {
        (name, first): _transmit(space, space.test, *case, first_register=first)
        for name, case in CASES.items()
        for first in (0, _after_years(space))
    }
    print_table("A meter's day, in `transmit`", (_sizes(*n, each) for n, each in results.items()))
    print_table(
        "Estimated energy saved over Rice on a Cortex-M0+, radio plus processor",
        (_energy(*key, each) for key, each in results.items()),
    )
    print_table("Instructions a day: the estimate beside the emulator", instructions(space))
    print_table("The C for two channels", firmware(space))
    print_table("The script in QuickJS, loading included", script(space))
    print_table("Two channels; 8% lost, 5% repeated, all shuffled", lossy(space))
    print_table("Damaged packets that pass", damaged(space))
    print_table("Many packets, by the command line", [many(space)])


def _model(space: Workspace, predictor: str, bound: int) -> Path:
    """The part `exact` trains the same ones."""
    path = space.folder / f"{predictor}-{bound}.safetensors"
    if not path.exists():
        error = bound * load_meter_model(space.default_model).grid.resolution
        kind = "--exact-only", "--predictor", predictor, "--max-error", f"{error:g}"
        command("train", space.train, "-o", path, *kind)
    return path


def _after_years(space: Workspace) -> int:
    """The mean meter's register after some years, in whole units."""
    grid = load_meter_model(_model(space, "large", 0)).grid
    mean = pl.scan_parquet(space.test).select(pl.col("value").mean()).collect().item()
    return round(mean * YEARS * 365 * 86_400e6 / grid.interval)


def _transmit(
    space: Workspace, data: Any, predictor: str, bound: int, options: dict[str, Any], **more: Any
) -> dict[str, Any]:
    model = load_meter_model(_model(space, predictor, bound))
    error, output = bound * model.grid.resolution, space.folder / "packets.parquet"
    return meterpress.transmit(data, model, output, max_error=error, **options, **more)


def _sizes(name: str, first: int, result: dict[str, Any]) -> Row:
    ours, rice = result["a_meter_day"]
    return {
        "Case": name,
        "First register": f"{first:,}",
        "Packets": f"{ours['packets']:.2f}",
        "Rice's": f"{rice['packets']:.2f}",
        "Mean bytes": f"{ours['mean_bytes']:.2f}",
        "Rice's mean": f"{rice['mean_bytes']:.2f}",
        "Largest": ours["largest"],
    }


def _energy(name: str, first: int, result: dict[str, Any]) -> Row:
    saved = {each["radio"]: f"{each['saved_percent']}%" for each in result["by_radio"]}
    ours, _ = result["a_meter_day"]
    own = {"SF7, mJ a day": f"{ours['total_mJ']:.1f}", "Processor's": f"{ours['cpu_mJ']:.2f}"}
    return {"Case": name, "First register": f"{first:,}", **own, **saved}


def instructions(space: Workspace) -> Iterator[Row]:
    """The first days of a meter that has no gap in them, through the generated C."""
    test = pl.read_parquet(space.test)
    by_meter = test.sort("meter", "time").partition_by("meter")
    for name, (predictor, bound, options) in CASES.items():
        if "loss" in options:
            continue
        model = load_meter_model(_model(space, predictor, bound))
        slots = EMULATED_DAYS * model.grid.length
        starts = (each.head(slots).drop_nulls() for each in by_meter)
        span = (slots - 1) * model.grid.interval
        rows = next(n for n in starts if len(n) == slots and _microseconds(n["time"]) == span)
        row: Row = {"Case": name}
        for cpu, processor in CPUS.items():
            result = _transmit(space, rows, predictor, bound, options, cpu=cpu)
            calls = replayed(model, rows, pl.read_parquet(result["table"]), bound, options)
            counted = emulated(model, cpu, calls) / EMULATED_DAYS
            error = result["a_meter_day"][0]["instructions"] / counted - 1
            row |= {processor.name: f"{counted:,.0f}", f"Estimate, {cpu}": f"{error:+.0%}"}
        yield row


def _microseconds(times: pl.Series) -> int:
    return int(np.ptp(times.dt.epoch("us").to_numpy()))


def firmware(space: Workspace) -> Iterator[Row]:
    test = pl.read_parquet(space.test)
    for predictor in ("small", "large"):
        model, data = _model(space, predictor, 0), test.filter(meter=test["meter"][0])
        for name, figures in meterpress.verify(model, target="c", data=data).items():
            if name.startswith("cortex") and "packet" in name:
                yield {"Predictor": f"`{predictor}`", "Code": name, **figures}


def script(space: Workspace) -> Iterator[Row]:
    for predictor, (name, options) in product(("small", "large"), SCRIPT_CASES.items()):
        model = load_meter_model(_model(space, predictor, 0))
        log = pl.read_parquet(_transmit(space, space.test, predictor, 0, options)["table"])
        log = log.sample(min(TIMED, len(log)), seed=0).select(
            pl.col("payload").str.decode("hex"), pl.col("received").str.to_datetime().dt.epoch("s")
        )
        meterpress.generate(model, folder := space.folder / "script", target="js")
        codec, unjudged = (
            JavaScript(model, folder, space.folder, "quickjs"),
            Result(Refusal.NONE, []),
        )
        outputs = codec.decode([Case(name, n, at, 0, unjudged, unjudged) for n, at in log.rows()])
        assert not any(each["errors"] for each in outputs)
        yield {"Predictor": f"`{predictor}`", "Packets": name, **codec.figures()}


def lossy(space: Workspace) -> Iterator[Row]:
    """Each two meters become the channels of one."""
    number = pl.col("meter").rank("dense") - 1
    channel = pl.when(number % 2 == 0).then(pl.lit("first")).otherwise(pl.lit("second"))
    truth = pl.read_parquet(space.test).with_columns(
        pl.col("time").dt.cast_time_unit("us"), meter=(number // 2).cast(pl.String), channel=channel
    )
    model = _model(space, "large", 0)
    count = load_meter_model(model).grid.resolution
    log, table = space.folder / "log.csv", space.folder / "decoded.parquet"
    for name, options in {"None": {}, "Daily": {"ack_every": "1d"}}.items():
        result = _transmit(space, truth, "large", 0, options, loss=LOSS)
        packets = pl.read_parquet(result["table"])
        packets = pl.concat([packets, packets.sample(fraction=REPEATED, seed=0)])
        packets.sample(fraction=1, shuffle=True, seed=0).write_csv(log)
        meterpress.decompress_to(log, table, model)
        decoded = pl.read_parquet(table).drop_nulls("value")
        both = decoded.join(truth, ["meter", "channel", "time"], "left", suffix="_true")
        right = (pl.col("value") - pl.col("value_true")).abs() < count / 2
        totals = [
            each.group_by(pl.col("meter", "channel").cast(pl.String)).agg(pl.col("value").sum())
            for each in (truth, meterpress.complete(table))
        ]
        sums = totals[0].join(totals[1], ["meter", "channel"], "left").fill_null(0)
        yield {
            "Acknowledgements": name,
            "Packets lost": f"{1 - result['packets_arrived'] / result['packets_sent']:.1%}",
            "Readings decoded": f"{len(decoded):,} of {len(truth):,}",
            "Wrong": len(both) - len(both.filter(right)),
            "Channels": len(sums),
            "Largest error of a total after `complete`, counts": format(
                sums.select((pl.col("value") - pl.col("value_right")).abs().max()).item() / count,
                ".2g",
            ),
        }


def damaged(space: Workspace, tries: int = DAMAGED) -> Iterator[Row]:
    """Each distinct result of the damage counts once."""
    models = [load_meter_model(_model(space, n, e)) for n in ("large", "small") for e in (0, 10)]
    sent = pl.read_parquet(_transmit(space, space.test, "large", 0, {})["table"]).select(
        pl.col("received").str.to_datetime().dt.epoch("s"), pl.col("payload").str.decode("hex")
    )
    random = np.random.default_rng(0)
    for name, damage in _DAMAGES.items():
        rows = sent[random.integers(len(sent), size=tries)]
        spoilt = damage(Frames.from_series(rows["payload"]), random).to_series()
        rows = rows.with_columns(spoilt).filter(spoilt != rows["payload"]).unique()
        row: Row = {"Damage": name, "Packets": f"{len(rows):,}"}
        for title, known in {"One model": models[:1], "Four models": models}.items():
            packets = Frames.from_series(rows["payload"]), rows["received"].to_numpy()
            refusals = Server(known).receive(*packets, np.arange(len(rows)))
            passed = np.count_nonzero(refusals == 0)
            row[title] = f"{passed}, or 1 in {len(rows) // passed:,}" if passed else "0"
        yield row


def _flipped(packets: Frames, random: np.random.Generator) -> Frames:
    most = random.integers(1, 9, len(packets))
    for flip in range(8):
        bits = (8 * packets.offsets[:-1] + random.integers(8 * packets.sizes))[most > flip]
        packets.data[bits >> 3] ^= (1 << (bits & 7)).astype(np.uint8)
    return packets


def _truncated(packets: Frames, random: np.random.Generator) -> Frames:
    kept = random.integers(packets.sizes)
    ends = (packets.offsets[:-1] + kept).repeat(packets.sizes)
    return Frames.from_sizes(packets.data[np.arange(len(ends)) < ends], kept)


def _random(packets: Frames, random: np.random.Generator) -> Frames:
    return Frames(random.integers(256, size=len(packets.data), dtype=np.uint8), packets.offsets)


_DAMAGES = {"1 to 8 bits flipped": _flipped, "Cut short": _truncated, "Random bytes": _random}


def many(space: Workspace, packets: int = MANY) -> Row:
    """The test meters under further names, sending every 4 hours."""
    copies = -(-packets // _transmit(space, space.test, "large", 0, {})["packets_sent"])
    test, model = pl.read_parquet(space.test), _model(space, "large", 0)
    data, log = space.folder / "many.parquet", space.folder / "many.csv"
    renamed = (test.with_columns(pl.col("meter") + f"-{copy}") for copy in range(copies))
    pl.concat(renamed).write_parquet(data)
    sent, sending = command("transmit", data, "--model", model, "-o", log)
    _, decoding = command("decompress", log, "--model", model, "-o", data)
    assert pl.read_parquet(data, columns=["value"])["value"].count() == sent["readings"]
    for each in (data, log):
        each.unlink()
    return {
        "Packets": f"{sent['packets_arrived']:,}",
        "`transmit`, s": f"{sending:.1f}",
        "`decompress`, s": f"{decoding:.1f}",
    }
