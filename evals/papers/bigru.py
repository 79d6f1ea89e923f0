"""The experiments on LATC, Borderline-SMOTE and the biGRU, with the published network."""

from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import precision_recall_fscore_support
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from meterpress.algos.classes.balancing import Balancer
from meterpress.algos.classes.bigru import BiGRUClassifier
from meterpress.algos.classes.labelling import KMeansLabeller
from meterpress.algos.gaps.latc import LATCImputer
from meterpress.base.arrays import Floats
from meterpress.base.errors import MeterpressError
from meterpress.evals.papers.ablation import CLASSES, ablation, subset
from meterpress.evals.papers.claims import Record
from meterpress.evals.report import plots
from meterpress.flows.analytics.blocks import Calendar
from meterpress.flows.analytics.class_plots import draw_classes
from meterpress.flows.analytics.filling import fill_days
from meterpress.flows.train.inputs import Inputs
from meterpress.flows.train.settings import HostSettings
from meterpress.readings.gridding import float_grid, to_float_windows
from meterpress.readings.windows import Windows

LOSSES, DAYS, METERS = (0.1, 0.3, 0.5, 0.7, 0.9), 35, 321
_SAMPLERS = {"Borderline-SMOTE": "borderline", "SMOTE": "smote", "ADASYN": "adasyn"}
_CELLS = {"biGRU": "bigru", "GRU": "gru", "biLSTM": "bilstm", "LSTM": "lstm", "RNN": "rnn"}
_FEWEST_DAYS, _MOST_CELLS = 60, 600_000

Scores = dict[str, dict[str, dict[str, Any]]]
"""By data set, method and measure."""


def run(inputs: Inputs, record: Record) -> None:
    table = inputs.table()
    days = to_float_windows(table, float_grid(table, inputs.window))
    if len(chosen := subset(days, 0)) < _FEWEST_DAYS:
        raise MeterpressError(
            f"this takes {_FEWEST_DAYS} days in two weeks, so several meters; "
            f"{table.source} has {len(chosen)}"
        )
    _completion(days, record)
    sets = {"Iris": load_iris(return_X_y=True), "Wine": load_wine(return_X_y=True)}
    _samplers(sets, record)
    _networks(sets, record)
    _chain(fill_days(chosen, "linear"), record)


