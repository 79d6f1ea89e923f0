"""The stacked auto-encoder's experiments, in floats, on windows scaled from 0 to 1."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVC

from meterpress.algos.classes.softmax import SoftmaxClassifier
from meterpress.algos.gaps.masks import interpolate
from meterpress.algos.sketch.profiles import ProfileScaler
from meterpress.algos.sketch.sparse import SparseAutoEncoder
from meterpress.algos.sketch.stacked import StackedAutoEncoder
from meterpress.base.arrays import Floats
from meterpress.base.errors import MeterpressError
from meterpress.evals.papers.claims import Record
from meterpress.evals.peers.transforms import KSvd, Wavelets
from meterpress.evals.report import plots
from meterpress.flows.train.inputs import Inputs
from meterpress.flows.train.scoring import hold_out
from meterpress.flows.train.settings import Settings
from meterpress.readings.gridding import HIGH_RATE_BELOW, float_grid, to_float_windows
from meterpress.readings.labels import UNLABELLED

APPLIANCE_WINDOW, RATIOS, ITERATIONS = 120, (2, 4, 8, 16), 500
_MOST_ROWS, _FEWEST_ROWS = 3000, 100
_PAPER_RMSE = {"SAE": 0.092, "k-SVD": 0.16, "DWT": 0.24, "PCA": 0.27}
_TUNED, _UNTUNED = "SAE 40/15, fine-tuned, softmax", "SAE 40/15, softmax"
# Table 5, in percent: its user segmentation, and its appliance-level case.
_TABLE_5 = {
    "AE 25, fine-tuned, softmax": (89.18, 93.92),
    "AE 25, softmax": (77, 81.64),
    _TUNED: (91.64, 97.31),
    _UNTUNED: (75.92, 76.72),
    "softmax": (73.95, 75.90),
    "SVM": (73.66, 78.10),
    "k-SVD, SVM": (87.70, 91.96),
    "DWT, SVM": (74.20, 79.31),
    "PCA, SVM": (74.63, 82.63),
}


@dataclass(frozen=True)
class _Rows:
    values: Floats
    labels: NDArray[np.int64]
    meters: NDArray[np.int64]

    def __getitem__(self, rows: NDArray[Any]) -> _Rows:
        return _Rows(*(each[rows] for each in vars(self).values()))

    @property
    def labelled(self) -> _Rows:
        return self[self.labels != UNLABELLED]


def run(inputs: Inputs, record: Record) -> None:
    table = inputs.table()
    appliances = float_grid(table).interval < HIGH_RATE_BELOW
    days = to_float_windows(
        table, float_grid(table, inputs.window or (APPLIANCE_WINDOW if appliances else None))
    )
    days = days[days.missing.mean(axis=1) <= 0.25]
    days = days.with_values(interpolate(days.values))
    days = days[np.ptp(days.values, axis=1) > 0]
    if len(days) < _FEWEST_ROWS or days.grid.length < RATIOS[-1]:
        raise MeterpressError(
            f"this takes {_FEWEST_ROWS} windows of {RATIOS[-1]} readings or more that are mostly "
            f"read and not flat; {table.source} has {len(days)} of {days.grid.length}"
        )
    classes, labels = inputs.classes(days.keys)
    held = hold_out(days.keys, labels, Settings(holdout=0.3))
    rows = _Rows(ProfileScaler().fit_transform(days.values), labels, days.meters)
    order = np.random.default_rng(0).permutation(len(days))
    order = order[np.argsort(labels[order] == UNLABELLED, kind="stable")]
    most = max(record.steps(_MOST_ROWS), 300)
    seen, unseen = (rows[order[own[order]][:most]] for own in (~held, held))
    _costs(seen.values, record)
    _compression(seen, unseen.values, record)
    if classes and len(unseen.labelled.values):
        _classes(seen, unseen.labelled, appliances, record)
    else:
        record.claim("Table 5", "see the paper", "it takes --labels and --label", None)


def _costs(rows: Floats, record: Record) -> None:
    sizes = sorted({max(round(rows.shape[1] * n / 96), 1) for n in (15, 25, 45, 65, 75)})
    steps = record.steps(900)
    fits = {n: SparseAutoEncoder(n, max_iter=steps, random_state=0).fit(rows) for n in sizes}
    costs = {size: np.minimum.accumulate(fit.costs_) for size, fit in fits.items()}
    settled = {size: int(np.argmax(each <= 1.01 * each[-1])) for size, each in costs.items()}
    record.table(
        "Cost against features and iterations",
        "The training cost of one sparse auto-encoder, as in Figure 7.",
        [
            {"features": n, "cost": float(costs[n][-1]), "iterations to within 1%": settled[n]}
            for n in sizes
        ],
    )
    curves = {f"{n} features": (np.arange(10, len(costs[n])), costs[n][10:]) for n in sizes}
    record.page.picture(plots.lines(curves, "evaluations", "cost", "xy", False), "Cost curves")
    gains = -np.diff([costs[size][-1] for size in sizes])
    record.claim(
        "More features lower the cost, by less and less",
        "from 15 to 25 features it falls clearly more than from 65 to 75",
        f"by {gains[0]:.3f} and by {gains[-1]:.3f}",
        gains[0] > max(gains[-1], 0),
    )
    record.claim(
        "A few hundred iterations are enough",
        "150 for 15 features, 500 for 45",
        ", ".join(f"{count} for {size}" for size, count in settled.items()),
        max(settled.values()) <= ITERATIONS if steps > ITERATIONS else None,
    )


def _stack(sizes: list[int], rows: _Rows, record: Record) -> tuple[Any, Any]:
    """Before and after fine-tuning."""
    stack = StackedAutoEncoder(sizes, max_iter=record.steps(ITERATIONS), random_state=0)
    stack.fit(rows.values)
    others = rows.values[rows.labels == UNLABELLED]
    tuned = deepcopy(stack).fine_tune(rows.labelled.values, rows.labelled.labels, others)
    return stack, tuned


def _peers(rows: Floats, numbers: int, record: Record) -> dict[str, Any]:
    rounds = max(round(8 * min(record.effort, 1)), 1)
    pca = PCA(min(numbers, *rows.shape), random_state=0).fit(rows)
    return {"k-SVD": KSvd(rows, numbers, rounds), "DWT": Wavelets(rows, numbers), "PCA": pca}


def _compression(seen: _Rows, unseen: Floats, record: Record) -> None:
    if not len(seen.labelled.values):
        seen = replace(seen, labels=KMeans(2, random_state=0).fit_predict(seen.values))
    length, errors = unseen.shape[1], dict[str, list[float]]()
    for depth, ratio in enumerate(RATIOS, start=1):
        stack, tuned = _stack([length // n for n in RATIOS[:depth]], seen, record)
        coders = {"SAE": tuned, "SAE before fine-tuning": stack}
        coders |= _peers(seen.values, length // ratio, record)
        for name, coder in coders.items():
            restored = coder.inverse_transform(coder.transform(unseen))
            errors.setdefault(name, []).append(float(np.sqrt(np.mean((restored - unseen) ** 2))))
    record.table(
        "RMSE against compression ratio",
        "As in Figure 10. Each number sent counts, be it a value or a position. Fine-tuning keeps "
        "the reconstruction in its cost; without labels it uses two classes from k-means.",
        [
            {"method": name, **{f"ratio {n}": e for n, e in zip(RATIOS, each, strict=True)}}
            | {"paper, at 16": _PAPER_RMSE.get(name)}
            for name, each in errors.items()
        ],
    )
    curves = {name: (RATIOS, each) for name, each in errors.items()}
    record.page.picture(plots.lines(curves, "compression ratio", "RMSE"), "RMSE against ratio")
    last = {name: errors[name][-1] for name in _PAPER_RMSE}
    record.compare(
        "At a ratio of 16 the SAE has far less error than the linear methods, by a fifth or more",
        (", ".join(f"{name} {n:.3g}" for name, n in each.items()) for each in (_PAPER_RMSE, last)),
        last["SAE"] < 0.8 * sorted(last.values())[1],
    )
    before = errors["SAE before fine-tuning"][-1]
    record.claim(
        "Fine-tuning lowers the error",
        "in all three networks of Figure 9",
        f"from {before:.3f} to {last['SAE']:.3f} at a ratio of 16",
        last["SAE"] < before,
    )


def _classes(seen: _Rows, unseen: _Rows, appliances: bool, record: Record) -> None:
    known, guesses = seen.labelled, {}

    def softmax(features: Any) -> Any:
        fit = SoftmaxClassifier(random_state=0).fit(features(known.values), known.labels)
        return fit.predict(features(unseen.values))

    def svm(features: Any) -> Any:
        rows = features(known.values)
        by_meter = len(np.unique(known.meters)) >= 3 * len(np.unique(known.labels))
        search = GridSearchCV(SVC(), {"C": [0.3, 3, 30]}, cv=GroupKFold(3) if by_meter else 3)
        search.fit(rows, known.labels, **({"groups": known.meters} if by_meter else {}))
        return search.predict(features(unseen.values))

    for name, sizes in (("AE 25", [25]), ("SAE 40/15", [40, 15])):
        stack, tuned = _stack(sizes, seen, record)
        guesses[f"{name}, fine-tuned, softmax"] = tuned.predict(unseen.values)
        guesses[f"{name}, softmax"] = softmax(stack.transform)
    guesses |= {"softmax": softmax(np.asarray), "SVM": svm(np.asarray)}
    for name, peer in _peers(seen.values, 15, record).items():
        guesses[f"{name}, SVM"] = svm(peer.transform)
    here = {name: 100 * float(np.mean(each == unseen.labels)) for name, each in guesses.items()}
    paper = {name: both[appliances] for name, both in _TABLE_5.items()}
    commonest = 100 * np.mean(unseen.labels == np.bincount(known.labels).argmax())
    record.table(
        "Table 5: accuracy, %",
        f"Beside the paper's {'appliance-level case' if appliances else 'user segmentation'}. "
        f"Always naming the commonest class gives {commonest:.1f}.",
        [{"method": name, "here": here[name], "paper": paper[name]} for name in paper],
    )
    record.compare(
        "Fine-tuning adds over 10 points of accuracy",
        (f"from {each[_UNTUNED]:.1f} to {each[_TUNED]:.1f}%" for each in (paper, here)),
        here[_TUNED] > here[_UNTUNED] + 10,
    )
    pairs = [(own[_TUNED], max(own[n] for n in own if "SVM" in n)) for own in (paper, here)]
    figures = (f"{tuned:.1f} against {best_svm:.1f}%" for tuned, best_svm in pairs)
    record.compare("The fine-tuned SAE beats every SVM", figures, here[_TUNED] > pairs[1][1])
