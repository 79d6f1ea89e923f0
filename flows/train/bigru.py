"""The `train --kind bigru` job: gap filling, balancing and the biGRU, as one model."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from meterpress.algos.classes.balancing import Balancer
from meterpress.algos.classes.bigru import BiGRUClassifier
from meterpress.base.arrays import Longs
from meterpress.base.errors import MeterpressError
from meterpress.flows.analytics.filling import fill_days
from meterpress.flows.analytics.scale import levels_of, scale_record
from meterpress.flows.train.settings import HostSettings
from meterpress.quant.model import HostModel
from meterpress.readings.labels import UNLABELLED
from meterpress.readings.windows import Windows


def train_host_model(
    days: Windows,
    labels: Longs,
    classes: list[str],
    held: NDArray[np.bool_],
    settings: HostSettings,
) -> HostModel:
    """Fit to the labelled windows that are not `held`, and score on those that are."""
    _check_device(settings.device)
    labelled = labels[~held] != UNLABELLED
    # Meters without a label would only slow the filling down.
    useful = ~held & np.isin(days.meters, days.meters[~held][labelled])
    seen = _filled(days[useful], settings.fill, settings.seed)[labels[useful] != UNLABELLED]
    balancer = Balancer(settings.balance, random_state=settings.seed)
    classifier = BiGRUClassifier(
        settings.cell,
        recipe=settings.recipe,
        max_steps=settings.steps,
        balancer=None if settings.balance == "none" else balancer,
        device=settings.device,
        random_state=settings.seed,
    ).fit(seen.values, np.array(classes)[labels[~held][labelled]], seen.meters)

    training: dict[str, Any] = {
        "settings": asdict(settings),
        "windows": len(seen),
        "labelled_meters": seen.keys["meter"].n_unique(),
        "steps": classifier.steps_,
        **scale_record(seen.keys, levels_of(seen)),
    }
    if fitted := getattr(classifier, "balancer_", None):
        training["rows_made"] = [{"label": name, "rows": n} for name, n in fitted.made_.items()]
        training["balancing_notes"] = fitted.notes_
    model = HostModel(days.grid, settings.fill, *classifier.to_arrays(), training)
    known = labels != UNLABELLED
    if not (held & known).any():
        return model
    rows = held & np.isin(days.meters, days.meters[held & known])
    unseen, truth, scored = days[rows], labels[rows], known[rows]
    guesses = probabilities(model, unseen).argmax(axis=1)
    report = {"meters": unseen.keys["meter"].n_unique(), "windows": int(scored.sum())}
    report |= class_report(truth[scored], guesses[scored], classes)
    return replace(model, training=training | {"held_out": report})


def probabilities(model: HostModel, days: Windows) -> NDArray[np.floating]:
    classifier = BiGRUClassifier.from_arrays(model.network, model.arrays)
    return classifier.predict_proba(_filled(days, model.fill, 0).values)


def class_report(truth: Longs, guesses: Longs, classes: list[str]) -> dict[str, Any]:
    """A class that is neither present nor guessed has no scores, and no part in the macro F1."""
    every = np.arange(len(classes))
    *scores, sizes = precision_recall_fscore_support(
        truth, guesses, labels=every, zero_division=np.nan
    )
    counts = confusion_matrix(truth, guesses, labels=every).tolist()
    by_class, confusion = [], []
    for name, size, own, row in zip(classes, sizes, np.transpose(scores), counts, strict=True):
        precision, recall, f1 = (None if np.isnan(each) else float(each) for each in own)
        figures = {"precision": precision, "recall": recall, "f1": f1}
        by_class.append({"label": name, "windows": int(size), **figures})
        confusion.append({"label": name} | {f"as {n}": row[at] for at, n in enumerate(classes)})
    overall = {
        "accuracy": float(np.mean(truth == guesses)),
        "macro_f1": float(np.nanmean(scores[2])),
    }
    return overall | {"classes": by_class, "confusion": confusion}


def _filled(days: Windows, method: str, seed: int) -> Windows:
    if method == "zeros":
        return days.with_values(np.nan_to_num(days.values))
    return fill_days(days, method, seed)


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise MeterpressError(f"--device {device} cannot be used: {reason}") from None
