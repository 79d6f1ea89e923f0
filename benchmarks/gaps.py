"""Gap filling: the published masks where the data has them, and `complete --check` otherwise."""

import time

import numpy as np
import polars as pl

from benchmarks.harness import Workspace, command, print_table
from benchmarks.peers.plain_latc import plain_latc
from meterpress.algos.gaps.latc import LATCImputer
from meterpress.algos.gaps.masks import interpolate
from meterpress.base.arrays import Floats, Mask

_HOURS = 24


def report(space: Workspace) -> None:
    if (masks := space.data / "hidden.parquet").exists():
        readings = pl.read_parquet(space.data / "readings.parquet").sort("meter", "time")
        hidden = pl.read_parquet(masks).sort("meter", "time").drop("meter", "time")
        print_table("MAPE, % / RMSE", (_row(space, readings, mask) for mask in hidden))
        return
    result, seconds = command("complete", space.test, "--check")
    print_table(
        f"MAE by gap, in {seconds:.0f} s",
        (
            {"Gap": row["gap"]}
            | {name: f"{row[name]:.4f}" for name in ("mae", "linear", "spline")}
            | {"Share of linear": f"{row['mae'] / row['linear']:.2f}"}
            | {"Sum over the truth": f"{row['sum_over_truth']:.2f}"}
            for row in result["check"]
        ),
    )


def _row(space: Workspace, readings: pl.DataFrame, mask: pl.Series) -> dict[str, object]:
    """As published, zeros count as missing and are never scored."""
    shape = readings["meter"].n_unique(), -1
    truth = readings["value"].to_numpy().reshape(shape)
    scored = mask.to_numpy().reshape(shape) & (truth != 0)
    given = np.where(scored | (truth == 0), np.nan, truth)
    row: dict[str, object] = {
        "Hidden": f"`{mask.name}`",
        "Linear": _errors(interpolate(given), truth, scored),
    }

    LATCImputer(_HOURS, max_iter=1).fit_transform(given)
    for name, fill in (
        ("plain NumPy", plain_latc),
        ("LATC", lambda x, n: LATCImputer(n).fit_transform(x)),
    ):
        started = time.perf_counter()
        filled = fill(given, _HOURS)
        row[f"{name}, s"] = f"{time.perf_counter() - started:.2f}"
    row["LATC"] = _errors(filled, truth, scored)

    gappy, table = space.folder / "gappy.parquet", space.folder / "complete.parquet"
    readings.filter(~mask).write_parquet(gappy)
    _, seconds = command("complete", gappy, "--missing", 0, "-o", table)
    keys = readings.select("meter", pl.col("time").dt.cast_time_unit("us"))
    filled = keys.join(pl.read_parquet(table), ["meter", "time"], "left", maintain_order="left")[
        "value"
    ]
    errors = _errors(filled.to_numpy().reshape(shape), truth, scored)
    return row | {"`complete`": errors, "`complete`, s": f"{seconds:.0f}"}


def _errors(filled: Floats, truth: Floats, scored: Mask) -> str:
    """A cell that was left missing counts as an estimate of zero."""
    errors = np.nan_to_num(filled[scored]) - truth[scored]
    return (
        f"{100 * np.mean(np.abs(errors / truth[scored])):.2f} / {np.sqrt(np.mean(errors**2)):.0f}"
    )
