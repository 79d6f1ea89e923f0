"""High-rate readings: the error and speed of sketches."""

import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Workspace, command, print_table
from meterpress.codec.coding import decode, encode
from meterpress.flows.data.loading import read_table, read_windows
from meterpress.flows.train.high_rate_scoring import score_selection
from meterpress.quant.storage import load_meter_model
from meterpress.readings.gridding import to_windows

MODELS = (
    "--kind fs-ae",
    "--kind fs-ae --sections 1",
    "--kind sae",
    "--kind fs-ae --variant vanilla",
    "--kind fs-ae --variant vanilla --sections 1",
)
_MARKER, _TIMED_READINGS = -1, 50_000_000


def report(space: Workspace) -> None:
    train, test = _split(space)
    print_table(
        "Sketches of 256 readings in 58 bytes", (_row(space, train, test, n) for n in MODELS)
    )
    print_table("Their speed, in millions of readings a second", [_speed(space, test)])


def _split(space: Workspace) -> tuple[Path, Path]:
    """A lone readings.parquet has its marker taken out, and its last 30% kept for testing."""
    if space.train.exists():
        return space.train, space.test
    readings, time = pl.read_parquet(space.data / "readings.parquet"), pl.col("time")
    later = (time > time.quantile(0.7)).over("meter")
    paths = space.folder / "earlier.parquet", space.folder / "later.parquet"
    for path, rows in zip(paths, (~later, later), strict=True):
        readings.filter(rows, pl.col("value") != _MARKER).write_parquet(path)
    return paths


def _row(space: Workspace, train: Path, test: Path, options: str) -> dict[str, object]:
    model = space.folder / f"selective{MODELS.index(options)}.safetensors"
    archive, table = space.folder / "archive.parquet", space.folder / "restored.parquet"
    _, seconds = command(
        "train", train, "-o", model, "--window", 256, "--sketch-bytes", 58, *options.split()
    )
    command("compress", test, "--model", model, "--sketch", "--overwrite", "-o", archive)
    command("decompress", archive, "-o", table)
    truth = pl.read_parquet(test).with_columns(pl.col("time").dt.cast_time_unit("us"))
    both = truth.join(pl.read_parquet(table), ["meter", "time"], "left")
    loaded = load_meter_model(model)
    selection = score_selection(loaded, *(read_windows(n, loaded.grid) for n in (train, test)))
    return {
        "Options": f"`{options}`",
        "MAE": f"{np.abs(both['value'].to_numpy() - both['value_right'].to_numpy()).mean():.2f}",
        "Training, s": f"{seconds:.0f}",
        "Gate agrees; section guessed": "; ".join(f"{each:.2f}" for each in selection.values()),
    }


def _speed(space: Workspace, test: Path) -> dict[str, object]:
    path, large = space.folder / "selective0.safetensors", space.folder / "large.parquet"
    model, readings = load_meter_model(path), pl.read_parquet(test)
    copies = range(-(-_TIMED_READINGS // len(readings)))
    pl.concat(readings.with_columns(pl.col("meter") + f" {n}") for n in copies).write_parquet(large)
    windows, archive = to_windows(read_table(large), model.grid), space.folder / "archive.parquet"
    decode(model, encode(model, windows.counts[:1], windows.missing[:1], sketch=True))
    started = time.perf_counter()
    frames = encode(model, windows.counts, windows.missing, sketch=True)
    encoded = time.perf_counter()
    decode(model, frames)
    seconds = {
        "`encode()`": encoded - started,
        "`decode()`": time.perf_counter() - encoded,
        "`compress`": command(
            "compress", large, "--model", path, "--sketch", "--overwrite", "-o", archive
        )[1],
        "`decompress`": command("decompress", archive, "-o", space.folder / "restored.parquet")[1],
    }
    return {
        name: f"{len(readings) * len(copies) / each / 1e6:.0f}" for name, each in seconds.items()
    }
