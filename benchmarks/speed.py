"""Every job on readings, from Python and as a command, on a small input and 100 times as much."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.fleet import copies_of
from benchmarks.harness import Workspace, command, print_table
from meterpress.evals.evaluation import evaluate
from meterpress.flows.analytics.classification import classify_to
from meterpress.flows.analytics.clustering import cluster
from meterpress.flows.analytics.completion import complete_to
from meterpress.flows.data.compression import compress
from meterpress.flows.data.conversion import convert
from meterpress.flows.data.decompression import decompress_to
from meterpress.flows.data.inspection import inspect

SMALL, TIMES, LOST = 50_000, 100, 0.02


def report(space: Workspace) -> None:
    readings, files = pl.read_parquet(space.test).sort("meter", "time"), {}
    for count in (SMALL, SMALL * TIMES):
        rows = copies_of(readings, count // len(readings) + 1).head(count)
        files[count] = space.folder / f"speed-{count}.csv"
        rows.filter(np.random.default_rng(0).random(count) > LOST).write_csv(files[count])
    # The first run compiles the kernels, once an installation.
    for _, function, options in _jobs(space, files[SMALL]):
        function(**options)
    rows_by_size = zip(*(_timed(space, *each) for each in files.items()), strict=True)
    print_table("Seconds", (small | large for small, large in rows_by_size))


def _jobs(
    space: Workspace, data: Path
) -> Iterator[tuple[str, Callable[..., object], dict[str, Any]]]:
    """Its name, its function and their options."""
    model, table = {"model": space.default_model}, {"output": space.folder / "table.parquet"}
    given, archive = {"data": data}, data.with_suffix(".parquet")
    yield "inspect", inspect, {"source": data}
    yield "convert", convert, given | table
    for name, kind in (
        (" --max-bytes 51", {"max_bytes": 51}),
        (" --sketch", {"sketch": True}),
        ("", {}),
    ):
        yield (
            f"compress{name}",
            compress,
            given | model | kind | {"output": archive, "overwrite": True},
        )
    yield "decompress", decompress_to, {"archive": archive} | table
    if space.labels:
        yield "classify", classify_to, given | model | table
    yield "complete", complete_to, given | table
    yield "cluster", cluster, given | table
    yield "evaluate", evaluate, given | model


def _timed(space: Workspace, count: int, data: Path) -> Iterator[dict[str, object]]:
    for name, function, options in _jobs(space, data):
        started = time.perf_counter()
        function(**options)
        seconds, (_, first), *rest = time.perf_counter() - started, *options.items()
        flags = [f"--{key.replace('_', '-')}" + f"={n}" * (n is not True) for key, n in rest]
        yield {
            "Job": f"`{name}`",
            f"{count:,}, Python": f"{seconds:.2f}",
            f"{count:,}, command": f"{command(name.split()[0], first, *flags)[1]:.1f}",
        }
