"""Large folders through `compress`, here and on Dask, and a tidy CSV beside Polars."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from benchmarks.cluster import dask_cluster
from benchmarks.harness import Workspace, command, peak_memory, print_table
from meterpress.flows.data.loading import read_table

SIZES = (100_000_000, 1_000_000_000)
_CSV_ROWS, _FILES = 10_000_000, 49


def report(space: Workspace) -> None:
    folder, archive = space.folder / "fleet", space.folder / "fleet.parquet"
    line = "compress", folder, "--model", space.default_model, "--overwrite", "-o", archive
    command("compress", space.test, *line[2:])
    rows = []
    for size in reversed(SIZES):
        count = write_days(space.test, size, folder)
        seconds, megabytes = peak_memory(*line)
        rows.append(
            {"Readings": f"{count:,}", "Seconds": f"{seconds:.1f}", "Peak MB": round(megabytes)}
        )
    print_table("`compress` of a file a day", reversed(rows))

    def on_dask(workers: int) -> dict[str, object]:
        with dask_cluster(workers, space.folder / "cluster") as (address, _):
            command(
                "compress", space.test, *line[2:], "--scheduler", address, "--partition", 50_000
            )
            seconds = command(*line, "--scheduler", address)[1]
        return {"One-core workers": workers, "Seconds": f"{seconds:.1f}"}

    print_table("The smaller of them on Dask", map(on_dask, (1, 2)))
    shutil.rmtree(folder)
    print_table("Seconds to read a tidy CSV", [_csv(space)])


def copies_of(readings: pl.DataFrame, count: int) -> pl.DataFrame:
    return pl.concat(readings.with_columns(pl.col("meter") + f"-{copy}") for copy in range(count))


def write_days(test: Path, size: int, folder: Path) -> int:
    """The test set's first days under new ids, as many times as it takes."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    readings = pl.read_parquet(test).sort("time", "meter")
    days = list(readings.group_by(pl.col("time").dt.date(), maintain_order=True))[:_FILES]
    each = sum(len(day) for _, day in days)
    for (date,), day in days:
        rows = copies_of(day.sort("meter", "time"), copies := round(size / each))
        rows.write_parquet(folder / f"{date}.parquet", compression="lz4")
    return each * copies


def _csv(space: Workspace) -> dict[str, object]:
    def best(read: Callable[[Path], object]) -> str:
        seconds = []
        for _ in range(3):
            started = time.perf_counter()
            read(path)
            seconds.append(time.perf_counter() - started)
        return f"{min(seconds):.2f}"

    readings, path = pl.read_parquet(space.test), space.folder / "tidy.csv"
    rows = copies_of(readings, round(_CSV_ROWS / len(readings)))
    rows.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S")
    return {
        "Rows": f"{len(rows):,}",
        "meterpress": best(read_table),
        "`read_csv`, stamps left as text": best(pl.read_csv),
        "`read_csv`, stamps parsed": best(lambda each: pl.read_csv(each, try_parse_dates=True)),
    }
