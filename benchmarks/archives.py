"""Whole archive files beside zpaq, xz and delta + Rice; their energy; and single days."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness import Workspace, command, print_table
from benchmarks.peers.streams import PEERS
from meterpress.base.arrays import Longs
from meterpress.base.stamps import DAY
from meterpress.codec.archive.file import ArchiveFile
from meterpress.codec.archive.spans import default_span
from meterpress.codec.coding import Kind, decode_checked, encode, encode_windows
from meterpress.flows.data.compression import compress
from meterpress.flows.data.decompression import decompress
from meterpress.flows.data.loading import read_windows
from meterpress.quant.model import Model
from meterpress.quant.storage import load_meter_model
from meterpress.readings.windows import Windows

BOUNDS, SIZES = (0, 10, 50), (11, 20, 51)
EARLIER_WINDOWS = 7
# Meters with fewer counts in all, which is 10 kWh in Wh, are left out of the worst energy error.
_LEAST_TOTAL = 10_000
_TIMED_READINGS, _YEAR = 4_200_000, 365 * DAY

Row = dict[str, object]


def report(space: Workspace) -> None:
    train, test = _split(space)
    archive = space.folder / "archive.parquet"
    models: dict[str, Model | None] = {}
    for size in ("large", "small"):
        path = space.folder / f"{size}.safetensors"
        command("train", train, "-o", path, "--exact-only", "--predictor", size)
        models[f"`{size}`"] = load_meter_model(path)
    compress(test, None, archive, overwrite=True)
    builtin = ArchiveFile(archive).model
    windows = read_windows(test, builtin.grid)
    store = partial(_stored, test, archive, builtin.grid.resolution)
    models["Built-in"] = None
    coders = {name: each or builtin for name, each in models.items()}

    ours = (_file_row(name, models[name], each, store, windows) for name, each in coders.items())
    decoded = [_counts(store(models["`large`"], bound), builtin) for bound in BOUNDS]
    peers = (_peer_row(name, decoded, len(windows)) for name in PEERS)
    print_table("Whole files in bytes a window, and millions of readings a second", [*ours, *peers])
    print_table("Energy lost or gained", _energy(store, models["`large`"]))
    if year := _years(test, archive, builtin):
        print_table("One meter's year with no model, exact", [year])
    print_table("Bytes of one window's frame", (_day_row(*n, windows) for n in coders.items()))
    print_table(
        "The time of `--max-bytes` over that of one exact frame",
        (_fitting_row(*each, windows) for each in coders.items()),
    )


def _split(space: Workspace) -> tuple[Path, Path]:
    """A single file is cut at its middle time. An archive has one unit, so none is stated."""
    if space.train.exists():
        return space.train, space.test
    rows = pl.read_parquet(space.data / "readings.parquet").drop("unit", strict=False)
    early = pl.col("time") < pl.col("time").median().dt.truncate("1d")
    rows.filter(early).write_parquet(train := space.folder / "train.parquet")
    rows.filter(~early).write_parquet(test := space.folder / "test.parquet")
    return train, test


def _stored(
    test: Path, archive: Path, resolution: float, model: Model | None, bound: int = 0, **kind: Any
) -> Path:
    compress(test, model, archive, overwrite=True, max_error=bound * resolution or None, **kind)
    return archive


def _counts(archive: Path, model: Model) -> Longs:
    return np.rint(decompress(archive)["value"].to_numpy() / model.grid.resolution).astype(np.int64)


def _label(bound: int) -> str:
    return f"±{bound} counts" if bound else "Exact"


def _seconds(work: Callable[[], object], tries: int = 3) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(tries))


def _file_row(
    name: str, given: Model | None, model: Model, store: Callable[..., Path], windows: Windows
) -> Row:
    """The speeds are the codec's on every core, for counts in memory and the default span."""
    sizes = {_label(n): f"{store(given, n).stat().st_size / len(windows):.1f}" for n in BOUNDS}
    span = default_span(model.grid)
    spans = np.full(_TIMED_READINGS // (span * model.grid.length), span)
    many = windows[np.arange(spans.sum()) % len(windows)]
    packing = partial(encode_windows, model, many.counts, many.missing, spans, Kind())
    unpacking = partial(decode_checked, model, packing()[0], spans)
    rates = (f"{many.counts.size / _seconds(each, 2) / 1e6:.1f}" for each in (packing, unpacking))
    return {"Coder": name, **sizes, **dict(zip(("Compress", "Decompress"), rates, strict=True))}


def _peer_row(name: str, decoded: list[Longs], windows: int) -> Row:
    """The peers get the readings that our archive decodes to, and are timed on the exact ones."""
    peer, exact = PEERS[name], decoded[0]
    peer.decompress(peer.compress(exact[:100]), exact[:100])
    started = time.perf_counter()
    packed = peer.compress(exact)
    middle = time.perf_counter()
    restored = peer.decompress(packed, exact)
    seconds = {"Compress": middle - started, "Decompress": time.perf_counter() - middle}
    if not np.array_equal(restored, exact):
        raise RuntimeError(f"{name} did not give the readings back")
    sizes = zip(BOUNDS, map(len, [packed, *map(peer.compress, decoded[1:])]), strict=True)
    return {
        "Coder": name,
        **{_label(bound): f"{size / windows:.1f}" for bound, size in sizes},
        **{job: f"{len(exact) / each / 1e6:.2f}" for job, each in seconds.items()},
    }


def _energy(store: Callable[..., Path], model: Model | None) -> Iterator[Row]:
    def totals(archive: Path) -> pl.Series:
        rows = decompress(archive)
        series = [name for name in ("meter", "channel") if name in rows.columns]
        sums = rows.group_by(series, maintain_order=True).agg(pl.col("value").sum())["value"]
        return sums / ArchiveFile(archive).grid.resolution

    true = totals(store(model))
    kinds: dict[str, dict[str, int]] = {_label(n): {"bound": n} for n in (*BOUNDS[1:], 200)}
    kinds |= {f"{size} bytes": {"max_bytes": size} for size in SIZES}
    for name, kind in kinds.items():
        error = totals(store(model, **kind)) - true
        shares = (error / true).abs().filter(true.abs() >= _LEAST_TOTAL).to_numpy()
        fleet = error.to_numpy().sum() / true.to_numpy().sum()
        yield {"Frames": name, "Fleet": f"{fleet:+.4%}", "Worst meter": f"{shares.max():.4%}"}


def _years(test: Path, archive: Path, model: Model) -> Row | None:
    """The first year of each meter that has one."""
    sizes, time_ = [], pl.col("time").cast(pl.Datetime("us")).to_physical()
    for rows in pl.read_parquet(test).partition_by("meter"):
        if rows.select(time_.max() - time_.min() >= _YEAR).item():
            compress(rows.filter(time_ < time_.min() + _YEAR), None, archive, overwrite=True)
            sizes.append(
                [archive.stat().st_size, len(PEERS["xz -9"].compress(_counts(archive, model)))]
            )
    if not sizes:
        return None
    ours, theirs = np.transpose(sizes)
    return {
        "Meters": len(ours),
        "Mean bytes": f"{ours.mean():,.0f}",
        "xz -9": f"{theirs.mean():,.0f}",
        "Meters smaller than xz": int((ours < theirs).sum()),
    }


def _day_row(name: str, model: Model, windows: Windows) -> Row:
    """Whole windows only. With context, those that follow seven others, as the decoder has them."""
    whole, grid = windows[~windows.missing.any(axis=1)], windows.grid
    start = pl.col("start").to_physical()
    week = (
        start.diff(EARLIER_WINDOWS).over("meter") == EARLIER_WINDOWS * grid.interval * grid.length
    )
    later = np.flatnonzero(whole.keys.select(week.fill_null(False)).to_series())
    alone, after = {}, {}
    for bound in BOUNDS:
        frames = encode(model, whole.counts, max_error=bound)
        alone[f"{_label(bound)}, alone"] = f"{frames.sizes.mean():.1f}"
        known = decode_checked(model, frames).counts.ravel()
        weeks = sliding_window_view(known, EARLIER_WINDOWS * grid.length)
        context = weeks[(later - EARLIER_WINDOWS) * grid.length]
        frames = encode(model, whole.counts[later], max_error=bound, context=context)
        after[f"{_label(bound)}, with context"] = f"{frames.sizes.mean():.1f}"
    return {"Predictor": name, **alone, **after}


def _fitting_row(name: str, model: Model, windows: Windows) -> Row:
    work = partial(encode, model, windows.counts, windows.missing)
    one = _seconds(work)
    ratios = {f"{n} bytes": f"{_seconds(partial(work, max_bytes=n)) / one:.1f}" for n in SIZES}
    return {"Predictor": name, **ratios}
