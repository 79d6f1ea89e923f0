"""The `train --kind bigru` job: gap filling, balancing and the biGRU, as one model."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from meterpress.algos.classes.balancing import Balancer
from meterpress.algos.classes.bigru import BiGRUClassifier
from meterpress.algos.classes.calibration import Calibration
from meterpress.algos.classes.votes import Votes
from meterpress.base.arrays import Floats, Longs, Mask
from meterpress.base.errors import MeterpressError
from meterpress.flows.analytics.filling import fill_days
from meterpress.flows.analytics.own_days import fill_from_own_days
from meterpress.flows.analytics.scale import levels_of, scale_record
from meterpress.flows.train.class_scores import class_report, member_report, meter_accuracy
from meterpress.flows.train.settings import HostSettings
from meterpress.quant.model import HostModel
from meterpress.readings.labels import UNLABELLED, mostly_missing
from meterpress.readings.windows import Windows


def train_host_model(
    days: Windows, labels: Longs, classes: list[str], held: Mask, settings: HostSettings
) -> HostModel:
    """Score on the `held` windows a classifier that has not seen them, and then teach it all."""
    _check_device(settings.device)
    values, meters = _filled(days, settings.fill, settings.seed), days.meters
    known = labels != UNLABELLED
    # A held meter's other windows would tell the network what that meter looks like.
    spare = ~known & ~mostly_missing(days.missing) & ~(held & np.isin(meters, meters[known]))
    unlabelled = {"unlabelled": values[spare], "unlabelled_groups": meters[spare]}
    pretrains = settings.recipe == "default" and spare.any()
    labelled, truth, meters, held = days[known], labels[known], meters[known], held[known]
    balancer = Balancer(settings.balance, random_state=settings.seed)
    classifier = BiGRUClassifier(
        settings.cell,
        recipe=settings.recipe,
        max_steps=settings.steps,
        balancer=None if settings.balance == "none" else balancer,
        device=settings.device,
        random_state=settings.seed,
    )
    names = np.array(classes)[truth]
    classifier.fit(values[known], names, meters, held=held, **(unlabelled if pretrains else {}))

    training: dict[str, Any] = {
        "settings": asdict(settings),
        "windows": len(labelled),
        "labelled_meters": labelled.keys["meter"].n_unique(),
        "unlabelled_windows": int(spare.sum()) if pretrains else 0,
        "steps": classifier.steps_,
        **scale_record(labelled.keys, levels_of(labelled)),
    }
    if (tested := ~np.isnan(classifier.unseen_proba_[:, 0])).any():
        unseen = classifier.unseen_proba_[tested], truth[tested], meters[tested]
        training["calibration"] = asdict(Calibration.fit(*unseen))
    if fitted := getattr(classifier, "balancer_", None):
        training["rows_made"] = [{"label": name, "rows": n} for name, n in fitted.made_.items()]
        training["balancing_notes"] = fitted.notes_
    if held.any():
        training["held_out"] = _report(classifier.held_votes_, truth[held], meters[held], classes)
    return HostModel(days.grid, settings.fill, *classifier.to_arrays(), training)


def votes(model: HostModel, days: Windows) -> Votes:
    classifier = BiGRUClassifier.from_arrays(model.network, model.arrays)
    return classifier.votes(_filled(days, model.fill, 0))


def probabilities(model: HostModel, days: Windows) -> Floats:
    return votes(model, days).mixed()


def _report(held: Votes, truth: Longs, meters: Longs, classes: list[str]) -> dict[str, Any]:
    shares = held.mixed()
    return {
        "meters": len(np.unique(meters)),
        "windows": len(truth),
        "meter_accuracy": meter_accuracy(shares, truth, meters),
        **class_report(truth, shares.argmax(axis=1), classes),
        "members": member_report(held, truth),
    }


def _filled(days: Windows, method: str, seed: int) -> Floats:
    """Only LATC looks at other meters, as it was published."""
    if method == "zeros":
        return np.nan_to_num(days.values)
    if method == "latc":
        return fill_days(days, method, seed).values
    return fill_from_own_days(days, copy_long_gaps=method == "default")


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise MeterpressError(f"--device {device} cannot be used: {reason}") from None
