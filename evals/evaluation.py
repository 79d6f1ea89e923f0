"""The `evaluate` job: how a model does on new readings, and whether to train it again."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meterpress.algos.classes.groups import keeps_class
from meterpress.base.account import accounted
from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError, some
from meterpress.base.options import Summary, takes
from meterpress.base.outputs import check_output
from meterpress.codec.coding import classifier_of, classify, encode
from meterpress.codec.exact.coding import predictor_of
from meterpress.evals.options import EvaluateOptions
from meterpress.evals.peers.sketches import SketchPeers
from meterpress.evals.report import sections
from meterpress.evals.report.page import REPORT, Page
from meterpress.flows.analytics.predictions import classes_of
from meterpress.flows.analytics.scale import Scale, levels_of, meter_levels
from meterpress.flows.data.loading import read_sample
from meterpress.flows.train.exact import fit_predictor
from meterpress.flows.train.scoring import hold_out, score
from meterpress.flows.train.settings import ExactSettings, Settings, predictor_settings
from meterpress.quant.model import HostModel, Model
from meterpress.quant.storage import AnyModel, load_model
from meterpress.readings.gridding import to_float_windows, to_windows
from meterpress.readings.labels import UNLABELLED, labelled_meters, read_labels
from meterpress.readings.windows import Windows

Check = dict[str, Any]

# A smaller gain in bytes or error, or loss of accuracy, is not worth a roll-out.
WORTHWHILE = 0.05
_FEWEST_WINDOWS = 200
# Accuracy is judged on at least so many independent cases, and on enough to show such a fall.
_FEWEST_CASES, _FALL_TO_SHOW = 10, 0.15
_WINDOWS_A_CASE = 7


@takes(EvaluateOptions)
@accounted
def evaluate(options: EvaluateOptions) -> Summary:
    """Score a model on new readings, month by month, and say whether to train it again.

    `retrain` is true if any of the `checks` has fallen behind by more than its margin. Otherwise
    it is None if the data is too little for a check, and `too_little_data` then says why.

    Example:
        print(meterpress.evaluate("this-year.csv", "model.safetensors", "report.html")["advice"])
    """
    data, model, output = options.data, options.model, options.output
    labels, label = options.labels, options.label
    if output is not None and Path(output).suffix.lower() != ".html":
        output = Path(output, REPORT)
    check_output(output, data, model, labels)
    loaded, reading = load_model(model), options.reading
    table = read_sample(data, reading, labelled_meters(labels, label))
    page = Page("meterpress evaluate")
    checks: list[Check] = []
    lacking: list[str] = []
    if isinstance(loaded, HostModel):
        from meterpress.flows.train.bigru import probabilities

        if labels is None:
            raise MeterpressError("a bigru model only classifies; give --labels and --label")
        windows = to_float_windows(table, loaded.grid)
        guesses = probabilities(loaded, windows).argmax(axis=1)
    else:
        windows = to_windows(table, loaded.grid, round_values=reading.round)
        if labels is not None:
            classifier_of(loaded)
            frames = encode(loaded, windows.counts, windows.missing, sketch=True)
            guesses, _ = classify(loaded, frames)
        checks += _coding_checks(loaded, windows, page if output else None, lacking)

    keys, classes = windows.keys, classes_of(loaded)
    truth = np.full(len(keys), UNLABELLED)
    if labels is not None and label is not None:
        if scale := Scale.of(loaded):
            levels = meter_levels(keys, levels_of(windows, loaded.grid.resolution))
            scale.check(levels, table.unit, loaded.grid.unit, table.source)
        names, codes = read_labels(labels, label, keys, reading.dates, windows.missing)
        truth = _in_classes(names, codes, classes)
        checks.append(_accuracy_check(loaded, truth, guesses, windows.meters, lacking))
        sections.confusion(page, truth, guesses, classes)

    def row(name: str, rows: NDArray[np.bool_]) -> dict[str, Any]:
        coded = isinstance(loaded, Model) and score(loaded, windows[rows])
        figures = coded or {"windows": int(rows.sum())}
        known = rows & (truth != UNLABELLED)
        accuracy = float((guesses == truth)[known].mean()) if known.any() else None
        return {"month": name, **figures} | ({"accuracy": accuracy} if labels is not None else {})

    months = keys.select(pl.col("start").dt.strftime("%Y-%m")).to_series()
    by_month = [row(name, (months == name).to_numpy()) for name in months.unique().sort()]
    result: dict[str, Any] = {
        "months": by_month,
        "checks": checks,
        "sampled": table.meta.sampled or None,
        "retrain": any(each["retrain"] for each in checks) or (None if lacking else False),
        "too_little_data": lacking,
        "advice": _advice(checks, lacking),
    }
    if output is not None:
        summary = Page("")
        summary.text(result["advice"])
        summary.table(checks)
        summary.section("By month")
        summary.table(by_month)
        page.lead_with(summary)
        result["report"] = page.write(output)
    return result


def _in_classes(names: list[str], codes: Longs, classes: list[str]) -> Longs:
    if foreign := [name for name in names if name not in classes]:
        raise MeterpressError(
            f"the labels have the class {some(foreign)}, and the model only {some(classes)}; "
            "train it again to add a class"
        )
    return np.where(codes == UNLABELLED, codes, np.array([classes.index(n) for n in names])[codes])


def _coding_checks(
    model: Model, windows: Windows, page: Page | None, lacking: list[str]
) -> Iterator[Check]:
    """Compare the model with rivals that learn from some of the new readings, on the rest of them.

    Its figures from training would mislead, since bytes and error change with season and meter.
    """
    if page and model.sketch:
        sections.reconstructions(page, model, windows)
    held = hold_out(windows.keys, np.full(len(windows), UNLABELLED), Settings(holdout=0.3))
    if len(windows) < _FEWEST_WINDOWS:
        lacking.append(f"coding takes {_FEWEST_WINDOWS} windows, and it has {len(windows)}")
        return
    if not np.ptp(windows.counts[~held], axis=1).any():
        lacking.append("coding takes readings that vary, and these are constant")
        return
    taught, asked = windows[~held], sections.some_of(windows[held])
    ours = score(model, asked)
    if model.predictor or model.old_predictor:
        settings = ExactSettings(**predictor_settings(model), steps=ExactSettings.steps // 2)
        fresh = fit_predictor(taught, predictor_of(model).bound, settings)
        [name] = (key for key in ours if key.startswith("bytes_of"))
        rival = score(replace(model, predictor=fresh, old_predictor=None), asked)[name]
        yield _check(name.replace("_", " "), ours[name], rival, "a predictor trained on these")
    if model.sketch is None:
        return
    peers = SketchPeers(taught)
    if (error := ours["relative_rmse"]) is not None:
        rival = min(filter(None, peers.errors(asked, model.framing).values()), default=0)
        # A model that was behind these peers from the start has not aged by that.
        rival = max(rival, model.training.get("held_out", {}).get("relative_rmse") or 0)
        yield _check(
            "sketch RMSE / range", error, rival, "its own in training, or the best peer's here"
        )
    if page:
        rows = sections.errors_by_size(model, peers, asked)
        sections.error_against_bytes(page, rows, "The peers learned from other new readings.")


def _check(name: str, ours: Any, rival: Any, against: str) -> Check:
    margin = WORTHWHILE * ours
    check = {"check": name, "now": ours, "against": rival, "which is": against}
    return check | {"margin": margin, "retrain": rival < ours - margin}


def _accuracy_check(
    model: AnyModel, truth: Longs, guesses: Longs, meters: Longs, lacking: list[str]
) -> Check:
    """A fall that is past the margin counts on any data. Only enough data can rule one out."""
    known = truth != UNLABELLED
    now = float((guesses == truth)[known].mean())
    before = model.training.get("held_out", {})
    rival, against = before.get("accuracy"), "its own in training"
    if rival is None:
        rival, against = float(np.bincount(truth[known]).max() / known.sum()), "the commonest class"
    cases, which = _independent_cases(truth[known], meters[known])
    earlier = before.get("labelled_meters", before.get("meters", np.inf))
    mean = (now + rival) / 2
    variance = mean * (1 - mean)
    margin = max(WORTHWHILE, 2 * float(np.sqrt(variance * (1 / cases + 1 / earlier))))
    fallen: bool | None = now < rival - margin
    room = _FALL_TO_SHOW + max(now - rival, 0)
    needed = max(_FEWEST_CASES, math.ceil(4 * variance / room**2))
    if not fallen and cases < needed:
        lacking.append(f"accuracy takes about {needed} labelled {which}, and it has {cases}")
        fallen = None
    return _check("accuracy", now, rival, against) | {"margin": margin, "retrain": fallen}


def _independent_cases(truth: Longs, meters: Longs) -> tuple[int, str]:
    """Errors on a meter's days go together: wholly if it keeps its class, and else for a week."""
    count = len(np.unique(meters))
    if keeps_class(truth, meters):
        return count, "meters"
    return max(count, len(truth) // _WINDOWS_A_CASE), "meter-weeks"


def _advice(checks: list[Check], lacking: list[str]) -> str:
    if behind := [each["check"] for each in checks if each["retrain"]]:
        return f"Retrain: the model has fallen behind in {' and '.join(behind)}."
    if not lacking:
        return "Keep the model: it is within the margin on every check."
    advice = f"Too little data to judge: {'; '.join(lacking)}."
    if sound := [each["check"] for each in checks if each["retrain"] is False]:
        advice += f" The model is within the margin in {' and '.join(sound)}."
    return advice
