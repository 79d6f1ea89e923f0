"""Every job on readings, from Python and as a command, on a small input and 100 times as much."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import meterpress
from meterpress.evals.bench.fleet import copies_of
from meterpress.evals.bench.harness import Workspace, command, print_table

SMALL, TIMES, LOST = 50_000, 100, 0.02


def report(space: Workspace) -> None:
    readings, files = pl.read_parquet(space.test).sort("meter", "time"), {}
    for count in (SMALL, SMALL * TIMES):
        rows = copies_of(readings, count // len(readings) + 1).head(count)
        files[count] = space.folder / f"speed-{count}.csv"
        rows.filter(np.random.default_rng(0).random(count) > LOST).write_csv(files[count])
    # The first run compiles the kernels, once an installation.
    for _, _, function, options in _jobs(space, files[SMALL]):
        getattr(meterpress, function)(**options)
    rows_by_size = zip(*(_timed(space, *each) for each in files.items()), strict=True)
    print_table("Seconds", (small | large for small, large in rows_by_size))


def _jobs(space: Workspace, data: Path) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """Its name, its command, its function and their options."""
    model, table = {"model": space.default_model}, {"output": space.folder / "table.parquet"}
    given, archive = {"data": data}, data.with_suffix(".parquet")
    yield "inspect", "inspect", "inspect", {"source": data}
    yield "convert", "convert", "convert", given | table
    for name, kind in (
        (" --max-bytes 51", {"max_bytes": 51}),
        (" --sketch", {"sketch": True}),
        ("", {}),
    ):
        yield f"compress{name}", "compress", "compress", given | model | kind | {"output": archive}
    yield "decompress", "decompress", "decompress_to", {"archive": archive} | table
    if space.labels:
        yield "classify", "classify", "classify_to", given | model | table
    yield "complete", "complete", "complete_to", given | table
    yield "cluster", "cluster", "cluster", given | table
    yield "evaluate", "evaluate", "evaluate", given | model


def _timed(space: Workspace, count: int, data: Path) -> Iterator[dict[str, object]]:
    for name, verb, function, options in _jobs(space, data):
        started = time.perf_counter()
        getattr(meterpress, function)(**options)
        seconds, (_, first), *rest = time.perf_counter() - started, *options.items()
        flags = [f"--{key.replace('_', '-')}" + f"={n}" * (n is not True) for key, n in rest]
        yield {
            "Job": f"`{name}`",
            f"{count:,}, Python": f"{seconds:.2f}",
            f"{count:,}, command": f"{command(verb, first, *flags)[1]:.1f}",
        }
