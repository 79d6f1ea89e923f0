"""What the reports of `demo`, `evaluate` and `explore` have in common."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from meterpress.base.arrays import Integers
from meterpress.codec.coding import decode, encode
from meterpress.codec.frames import BadFrame
from meterpress.codec.sketch.header import LARGEST_SKETCH, smallest_sketch
from meterpress.evals.peers.sketches import SketchPeers
from meterpress.evals.report import plots
from meterpress.evals.report.page import Page
from meterpress.flows.train.scoring import relative_rmse
from meterpress.quant.model import Model
from meterpress.readings.windows import Windows

_MOST_READINGS = 200_000
_QUANTILES = (0.1, 0.4, 0.6, 0.9)
_SIZES = (0.7, 1, 1.5, 2, 3.2)
_NAMES = {"sketch": "sketch", "bounded": "--max-bytes", "pca": "PCA", "plain": "plain quantization"}


def some_of(windows: Windows) -> Windows:
    rows = np.random.default_rng(0).permutation(len(windows))
    return windows[np.sort(rows[: _MOST_READINGS // windows.grid.length])]


def reconstructions(page: Page, model: Model, windows: Windows) -> None:
    some = some_of(windows)
    restored = decode(model, encode(model, some.counts, some.missing, sketch=True))[0]
    extents = np.ptp(some.counts, axis=1)
    errors = np.sqrt(np.mean((restored - some.counts) ** 2.0, axis=1)) / extents.clip(min=1)
    order = np.argsort(errors, kind="stable")[min(np.sum(extents == 0), len(some) - 1) :]
    rows = order[np.unique((np.array(_QUANTILES) * len(order)).astype(int))]
    page.section(
        "Readings beside their sketch",
        "The windows at the 10th, 40th, 60th and 90th percentile of error. Each keeps its total.",
    )
    label = f"decoded from {model.framing.size} bytes"
    page.picture(plots.reconstructions(some[rows], restored[rows], label), "Readings and sketches")


def errors_by_size(model: Model, peers: SketchPeers, windows: Windows) -> list[dict[str, Any]]:
    """RMSE as a share of each window's range, at sizes around the model's sketch."""
    some, framing, rows = some_of(windows), model.framing, []
    least = smallest_sketch(model.grid.length, framing.section_bits)
    for size in sorted({min(max(round(framing.size * n), least), LARGEST_SKETCH) for n in _SIZES}):
        kinds: dict[str, Any] = {"sketch": {"sketch": True}} if size == framing.size else {}
        kinds |= {"bounded": {"max_bytes": size}}
        row: dict[str, Any] = {"bytes": size, "sketch": None}
        for name, kind in kinds.items():
            with suppress(BadFrame):
                frames = encode(model, some.counts, some.missing, **kind)
                row[name] = relative_rmse(some, decode(model, frames)[0])
        rows.append(row | peers.errors(some, replace(framing, size=size)))
    return rows


def error_against_bytes(page: Page, rows: Sequence[Mapping[str, Any]], note: str) -> None:
    curves = {
        name: ([row["bytes"] for row in known], [row[key] for row in known])
        for key, name in _NAMES.items()
        if (known := [row for row in rows if row.get(key) is not None])
    }
    page.section(
        "Error against bytes",
        f"RMSE as a share of each window's range, with the whole frame counted. {note} Only "
        "--max-bytes frames promise a bound on each reading.",
    )
    page.picture(plots.lines(curves, "bytes a frame", "RMSE / range"), "Error against bytes")
    page.table([{"bytes": n["bytes"]} | {_NAMES[key]: n.get(key) for key in _NAMES} for n in rows])


def confusion(page: Page, truth: Integers, guesses: Integers, classes: Sequence[str]) -> None:
    """Windows whose label is not one of the classes are left out."""
    known, counts = truth >= 0, np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(counts, (truth[known], guesses[known]), 1)
    page.section("Classes", f"{np.trace(counts):,} of {counts.sum():,} labelled windows are right.")
    page.picture(plots.confusion(counts, classes), "The confusion matrix")


def resources(page: Page, report: Mapping[str, Any]) -> None:
    """`report` is the result of `bitstream`."""
    names = [name for name in report if f"{name}_available" in report]
    used = {name.replace("_", " "): (report[name], report[f"{name}_available"]) for name in names}
    clock = f" It reaches {report['max_mhz']:.1f} MHz." if "max_mhz" in report else ""
    page.section(
        f"Resources on {report['board']}",
        f"The figures are {report['figures']}.{clock} Nothing has run on a physical board.",
    )
    page.picture(plots.shares(used), "Resources against the board's")


def comparisons(page: Page, results: Mapping[str, Mapping[str, Any] | None]) -> None:
    """The result of `verify` for each back end. A mismatch raises, so it never gets here."""
    page.section("Bit for bit against the Python reference")
    page.table(
        [
            {"back end": name, "result": f"not run; see meterpress verify --target {name}"}
            if result is None
            else {
                "back end": name,
                "result": "equal",
                "sketches": result["frames"],
                "exact frames": result["exact_frames"],
                "stages compared": len(result["stages"]),
                "not compared": ", ".join(result["not_compared"]),
            }
            for name, result in results.items()
        ]
    )
