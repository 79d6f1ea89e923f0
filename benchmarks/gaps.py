"""Gap filling: the published masks where the data has them, and `complete --check` otherwise."""

import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Workspace, command, print_table
from benchmarks.peers.chronos2 import chronos_estimates
from benchmarks.peers.plain_latc import plain_latc
from meterpress.algos.gaps.latc import LATCImputer
from meterpress.algos.gaps.masks import interpolate
from meterpress.base.arrays import Floats, Mask
from meterpress.flows.analytics.trials import Trials
from meterpress.flows.data.loading import read_table
from meterpress.readings.gridding import float_grid, to_float_windows

_HOURS, _SEEDS = 24, 3
_PEER_HOURS, _PEER_DAYS, _PEER_GAPS, _RESAMPLES = 4, 14, 500, 2000


def report(space: Workspace) -> None:
    if (masks := space.data / "hidden.parquet").exists():
        readings = pl.read_parquet(space.data / "readings.parquet").sort("meter", "time")
        hidden = pl.read_parquet(masks).sort("meter", "time").drop("meter", "time")
        print_table("MAPE, % / RMSE", (_row(space, readings, mask) for mask in hidden))
        return
    if space.test.exists():
        _checked(space.test)
        if find_spec("chronos"):
            _beside_chronos(space.test)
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


def _beside_chronos(data: Path) -> None:
    """On gaps of the first trial of `--check`. Both methods lack all that the trial hides."""
    table, random = read_table(data), np.random.default_rng(0)
    days = to_float_windows(table, float_grid(table))
    trials = Trials(days, "default", seed=0)
    trial = next(iter(trials))
    length, context = days.grid.length * _PEER_HOURS // _HOURS, days.grid.length * _PEER_DAYS

    def readings(keys: np.ndarray) -> Floats:
        places = np.searchsorted(trials.keys, keys).clip(max=len(trials.keys) - 1)
        return np.where(trials.keys[places] == keys, trials.truth[places], np.nan)

    whole = (trial.lengths == length) & (np.bincount(trial.gaps) == length)
    gaps = random.permutation(np.flatnonzero(whole))[:_PEER_GAPS]
    cells = np.searchsorted(trial.gaps, gaps)[:, None] + np.arange(length)
    firsts = trial.firsts[gaps, None]
    keys = firsts + np.arange(-context, length + context)
    shown = (keys // trials.span == firsts // trials.span) & ~np.isin(keys, trial.asked)
    around = np.where(shown, readings(keys), np.nan)
    errors = {
        name: estimates - trial.truth[cells]
        for name, estimates in (
            ("Linear", trial.linear[cells]),
            ("Chronos-2", chronos_estimates(around[:, :context], around[:, -context:], length)),
            ("`complete`", trial.estimates.value[cells]),
        )
    }
    draws = random.integers(len(gaps), size=(_RESAMPLES, len(gaps)))

    def row(name: str) -> dict[str, object]:
        own, peer = ((errors[each] ** 2).mean(axis=1) for each in (name, "Chronos-2"))
        ratios = np.sqrt(own[draws].mean(axis=1) / peer[draws].mean(axis=1))
        low, high = np.quantile(ratios, [0.025, 0.975])
        return {
            "Method": name,
            "MAE": f"{np.abs(errors[name]).mean():.3f}",
            "RMSE": f"{np.sqrt(own.mean()):.4f}",
            "RMSE over Chronos-2's": f"{np.sqrt(own.mean() / peer.mean()):.3f}",
            "Its 95% interval": f"{low:.3f} to {high:.3f}",
            "Sum over the truth": f"{1 + errors[name].sum() / trial.truth[cells].sum():.3f}",
        }

    print_table(f"{len(gaps)} gaps of {_PEER_HOURS} hours", map(row, errors))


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
