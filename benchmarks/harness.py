"""What every benchmark needs: the data, the command line with a stopwatch, and tables."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from meterpress.flows.data.loading import read_table
from meterpress.flows.train.job import train_on
from meterpress.flows.train.scoring import hold_out
from meterpress.flows.train.settings import Settings
from meterpress.quant.model import Model
from meterpress.readings import sample
from meterpress.readings.gridding import infer_grid, to_windows
from meterpress.readings.labels import UNLABELLED

# Linux's own count; getrusage would include the parent's peak.
_WITH_PEAK = """
import sys, meterpress.cli
status = meterpress.cli.main(sys.argv[1:])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


def command(*arguments: object) -> tuple[dict[str, Any], float]:
    """A command's JSON result, and the seconds from the process's start to its end."""
    started = time.perf_counter()
    line = [sys.executable, "-m", "meterpress", *map(str, arguments), "--json"]
    done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout), time.perf_counter() - started


def peak_memory(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and the most megabytes that it held."""
    started = time.perf_counter()
    line = [sys.executable, "-c", _WITH_PEAK, *map(str, arguments)]
    done = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True)
    return time.perf_counter() - started, int(done.stdout.split()[-1]) / 1024


def print_table(title: str, rows: Iterable[Mapping[str, object]]) -> None:
    print(f"\n## {title}\n")
    for number, row in enumerate(rows):
        if number == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


@dataclass(frozen=True)
class Workspace:
    """`labels` has the columns meter, the label and, for cross-validation, fold."""

    data: Path
    train: Path
    test: Path
    labels: Path | None
    folder: Path

    @classmethod
    def prepare(cls, data: Path | None, folder: Path) -> Self:
        """Without data, every fifth meter of the embedded sample is the test set."""
        folder.mkdir(parents=True, exist_ok=True)
        if data is None:
            data, readings = folder, pl.read_parquet(sample.READINGS)
            fold = (pl.col("meter").rank("dense") - 1) % 5
            readings.filter(fold != 0).write_parquet(data / "train.parquet")
            readings.filter(fold == 0).write_parquet(data / "test.parquet")
            pl.read_csv(sample.LABELS).with_columns(fold=fold).write_csv(data / "labels.csv")
        with_folds = (
            path for path in sorted(data.glob("*.csv")) if "fold" in pl.read_csv(path, n_rows=0)
        )
        return cls(
            data, data / "train.parquet", data / "test.parquet", next(with_folds, None), folder
        )

    def label_options(self, labels: Path | None = None) -> list[object]:
        if self.labels is None:
            return []
        return [
            "--labels",
            labels or self.labels,
            "--label",
            pl.read_csv(self.labels, n_rows=0).columns[1],
        ]

    @cached_property
    def default_model(self) -> Path:
        """Trained with default settings and any labels."""
        path = self.folder / "default.safetensors"
        command("train", self.train, "-o", path, *self.label_options())
        return path

    @cache  # noqa: B019
    def reference_model(self, activation_bits: int) -> Model:
        """The reference encoder: 96, 48, 24 and 12 units, with 4-bit weights."""
        settings = Settings(
            hidden=(48, 24),
            levels=(1 << activation_bits,) * 12,
            weight_bits=4,
            activation_bits=activation_bits,
            steps=600,
        )
        table = read_table(self.train)
        windows = to_windows(table, infer_grid(table, 96))
        labels = np.full(len(windows), UNLABELLED)
        return train_on(windows, labels, [], hold_out(windows.keys, labels, settings), settings)