def _completion(days: Windows, record: Record) -> None:
    calendar, period = Calendar(days), days.grid.length
    rows = max(calendar.plan(), key=lambda each: len(each[0]))
    meters = min(METERS, _MOST_CELLS // (DAYS * period) + 1)
    truth = calendar.block(*rows).readings[:meters, : DAYS * period]
    truth = truth[np.count_nonzero(~np.isnan(truth), axis=1) > 4 * period]
    random = np.random.default_rng(0)
    mape, rmse = dict[str, list[float]](), dict[str, list[float]]()
    for loss in LOSSES:
        given = np.where(hidden := random.random(truth.shape) < loss, np.nan, truth)
        scored = hidden & ~np.isnan(truth) & (truth != 0)
        latc = LATCImputer(period, max_iter=record.steps(100)).fit_transform(given)
        splines = {"cubic spline": _spline(given, 3), "quadratic spline": _spline(given, 2)}
        for name, filled in ({"LATC": latc} | splines | {"linear": _spline(given, 1)}).items():
            errors = np.nan_to_num(filled[scored]) - truth[scored]
            mape.setdefault(name, []).append(float(np.mean(np.abs(errors / truth[scored]))))
            rmse.setdefault(name, []).append(float(np.sqrt(np.mean(errors**2))))
    record.table(
        "Completion against loss rate",
        f"As in Figure 5, on {len(truth)} meters. Zeros are not scored, and splines are "
        "not extrapolated.",
        [
            {"method": name, "measure": measure}
            | {f"{n:.0%}": e for n, e in zip(LOSSES, each, strict=True)}
            for measure, errors in (("MAPE", mape), ("RMSE", rmse))
            for name, each in errors.items()
        ],
    )
    curves = {name: (LOSSES, each) for name, each in rmse.items()}
    record.page.picture(plots.lines(curves, "share of readings lost", "RMSE"), "RMSE against loss")
    rival = min(each[-1] for name, each in rmse.items() if "spline" in name)
    record.claim(
        "At high loss LATC beats the splines",
        "by a growing margin in Figure 5",
        f"at 90%, RMSE {rmse['LATC'][-1]:.4g} against {rival:.4g}",
        rmse["LATC"][-1] < rival,
    )
    worst = mape["LATC"][-1]
    record.claim("LATC stays usable at 90% loss", "MAPE under 0.2", f"{worst:.3f}", worst < 0.2)


def _spline(given: Floats, degree: int) -> Floats:
    filled, slots = np.zeros(given.shape), np.arange(given.shape[1])
    for row, values in zip(filled, given, strict=True):
        if len(known := np.flatnonzero(~np.isnan(values))) > degree:
            spline = make_interp_spline(known, values[known], degree)
            row[:] = spline(slots.clip(known[0], known[-1]))
    return filled


def _scores(data: Any, cell: str, record: Record, sampler: str = "", rare: bool = False) -> Any:
    """Macro precision, recall and F1 over three folds. `rare` thins two classes in training."""
    rows, labels = data
    guesses, random = np.empty_like(labels), np.random.default_rng(0)
    for seen, unseen in StratifiedKFold(3, shuffle=True, random_state=0).split(rows, labels):
        kept = np.array([1, 0.3, 0.6])[labels[seen]] if rare else 1
        seen = seen[random.random(len(seen)) < kept]
        scaler = StandardScaler().fit(rows[seen])
        balancer = Balancer(sampler, rare_below=1, random_state=0) if sampler else None
        network = BiGRUClassifier(
            cell, recipe="paper", max_steps=record.steps(1000), balancer=balancer, random_state=0
        )
        network.fit(scaler.transform(rows[seen]), labels[seen])
        guesses[unseen] = network.predict(scaler.transform(rows[unseen]))
    scores = precision_recall_fscore_support(labels, guesses, average="macro", zero_division=0)
    return dict(zip(("precision", "recall", "F1"), map(float, scores[:3]), strict=True))


def _contest(
    heading: str, text: str, scores: Scores, paper: dict[str, str], record: Record
) -> None:
    """Tabulates `scores`, and tests the claim that the first method is best on each data set."""
    rows = [{"set": s, "method": n} | each for s in scores for n, each in scores[s].items()]
    record.table(heading, text, rows)
    for name, own in scores.items():
        (first, ours), *others = ((method, each["F1"]) for method, each in own.items())
        rival, best = max(others, key=lambda pair: pair[1])
        here = f"F1 {ours:.3f}; {rival} {best:.3f}"
        record.claim(f"{first} does best on {name}", paper[name], here, ours > best)


def _samplers(sets: dict[str, Any], record: Record) -> None:
    scores: Scores = {name: {} for name in sets}
    for name, data in sets.items():
        for title, method in _SAMPLERS.items():
            scores[name][title] = _scores(data, "gru", record, method, rare=name == "Iris")
    paper = {
        "Iris": "F1 1.00, the others close",
        "Wine": "F1 0.97; recall 0.85 for SMOTE, 0.92 for ADASYN",
    }
    text = (
        "A GRU after each sampler, over three folds, as in Tables 6 and 8. Two of the Iris classes "
        "are thinned in training. One row is worth about 0.006, so close figures are ties. Iris "
        "(Fisher) and Wine (Aeberhard and Forina) are UCI's, as scikit-learn ships them."
    )
    _contest("Three samplers", text, scores, paper, record)


def _networks(sets: dict[str, Any], record: Record) -> None:
    scores = {s: {n: _scores(sets[s], cell, record) for n, cell in _CELLS.items()} for s in sets}
    paper = {"Iris": "precision 0.983", "Wine": "F1 0.98, the others under 0.95"}
    text = "Each with attention, as in Tables 10 and 12."
    _contest("Five recurrent networks", text, scores, paper, record)


def _chain(days: Windows, record: Record) -> None:
    runs = list(ablation(days, "value", "paper", 0.2, steps=record.steps(HostSettings.steps)))
    f1, paper = {name: score for name, score, _ in runs}, {"with SMOTE": 0.99, "with both": 0.98}
    record.table(
        "The four-way ablation",
        "As in Table 13. k-means labels two weeks of days, and a fifth of the readings is hidden.",
        [{"chain": n, "macro F1": f1[n], "paper": paper.get(n), "seconds": s} for n, _, s in runs],
    )
    both = f1["with both"]
    record.claim("The whole chain classifies well", "0.98", f"{both:.3f}", both >= 0.975)
    plain, balanced = (f1["biGRU"] + f1["with LATC"]) / 2, (f1["with SMOTE"] + both) / 2
    published = "a rare class's precision is 0.63 without it"
    here = f"mean F1 {balanced:.3f} with it, {plain:.3f} without"
    record.claim("Borderline-SMOTE helps", published, here, balanced > plain)
    labels = KMeansLabeller(CLASSES, random_state=0).fit(days.values).labels_
    text = "As in Figure 10. Labels from raw values sort days mostly by size."
    record.page.section("The class centres", text)
    record.page.picture(
        draw_classes(days.grid, days.values, labels, "reading"), "The class centres"
    )
