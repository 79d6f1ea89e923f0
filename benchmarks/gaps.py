"""Gap filling: the published masks where the data has them, and `complete --check` otherwise."""

import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Workspace, command, print_table
from benchmarks.peers.plain_latc import plain_latc
from meterpress.algos.gaps.latc import LATCImputer
from meterpress.algos.gaps.masks import interpolate
from meterpress.base.arrays import Floats, Mask

_HOURS, _SEEDS = 24, 3


def report(space: Workspace) -> None:
    if (masks := space.data / "hidden.parquet").exists():
        readings = pl.read_parquet(space.data / "readings.parquet").sort("meter", "time")
        hidden = pl.read_parquet(masks).sort("meter", "time").drop("meter", "time")
        print_table("MAPE, % / RMSE", (_row(space, readings, mask) for mask in hidden))
        return
    if space.test.exists():
        _checked(space.test)
        return
    data = space.data / "readings.parquet"
    for channel in pl.read_parquet(data)["channel"].unique().sort():
        _checked(data, "--channel", channel)


def _checked(data: Path, *options: str) -> None:
    """The mean over several seeds, since one leaves the longest gaps' sums too uncertain."""
    runs = [command("complete", data, *options, "--check", "--seed", n) for n in range(_SEEDS)]
    by_gap = pl.DataFrame(row for result, _ in runs for row in result["check"]).group_by(
        "gap", maintain_order=True
    )
    print_table(
        f"By gap, in {np.mean([seconds for _, seconds in runs]):.0f} s a seed {' '.join(options)}",
        (
            {
                "Gap": row["gap"],
                "Gaps": round(_SEEDS * row["gaps"]),
                "RMSE": f"{row['rmse']:.3f}",
                "RMSE over linear's": f"{row['rmse'] / row['linear_rmse']:.2f}",
                "MAE over linear's": f"{row['mae'] / row['linear']:.2f}",
                "Sum over the truth": f"{row['sum_over_truth']:.3f} ± "
                f"{row['sum_over_truth_margin'] / _SEEDS**0.5:.3f}",
                "Coverage": f"{row['coverage']:.1%}",
            }
            for row in by_gap.mean().iter_rows(named=True)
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
